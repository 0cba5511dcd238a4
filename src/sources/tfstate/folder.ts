import { existsSync, readdirSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { textAt } from "../../kube/auth/kubeconfig.ts";
import { Failure } from "../../model/errors.ts";
import { MEBIBYTE, readText, unreadable } from "../../system/files.ts";
import type { Host, HostContext } from "../../system/host.ts";
import type { Json } from "../../model/json.ts";
import { readDocument, refuseIfLocked, type Parse } from "./document.ts";
import { isEncrypted } from "./formats.ts";
import { pullState, terragruntWorkspace, type StateProgram } from "./pull.ts";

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
export async function readFolder(folder: string, host: HostContext, parse?: Parse): Promise<FoundState> {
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

  // A file beside a backend that is not initialised yet is a leftover. Terraform itself says what to do then.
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

/** Rough signs from the configuration. A false one only means that Terraform is asked for the state. */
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
