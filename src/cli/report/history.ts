import { ACTIONS } from "../../model/change.ts";
import type { Revision } from "../../model/history.ts";
import { nameOf } from "../../model/object.ts";
import type { Result } from "../../model/result.ts";
import { WORDS } from "./actions.ts";
import { oneLine } from "./escape.ts";
import { chartText, columns } from "./status.ts";
import type { Style } from "./style.ts";

export function revisionLines({ revisions }: Result, style: Style): string[] {
  if (!revisions) return [];
  if (revisions.length === 0)
    return ["The stack has no history yet. It starts with the next apply that changes something."];
  const hasChart = revisions.some(({ chart }) => chart);
  const rows = revisions.map((one) => {
    const { revision, time, outcome, user, commit = "", chart } = one;
    const cells = [String(revision), time, outcome, user, commit.slice(0, 7)];
    return [...cells, ...(hasChart ? [chartText(chart)] : []), changesText(one)].map(oneLine);
  });
  return columns(
    ["REVISION", "TIME", "OUTCOME", "BY", "COMMIT", ...(hasChart ? ["CHART"] : []), "CHANGES"],
    rows,
    style,
  );
}

function changesText({ summary, summaryIsPlan, rollbackTo, incomplete }: Revision): string {
  const counts = ACTIONS.filter((action) => summary[action]).map(
    (action) => `${summary[action]} ${summaryIsPlan ? `to ${action}` : WORDS[action].past}`,
  );
  const lead = `${rollbackTo === undefined ? "" : `rollback to ${rollbackTo}: `}${summaryIsPlan ? "planned " : ""}`;
  return `${lead}${counts.join(", ") || "none"}${incomplete ? " (not stored)" : ""}`;
}

/** The fields that `--secrets keep` left alone, since the run did not restore those. */
export function keptSecretLines({ keptSecrets = [] }: Result): string[] {
  const lines = keptSecrets.flatMap(({ id, fields }) =>
    fields.map((field) => `  ${oneLine(`${nameOf(id)}: ${field}`)}`),
  );
  return lines.length > 0 ? ["These hidden values were left as they are:", ...lines] : [];
}

/** A revision holds its plan, which only a run that succeeded is known to have carried out in full. */
export function verbOf({ revisions }: Result): string {
  return revisions?.[0]?.outcome === "succeeded" ? "was" : "was to be";
}

export function rollbackText({ revision, rollbackTo, user, time }: Revision): string {
  const what = rollbackTo === undefined ? `when revision ${revision} failed` : `to revision ${rollbackTo}`;
  return oneLine(`The stack was rolled back ${what}, by ${user} at ${time}.`);
}
