// The commands for stacks. Each turns its flags into one call of the engine, and returns the exit code.
import { resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { Call } from "../command/definition.ts";
import { manifestsOf, requiredSources, sourcesOf, terraformOf } from "../command/inputs.ts";
import { invoke } from "../command/invocation.ts";
import { historyOptionsOf, revisionIn } from "../command/options.ts";
import type { Review } from "../engine/operation.ts";
import { isPending } from "../model/change.ts";
import { capped, counted } from "../model/collections.ts";
import { codeOf, Failure, messageOf, type Problem } from "../model/errors.ts";
import { nameOf } from "../model/object.ts";
import { checkedStack } from "../model/stack.ts";
import { printManifests } from "../report/print.ts";
import { noteOf } from "../model/reason-text.ts";
import { readVariables } from "../sources/manifests/variables.ts";
import { MEBIBYTE, readText } from "../system/files.ts";
import {
  ask,
  askAboutSecrets,
  listStacks,
  namesStack,
  openExisting,
  openWithManifests,
  planOptionsOf,
  stackNameOf,
} from "./stacks.ts";

export function apply(call: Call): Promise<number> {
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

export async function plan(call: Call): Promise<number> {
  let pending = false;
  const code = await invoke("plan", call, async (invocation) => {
    const { flags } = invocation;
    const { stack, operation, load } = await openWithManifests(invocation);
    const options = { ...planOptionsOf(flags), reads: flags.read ?? [], save: flags.out !== undefined };
    const report = await stack.plan(load, options, operation);
    pending = report.changes.some(isPending);
    const unsaved =
      flags.out !== undefined && report.savedPlan ? savePlan(invocation.cwd, flags.out, report.savedPlan) : [];
    return { ...report, problems: [...report.problems, ...unsaved] };
  });
  return code === 0 && pending && call.flags.detailedExitcode ? 2 : code;
}

function savePlan(cwd: string, file: string, text: string): Problem[] {
  try {
    writeFileAtomic.sync(resolve(cwd, file), text);
    return [];
  } catch (error) {
    const message = `The plan cannot be written (${codeOf(error) ?? messageOf(error)}).`;
    return [{ source: { file }, message, next: "Give --out a path in a folder that exists and may be written to." }];
  }
}

export function destroy(call: Call): Promise<number> {
  return invoke("destroy", call, async (invocation) => {
    const { flags, reporter } = invocation;
    // Someone who knows `kubectl delete -f FILE` would expect only that file's objects to be deleted.
    if (call.operands.length === 0 && flags.name !== undefined && sourcesOf(flags)) throw namedTwice(flags.name);
    const { stack, server, operation } = await openExisting(invocation);
    const approve = (review: Review): boolean | Promise<boolean> => {
      const affected = flags.yes ? [] : review.changes().filter(isPending);
      if (affected.length === 0) return false;
      const { dataLost } = review;
      const data = dataLost.length > 0 ? `, and with it the data in ${dataLost.join(", ")}` : "";
      if (reporter.interactive) return ask(invocation, review, `Destroy this on ${server}${data}?`);
      const lines = affected.map((change) => nameOf(change.id) + (noteOf(change) ? ` (${noteOf(change)})` : ""));
      throw new Failure([
        unconfirmedDestroy(lines, affected.filter(({ hook }) => !hook).length, dataLost),
        ...review.confirmations,
      ]);
    };
    return stack.destroy(
      {
        objects: call.operands,
        allowDelete: flags.allowDelete ?? [],
        hooks: flags.hooks,
        bypassTerraform: flags.bypassTerraform === true,
      },
      { ...operation, approve },
    );
  });
}

function unconfirmedDestroy(objects: string[], count: number, dataLost: string[]): Problem {
  return {
    message: `Destroying ${counted(count, "object")} needs your consent, and there is no terminal to ask at:`,
    details: [...capped(objects), ...dataLost.map((name) => `The data in ${name} will be lost.`)],
    next: "To go ahead, pass --yes.",
    remedy: { option: "yes" },
  };
}

function namedTwice(name: string): Failure {
  return new Failure({
    message: `Paths do not choose what destroy deletes, so this would delete the whole stack ${name}.`,
    next: "For the whole stack, leave out -f, -t, -k, --raw and --chart. For some of its objects, name them: tfk8s destroy KIND/NAME.",
  });
}

export function render(call: Call): Promise<number> {
  return invoke("render", call, async (invocation) => {
    const sources = requiredSources(call.flags);
    const terraform = await terraformOf(invocation);
    const name = sources.chart && (await stackNameOf(invocation, terraform));
    const stack = name === undefined ? undefined : checkedStack({ name, namespace: call.flags.namespace ?? "default" });
    const manifests = await manifestsOf(invocation, sources, terraform, stack);
    printManifests(
      manifests.map(({ object }) => object),
      call.flags.output ?? "text",
    );
  });
}

export async function status(call: Call): Promise<number> {
  let isHealthy = true;
  const code = await invoke("status", call, async (invocation) => {
    const { flags } = invocation;
    if (!namesStack(flags) && !flags.read && !flags.strict && !flags.detailedExitcode) return listStacks(invocation);
    const { stack, operation } = await openExisting(invocation);
    const report = await stack.status({ reads: flags.read ?? [], strict: flags.strict }, operation);
    const { objects = [] } = report;
    isHealthy = objects.every(({ state, drift }) => (state === "ready" || state === "applied") && drift.length === 0);
    return report;
  });
  return code === 0 && !isHealthy && call.flags.detailedExitcode ? 2 : code;
}

export function history(call: Call): Promise<number> {
  return invoke("history", call, async (invocation) => {
    const revision = revisionIn(call.operands);
    const { stack, operation } = await openExisting(invocation);
    return stack.history(revision, operation);
  });
}

export function rollback(call: Call): Promise<number> {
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
      throw new Failure([unconfirmedRollback(`Rolling back ${counted(pending, "object")}`), ...review.confirmations]);
    };
    const report = await stack.rollback(
      { ...options, revision, supplied, secrets: flags.secrets },
      { ...operation, approve, askAboutSecrets: (question) => askAboutSecrets(invocation, question) },
    );
    // The suggested commands must work when pasted, so they need --yes too.
    const needsYes = !flags.yes && report.problems.some(({ remedy }) => remedy && "choices" in remedy);
    return needsYes ? { ...report, problems: [...report.problems, unconfirmedRollback("A rollback")] } : report;
  });
}

function unconfirmedRollback(what: string): Problem {
  return {
    message: `${what} needs your consent, and there is no terminal to ask at.`,
    next: "To go ahead, pass --yes.",
    remedy: { option: "yes" },
  };
}

export function forget(call: Call): Promise<number> {
  return invoke("forget", call, async (invocation) => {
    const { stack, operation } = await openExisting(invocation);
    return stack.forget(call.operands, operation);
  });
}
