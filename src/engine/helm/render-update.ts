// Keeps a chart's stored render in step with one apply or rollback.
import type { ChartRender } from "../../model/chart.ts";
import type { Run, Outcome } from "../run.ts";
import { prepareDeletion, prepareRender, readRender, restoreRender } from "./stored-render.ts";

export interface RenderUpdate {
  /** The Namespaces that must exist before `store` is called. */
  namespaces: string[];
  /** Called before the run's other writes. */
  store(): Promise<void>;
  /** Called once a failed run has been undone. */
  undo(outcome: Outcome): Promise<void>;
}

/** Throws if the render cannot be stored. With `mayUndo`, the one that it replaces is read first. */
export async function prepareRenderUpdate(run: Run, render: ChartRender, mayUndo: boolean): Promise<RenderUpdate> {
  const prepared = await prepareRender(run, render);
  const earlier = mayUndo ? await readRender(run) : undefined;
  return {
    ...prepared,
    async undo(outcome) {
      const { inventory } = outcome;
      const { revision } = render.release;
      // An install's render stays with what is left of it, since a claim may hold data under its passwords.
      if (revision === 1 && inventory.entries.size > 0) return;
      if (!earlier || inventory.entries.size === 0) return deleteRender(run, outcome);
      // As in Helm, going back is a revision of its own.
      inventory.chartRevision = revision + 1;
      await restoreRender(run, { ...earlier, release: { ...earlier.release, revision: revision + 1 } });
    },
  };
}

export async function deleteRender(run: Run, { inventory }: Outcome): Promise<void> {
  await (
    await prepareDeletion(run)
  )();
  inventory.chartRevision = undefined;
}
