import { MEBIBYTE, readText } from "../../system/files.ts";
import { ask, askAboutSecrets, planOptionsOf } from "../consent.ts";
import type { Call } from "../definitions.ts";
import { invoke } from "../invocation.ts";
import { historyOptionsOf } from "../revisions.ts";
import { openWithManifests } from "../stacks.ts";

export function run(call: Call): Promise<number> {
  return invoke("apply", call, async (invocation) => {
    const { flags, reporter } = invocation;
    const { stack, server, operation, load } = await openWithManifests(invocation);
    const savedPlan =
      flags.plan === undefined
        ? undefined
        : { file: flags.plan, text: await readText(flags.plan, MEBIBYTE, invocation) };
    const options = {
      ...planOptionsOf(flags),
      ...historyOptionsOf(flags),
      savedPlan,
      wait: flags.wait,
      reads: flags.read ?? [],
    };
    const mayAsk = !flags.yes && reporter.interactive;
    return stack.apply(load, options, {
      ...operation,
      askAboutSecrets: (question) => askAboutSecrets(invocation, question),
      approve: (review) =>
        mayAsk && review.confirmations.length > 0 && ask(invocation, review, `Apply this to ${server}?`),
    });
  });
}
