export interface Queue {
  /** Has the key worked on soon, and again afterwards if that is under way. Routine work gives way to the rest. */
  add(key: string, isRoutine?: boolean): void;
  /** Starts nothing more, and settles when the work under way has ended. */
  close(): Promise<void>;
}

/** `work` never rejects. It gives the milliseconds until the key's next turn, or nothing if there is to be none. */
export function createQueue(concurrency: number, work: (key: string) => Promise<number | undefined>): Queue {
  const [urgent, routine, again] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const running = new Map<string, Promise<void>>();
  const timers = new Map<string, NodeJS.Timeout>();
  let isClosed = false;

  function add(key: string, isRoutine = false): void {
    if (isClosed) return;
    clearTimeout(timers.get(key));
    timers.delete(key);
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
        if (isClosed || running.size >= concurrency) return;
        waiting.delete(key);
        running.set(
          key,
          work(key).then((delay) => finish(key, delay)),
        );
      }
  }

  function finish(key: string, delay: number | undefined): void {
    running.delete(key);
    if (again.delete(key)) return add(key);
    if (delay !== undefined && !isClosed) timers.set(key, setTimeout(add, delay, key, true));
    dispatch();
  }

  return {
    add,
    async close() {
      isClosed = true;
      timers.forEach(clearTimeout);
      await Promise.all(running.values());
    },
  };
}
