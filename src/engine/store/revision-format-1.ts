// Format 1 stored a revision without its hidden values. To apply such a manifest, they must come from somewhere else.
import { changedHiddenFields, textOfPlace, withLiveFields } from "../../merge/hidden-fields.ts";
import { normalise } from "../../merge/normalise.ts";
import type { Problem } from "../../model/errors.ts";
import type { Entry } from "../../model/inventory.ts";
import { at, isObject, put, stringAt, tryParseJson, type Json } from "../../model/json.ts";
import { isCrd, isSecret, SECRETS } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, keyOf, nameOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { liveOrThrow } from "../../model/observation.ts";
import { findResource } from "../../model/resource.ts";
import { secretValuesOf } from "../../redact/copies.ts";
import { MASK } from "../../redact/redactor.ts";
import { fetchLive } from "../observe/fetch.ts";
import { UNKNOWN_DIGEST } from "../plan/hooks.ts";
import type { Run } from "../run.ts";
import { indexIn, keptIn } from "./history-index.ts";
import type { StoredStack } from "./inventory.ts";
import { readContent, type MissingValue, type StoredManifest } from "./revision.ts";

export interface OtherSources {
  /** Variables, by the names that a refusal gives. The environment's `TFK8S_VAR_` variables count too. */
  supplied?: Map<string, string>;
  /** The same objects with their values, from the files. */
  rendered?: Manifest[];
}

export interface Completed {
  manifest: StoredManifest;
  /** The fields that were taken from the live object. */
  kept: string[];
  /** Set if a value is nowhere to be found. The manifest is then as it was stored. */
  problem?: Problem;
}

/** Gives each missing value that of the live object, of the Secret that held the same text, or of another source. */
export async function withMissingValues(
  run: Run,
  manifests: StoredManifest[],
  { supplied, rendered = [] }: OtherSources,
): Promise<Completed[]> {
  const { client, operation, stack, host } = run;
  const discovery = await run.discovery;
  const targets = manifests.flatMap(({ object, missing }) => {
    const resource = missing && findResource(discovery, idOf(object), object.apiVersion);
    const holders = (missing ?? []).flatMap(({ sameAs }) =>
      sameAs ? { id: secretId(sameAs), resource: SECRETS } : [],
    );
    return resource ? [{ id: idOf(object), resource }, ...holders] : holders;
  });
  const liveStates = await fetchLive(client, stack, [...new Map(targets.map((one) => [keyOf(one.id), one])).values()]);
  const liveAt = (id: ObjectId): KubeObject | undefined => liveOrThrow(liveStates.get(keyOf(id)));

  return manifests.map((stored): Completed => {
    if (!stored.missing) return { manifest: stored, kept: [] };
    const id = idOf(stored.object);
    const isSame = (one: Manifest): boolean => one.object.kind === id.kind && one.object.metadata.name === id.name;
    const donor = liveAt(id) ?? rendered.filter(isSame).map(normalise)[0]?.object;
    const fields = (donor ? changedHiddenFields(donor, stored.object, stored.sensitive) : []).filter(
      ({ isRemoved }) => !isRemoved,
    );
    const object = structuredClone(withLiveFields(stored.object, fields));
    const lacking: string[] = [];
    for (const { position, isText, sameAs } of stored.missing.filter((one) => at(object, ...one.position) === MASK)) {
      const path = textOfPosition(object, position);
      const variable = `${nameOf(id)}.${path}`.replace(/[^a-z\d]+/gi, "_").replace(/_$/, "");
      const given = supplied?.get(variable) ?? host.env[`TFK8S_VAR_${variable}`];
      const copy = sameAs && stringAt(liveAt(secretId(sameAs)), "data", sameAs.key);
      const bytes = given === undefined ? copy && Buffer.from(copy, "base64") : Buffer.from(given);
      const text = bytes?.toString(isSecret(id) && position[0] === "data" ? "base64" : "utf8");
      const value = isText || text === undefined ? text : tryParseJson(text);
      if (value === undefined) lacking.push(`${path}: TFK8S_VAR_${variable}${isText ? "" : ", as JSON"}`);
      else setAt(object, position, value);
      operation.redactor.add(value);
    }
    operation.redactor.add(secretValuesOf(object));
    const kept = fields.map(({ place }) => textOfPlace(place));
    if (lacking.length === 0)
      return { manifest: { ...stored, object, missing: undefined, positions: undefined }, kept };
    const message = "An earlier tfk8s stored this revision without its hidden values, and the cluster lacks these:";
    return { manifest: stored, kept: [], problem: { object: id, source: stored.source, message, details: lacking } };
  });
}

/** The fields of a stored manifest that have no value, as people read them. */
export function missingFieldsOf({ object, missing = [] }: StoredManifest): string[] {
  return missing.map(({ position }) => textOfPosition(object, position));
}

/** The objects of `manifests` as a revision with these `stored` manifests would hold them. */
export function withoutMissingValues(manifests: Manifest[], stored: StoredManifest[]): KubeObject[] {
  const missing = new Map(stored.map((one) => [keyOf(idOf(one.object)), one.missing]));
  return manifests.map(({ object }) => {
    const values = missing.get(keyOf(idOf(object)));
    const result = values ? structuredClone(object) : object;
    for (const { position } of values ?? []) setAt(result, position, MASK);
    return result;
  });
}

function secretId({ namespace, name }: { namespace: string; name: string }): ObjectId {
  return { group: "", kind: SECRETS.kind, namespace, name };
}

function textOfPosition(object: KubeObject, position: MissingValue["position"]): string {
  return textOfPlace(
    position.map((step, i) => {
      const name = typeof step === "number" ? stringAt(object, ...position.slice(0, i + 1), "name") : undefined;
      return name === undefined || name === MASK ? step : { name };
    }),
  );
}

function setAt(object: KubeObject, position: MissingValue["position"], value: Json): void {
  const [parent, step] = [at(object, ...position.slice(0, -1)), position.at(-1)];
  if (typeof step === "string" && isObject(parent)) put(parent, step, value);
  else if (typeof step === "number" && Array.isArray(parent)) parent[step] = value;
}

// Release 0.2.0 owned the CRDs of a chart's `crds/`, and its inventory does not tell them from other objects. An apply
// that still has them marks their entries. For any other run, the revision that 0.2.0 stored says where they came from.

/** The entries that are about to leave the stack, with a mark on those from `crds/`, so that they are not deleted. */
export async function withSharedCrdsMarked(
  { client, stack }: Run,
  stored: StoredStack,
  leaving: Entry[],
): Promise<Entry[]> {
  if (!leaving.some(({ id, role }) => isCrd(id) && role !== "shared")) return leaving;
  const newest = keptIn(indexIn(stored.configMap?.object)).at(-1);
  if (newest?.format !== 1) return leaving;
  const { manifests } = await readContent(client, stack, newest);
  const keys = new Set(manifests.flatMap(({ object, chartCrd }) => (chartCrd ? keyOf(idOf(object)) : [])));
  return leaving.map((entry) =>
    keys.has(keyOf(entry.id)) ? { ...entry, role: "shared", written: true, digest: UNKNOWN_DIGEST } : entry,
  );
}
