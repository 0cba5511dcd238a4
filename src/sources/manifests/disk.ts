// Finds and reads manifest files on disk.
import { readdirSync, readFileSync, realpathSync, statSync, type Dirent, type Stats } from "node:fs";
import { join, resolve, sep } from "node:path";
import { advice, option } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { unreadable } from "../../system/files.ts";

export function stat(path: string, cwd: string): Stats {
  return onDisk(path, cwd, (absolute) => statSync(absolute));
}

/** Whether the path names an open descriptor, as `-` and a shell's `<(command)` do. */
export function isPipePath(path: string): boolean {
  return path === "-" || /^\/(?:dev\/stdin$|dev\/fd\/|proc\/\w+\/fd\/)/.test(path);
}

export function readBytes(path: string, cwd: string): Uint8Array {
  return onDisk(path, cwd, (absolute) => readFileSync(absolute));
}

/** Calls `read` with the absolute path. A system error becomes a Failure that names the path as it was given. */
export function onDisk<T>(path: string, cwd: string, read: (absolute: string) => T): T {
  try {
    return read(resolve(cwd, path));
  } catch (error) {
    throw unreadable(path, error);
  }
}

export const KUSTOMIZATION = /^(?:kustomization\.ya?ml|Kustomization)$/;
const NEVER_MANIFESTS = new Set([".git", ".terraform", ".tfk8s"]);

export function isTemplateName(path: string): boolean {
  return /\.(?:tftpl|tpl|tmpl)$/i.test(path);
}

function isManifestName(path: string): boolean {
  return /\.(?:yaml|yml|json)$/i.test(path) || isTemplateName(path);
}

/** The manifest files of a folder, in the byte order of their names. */
export function filesIn(folder: string, recursive: boolean, cwd: string): string[] {
  const files = [...walkFolder(folder, recursive, cwd, new Set())];
  if (files.length > 0) return files;
  throw new Failure({
    source: { file: folder },
    message: "This folder holds no objects: it has no .yaml, .yml, .json, .tftpl, .tpl or .tmpl file.",
    next: recursive ? "Check the path." : "Check the path, or add -R to read its subfolders.",
  });
}

function* walkFolder(folder: string, recursive: boolean, cwd: string, visited: Set<string>): Generator<string> {
  const real = onDisk(folder, cwd, (absolute) => realpathSync.native(absolute));
  if (visited.has(real)) return;
  visited.add(real);
  const entries = entriesInOrder(folder, cwd);
  if (entries.some((entry) => KUSTOMIZATION.test(entry.name))) {
    throw new Failure({
      source: { file: folder },
      message: "This folder holds a kustomization, so its files are not meant to be applied as they are.",
      next: `Give it with -k ${folder}, or name its files one by one.`,
    });
  }
  if (["Chart.yaml", "templates"].every((name) => entries.some((entry) => entry.name === name)))
    throw new Failure({
      source: { file: folder },
      message: "This folder holds a Helm chart, so its files are not meant to be applied as they are.",
      next: advice`Give it with ${option("chart")}.`,
    });
  for (const entry of entries) {
    const path = join(folder, entry.name);
    const wanted = isManifestName(entry.name);
    if (!wanted && (!recursive || NEVER_MANIFESTS.has(entry.name))) continue;
    const target = entry.isSymbolicLink() ? statOfTarget(join(real, entry.name)) : entry;
    if (target?.isDirectory()) {
      if (recursive && !(entry.isSymbolicLink() && leadsUp(join(real, entry.name), real)))
        yield* walkFolder(path, recursive, cwd, visited);
    } else if (wanted && target?.isFile()) yield path;
    else if (wanted) {
      const message = target ? "It is not an ordinary file." : "It is a link that leads nowhere.";
      throw new Failure({ source: { file: path }, message, next: "Repair it, or remove it from the folder." });
    }
  }
}

function entriesInOrder(folder: string, cwd: string): Dirent[] {
  return onDisk(folder, cwd, (absolute) => readdirSync(absolute, { withFileTypes: true }))
    .map((entry) => ({ entry, bytes: Buffer.from(entry.name) }))
    .sort((a, b) => a.bytes.compare(b.bytes))
    .map(({ entry }) => entry);
}

function statOfTarget(link: string): Stats | undefined {
  try {
    return statSync(link);
  } catch {
    return undefined;
  }
}

/** True if a link points to a parent folder. Following it would loop, and would include that folder's other files. */
function leadsUp(link: string, from: string): boolean {
  return join(from, sep).startsWith(join(realpathSync.native(link), sep));
}
