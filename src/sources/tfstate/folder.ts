// Finds the state of a Terraform folder: a local file, or the result of `state pull`.
import { existsSync, readdirSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { textAt } from "../../kube/auth/kubeconfig.ts";
import { Failure } from "../../model/errors.ts";
import { listAt, objectAt, type Json } from "../../model/json.ts";
import { decodeText, MEBIBYTE, readText, unreadable } from "../../system/files.ts";
import type { Host, HostContext } from "../../system/host.ts";
import { runProgram, stderrTail, type ProgramResult } from "../../system/programs.ts";
import { isEncrypted, parseDocument, readDocument, refuseIfLocked, STATE_LIMIT, type JsonParser } from "./formats.ts";

export const STATE_FILE = "terraform.tfstate";
export const LOCK_FILE = ".terraform.lock.hcl";
export const WORKSPACES_FOLDER = "terraform.tfstate.d";

const TERRAGRUNT_FILES = ["terragrunt.hcl", "terragrunt.hcl.json"];
const CONFIGURATION = /^[^.].*\.(tf|tofu)(\.json)?$/;

export interface FoundState {
  document: Json;
  origin: string;
  workspace: string;
  workspaceIsGuess?: boolean;
}

export function isTerraformFolder(folder: string, host: Host): boolean {
  const signs = [STATE_FILE, WORKSPACES_FOLDER, ...TERRAGRUNT_FILES];
  return namesIn(folder, host).some((name) => CONFIGURATION.test(name) || signs.includes(name));
}

export function hasConfiguration(folder: string, host: Host): boolean {
  return namesIn(folder, host).some((name) => CONFIGURATION.test(name));
}

/**
 * Terragrunt copies a unit, `terragrunt.hcl` included, into its cache, and runs Terraform and hooks there. That copy,
 * which it marks with a manifest file, is an ordinary Terraform folder.
 */
function isTerragruntUnit(folder: string, host: Host): boolean {
  const has = (name: string): boolean => exists(join(folder, name), host);
  return TERRAGRUNT_FILES.some(has) && !has(".terragrunt-module-manifest");
}

function within(folder: string, path: string): string {
  return isAbsolute(path) ? path : join(folder, path);
}

export function dataFolderOf(folder: string, host: Host): string {
  return within(folder, host.env.TF_DATA_DIR || ".terraform");
}

export async function selectedWorkspace(folder: string, host: Host): Promise<string> {
  return (
    host.env.TF_WORKSPACE ||
    (await textIfAny(join(dataFolderOf(folder, host), "environment"), host)).trim() ||
    "default"
  );
}

/** The state of a folder's selected workspace. */
export async function readFolder(folder: string, host: HostContext, parse?: JsonParser): Promise<FoundState> {
  // A terraform.tfstate beside terragrunt.hcl may be one that Terragrunt no longer writes.
  if (isTerragruntUnit(folder, host)) {
    const workspace = await terragruntWorkspace(folder, host);
    return { ...(await pullState(folder, workspace, ["terragrunt"], host, parse)), workspace };
  }
  const workspace = await selectedWorkspace(folder, host);
  const pointerFile = join(dataFolderOf(folder, host), STATE_FILE);
  const pointer = exists(pointerFile, host) ? await readDocument(pointerFile, host) : null;
  const backend = textAt(pointer, "backend", "type");
  const hints = await hintsIn(folder, host);

  // If the configuration declares a backend that is not initialised yet, a local state file is stale. `state pull` then
  // gives Terraform's own advice.
  if ((backend ?? "local") !== "local" || hints.backends.some((declared) => declared !== backend)) {
    const programs: StateProgram[] = hints.tofu ? ["tofu", "terraform"] : ["terraform", "tofu"];
    return { ...(await pullState(folder, workspace, programs, host, parse)), workspace };
  }
  const setting = (name: string): string | undefined => textAt(pointer, "backend", "config", name);
  const file = within(
    folder,
    workspace === "default"
      ? (setting("path") ?? STATE_FILE)
      : join(setting("workspace_dir") ?? WORKSPACES_FOLDER, workspace, STATE_FILE),
  );
  refuseIfLocked(file, host);
  if (!exists(file, host)) throw noState(folder, workspace, file, host);
  const document = await readDocument(file, host, parse);
  if (isEncrypted(document)) return { ...(await pullState(folder, workspace, ["tofu"], host, parse)), workspace };
  return { document, origin: file, workspace };
}

/**
 * Scans the configuration for backends and for signs of OpenTofu, without parsing it. A false match only means that
 * `state pull` is used.
 */
async function hintsIn(folder: string, host: Host): Promise<{ backends: string[]; tofu: boolean }> {
  const names = namesIn(folder, host).filter((name) => CONFIGURATION.test(name));
  const backends: string[] = [];
  let tofu = (await textIfAny(join(folder, LOCK_FILE), host)).includes("registry.opentofu.org");
  for (const name of names) {
    // Terraform takes bytes that are not UTF-8 in a comment, so a file that cannot be decoded is no reason to stop.
    const text = await textIfAny(join(folder, name), host).catch(() => "");
    const blocks = name.endsWith(".json")
      ? /"(?:backend"\s*:\s*\[?\s*\{\s*"(\w+)|cloud)"\s*:\s*[[{]/g
      : /^[ \t]*(?:backend[ \t]+"?(\w+)"?|cloud)[ \t]*\{/gm;
    for (const [, type = "cloud"] of text.matchAll(blocks)) backends.push(type);
    tofu ||= /\.tofu(\.json)?$/.test(name) || /^[ \t]*key_provider[ \t]/m.test(text);
  }
  return { backends, tofu: tofu || Boolean(host.env.TF_ENCRYPTION) };
}

function noState(folder: string, workspace: string, file: string, host: Host): Failure {
  const source = { file: resolve(host.cwd, folder) };
  if (!isTerraformFolder(folder, host)) {
    const next = "Give the path of the Terraform folder or state: --from-tfstate PATH.";
    return new Failure({ source, message: "This folder holds no Terraform configuration or state.", next });
  }
  const others = exists(join(folder, WORKSPACES_FOLDER), host) ? namesIn(join(folder, WORKSPACES_FOLDER), host) : [];
  return new Failure({
    source,
    message: `The workspace "${workspace}" has no state: there is no ${file}.`,
    details: others.filter((name) => name !== workspace).map((name) => `There is a workspace "${name}".`),
    next: "Run `terraform apply` first, or choose another workspace with TF_WORKSPACE.",
  });
}

function exists(path: string, host: Host): boolean {
  return existsSync(resolve(host.cwd, path));
}

function namesIn(folder: string, host: Host): string[] {
  try {
    return readdirSync(resolve(host.cwd, folder));
  } catch (error) {
    throw unreadable(folder, error);
  }
}

async function textIfAny(file: string, host: Host): Promise<string> {
  return exists(file, host) ? readText(file, 64 * MEBIBYTE, host) : "";
}

// Reads a state that only Terraform, OpenTofu or Terragrunt can locate or decrypt, with `state pull`.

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

/** Tries each program in turn, since a folder seldom shows whether it is Terraform's or OpenTofu's. */
export async function pullState(
  folder: string,
  workspace: string,
  programs: StateProgram[],
  host: HostContext,
  parse?: JsonParser,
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
