import { setTimeout as sleep } from "node:timers/promises";

type Truthy<T> = Exclude<T, false>;

/** Repeats a check until it neither throws nor returns `false`, and gives its result. Assertions work inside. */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeout = 60_000, interval = 100 } = {},
): Promise<Truthy<T>> {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      const result = await check();
      if (result === false) throw new Error(`Still false after ${timeout} ms: ${check}`);
      return result as Truthy<T>;
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
    await sleep(interval);
  }
}
