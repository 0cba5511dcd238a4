// Runs kustomize, and recovers the quotes that it drops from references.
import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { advice, pass } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { at, entriesOf, isObject, scalarsOf, type Json } from "../../model/json.ts";
import { decodeText } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import { runProgram } from "../../system/programs.ts";
import { KUSTOMIZATION } from "./disk.ts";
import { splitDocuments } from "./documents.ts";
import { LIMITS } from "./limits.ts";
import { TOKEN_PREFIX } from "./slots.ts";
import { printableUrl } from "./urls.ts";
import { parseYaml, type Position } from "./yaml.ts";

const COMMANDS = [
  ["kustomize", "build"],
  ["kubectl", "kustomize"],
] as const;

/** Builds a kustomization with the first of the user's programs that is installed. */
export async function kustomize(folder: string, enableHelm: boolean, host: HostContext): Promise<string> {
  const file = printableUrl(folder);
  for (const [program, verb] of COMMANDS) {
    const { status, cause, stdout, stderr } = await runProgram(
      program,
      [verb, ...(enableHelm ? ["--enable-helm"] : []), "--", folder],
      { limit: LIMITS.fileBytes },
      host,
    );
    if (status === "succeeded") return decodeText(stdout, file);
    if (status === "not found") continue;
    if (!enableHelm && stderr.includes("must specify --enable-helm"))
      throw new Failure({
        source: { file },
        message: "This kustomization has helmCharts, for which kustomize runs helm.",
        next: advice`To allow that, ${pass("enable-helm")}.`,
      });
    throw new Failure({
      source: { file },
      message: `"${program} ${verb}" ${cause}.`,
      details: [host.redactor.redact(withoutExcerpts(stderr))].filter((line) => line !== ""),
      next: `Run "${program} ${verb} ${file}" for its whole message, which may quote secrets.`,
    });
  }
  throw new Failure({
    source: { file },
    message: "-k needs kustomize or kubectl, and neither is on the PATH.",
    next: "Install one of them, or build the kustomization elsewhere and give the result with -f.",
  });
}

/**
 * kustomize's first error line, cut off before any quoted input, which may hold secrets that the redactor does not
 * know.
 */
function withoutExcerpts(stderr: string): string {
  const line = /^error: .*/im.exec(stderr)?.[0].slice(0, 4000) ?? "";
  return line.replace(/(?:[[{"`]|(?<=anchor )|(?<=:\/\/)).*/, "...");
}

// kustomize prints "${var.id}" without its quotes. To tell whether a reference should stay a string, the code below
// looks it up in the files that kustomize read.

/** Whether the reference at a position in one of kustomize's objects was written as text. */
export type WasQuoted = (reference: string, object: Json, position: Position) => boolean;

const WHOLE_REFERENCE = /^\$\{[^{}]*\}$/;
const markUnquoted = (text: string): string => (WHOLE_REFERENCE.test(text) ? TOKEN_PREFIX + text : text);

export function quotesIn(folder: string): WasQuoted {
  const isQuoted = new Map<string, boolean>();
  function note(value: Json, object: Json, position: Position): void {
    if (Array.isArray(value)) value.forEach((item, i) => note(item, object, [...position, i]));
    else if (isObject(value)) for (const [key, item] of entriesOf(value)) note(item, object, [...position, key]);
    if (typeof value !== "string" || !value.includes("${")) return;
    const reference = value.replace(TOKEN_PREFIX, "");
    if (WHOLE_REFERENCE.test(reference))
      for (const place of placesOf(reference, object, position))
        isQuoted.set(place, isQuoted.get(place) || reference === value);
    else if (/^patch/.test(String(position[0]))) for (const patch of parsedDocuments(value)) note(patch, patch, []);
  }
  for (const document of documentsFrom(folder, new Set())) note(document, document, []);
  return (...given) =>
    placesOf(...given)
      .map((place) => isQuoted.get(place))
      .find((found) => found !== undefined) ?? false;
}

/**
 * Lookup keys for a reference, from the most exact to the loosest, since kustomize renames objects, reorders lists and
 * applies patches.
 */
function placesOf(reference: string, object: Json, position: Position): string[] {
  const [kind, name] = [at(object, "kind"), at(object, "metadata", "name")];
  const keys = position.filter((step) => typeof step === "string");
  const path = at(object, position[0] ?? "", "path");
  // A JSON patch names the field in its path.
  const key =
    typeof position[0] === "number" && typeof path === "string" && position.length === 2
      ? path.split("/").at(-1)
      : keys.at(-1);
  const places = [[kind, name, position], [kind, position], [kind, keys], [key], []];
  return places.map((place) => JSON.stringify([reference, ...place]));
}

/** The documents of a file, or of a kustomization and of all that it names on this machine. */
function documentsFrom(given: string, visited: Set<string>): Json[] {
  try {
    const path = realpathSync(given);
    if (visited.has(path)) return [];
    visited.add(path);
    const stats = statSync(path);
    if (!stats.isDirectory()) {
      const text = stats.isFile() && stats.size <= LIMITS.fileBytes ? decodeText(readFileSync(path), path) : "";
      return text.includes("${") ? parsedDocuments(text) : [];
    }
    const name = readdirSync(path).find((entry) => KUSTOMIZATION.test(entry));
    const own = name === undefined ? [] : parsedDocuments(decodeText(readFileSync(join(path, name)), path));
    const named = own.flatMap((document) => PATH_FIELDS.flatMap((field) => scalarsOf(at(document, field))));
    return [...own, ...named.flatMap((entry) => documentsFrom(resolve(path, String(entry)), visited))];
  } catch {
    // The entry is a URL or an inline patch. It cannot be a missing file, since kustomize succeeded.
    return [];
  }
}

const PATH_FIELDS = [
  "resources",
  "bases",
  "components",
  "patches",
  "patchesStrategicMerge",
  "patchesJson6902",
  "transformers",
];

function parsedDocuments(text: string): Json[] {
  return [...splitDocuments("", text, false)].flatMap((document) => {
    try {
      return [parseYaml(document, markUnquoted)];
    } catch {
      return [];
    }
  });
}
