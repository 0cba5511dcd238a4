// What the engine's plan knows that the diff of `objects` cannot show.
import { oneLine, shorten } from "../../report/escape.ts";
import { RESTART_PATH } from "../../merge/flatten.ts";
import { isOmitted } from "../../merge/placeholders.ts";
import type { Change, FieldChange } from "../../model/change.ts";
import { capped, counted, groupBy } from "../../model/collections.ts";
import type { Problem } from "../../model/errors.ts";
import { stringifyJson, type Json } from "../../model/json.ts";
import { nameOf } from "../../model/object.ts";
import { sharedStart } from "../../model/text.ts";
import { CONTENT } from "./fields.ts";
import { liveKeys } from "./keys.ts";
import type { Desired } from "./objects.ts";

const MOST_OBJECTS = 50;
const MOST_FIELDS = 10;
const LONGEST_VALUE = 200;

/** The reason on manifests that hold an unknown, which the diff does show. */
export const HOLDS_UNKNOWN = "some of it is not known until apply";

export function notesOn(
  changes: Change[],
  namespace: string,
  desired?: Pick<Desired, "objects" | "changed">,
): Problem[] {
  const ids = changes.map(({ id }) => id);
  const keys = liveKeys(ids, namespace, new Set([...(desired?.objects.keys() ?? []), ...(desired?.changed ?? [])]));
  const listed = changes.flatMap((change, i) => {
    const { action } = change;
    const fields = (change.fields ?? []).filter(({ path }) => path !== RESTART_PATH);
    const restarts = action === "update" && fields.length < (change.fields?.length ?? 0);
    const note = change.note ?? (restarts ? "restart-on restarts its Pods" : undefined);
    const entry = desired?.objects.get(keys[i] ?? "");
    const isShown = desired?.changed.has(keys[i] ?? "") ?? true;
    const isSummary = entry?.has(CONTENT) === true || [...(entry?.values() ?? [])].some(isOmitted);
    const showsFields = !isShown || isSummary || action === "adopt";
    const isPlain =
      action === "update" ? !showsFields : (action === "create" || action === "delete") && isShown && !note;
    if (action === "unchanged" || (isPlain && !restarts && !change.takesClaims)) return [];
    const lines = showsFields && change.unverified !== HOLDS_UNKNOWN ? fields.map(fieldLine) : [];
    return [
      [
        `${action} ${nameOf(change.id)}${note ? ` (${note})` : ""}`,
        ...capped(lines, MOST_FIELDS).map((line) => `  ${line}`),
      ],
    ];
  });
  const rest = listed.length > MOST_OBJECTS ? [`and ${listed.length - MOST_OBJECTS} more`] : [];
  const details = [...listed.slice(0, MOST_OBJECTS).flat(), ...rest];
  const unverified = changes.filter(({ unverified }) => unverified !== undefined && unverified !== HOLDS_UNKNOWN);
  return [
    ...(details.length > 0 ? [{ message: "The diff cannot show all of this:", details }] : []),
    ...[...groupBy(unverified, (change) => change.unverified ?? "")].map(([reason, some]) => ({
      message: `The server has not checked ${counted(some.length, "object")}: ${reason}.`,
      details: capped(
        some.map(({ id }) => nameOf(id)),
        MOST_FIELDS,
      ),
    })),
  ];
}

/** Long values tend to start alike, so each is shown from just before they differ. */
function fieldLine({ path, before, after, drift }: FieldChange): string {
  const [from, to] = [textOf(before), textOf(after)];
  const same = Math.max(from.length, to.length) > LONGEST_VALUE ? sharedStart(from, to) : 0;
  const start = Math.max(same - LONGEST_VALUE / 4, 0);
  const cut = (text: string): string => (start > 0 ? "..." : "") + shorten(text.slice(start), LONGEST_VALUE);
  return oneLine(`${path}: ${cut(from)} -> ${cut(to)}${drift ? " (drift)" : ""}`);
}

function textOf(value: Json | undefined): string {
  return value === undefined ? "(none)" : typeof value === "string" ? value : stringifyJson(value);
}
