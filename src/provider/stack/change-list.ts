// A list of changes for a reviewer, as `chart_changes` and the plan's warnings show it.
import { diffLines } from "diff";
import { addTo, capped, groupBy } from "../../model/collections.ts";
import { sharedStart } from "../../model/text.ts";
import { oneLine, shorten } from "../../report/escape.ts";

export interface ListedChange {
  /** Such as `Service/shop/web`. */
  name: string;
  action: string;
  /** For each path, how its value changes. It is safe to print. */
  fields: Map<string, string>;
}

/** Fields that change in the same way in each of several objects. */
export interface SharedChange {
  names: string[];
  fields: Map<string, string>;
}

export const NO_VALUE = "(none)";
const FEWEST_TO_FOLD = 3;
const LONGEST_VALUE = 200;
const MOST_LINES = 40;
const MOST_EDITS = 2000;

/**
 * Takes the changes that several updates repeat, such as a version label, out of those updates. An update that has no
 * other change is left out of `own`.
 */
export function folded(changes: ListedChange[]): { own: ListedChange[]; shared: SharedChange[] } {
  const idOf = (field: [string, string]): string => JSON.stringify(field);
  const updates = changes.filter(({ action }) => action === "update");
  const namesWith = new Map<string, string[]>();
  for (const { name, fields } of updates) for (const field of fields) addTo(namesWith, idOf(field), name);
  const isRepeated = (field: [string, string]): boolean => (namesWith.get(idOf(field))?.length ?? 0) >= FEWEST_TO_FOLD;

  const repeated = new Map(
    updates.flatMap(({ fields }) => [...fields].filter(isRepeated).map((one) => [idOf(one), one])),
  );
  const shared = [...groupBy(repeated, ([id]) => String(namesWith.get(id))).values()].map((group) => ({
    names: namesWith.get(group[0][0]) ?? [],
    fields: new Map(group.map(([, field]) => field)),
  }));
  const own = changes.flatMap((change) => {
    if (change.action !== "update" || change.fields.size === 0) return change;
    const fields = new Map([...change.fields].filter((field) => !isRepeated(field)));
    return fields.size > 0 ? { ...change, fields } : [];
  });
  return { own, shared };
}

/** `old -> new` on one line. Long values tend to start alike, so each is shown from just before they differ. */
export function transition(from: string, to: string): string {
  const same = Math.max(from.length, to.length) > LONGEST_VALUE ? sharedStart(from, to) : 0;
  const start = Math.max(same - LONGEST_VALUE / 4, 0);
  const cut = (text: string): string => (start > 0 ? "..." : "") + shorten(text.slice(start), LONGEST_VALUE);
  return oneLine(`${cut(from)} -> ${cut(to)}`);
}

/** The lines that are removed from a text and added to it. Undefined if there are too many to find quickly. */
export function changedLines(from: string, to: string): string | undefined {
  const lines = diffLines(from, to, { maxEditLength: MOST_EDITS })
    ?.filter(({ added, removed }) => added || removed)
    .flatMap(({ added, value }) =>
      value
        .replace(/\n$/, "")
        .split("\n")
        .map((line) => `${added ? "+" : "-"} ${shorten(oneLine(line), LONGEST_VALUE)}`),
    );
  return lines && capped(lines, MOST_LINES).join("\n");
}
