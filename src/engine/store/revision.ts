// What one revision holds, and the Secrets that hold it.
//
// A revision is one JSON document for each namespace that has a share of it. An object that holds a hidden value is
// stored in its own namespace, so that nobody can read a secret in the history who could not read Secrets there.
// Everything else is stored in the stack's home namespace.
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { brotliDecompress, constants, createBrotliCompress } from "node:zlib";
import * as v from "valibot";
import { hasStatus } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { explain } from "../../kube/explain.ts";
import { createObject, deleteObject, getObject, type Options } from "../../kube/objects.ts";
import { ACTIONS, type Change } from "../../model/change.ts";
import type { ChartRelease } from "../../model/chart.ts";
import { groupBy } from "../../model/collections.ts";
import { isObject, stringAt, stringifyJson, tryParseJson, type Json, type JsonObject } from "../../model/json.ts";
import { CONFIG_MAPS, isSecret, SECRETS } from "../../model/kinds.ts";
import { isInCrdsFolder, type Manifest } from "../../model/manifest.ts";
import { historyLabels } from "../../model/marks.ts";
import { groupOf, idOf, isKubeObject, nameOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { isFieldPath, type FieldPath } from "../../model/sensitive.ts";
import { inventoryId, type Stack } from "../../model/stack.ts";
import { noteOf } from "../../model/reason-text.ts";
import { MEBIBYTE } from "../../system/files.ts";
import type { IndexEntry, PartCount } from "./history-index.ts";

const VERSION = 2;
export const PART_KEY = "revision.json.br";
// A Secret holds 1 MiB.
const PART_SIZE = 900 * 1024;
const LARGEST_DOCUMENT = 500 * MEBIBYTE;

const position = v.array(v.union([v.string(), v.number()]));
const paths = v.array(v.custom<FieldPath>((path) => isFieldPath(path as Json)));
const missingValue = v.object({
  position,
  isText: v.boolean(),
  sameAs: v.optional(v.object({ namespace: v.string(), name: v.string(), key: v.string() })),
});
const storedManifest = v.object({
  object: v.custom<KubeObject>((object) => isKubeObject(object as Json)),
  source: v.object({ file: v.string(), line: v.optional(v.number()) }),
  sensitive: paths,
  declared: v.optional(paths),
  sensitiveKeys: v.optional(v.array(v.string())),
  positions: v.optional(v.array(position)),
  chartCrd: v.optional(v.boolean()),
  digest: v.optional(v.string()),
  hidden: v.optional(v.array(missingValue)),
  fromChart: v.optional(v.boolean()),
  generated: v.optional(v.array(position)),
});
const digests = v.record(v.string(), v.string());
const storedChart = v.object({
  name: v.string(),
  version: v.string(),
  revision: v.number(),
  inputs: v.object({
    content: v.string(),
    pinned: v.optional(v.string()),
    values: v.string(),
    sensitive: v.string(),
    trigger: v.optional(v.string()),
  }),
  lookups: v.array(v.object({ path: v.string(), outside: digests, own: digests })),
  notes: v.string(),
});
const storedChange = v.object({
  action: v.picklist(ACTIONS),
  apiVersion: v.string(),
  kind: v.string(),
  namespace: v.string(),
  name: v.string(),
  note: v.optional(v.string()),
  before: v.optional(v.custom<JsonObject>(isObject)),
  after: v.optional(v.custom<JsonObject>(isObject)),
});
const storedDocument = v.object({
  version: v.picklist([1, VERSION]),
  manifests: v.array(storedManifest),
  changes: v.array(storedChange),
  chart: v.optional(storedChart),
});

/** A hidden value that format 1 did not store. `sameAs` names a Secret key that held the same text. */
export type MissingValue = v.InferOutput<typeof missingValue>;

export interface StoredManifest extends Manifest {
  /** Only in a manifest that stems from format 1. The object has `(sensitive)` in place of each. */
  missing?: MissingValue[];
}

export interface Content {
  manifests: StoredManifest[];
  /** As the plan showed them, so masked. A create has no diff, since its manifest says the same. */
  changes: Change[];
  /** Of the chart that the manifests with `fromChart` were rendered from. */
  chart?: ChartRelease;
}

/** One namespace's share of a revision, compressed and cut to the size of Secrets. */
export interface PackedShare {
  namespace: string;
  parts: Buffer[];
}

/** The home namespace's share comes first. */
export async function packContent(stack: Stack, { manifests, changes, chart }: Content): Promise<PackedShare[]> {
  const shares = groupBy(
    manifests,
    (manifest) => (holdsHidden(manifest) && idOf(manifest.object).namespace) || stack.namespace,
  );
  const packed: PackedShare[] = [];
  for (const namespace of new Set([stack.namespace, ...shares.keys()])) {
    const rest = namespace === stack.namespace ? { changes, chart } : { changes: [] };
    const share = { manifests: shares.get(namespace) ?? [], ...rest };
    packed.push({ namespace, parts: await pack(share) });
  }
  return packed;
}

export function holdsHidden({ object, sensitive }: Manifest): boolean {
  return sensitive.length > 0 || isSecret(idOf(object));
}

function pack(content: Content): Promise<Buffer[]> {
  const lists: Omit<v.InferInput<typeof storedDocument>, "version" | "chart"> = {
    manifests: content.manifests.map((manifest) => {
      const { object, source, sensitive, declared, sensitiveKeys, positions, missing } = manifest;
      const { fromChart, chartCrd, digest, generated } = manifest;
      return {
        object,
        source,
        sensitive,
        declared,
        sensitiveKeys,
        positions,
        hidden: missing,
        fromChart,
        chartCrd,
        digest,
        generated,
      };
    }),
    changes: content.changes.map(({ action, apiVersion, id: { kind, namespace, name }, reasons, before, after }) => {
      return { action, apiVersion, kind, namespace, name, note: noteOf({ reasons }), before, after };
    }),
  };
  // The JSON is made in pieces, since the whole text is up to three times the size of the manifests.
  function* pieces(): Generator<string> {
    let text = stringifyJson({ version: VERSION, chart: content.chart }).slice(0, -1);
    for (const [name, items] of Object.entries(lists)) {
      text += `,"${name}":[`;
      for (const [i, item] of items.entries()) {
        text += (i > 0 ? "," : "") + stringifyJson(item);
        if (text.length < MEBIBYTE) continue;
        yield text;
        text = "";
      }
      text += "]";
    }
    yield `${text}}`;
  }
  const params = { [constants.BROTLI_PARAM_QUALITY]: 3, [constants.BROTLI_PARAM_LGWIN]: 22 };
  return pipeline(pieces, createBrotliCompress({ params, chunkSize: 256 * 1024 }), inParts);
}

async function inParts(chunks: AsyncIterable<Buffer>): Promise<Buffer[]> {
  const parts: Buffer[] = [];
  let rest = Buffer.alloc(0);
  for await (const chunk of chunks)
    for (rest = Buffer.concat([rest, chunk]); rest.length > PART_SIZE; rest = rest.subarray(PART_SIZE))
      parts.push(Buffer.from(rest.subarray(0, PART_SIZE)));
  return [...parts, rest];
}

function partId(stack: Stack, { revision, id, format }: IndexEntry, namespace: string, index: number): ObjectId {
  const name = `${inventoryId(stack).name}.${revision}-${id}.${index + 1}`;
  return { group: "", kind: format === 1 ? CONFIG_MAPS.kind : SECRETS.kind, namespace, name };
}

export function partIds(stack: Stack, entry: IndexEntry, { namespace, count }: PartCount): ObjectId[] {
  return Array.from({ length: count }, (_, i) => partId(stack, entry, namespace, i));
}

/**
 * Creates one Secret of a revision. In the home namespace the inventory ConfigMap owns it, so that it is deleted even
 * if no run does that. An owner reference cannot cross namespaces.
 */
export async function writePart(
  client: Client,
  stack: Stack,
  entry: IndexEntry,
  part: { namespace: string; index: number; bytes: Buffer },
  inventoryUid: string,
): Promise<void> {
  const { namespace, name } = partId(stack, entry, part.namespace, part.index);
  const owner = { apiVersion: "v1", kind: CONFIG_MAPS.kind, name: inventoryId(stack).name, uid: inventoryUid };
  const ownerReferences = namespace === stack.namespace ? [owner] : undefined;
  const secret = {
    apiVersion: "v1",
    kind: SECRETS.kind,
    metadata: { name, namespace, labels: historyLabels(stack), ownerReferences },
    type: "tfk8s.io/revision",
    immutable: true,
    data: { [PART_KEY]: part.bytes.toString("base64") },
  };
  // The name is this run's alone, so a conflict means that an earlier try landed.
  await createObject(client, SECRETS, secret, { metadataOnly: true, brief: true }).catch((error: unknown) => {
    if (!hasStatus(error, 409)) throw error;
  });
}

export async function deleteParts(client: Client, stack: Stack, entry: IndexEntry): Promise<void> {
  const resource = entry.format === 1 ? CONFIG_MAPS : SECRETS;
  const ids = entry.parts.flatMap((share) => partIds(stack, entry, share));
  await Promise.all(ids.map((id) => deleteObject(client, resource, id, {}, { brief: true })));
}

/** As much of a revision as could be read. */
export interface FoundContent extends Content {
  /** Why the rest could not, as one sentence for each namespace. Empty if the revision is whole. */
  gaps: string[];
}

export async function readContent(
  client: Client,
  stack: Stack,
  entry: IndexEntry,
  options?: Options,
): Promise<FoundContent> {
  const shares = await Promise.all(entry.parts.map((share) => readShare(client, stack, entry, share, options)));
  const gaps = shares.flatMap((share) => share.gaps);
  return {
    manifests: shares.flatMap(({ manifests }) => manifests),
    changes: shares.flatMap(({ changes }) => changes),
    chart: shares.find(({ chart }) => chart)?.chart,
    gaps: entry.incomplete ? ["Its run could not store it."] : gaps,
  };
}

async function readShare(
  client: Client,
  stack: Stack,
  entry: IndexEntry,
  share: PartCount,
  options?: Options,
): Promise<FoundContent> {
  const gap = (text: string): FoundContent => ({ manifests: [], changes: [], gaps: [text] });
  const [resource, field] = entry.format === 1 ? [CONFIG_MAPS, "binaryData"] : [SECRETS, "data"];
  const ids = partIds(stack, entry, share);
  const chunks: Buffer[] = [];
  for (const id of ids) {
    try {
      const part = await getObject(client, resource, id, options);
      if (!part) return gap(`${nameOf(id)} does not exist: it was deleted, or its run stopped before storing it.`);
      chunks.push(Buffer.from(stringAt(part, field, PART_KEY) ?? "", "base64"));
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      return gap(`${nameOf(id)} cannot be read. ${explain(error).message}`);
    }
  }
  const content = await unpackShare(chunks);
  return content ? { ...content, gaps: [] } : gap(`${ids.map(nameOf).join(" or ")} is damaged.`);
}

/** One namespace's share from its parts, or undefined if it is damaged. */
export async function unpackShare(chunks: Buffer[]): Promise<Content | undefined> {
  const text = await promisify(brotliDecompress)(Buffer.concat(chunks), { maxOutputLength: LARGEST_DOCUMENT }).then(
    String,
    () => "",
  );
  const { success, output } = v.safeParse(storedDocument, tryParseJson(text));
  if (!success) return undefined;
  return {
    manifests: output.manifests.map(({ hidden = [], ...manifest }) => ({
      // Format 1 had the exact positions only among the values that it left out.
      positions: output.version === 1 ? hidden.map(({ position }) => position) : undefined,
      // In format 1, only a chart's objects had no line.
      chartCrd: output.version === 1 && manifest.source.line === undefined && isInCrdsFolder(manifest.source.file),
      ...manifest,
      missing: hidden.length > 0 ? hidden : undefined,
    })),
    changes: output.changes.map(({ kind, namespace, name, note, ...change }): Change => ({
      reasons: note === undefined ? [] : [{ type: "stored", text: note }],
      ...change,
      id: { group: groupOf(change.apiVersion), kind, namespace, name },
    })),
    chart: output.chart,
  };
}
