// A controller's work queue: each key is worked on once at a time, and again when its delay has passed.

/** Work that lasts this long is waiting for something, and no longer counts against the concurrency. */
const SLOW_WORK = 5000;
/** When everything is slow, as in an outage, routine work may fill this many times the concurrency and no more. */
const MOST_ROUTINE_WORK = 10;

export interface Queue {
  /** Has the key worked on soon, and again afterwards if that is under way. Routine work gives way to the rest. */
  add(key: string, isRoutine?: boolean): void;
  /**
   * Lets the work on `holder` act for other keys. It waits for their work under way, and starts none for them until
   * `task` has ended. Returns false, and does not run `task`, if any of these keys is held already.
   */
  hold(holder: string, keys: string[], task: () => Promise<void>): Promise<boolean>;
  /** Starts nothing more, and resolves when the work under way has ended. */
  close(): Promise<void>;
}

/** `work` never rejects. It gives the milliseconds until the key's next turn, or nothing if there is to be none. */
export function createQueue(concurrency: number, work: (key: string) => Promise<number | undefined>): Queue {
  const [urgent, routine, again] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const [slow, held] = [new Set<string>(), new Set<string>()];
  const running = new Map<string, Promise<void>>();
  const timers = new Map<string, NodeJS.Timeout>();
  let isClosed = false;

  function add(key: string, isRoutine = false): void {
    if (isClosed) return;
    clearTimeout(timers.get(key));
    timers.delete(key);
    if (held.has(key)) return;
    if (running.has(key)) again.add(key);
    else if (!isRoutine) {
      routine.delete(key);
      urgent.add(key);
    } else if (!urgent.has(key)) routine.add(key);
    dispatch();
  }

  function dispatch(): void {
    for (const waiting of [urgent, routine])
      for (const key of waiting) {
        if (isClosed || running.size - slow.size >= concurrency) return;
        if (waiting === routine && running.size >= concurrency * MOST_ROUTINE_WORK) return;
        waiting.delete(key);
        running.set(key, run(key));
      }
  }

  async function run(key: string): Promise<void> {
    const timer = setTimeout(() => {
      slow.add(key);
      dispatch();
    }, SLOW_WORK);
    const delay = await work(key);
    clearTimeout(timer);
    running.delete(key);
    slow.delete(key);
    if (again.delete(key)) add(key);
    else if (delay !== undefined && !isClosed) timers.set(key, setTimeout(add, delay, key, true));
    dispatch();
  }

  return {
    add,
    async hold(holder, keys, task) {
      // A holder that is itself held is refused too, so no two holders can wait for each other.
      if ([holder, ...keys].some((key) => held.has(key))) return false;
      for (const key of keys) {
        held.add(key);
        urgent.delete(key);
        routine.delete(key);
      }
      try {
        await Promise.all(keys.flatMap((key) => running.get(key) ?? []));
        await task();
        return true;
      } finally {
        for (const key of keys) held.delete(key);
        for (const key of keys) add(key);
      }
    },
    async close() {
      isClosed = true;
      timers.forEach(clearTimeout);
      await Promise.all(running.values());
    },
  };
}
