import { stat } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { refuseContentAsPath } from "../../kube/auth/settings.ts";
import { digestOf } from "../../model/digest.ts";
import { stringAt } from "../../model/json.ts";
import { unreadable } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import type { TerraformData } from "./data.ts";
import {
  hasConfiguration,
  readFolder,
  selectedWorkspace,
  STATE_FILE,
  WORKSPACES_FOLDER,
  type FoundState,
} from "./folder.ts";
import { stateContentsOf, readDocument, refuseIfLocked, type JsonParser } from "./formats.ts";
import { guardSecrets } from "./secrets.ts";

/** Reads a state, `output -json` or `show -json` from a file or `-`, or the selected workspace of a folder. */
export async function readTerraform(path: string, host: HostContext): Promise<TerraformData> {
  return dataOf(await findState(path, host), host);
}

export function dataOf(
  { document, origin, workspaceIsGuess = false, ...found }: FoundState,
  host: HostContext,
): TerraformData {
  const contents = guardSecrets(stateContentsOf(document, origin), origin, host.redactor);
  const plain = [...contents.outputs].flatMap(([name, { value, sensitive }]) =>
    sensitive ? [] : [[name, value] as const],
  );
  const digests = [Object.fromEntries(plain), stringAt(document, "lineage")].flatMap((one) =>
    one ? digestOf(one).slice(0, 8) : [],
  );
  return { ...contents, origin, ...found, derivation: { digests, workspaceIsGuess } };
}

export async function findState(path: string, host: HostContext, parse?: JsonParser): Promise<FoundState> {
  if (path === "-")
    return { document: await readDocument(path, host, parse), origin: "stdin", ...(await guessWorkspace(host)) };
  refuseContentAsPath(path, "The option for Terraform's state or outputs", host.cwd);
  const found = await stat(resolve(host.cwd, path)).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (found.isDirectory()) return readFolder(path, host, parse);
  refuseIfLocked(path, host);
  return {
    document: await readDocument(path, host, parse),
    origin: path,
    ...(await workspaceOfFile(resolve(host.cwd, path), host)),
  };
}

type FoundWorkspace = Pick<FoundState, "workspace" | "workspaceIsGuess">;

/** The workspace that a state file's path implies. For a copy with no configuration beside it, that is only a guess. */
async function workspaceOfFile(path: string, host: HostContext): Promise<FoundWorkspace> {
  const folder = dirname(path);
  if (basename(dirname(folder)) === WORKSPACES_FOLDER) return { workspace: basename(folder) };
  if (basename(path) !== STATE_FILE) return guessWorkspace(host);
  return { workspace: "default", workspaceIsGuess: !hasConfiguration(folder, host) };
}

async function guessWorkspace(host: HostContext): Promise<FoundWorkspace> {
  const workspace = await selectedWorkspace(".", host);
  // "default" proves nothing, since every Terraform folder has that workspace.
  return { workspace, workspaceIsGuess: !host.env.TF_WORKSPACE || workspace === "default" };
}
