import { readCopy } from "../inventory/copy.ts";
import { holderOf } from "../inventory/lock-state.ts";
import type { Stored } from "../inventory/store.ts";
import type { Sightings } from "../model/observation.ts";
import { sightEntries } from "../observe/entries.ts";
import { started, type Run } from "./run.ts";

/** Starts reading the stack's objects, which its inventory names, so that they arrive while the manifests are parsed. */
export function withHeadStart(run: Run): Run {
  const { client, stack } = run;
  if (!run.inCluster) return run;
  const copy = started(readCopy(client, stack));
  const sightings = started(
    Promise.all([copy, run.catalog]).then(([found, catalog]) => {
      const entries = holderOf(found) ? [] : [...(found?.inventory?.entries.values() ?? [])];
      return sightEntries(client, stack, catalog, entries, { optional: true });
    }),
  );
  return { ...run, headStart: { copy, sightings } };
}

/** A plan must rest on objects that were read after the copy that its lock is taken on. */
export async function sightedSince({ headStart }: Run, { copy }: Stored): Promise<Sightings | undefined> {
  const first = await headStart?.copy.catch(() => undefined);
  return copy && copy === first ? headStart?.sightings : undefined;
}
