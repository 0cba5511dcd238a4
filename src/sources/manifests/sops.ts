// Files that sops has encrypted. https://getsops.io/docs/
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { Failure } from "../../model/errors.ts";
import {
  at,
  entriesOf,
  isObject,
  scalarsOf,
  stringAt,
  stringifyJson,
  tryParseJson,
  type Json,
} from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf } from "../../model/object.ts";
import type { Scope } from "../../model/values.ts";
import { secretValuesOf } from "../../redact/copies.ts";
import { decodeText } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import { runProgram, stderrTail } from "../../system/programs.ts";
import { readBytes, stat } from "./disk.ts";
import { splitDocuments, withLineFeeds } from "./documents.ts";
import { expand } from "./expand.ts";
import { LIMITS } from "./limits.ts";
import { kubectlScalar, parseYaml, type Position } from "./yaml.ts";

/**
 * The positions of the encrypted values in each non-empty document, or "whole" if the file was encrypted as one value.
 */
export type Encrypted = Position[][] | "whole";

interface FileText {
  file: string;
  text: string;
  /** Absolute, if it is a file on disk. */
  path?: string;
}

const CIPHERTEXT = "ENC[AES256_GCM,";

/** Decrypts the text if sops encrypted it, and otherwise returns it unchanged. */
export async function decrypted<T extends FileText>(
  source: T,
  host: HostContext,
): Promise<T & { encrypted?: Encrypted }> {
  const { file, text } = source;
  if (!text.includes(CIPHERTEXT)) return source;
  const json = tryParseJson(text);
  // Look for a top-level `sops` key. An object that only embeds an encrypted file has that key indented or quoted.
  if (!isObject(at(json, "sops")) && !/^"?sops"?:/m.test(text)) return source;
  // sops wraps a file of any other type in JSON.
  const isWrapped = isObject(json) && Object.keys(json).sort().join() === "data,sops" && !/\.json$/i.test(file);
  if (isWrapped && stringAt(json, "data"))
    return { ...source, text: await decrypt(source, "binary", host), encrypted: "whole" };
  const documents = [...splitDocuments(file, text, false)].map(
    (document) => expand(parseYaml(document, kubectlScalar), document, [], { values: 0, characters: 0 }).value,
  );
  // An operator decrypts such an object in the cluster, and needs it as it is.
  if (documents.every((document) => at(document, "kind") === "SopsSecret")) return source;
  const plain = await decrypt(source, json === undefined ? "yaml" : "json", host);
  return { ...source, text: plain, encrypted: documents.map((document) => encryptedIn(document, [])) };
}

/**
 * Refuses an encrypted value that was separated from its file's `sops` key. Nothing can decrypt it, and the ciphertext
 * would be applied as the value.
 */
export function refuseCiphertext(manifests: Manifest[], texts: FileText[], { vars }: Scope): void {
  const inputs = [...texts.map(({ text }) => text), ...[...vars.values()].flatMap(({ value }) => scalarsOf(value))];
  const isMentioned = inputs.some((input) => String(input).includes(CIPHERTEXT));
  for (const { object, source } of manifests) {
    const held = secretValuesOf(object);
    if (!isMentioned && !held.some((value) => String(value).includes(CIPHERTEXT))) continue;
    const text = [stringifyJson(object), ...held].join("\n");
    if (/ENC\[AES256_GCM,data:[^,]*,iv:/.test(text) && !text.includes("lastmodified"))
      throw new Failure({
        source,
        object: idOf(object),
        message: "It holds a value that is still encrypted with sops.",
        next: 'Give tfk8s the whole encrypted file, with its "sops" key. Helm does not decrypt the files within a chart: give those with --values.',
      });
  }
}

async function decrypt({ file, text, path: onDisk }: FileText, type: string, host: HostContext): Promise<string> {
  // sops cannot read JSON with a byte order mark, so such a file goes through stdin, as text without the mark.
  const path = onDisk !== undefined && type !== "yaml" && hasByteOrderMark(onDisk, host.cwd) ? undefined : onDisk;
  const types = ["--input-type", type, "--output-type", type];
  // Only sops 3.10 and later read standard input on every system.
  const args = path === undefined ? ["decrypt", ...types] : ["--decrypt", ...types, path];
  const result = await runProgram("sops", args, { input: path ? undefined : text, limit: LIMITS.fileBytes }, host);
  if (result.status === "succeeded") return withLineFeeds(file, decodeText(result.stdout, file));
  if (result.status === "not found")
    throw new Failure({
      source: { file },
      message: "It is encrypted with sops, which is not on the PATH.",
      next: "Install sops: https://getsops.io",
    });
  throw new Failure({
    source: { file },
    message: `It is encrypted, and "sops --decrypt" ${result.cause}.`,
    details: stderrTail(result, host.redactor),
    next: /data key/i.test(result.stderr)
      ? "Give sops a key for it, as with SOPS_AGE_KEY_FILE or your cloud's credentials."
      : /MAC mismatch|message authentication failed/.test(result.stderr)
        ? "It has been changed since it was encrypted. Edit it only with sops, and give tfk8s the file itself, not what another program made of it."
        : "Check that it is still as sops wrote it, and that your sops can decrypt it.",
  });
}

function hasByteOrderMark(path: string, cwd: string): boolean {
  return stat(path, cwd).isFile() && getBOMEncoding(readBytes(path, cwd)) !== null;
}

function encryptedIn(value: Json, position: Position): Position[] {
  if (typeof value === "string") return value.startsWith(CIPHERTEXT) ? [position] : [];
  // An encrypted comment within a list is stored as an item.
  if (Array.isArray(value))
    return value
      .filter((item) => !/^ENC\[.*,type:comment\]$/.test(stringAt(item) ?? ""))
      .flatMap((item, i) => encryptedIn(item, [...position, i]));
  const entries = isObject(value) ? entriesOf(value) : [];
  return entries.flatMap(([key, item]) =>
    key === "sops" && position.length === 0 ? [] : encryptedIn(item, [...position, key]),
  );
}
