// `--read`: takes values from live objects by JSONPath, at once or when they appear.
import { isUtf8 } from "node:buffer";
import { readAnnotations } from "../../merge/annotation.ts";
import { describeDifference } from "../../merge/view.ts";
import { decodedData } from "../../model/base64.ts";
import { groupBy } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import { isSecret } from "../../model/kinds.ts";
import { keyOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { liveIn, liveOrThrow, type Target } from "../../model/observation.ts";
import { resolverOf, type RestMapper } from "../../model/reference.ts";
import { findResource } from "../../model/resource.ts";
import { MASK } from "../../redact/redactor.ts";
import { fetchLive } from "../observe/fetch.ts";
import { compileJsonPath } from "../../readiness/jsonpath.ts";
import { exists } from "../../readiness/rollout.ts";
import { READY, waiting } from "../../readiness/verdict.ts";
import type { Run } from "../run.ts";
import { waitGroup } from "./group.ts";

/** One `--read`. */
export interface Read extends Target {
  name: string;
  path: string;
  valueIn(object: KubeObject): string | undefined;
}

export function resolveReads(texts: string[], mapper: RestMapper): Read[] {
  const names = new Set<string>();
  const resolve = resolverOf(mapper);
  return texts.map((text) => {
    // An object's name may hold colons, as a Role's does, so the JSONPath starts at the first colon followed by `{`,
    // `.` or `$`.
    const [, name, object, path] = /^([\w-]+)=(.+?):([{.$].*)$/s.exec(text) ?? /^([\w-]+)=(.+):(.+)$/s.exec(text) ?? [];
    if (!name || !object || !path)
      throw new Failure({
        message: `"${text}" does not say what to read.`,
        next: "Write NAME=OBJECT:JSONPATH, as in address=service/web:{.spec.clusterIP}.",
      });
    if (names.has(name))
      throw new Failure({ message: `Two values to read are named ${name}.`, next: "Rename one of them." });
    names.add(name);
    const target = resolve(object);
    const select = compileJsonPath(path);
    const valueIn = isSecret(target.id) ? decoding(select, target.id, path) : select;
    return { ...target, name, path, valueIn };
  });
}

/** Makes `select` see a Secret's `data` decoded from base64. Selecting a value that is not UTF-8 throws. */
function decoding(select: Read["valueIn"], object: ObjectId, path: string): Read["valueIn"] {
  return (secret) => {
    const values = decodedData(secret);
    const selectIn = (some: typeof values): string | undefined =>
      select({ ...secret, data: Object.fromEntries(some.map(([key, bytes]) => [key, bytes.toString()])) });
    const text = selectIn(values.filter(([, bytes]) => isUtf8(bytes)));
    if (text === selectIn(values)) return text;
    throw new Failure({
      object,
      message: `What ${path} holds is not UTF-8 text.`,
      next: "Read only keys that hold text.",
    });
  };
}

/** Reads the values once. One that does not exist yet is left out, with a notice. */
export async function currentValues(run: Run, reads: Read[]): Promise<Record<string, string>> {
  const discovery = await run.discovery;
  const served = reads.filter(({ id }) => findResource(discovery, id));
  const liveStates = await fetchLive(run.client, run.stack, served);
  liveStates.forEach(liveOrThrow);
  const values = valuesOf(run, reads, (key) => liveIn(liveStates.get(key)));
  for (const { name, path } of reads)
    if (!Object.hasOwn(values, name))
      run.operation.emit({ type: "notice", text: `${name} has no value yet at ${path}.` });
  return values;
}

export async function awaitValues(run: Run, reads: Read[]): Promise<Record<string, string>> {
  if (reads.length === 0) return {};
  const group = waitGroup(run);
  const objects = new Map<string, KubeObject | undefined>();
  await Promise.all(
    [...groupBy(reads, ({ id }) => keyOf(id))].map(async ([key, ofObject]) => {
      const hasValues = exists((object) => {
        const missing = ofObject.find((read) => read.valueIn(object) === undefined);
        return missing ? waiting(`no value yet at ${missing.path}`) : READY;
      });
      objects.set(key, (await group.until(ofObject[0], hasValues)).latest);
    }),
  );
  const problems = await group.problems();
  if (problems.length > 0) throw new Failure(problems);
  return valuesOf(run, reads, (key) => objects.get(key));
}

function valuesOf(run: Run, reads: Read[], objectOf: (key: string) => KubeObject | undefined): Record<string, string> {
  return Object.fromEntries(
    reads.flatMap((read) => {
      const object = objectOf(keyOf(read.id));
      const value = object && read.valueIn(object);
      if (object && run.shownReads?.includes(read.name)) refuseSensitive(run, read, object);
      return value === undefined ? [] : [[read.name, value]];
    }),
  );
}

function refuseSensitive({ operation, stack }: Run, read: Read, live: KubeObject): void {
  if (readAnnotations(live).every(({ sensitive }) => sensitive.length === 0)) return;
  const sides = { live, stack, redactor: operation.redactor, onlySecrets: true };
  const masked = { ...live, ...describeDifference(sides).before };
  if (!read.valueIn(masked)?.includes(MASK)) return;
  throw new Failure({
    object: read.id,
    message: `What ${read.name} reads at ${read.path} is sensitive, and Terraform would print it.`,
    next: "Move it from read to sensitive_read, and take it from sensitive_values. If it is no secret, set show_vars or show_manifests.",
  });
}
