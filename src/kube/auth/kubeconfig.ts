// Finds, parses and merges kubeconfig files as kubectl does.
import type { Cluster, Context, KubeConfig, User } from "@kubernetes/client-node";
import { CORE_SCHEMA, load, Type, YAMLException } from "js-yaml";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve, sep } from "node:path";
import { Failure } from "../../model/errors.ts";
import { MEBIBYTE, readText } from "../../system/files.ts";
import type { Host } from "../../system/host.ts";
import { at, entriesOf, isObject, listAt, objectAt, type Json, type JsonObject } from "../../model/json.ts";
import { refuseContentAsPath } from "./settings.ts";

export const KUBECONFIG_LIMIT = 16 * MEBIBYTE;

export interface KubeconfigSource {
  document: JsonObject;
  /** Its name in messages. */
  file: string;
  /** The folder that its relative paths start from. */
  folder: string;
  /** The file's absolute path. Absent for a kubeconfig that is embedded in a Terraform state. */
  path?: string;
}

/** A cluster, context or user. `fields` holds it as written, because client-node drops fields that kubectl reads. */
export type KubeconfigEntry<T> = T & { source: KubeconfigSource; fields: JsonObject };

export interface Kubeconfig extends KubeConfig {
  /** The files that it was merged from, for messages. */
  origin: string;
  clusters: KubeconfigEntry<Cluster>[];
  contexts: KubeconfigEntry<Context>[];
  users: KubeconfigEntry<User>[];
}

// Fills in for a missing name, server or cluster. client-node throws on those, while kubectl objects only if the
// entry is used.
const BLANK = " ";

/** A scalar as text. Kubeconfigs and Terraform both write "" for a value that is not set. */
export function textAt(value: Json | undefined, ...path: (string | number)[]): string | undefined {
  const found = at(value, ...path);
  return found === undefined || typeof found === "object" || found === "" ? undefined : String(found);
}

export function isSetToTrue(value: Json | undefined, ...path: (string | number)[]): boolean {
  return /^(true|yes|y|on)$/i.test(textAt(value, ...path) ?? "");
}

export function homeOf({ env }: Host): string {
  return (sep === "/" ? env.HOME : env.USERPROFILE) || homedir();
}

/** The files that kubectl reads when none is named. */
export function ambientFiles(host: Host): string[] {
  const { KUBECONFIG } = host.env;
  const files = KUBECONFIG ? KUBECONFIG.split(delimiter) : [join(homeOf(host), ".kube", "config")];
  const found = [...new Set(files)].filter((file) => file !== "" && existsSync(resolve(host.cwd, file)));
  if (found.length === 0 && KUBECONFIG) refuseContentAsPath(KUBECONFIG, "KUBECONFIG", host.cwd);
  return found;
}

export async function readKubeconfigs(files: string[], host: Host): Promise<Kubeconfig> {
  const sources: KubeconfigSource[] = [];
  for (const file of files) {
    const path = resolve(host.cwd, file);
    const document = parseKubeconfig(await readText(file, KUBECONFIG_LIMIT, host), file);
    sources.push({ document, file, path, folder: dirname(path) });
  }
  return loadKubeconfig(sources);
}

/** client-node's parser is not used: it reads names such as 2024-01-01 as dates, and quotes tokens in errors. */
export function parseKubeconfig(text: string, file: string): JsonObject {
  const merge = new Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (key) => key === "<<" });
  const next = "Mend it, or fetch the kubeconfig again.";
  let document: unknown;
  try {
    document = load(text, { schema: CORE_SCHEMA.extend({ implicit: [merge] }), json: true }) ?? {};
  } catch (error) {
    // The parser's message is left out, because it quotes the text, which holds credentials.
    const line = error instanceof YAMLException && error.mark ? error.mark.line + 1 : undefined;
    throw new Failure({ source: { file, line }, message: "This kubeconfig is not one valid YAML document.", next });
  }
  if (isObject(document) && (document.kind ?? "Config") === "Config") return document;
  throw new Failure({ source: { file }, message: "It is not a kubeconfig.", next: "Check that it is the right file." });
}

/** Merges as kubectl does, and unlike `mergeConfig`: the first source to give a name, or a current context, wins. */
export async function loadKubeconfig(sources: KubeconfigSource[]): Promise<Kubeconfig> {
  const { KubeConfig, newClusters, newContexts, newUsers } = await import("./client-node.ts");
  const clusters = sources.flatMap((source) => entriesIn(source, "cluster", newClusters));
  const contexts = sources.flatMap((source) => entriesIn(source, "context", newContexts));
  const users = sources.flatMap((source) => entriesIn(source, "user", newUsers));
  const currentContext = sources.map(({ document }) => textAt(document, "current-context")).find(Boolean) ?? "";
  const origin = sources.map(({ file }) => file).join(", ");
  return Object.assign(new KubeConfig(), { origin, clusters, contexts, users, currentContext });
}

function entriesIn<T extends object>(
  source: KubeconfigSource,
  kind: string,
  convert: (list: unknown) => T[],
): KubeconfigEntry<T>[] {
  const names = new Set<string>();
  return listAt(source.document, `${kind}s`).flatMap((item) => {
    const name = textAt(item, "name") ?? BLANK;
    if (names.has(name)) {
      const message = `This kubeconfig has two ${kind}s named "${name}".`;
      throw new Failure({ source: { file: source.file }, message, next: "Remove or rename one." });
    }
    names.add(name);
    const fields = objectAt(item, kind);
    // client-node checks no types, so it gets only strings. It would also open `token-file`, which kubectl ignores.
    const texts = entriesOf(fields).flatMap(([key]) =>
      key !== "token-file" && textAt(fields, key) ? [[key, textAt(fields, key)] as const] : [],
    );
    const checked = {
      server: BLANK,
      cluster: BLANK,
      ...Object.fromEntries(texts),
      "insecure-skip-tls-verify": isSetToTrue(fields, "insecure-skip-tls-verify"),
    };
    return convert([{ name, [kind]: checked }]).map((entry) => ({ ...entry, source, fields }));
  });
}
