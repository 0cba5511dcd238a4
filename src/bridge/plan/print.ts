// Prints the result of `bridge plan`.
import type { Difference } from "./differences.ts";
import type { Preview } from "./preview.ts";
import { adviceText } from "../../model/advice.ts";
import { counted } from "../../model/collections.ts";
import { nameOf } from "../../model/object.ts";
import { defuse, oneLine } from "../../report/escape.ts";
import { placeOf } from "../../report/problems.ts";
import { writeOut } from "../../report/streams.ts";
import { styleOf, wrap, type Style } from "../../report/style.ts";

const ACTIONS = {
  none: { past: "imported as it is", colour: "green" },
  create: { past: "created", colour: "green" },
  update: { past: "updated in place", colour: "yellow" },
  replace: { past: "destroyed and created again", colour: "red" },
} as const;
// Two longer values are easier to compare one above the other.
const LONGEST_PAIR = 80;

/** Prints a block for each real resource that would change, and a summary. With `isPartial`, some could not be planned. */
export function printPreviews(previews: Preview[], isPartial: boolean): void {
  const style = styleOf("stdout", true);
  const changing = previews.filter(({ action, isImported }) => action !== "none" || isImported);
  const count = (action: Preview["action"]): number => previews.filter((one) => one.action === action).length;
  const imports = previews.filter(({ isImported }) => isImported).length;
  const stalls = previews.filter(({ stall }) => stall).length;
  const parts = [
    imports > 0 && `${imports} to import`,
    ...(["create", "update", "replace"] as const).map((action) => `${count(action)} to ${action}`),
    `${previews.length - changing.length} unchanged`,
  ];
  const summary =
    changing.length === 0 && !isPartial
      ? `No changes. The real resources of ${counted(previews.length, "object")} match their arguments.`
      : `${isPartial ? "Partial plan" : "Plan"}: ${parts.filter(Boolean).join(", ")}.${stalls > 0 ? ` ${counted(stalls, "object")} would stall.` : ""}`;
  if (isPartial && previews.length === 0) return;
  writeOut(
    `${defuse([...changing.flatMap((one) => [...block(one, style), ""]), ...wrap(summary, style)].join("\n"))}\n`,
  );
}

function block({ id, source, action, isImported, differences, notes, stall }: Preview, style: Style): string[] {
  const { paint } = style;
  const { past, colour } = ACTIONS[action];
  const comment = (text: string): string[] => wrap(oneLine(text), style, "# ", "#   ");
  const fate = isImported && action !== "none" ? `imported, and then ${past}` : past;
  const cautions = [
    ...notes,
    ...(stall ? [`It would stall: ${stall.message}`, stall.next ? adviceText(stall.next) : []].flat() : []),
  ];
  return [
    ...comment(`${nameOf(id)} will be ${fate}`).map((line) => paint.bold[colour](line)),
    ...comment(source ? `from ${placeOf(source)}` : "not among these manifests, but it refers to one").map((line) =>
      paint.dim(line),
    ),
    ...cautions.flatMap(comment).map((line) => paint.yellow(line)),
    ...differences.flatMap((difference) => differenceLines(difference, style)),
  ];
}

function differenceLines({ path, before, after, forcesReplacement }: Difference, { paint }: Style): string[] {
  const note = forcesReplacement ? paint.red("  # forces replacement") : "";
  const line = (sign: string, value: string): string => oneLine(`${sign} ${path}: ${value}`);
  if (before !== undefined && after !== undefined && before.length + after.length <= LONGEST_PAIR)
    return [paint.yellow(line("~", `${before} -> ${after}`)) + note];
  const lines = [
    before !== undefined && paint.red(line("-", before)),
    after !== undefined && paint.green(line("+", after)),
  ].filter((one) => one !== false);
  return lines.map((one, i) => (i === lines.length - 1 ? one + note : one));
}
