import { explained } from "../command/lifetime.ts";
import { defuse, linesOf } from "../report/escape.ts";
import { problemText } from "../report/problems.ts";
import { Failure, type Problem } from "../model/errors.ts";
import type { Emit } from "../model/events.ts";
import type { Stack } from "../model/stack.ts";
import { UNKNOWN_SCALAR, UNKNOWN_VALUE } from "../model/values.ts";
import { createRedactor } from "../redact/redactor.ts";
import type { HostContext } from "../system/host.ts";
import { SEVERITY, type Message } from "../tfplugin/messages.ts";
import type { TfObject } from "../tfplugin/values.ts";
import { inTerraformWords } from "./advice.ts";
import { textIn } from "./inputs.ts";
import { createProgress } from "./progress.ts";
import type { Provider } from "./provider.ts";
import type { Answer } from "./state.ts";

/** One of Terraform's calls at work. */
export interface Call extends HostContext {
  provider: Provider;
  emit: Emit;
  warnings: Problem[];
}

/** An answer that is not in Terraform's words yet. */
export interface CallResult extends Omit<Answer, "diagnostics"> {
  problems?: Problem[];
  /** A chart's. */
  notes?: string;
}

/** The stack that a state or a configuration names. A part that is unknown is empty. */
export function stackIn(attributes: TfObject): Stack {
  const namespace = (attributes.namespace ?? null) === null ? "default" : textIn(attributes, "namespace");
  return { name: textIn(attributes, "name") ?? "", namespace: namespace ?? "" };
}

/**
 * The one place where the provider's errors end. If the work throws, the answer is `unchanged` with the problems.
 * `failed` completes "The stack NAME ...".
 */
export async function answering(
  provider: Provider,
  { about, failed, unchanged }: { about: TfObject; failed: string; unchanged: Omit<Answer, "diagnostics"> },
  work: (call: Call) => Promise<CallResult>,
): Promise<Answer> {
  const { host, signal } = provider;
  const stack = stackIn(about);
  const subject = stack.name === "" ? "" : ` ${stack.name}`;
  const progress = createProgress(`tfk8s${subject}`, host.env);
  const warnings: Problem[] = [];
  const emit: Emit = (event) =>
    event.type === "warning"
      ? void warnings.push({ object: event.object, message: event.text, next: event.next })
      : progress.emit(event);
  const call: Call = { ...host, provider, signal, redactor: createRedactor(), emit, warnings };
  const {
    problems = [],
    notes,
    ...answer
  }: CallResult = await work(call)
    .catch((error: unknown) => ({
      ...unchanged,
      problems: explained(signal.aborted ? signal.reason : error, true, call.redactor),
    }))
    .finally(progress.stop);

  const diagnostic = (severity: number, summary: string, some: Problem[]): Message<"Diagnostic">[] =>
    some.length === 0
      ? []
      : [{ severity, summary, detail: detailOf(inTerraformWords(some, stack, "resource"), severity) }];
  // Terraform shows only the first of the warnings that have one summary.
  const where = stack.namespace === "" ? "" : ` in namespace ${stack.namespace}`;
  return {
    ...answer,
    diagnostics: [
      ...diagnostic(SEVERITY.warning, `About the stack${subject}${where}`, warnings),
      ...(notes
        ? [
            {
              severity: SEVERITY.warning,
              summary: `Notes of the chart${subject}${where}`,
              detail: defuse(linesOf(notes).join("\n")),
            },
          ]
        : []),
      ...diagnostic(SEVERITY.error, `The stack${subject} ${failed}`, problems),
    ],
  };
}

function detailOf(problems: Problem[], severity: number): string {
  return problemText(problems)
    .replace(severity === SEVERITY.warning ? /^Error: /gm : /^Error: /, "")
    .replaceAll(UNKNOWN_SCALAR, "(known after apply)")
    .replaceAll(UNKNOWN_VALUE, "(known after apply)");
}

/** Runs the work, and adds a note to whatever problems it has. */
export function withNote<T>(work: Promise<T>, message: string): Promise<T> {
  return work.catch((error: unknown) => {
    throw error instanceof Failure ? new Failure([...error.problems, { message, aside: true }]) : error;
  });
}
