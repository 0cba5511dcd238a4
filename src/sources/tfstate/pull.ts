// Reads a state that only Terraform, OpenTofu or Terragrunt can locate or decrypt, with `state pull`.
import { Failure } from "../../model/errors.ts";
import { listAt, objectAt, type Json } from "../../model/json.ts";
import { decodeText } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import { runProgram, stderrTail, type ProgramResult } from "../../system/programs.ts";
import { parseDocument, STATE_LIMIT, type Parse } from "./document.ts";

export type StateProgram = "terraform" | "tofu" | "terragrunt";

const TIMEOUT = 120_000;

function runIn(folder: string, program: StateProgram, args: string[], host: HostContext): Promise<ProgramResult> {
  // Terragrunt is not made non-interactive, since it would then answer its own prompts with yes. With no stdin, a
  // prompt fails.
  const wrapper = program === "terragrunt" ? ["run", "--no-color", "--tf-forward-stdout", "--"] : [];
  const env = { CHECKPOINT_DISABLE: "1", TF_INPUT: "0" };
  const options = { cwd: folder, env, timeout: TIMEOUT, limit: STATE_LIMIT };
  return runProgram(program, [...wrapper, ...args, "-no-color"], options, host);
}

/** The workspace of a Terragrunt unit. Terragrunt records the selection in its cache, whose path only it knows. */
export async function terragruntWorkspace(folder: string, host: HostContext): Promise<string> {
  if (host.env.TF_WORKSPACE) return host.env.TF_WORKSPACE;
  const result = await runIn(folder, "terragrunt", ["workspace", "show"], host);
  if (result.status === "not found") throw notInstalled(folder, ["terragrunt"]);
  const workspace = /^\S+$/.exec(result.stdout.toString().trim())?.[0];
  if (result.status === "succeeded" && workspace) return workspace;
  throw new Failure({
    source: { file: folder },
    message: `\`terragrunt run -- workspace show\` ${result.status === "succeeded" ? "printed no workspace" : result.cause}.`,
    details: stderrTail(result, host.redactor),
    next: "Make that command work in this unit, or pipe the state in: terragrunt state pull | tfk8s ... --from-tfstate -",
  });
}

/** Asks each program in turn for a folder's state, since a folder seldom shows which of them it belongs to. */
export async function pullState(
  folder: string,
  workspace: string,
  programs: StateProgram[],
  host: HostContext,
  parse?: Parse,
): Promise<{ document: Json; origin: string }> {
  const source = { file: folder };
  let firstFailure: Failure | undefined;
  for (const program of programs) {
    const run = (...args: string[]): Promise<ProgramResult> => runIn(folder, program, args, host);
    if (host.env.TF_WORKSPACE && workspace !== "default")
      refuseUnknownWorkspace(await run("workspace", "list"), workspace, folder);
    const result = await run("state", "pull");
    if (result.status === "not found") continue;
    if (result.status === "succeeded") {
      const origin = `${program} state pull in ${folder}${workspace === "default" ? "" : `, workspace ${workspace}`}`;
      const text = decodeText(result.stdout, origin);
      // For a backend with no state, some releases print nothing and others a state with nothing in it.
      const document = text.trim() === "" ? null : parseDocument(text, origin, parse);
      const size = listAt(document, "resources").length + Object.keys(objectAt(document, "outputs")).length;
      if (size + listAt(document, "modules").length > 0) return { document, origin };
      const message = `The backend holds no state for the workspace "${workspace}".`;
      throw new Failure({ source, message, next: `Run \`${program} apply\` first, or select another workspace.` });
    }
    firstFailure ??= new Failure({
      source,
      message: `\`${program} state pull\` ${result.cause}.`,
      details: stderrTail(result, host.redactor),
      next: `Make that command work in this folder; it needs \`${program} init\`, the backend's credentials and any encryption key.`,
    });
    if (result.status !== "failed") break;
  }
  throw firstFailure ?? notInstalled(folder, programs);
}

// Reading a workspace that does not exist would create it in the backend.
function refuseUnknownWorkspace(list: ProgramResult, workspace: string, folder: string): void {
  const names = list.stdout
    .toString()
    .split("\n")
    .map((line) => /^[* ] (\S+)\s*$/.exec(line)?.[1]);
  if (list.status !== "succeeded" || names.includes(workspace)) return;
  throw new Failure({
    source: { file: folder },
    message: `TF_WORKSPACE names "${workspace}", but the backend has only these workspaces:`,
    details: names.filter((name) => name !== undefined),
    next: "Set TF_WORKSPACE to one of them.",
  });
}

function notInstalled(folder: string, programs: StateProgram[]): Failure {
  const names = programs.join(" or ");
  const why = programs.includes("terragrunt") ? "is a Terragrunt unit" : "has a remote or encrypted state";
  return new Failure({
    source: { file: folder },
    message: `This folder ${why}, and there is no ${names} on PATH to read its state.`,
    next: `Install ${names}, or pass a file with the result of \`state pull\`.`,
  });
}
