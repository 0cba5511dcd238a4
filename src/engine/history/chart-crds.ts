// Release 0.2.0 owned the CRDs of a chart's `crds/`, and its inventory does not tell them from other objects. An apply
// that still has them marks their entries. For any other run, the revision that 0.2.0 stored says where they came from.
import type { Entry } from "../../model/inventory.ts";
import { isCrd } from "../../model/kinds.ts";
import { idOf, keyOf } from "../../model/object.ts";
import type { Stored } from "../inventory/store.ts";
import { UNKNOWN_DIGEST } from "../plan/hooks.ts";
import type { Run } from "../run.ts";
import { readContent } from "./content.ts";
import { indexIn, keptIn } from "./index-format.ts";

/** The entries that are about to leave the stack, with a mark on those from `crds/`, so that they are not deleted. */
export async function withChartCrdsMarked({ client, stack }: Run, stored: Stored, leaving: Entry[]): Promise<Entry[]> {
  if (!leaving.some(({ id, chartCrd }) => isCrd(id) && chartCrd === undefined)) return leaving;
  const newest = keptIn(indexIn(stored.configMap?.object)).at(-1);
  if (newest?.format !== 1) return leaving;
  const { manifests } = await readContent(client, stack, newest);
  const keys = new Set(manifests.flatMap(({ object, chartCrd }) => (chartCrd ? keyOf(idOf(object)) : [])));
  return leaving.map((entry) => (keys.has(keyOf(entry.id)) ? { ...entry, chartCrd: UNKNOWN_DIGEST } : entry));
}
