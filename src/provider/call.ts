// Runs one of Terraform's calls, and turns its events and errors into progress lines and diagnostics.
import { randomBytes } from "node:crypto";
import { appendFileSync } from "node:fs";
import { explained } from "../command/lifetime.ts";
import { Failure, type Problem } from "../model/errors.ts";
import type { Emit } from "../model/events.ts";
import { nameOf } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { ANY_UNKNOWN } from "../model/values.ts";
import { createRedactor } from "../redact/redactor.ts";
import { defuse, linesOf, oneLine } from "../report/escape.ts";
import { problemText } from "../report/problems.ts";
import { writeErr } from "../report/streams.ts";
import type { HostContext } from "../system/host.ts";
import { SEVERITY, type Message } from "../tfplugin/messages.ts";
import type { TfObject } from "../tfplugin/values.ts";
import { textIn } from "./inputs.ts";
import type { ProviderProcess } from "./provider.ts";
import { inTerraformWords } from "./request.ts";
import type { CallResponse } from "./state.ts";

/** The context of one running call from Terraform. */
export interface ProviderCall extends HostContext {
  provider: ProviderProcess;
  emit: Emit;
  warnings: Problem[];
}

/** A call's result, before its problems and notes become diagnostics. */
export interface CallResult extends Omit<CallResponse, "diagnostics"> {
  problems?: Problem[];
  /** The chart's rendered NOTES.txt. */
  notes?: string;
}

/** The stack that a state or a configuration names. An unknown name or namespace is "". */
export function stackIn(attributes: TfObject): Stack {
  const namespace = (attributes.namespace ?? null) === null ? "default" : textIn(attributes, "namespace");
  return { name: textIn(attributes, "name") ?? "", namespace: namespace ?? "" };
}

/**
 * Runs a call's work, and reports its problems and warnings as diagnostics. If the work throws, the response is
 * `unchanged`. `about` names the stack, and `failed` completes the error's summary, "The stack NAME ...".
 */
export async function runCall(
  provider: ProviderProcess,
  { about, failed, unchanged }: { about: TfObject; failed: string; unchanged: Omit<CallResponse, "diagnostics"> },
  work: (call: ProviderCall) => Promise<CallResult>,
): Promise<CallResponse> {
  const { host, signal } = provider;
  const stack = stackIn(about);
  const subject = stack.name === "" ? "" : ` ${stack.name}`;
  const progress = terraformProgress(`tfk8s${subject}`, host.env);
  const warnings: Problem[] = [];
  let server: string | undefined;
  const emit: Emit = (event) => {
    if (event.type === "target") server = event.server;
    if (event.type === "warning") warnings.push({ object: event.object, message: event.text, next: event.next });
    else progress.emit(event);
  };
  const call: ProviderCall = { ...host, provider, signal, redactor: createRedactor(), emit, warnings };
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

  const detail = (some: Problem[], severity: number): string =>
    detailOf(inTerraformWords(some, stack, "resource"), severity);
  const where = stack.namespace === "" ? "" : ` in namespace ${stack.namespace}`;
  const diagnostics: Message<"Diagnostic">[] = [];
  const warn = (topic: string, text: string): void => {
    const summary = distinctSummary(provider, `${topic}${subject}${where}`, server);
    diagnostics.push({ severity: SEVERITY.warning, summary, detail: text });
  };
  if (warnings.length > 0) warn("About the stack", detail(warnings, SEVERITY.warning));
  if (notes) warn("Notes of the chart", defuse(linesOf(notes).join("\n")));
  if (problems.length > 0) {
    const summary = `The stack${subject} ${failed}`;
    diagnostics.push({ severity: SEVERITY.error, summary, detail: detail(problems, SEVERITY.error) });
  }
  return { ...answer, diagnostics };
}

/**
 * Terraform shows only the first of the warnings that have one summary. The server tells apart stacks of one name. Where
 * it is not known, another provider's process may have the same summary, so a random tag is added.
 */
function distinctSummary({ summaries }: ProviderProcess, title: string, server: string | undefined): string {
  const summary = server === undefined ? title : `${title} on ${server}`;
  const isDistinct = server !== undefined && !summaries.has(summary);
  summaries.add(summary);
  return isDistinct ? summary : `${summary} (#${randomBytes(3).toString("hex")})`;
}

function detailOf(problems: Problem[], severity: number): string {
  // Terraform prints "Error:" or "Warning:" above the first problem.
  return problemText(problems, severity === SEVERITY.warning ? "" : "Error", "").replace(
    ANY_UNKNOWN,
    "(known after apply)",
  );
}

/** If `work` fails, adds `message` to its problems as a note. */
export function withNote<T>(work: Promise<T>, message: string): Promise<T> {
  return work.catch((error: unknown) => {
    throw error instanceof Failure ? new Failure([...error.problems, { message, aside: true }]) : error;
  });
}

// The protocol has no progress messages: Terraform prints only "Still creating...". So progress goes straight to the
// terminal, if there is one, and to Terraform's log, where TF_LOG_PROVIDER=info shows it.

const PAUSE = 3000;
const MOST_NAMED = 3;

/** Prints at most one line every few seconds, and only if it differs from the last. */
export function terraformProgress(label: string, env: NodeJS.ProcessEnv): { emit: Emit; stop: () => void } {
  let [latest, said] = ["", ""];
  const say = (text: string): void => {
    const line = oneLine(`${label}: ${text}`);
    writeErr(`${JSON.stringify({ "@level": "info", "@message": line })}\n`);
    if (env.TF_IN_AUTOMATION) return;
    try {
      appendFileSync(process.platform === "win32" ? "\\\\.\\CONOUT$" : "/dev/tty", `${line}\n`, { flag: "r+" });
    } catch {
      // There is no terminal.
    }
  };
  const timer = setInterval(() => {
    if (latest !== said && latest !== "") say(latest);
    said = latest;
  }, PAUSE);
  return {
    emit(event) {
      if (event.type === "notice") latest = event.text;
      if (event.type !== "waiting") return;
      const named = event.pending.slice(0, MOST_NAMED).map(({ id, reason }) => `${nameOf(id)} (${reason})`);
      const rest = event.pending.length - named.length;
      latest = named.length === 0 ? "" : `Waiting for ${named.join(", ")}${rest > 0 ? ` and ${rest} more` : ""}`;
    },
    stop: () => clearInterval(timer),
  };
}
