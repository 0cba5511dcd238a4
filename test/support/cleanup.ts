// Vitest's per-test hooks cannot tell concurrent tests apart, so what a test file starts is undone when the file ends.
const pending: (() => unknown)[] = [];

export function onCleanup(action: () => unknown): void {
  pending.push(action);
}

/** Runs every action, newest first, even if one fails. */
export async function cleanUp(): Promise<void> {
  const errors: unknown[] = [];
  for (const action of pending.splice(0).reverse()) {
    try {
      await action();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw new AggregateError(errors, `Cleanup failed: ${errors.join("; ")}`);
}
