import type { Review } from "../../engine/operation.ts";
import { isPending } from "../../model/change.ts";
import { counted } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { readVariables } from "../../sources/manifests/variables.ts";
import { ask, askAboutSecrets, planOptionsOf } from "../consent.ts";
import type { Call } from "../definitions.ts";
import { invoke } from "../invocation.ts";
import { historyOptionsOf, revisionIn } from "../revisions.ts";
import { openExisting } from "../stacks.ts";

export function run(call: Call): Promise<number> {
  return invoke("rollback", call, async (invocation) => {
    const { flags, reporter } = invocation;
    const options = { ...planOptionsOf(flags), ...historyOptionsOf(flags), wait: flags.wait, reads: [] };
    const revision = revisionIn(call.operands);
    const variables = await readVariables(
      { vars: flags.var ?? [], sensitiveVars: flags.sensitiveVar ?? [], varFiles: [] },
      invocation,
    );
    const supplied = new Map(
      [...variables].flatMap(([name, { value }]) => (typeof value === "string" ? [[name, value] as const] : [])),
    );
    const { stack, server, operation } = await openExisting(invocation);
    const approve = (review: Review): boolean | Promise<boolean> => {
      const changes = review.changes({ diffs: true });
      const pending = changes.filter(isPending).length;
      if (pending === 0) return false;
      reporter.showPlan(changes);
      if (flags.yes) return false;
      if (reporter.interactive) return ask(invocation, review, `Roll back on ${server}?`);
      throw new Failure([unconfirmed(`Rolling back ${counted(pending, "object")}`), ...review.confirmations]);
    };
    const report = await stack.rollback(
      { ...options, revision, supplied, secrets: flags.secrets },
      { ...operation, approve, askAboutSecrets: (question) => askAboutSecrets(invocation, question) },
    );
    // The commands that the refusal prints must go through when they are pasted.
    const needsYes = !flags.yes && report.problems.some(({ remedy }) => remedy && "choices" in remedy);
    return needsYes ? { ...report, problems: [...report.problems, unconfirmed("A rollback")] } : report;
  });
}

function unconfirmed(what: string): Problem {
  return {
    message: `${what} needs your consent, and there is no terminal to ask at.`,
    next: "To go ahead, pass --yes.",
    remedy: { option: "yes" },
  };
}
