// Reads the texts that -f, -t, --raw and -k name.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { addAbortSignal } from "node:stream";
import { Failure } from "../../model/errors.ts";
import { decodeText, readStream, readText, stdinOf } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import type { Chart } from "../charts/chart.ts";
import { filesIn, isPipePath, isTemplateName, readBytes, stat } from "./disk.ts";
import { withLineFeeds } from "./documents.ts";
import { LIMITS, TOO_MUCH_TEXT } from "./limits.ts";
import { decrypted, type Encrypted } from "./sops.ts";
import { isUrl, printableUrl } from "./urls.ts";

export interface Sources {
  /** `-f` */
  files: string[];
  /** `-t` */
  templates: string[];
  /** `--raw` */
  raw?: string[];
  recursive: boolean;
  kustomize?: string;
  /** The kustomization may run helm. */
  enableHelm?: boolean;
  chart?: Chart;
  /** YAML strings from the Terraform module. */
  inline?: string[];
}

export interface SourceText {
  /** A name that is safe to print. */
  file: string;
  /** With LF line ends, however it was saved. */
  text: string;
  template: boolean;
  /** True if references in it are left as they are. */
  raw?: boolean;
  encrypted?: Encrypted;
  /** Set for a chart's render, or for a chart's values. Both are parsed as Helm would. */
  origin?: "chart" | "values";
  /** The folder that kustomize built it from. */
  kustomized?: string;
  /** The file or folder on disk. A pipe or a download has none. */
  path?: string;
  inline?: boolean;
}

/** Every path, from all of the flags. */
export function pathsOf({ files, templates, raw = [], kustomize, chart }: Sources): string[] {
  return [
    ...files,
    ...templates,
    ...raw,
    ...(kustomize === undefined ? [] : [kustomize]),
    ...(chart ? [chart.ref] : []),
  ];
}

export async function readSources(sources: Sources, context: HostContext): Promise<SourceText[]> {
  const texts: SourceText[] = [];
  let size = 0;
  try {
    for await (const source of eachSource(sources, context)) {
      context.signal.throwIfAborted();
      if ((size += source.text.length) > LIMITS.totalBytes)
        throw new Failure({ ...TOO_MUCH_TEXT, source: { file: source.file } });
      texts.push(await decrypted({ ...source, text: withLineFeeds(source.file, source.text) }, context));
    }
  } catch (error) {
    context.signal.throwIfAborted();
    throw error;
  }
  return texts;
}

async function* eachSource(sources: Sources, context: HostContext): AsyncGenerator<SourceText> {
  for (const { path, ...mode } of listPaths(sources, context.cwd))
    yield { ...(await readPath(path, context)), ...mode };
  if (sources.kustomize !== undefined) {
    const { kustomize } = await import("./kustomize.ts");
    const folder = resolve(context.cwd, sources.kustomize);
    const file = `${printableUrl(sources.kustomize)} (kustomize output)`;
    yield {
      ...notBlank(file, await kustomize(sources.kustomize, sources.enableHelm === true, context)),
      template: false,
      kustomized: folder,
      path: existsSync(folder) ? folder : undefined,
    };
  }
  for (const [i, text] of (sources.inline ?? []).entries())
    yield { file: `manifests[${i}]`, text, template: false, inline: true };
}

type ListedPath = Pick<SourceText, "template" | "raw"> & { path: string };

/** Expands folders into files. A file that is named twice is read once: `--raw` wins over `-t`, and `-t` over `-f`. */
function listPaths({ files, templates, raw = [], recursive }: Sources, cwd: string): Iterable<ListedPath> {
  const paths = new Map<string, ListedPath>();
  for (const [i, given] of [...files, ...templates, ...raw].entries()) {
    const isRaw = i >= files.length + templates.length;
    const local = given !== "-" && !isUrl(given);
    for (const path of local && stat(given, cwd).isDirectory() ? filesIn(given, recursive, cwd) : [given]) {
      // A template can read local files, so a URL counts as a template only with `-t`, never by its extension.
      const template = !isRaw && (i >= files.length || (local && isTemplateName(path)));
      paths.set(local ? resolve(cwd, path) : path, { path, template, ...(isRaw && { raw: true }) });
    }
  }
  return paths.values();
}

export async function readPath(path: string, context: HostContext): Promise<Omit<SourceText, "template">> {
  if (path === "-") {
    const stdin = addAbortSignal(context.signal, stdinOf(context));
    return notBlank("stdin", await readStream(stdin, "stdin", LIMITS.fileBytes));
  }
  if (isUrl(path)) {
    const { download } = await import("./download.ts");
    return notBlank(printableUrl(path), await download(path, context));
  }
  const stats = stat(path, context.cwd);
  if (!stats.isFile() || isPipePath(path) || stats.size > LIMITS.fileBytes)
    return notBlank(path, await readText(path, LIMITS.fileBytes, context));
  // Several times faster than a stream, which matters with thousands of files.
  return { file: path, text: decodeText(readBytes(path, context.cwd), path), path: resolve(context.cwd, path) };
}

/**
 * Refuses empty input. A pipe whose writer failed is empty, and beside other sources that would prune all of its
 * objects.
 */
function notBlank(file: string, text: string): { file: string; text: string } {
  if (/\S/.test(text)) return { file, text };
  const next = "Check that whatever produces it succeeded.";
  throw new Failure({ source: { file }, message: "It is empty, so it holds no objects.", next });
}
