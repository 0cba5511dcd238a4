import { stat } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { refuseContentAsPath } from "../kube/credentials/path.ts";
import { unreadable } from "../model/input.ts";
import type { TerraformData } from "./data.ts";
import { readDocument, refuseIfLocked } from "./document.ts";
import { readFolder, WORKSPACES_FOLDER, type FoundState } from "./folder.ts";
import { contentsOf } from "./formats.ts";
import { guardSecrets } from "./secrets.ts";

export type { TerraformData };

/** Reads a state, `output -json` or `show -json` from a file or `-`, or the selected workspace of a folder. */
export async function readTerraform(path: string, options: { signal?: AbortSignal }): Promise<TerraformData> {
  const { document, origin, workspace } = await find(path, options.signal);
  return { ...guardSecrets(contentsOf(document, origin), origin), origin, workspace };
}

async function find(path: string, signal: AbortSignal | undefined): Promise<FoundState> {
  if (path === "-") return { document: await readDocument(path), origin: "stdin", workspace: "default" };
  refuseContentAsPath(path, "The option for Terraform's state or outputs");
  const found = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (found.isDirectory()) return readFolder(path, signal);
  refuseIfLocked(path);
  const folder = dirname(resolve(path));
  const workspace = basename(dirname(folder)) === WORKSPACES_FOLDER ? basename(folder) : "default";
  return { document: await readDocument(path), origin: path, workspace };
}
