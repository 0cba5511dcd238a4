// Derives a stack's default name from its paths and their git remote.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { realpath, stat } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { advice, option } from "../../model/advice.ts";
import { codeOf, Failure } from "../../model/errors.ts";
import { isLocal, type Chart } from "../charts/chart.ts";
import { isPipePath } from "./disk.ts";
import { pathsOf, type Sources } from "./sources.ts";
import { isUrl } from "./urls.ts";

const LONGEST_LABEL = 63;
const HASH_LENGTH = 8;

/**
 * The default name: the last part of the first path, and a hash of the paths and the workspace. Clusters store these
 * names, so the result for an input must never change, or the objects would belong to "another stack".
 */
export async function defaultStackName(sources: Sources, workspace: string, cwd: string): Promise<string> {
  // -f, -t and -k count alike, so that turning a file into a template keeps its stack.
  const paths = pathsOf({ ...sources, chart: undefined });
  const chart = sources.chart ? [await identityOfChart(sources.chart, cwd)] : [];
  if (sources.inline?.length) throw needsName("Inline manifests have no path");
  if (paths.length + chart.length === 0) throw needsName("There is no path");
  const places = [
    ...new Set([...chart, ...(await Promise.all(paths.map((path) => identityOfPath(path, cwd))))]),
  ].sort();
  const asked = JSON.stringify([places, sources.recursive, workspace === "" ? "default" : workspace]);
  const hash = createHash("sha256").update(asked).digest("hex").slice(0, HASH_LENGTH);
  const words = places[0]
    ?.split("/")
    .findLast(Boolean)
    ?.toLowerCase()
    .match(/[a-z\d]+/g) ?? ["stack"];
  const readable = words.join("-").slice(0, LONGEST_LABEL - HASH_LENGTH - 1);
  return `${readable.replace(/-$/, "")}-${hash}`;
}

/** Identifies a chart regardless of its version. */
async function identityOfChart(chart: Chart, cwd: string): Promise<string> {
  if (/\.(tgz|tar\.gz)$/i.test(chart.ref))
    throw needsName("An archive's name changes with the version, so it is no path");
  if (isLocal(chart, cwd) || isUrl(chart.ref.replace(/^oci:/, ""))) return identityOfPath(chart.ref, cwd);
  return `chart:${chart.repository ?? ""}/${chart.ref.replace(/(@.*|:[^/]*)$/, "")}`;
}

/** `host/repository//path/inside`, or the absolute path where there is no git remote. */
async function identityOfPath(path: string, cwd: string): Promise<string> {
  if (isUrl(path)) throw needsName("A URL often changes with the version, so it is no path");
  // Every `<(command)` has the same path, so unrelated runs would prune each other's objects.
  if (isPipePath(path) || (await stat(resolve(cwd, path)).catch(() => undefined))?.isFIFO())
    throw needsName("Stdin or a pipe has no path");
  const real = await realPath(resolve(cwd, path));
  const checkout = checkoutOf(real);
  const place = checkout ? `${checkout.remote}//${relative(checkout.root, real)}` : real;
  return place.replaceAll(sep, "/").normalize();
}

/** Resolves links in as much of the path as exists, since `destroy` may come after the files are gone. */
async function realPath(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch {
    return dirname(path) === path ? path : join(await realPath(dirname(path)), basename(path));
  }
}

function needsName(cause: string): Failure {
  return new Failure({
    message: `${cause} to name the stack after.`,
    next: advice`Name it with ${option("name")}, and use the same name on every run.`,
  });
}

export interface Checkout {
  root: string;
  /** The remote's URL, normalised so that ssh and https give the same text, without credentials. */
  remote: string;
}

/**
 * The git checkout that holds a path, if it has a remote. It reads git's files itself, because the answer must not
 * depend on whether git is installed or trusts the checkout's owner.
 */
export function checkoutOf(path: string): Checkout | undefined {
  for (let root = path; ; root = dirname(root)) {
    const config = configFile(root);
    if (config !== undefined) {
      const url = remoteUrl(readGitFile(config));
      return url === undefined ? undefined : { root, remote: normalizeRemote(url, root) };
    }
    if (dirname(root) === root) return undefined;
  }
}

function configFile(root: string): string | undefined {
  let folder = join(root, ".git");
  if (!existsSync(folder)) return undefined;
  // In a worktree or submodule, .git is a file that names the git folder. A worktree's git folder names the shared one
  // in `commondir`.
  if (statSync(folder).isFile()) folder = resolve(root, readGitFile(folder).replace("gitdir:", "").trim());
  else if (!existsSync(join(folder, "HEAD"))) return undefined;
  const common = join(folder, "commondir");
  return join(existsSync(common) ? resolve(folder, readGitFile(common).trim()) : folder, "config");
}

function readGitFile(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw new Failure({
      source: { file },
      message: `The stack's name depends on the git remote, and this file cannot be read (${codeOf(error)}).`,
      next: advice`Name the stack with ${option("name")}.`,
    });
  }
}

/** The URL of `origin`, or else of the remote whose name sorts first. */
function remoteUrl(config: string): string | undefined {
  const urls = new Map<string, string>();
  let remote: string | undefined;
  for (const line of config.split("\n")) {
    if (/^\s*\[/.test(line)) remote = /^\s*\[remote\s+"(.*?)"\]/i.exec(line)?.[1];
    const value = /^\s*(?:\[.*?\]\s*)?url\s*=((?:"(?:\\.|[^"\\])*"|\\.|[^"\\#;])*)/i.exec(line)?.[1]?.trim();
    if (remote !== undefined && value && !urls.has(remote)) urls.set(remote, value.replace(/\\(.)|"/g, "$1"));
  }
  return urls.get("origin") ?? urls.get([...urls.keys()].sort()[0] ?? "");
}

function normalizeRemote(url: string, root: string): string {
  // Ports are dropped, as ssh and https use different ones.
  const parts = isUrl(url)
    ? /^(?!file:)[^:]+:\/\/(?:[^/]*@)?([^/]*?)(?::\d*)?\/([^?#]*)/.exec(url)
    : /^(?:[^/]*@)?([^/\\:]{2,}):(.*)/.exec(url);
  const name = parts
    ? sameOnEveryProtocol(`${parts[1]}/${parts[2]}`.toLowerCase().replace(/\/+/g, "/"))
    : resolve(root, url.replace(/^file:\/\//, "")).replaceAll("\\", "/");
  return name.replace(/\/?(?:\.git)?\/?$/, "");
}

/** Some hosting services put one repository under another host or path for ssh than for https. */
function sameOnEveryProtocol(remote: string): string {
  return remote
    .replace(/^(?:ssh|altssh)\./, "")
    .replace(/^(?:dev\.azure\.com|vs-ssh\.visualstudio\.com)\/v3\//, "dev.azure.com/")
    .replace(/^([^./]+)\.visualstudio\.com\/(?:defaultcollection\/)?/, "dev.azure.com/$1/")
    .replace("/_git/", "/")
    .replace(/^([^/]+)\/scm\/(?=[^/]+\/[^/])/, "$1/");
}
