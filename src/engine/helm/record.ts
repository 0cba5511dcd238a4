// Helm's own record of a release: a Secret or ConfigMap for each revision.
// See https://github.com/helm/helm/blob/main/pkg/storage/driver/util.go
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { loadAll } from "js-yaml";
import { getObject, listObjects } from "../../kube/objects.ts";
import { Failure } from "../../model/errors.ts";
import { listAt, stringAt, tryParseJson, type Json } from "../../model/json.ts";
import { CONFIG_MAPS, SECRETS } from "../../model/kinds.ts";
import { idOf, isKubeObject, labelOf, type KubeObject } from "../../model/object.ts";
import type { HelmRelease, ReleaseName } from "../../model/plan.ts";
import type { Resource } from "../../model/resource.ts";
import { MEBIBYTE } from "../../system/files.ts";
import type { Run } from "../run.ts";

const LARGEST_RELEASE = 100 * MEBIBYTE;

/** Lists the release's Secrets, or its ConfigMaps if it has no Secrets. Metadata only, oldest revision first. */
export async function listRecords(
  { client }: Run,
  { name, namespace }: Pick<HelmRelease, "name" | "namespace">,
): Promise<Pick<HelmRelease, "resource" | "records">> {
  const options = { query: { labelSelector: `owner=helm,name=${name}` }, metadataOnly: true };
  const revisionOf = (record: KubeObject): number => Number(labelOf(record, "version"));
  for (const resource of [SECRETS, CONFIG_MAPS]) {
    const { items } = await listObjects(client, resource, namespace, options);
    const records = items.filter(({ metadata }) => metadata.name.startsWith(`sh.helm.release.v1.${name}.v`));
    if (records.length > 0) return { resource, records: records.sort((a, b) => revisionOf(a) - revisionOf(b)) };
  }
  return { resource: SECRETS, records: [] };
}

/** The release's newest revision, as the JSON that Helm stores. Undefined if the release is missing or uninstalled. */
export async function newestRelease(run: Run, name: ReleaseName): Promise<Json | undefined> {
  const { resource, records } = await listRecords(run, name);
  const newest = records.at(-1);
  if (!newest || labelOf(newest, "status") === "uninstalled") return undefined;
  return readRecord(run, resource, newest, (release) => release);
}

/** The objects in a revision's manifest and hooks. */
export function objectsIn(run: Run, resource: Resource, record: KubeObject): Promise<KubeObject[]> {
  return readRecord(run, resource, record, (release) =>
    [release, ...listAt(release, "hooks")]
      .flatMap((part) => loadAll(stringAt(part, "manifest") ?? "", undefined, { json: true }) as Json[])
      .flatMap((document) =>
        stringAt(document, "kind")?.endsWith("List") ? [document, ...listAt(document, "items")] : [document],
      )
      .filter(isKubeObject),
  );
}

async function readRecord<T>(
  { client }: Run,
  resource: Resource,
  record: KubeObject,
  read: (release: Json) => T,
): Promise<T> {
  const stored = stringAt(await getObject(client, resource, idOf(record)), "data", "release") ?? "";
  const encoded = resource === SECRETS ? Buffer.from(stored, "base64").toString() : stored;
  try {
    const bytes = await promisify(gunzip)(Buffer.from(encoded, "base64"), { maxOutputLength: LARGEST_RELEASE });
    const release = tryParseJson(String(bytes)) ?? null;
    if (stringAt(release, "name") === undefined) throw new Error("It names no release.");
    return read(release);
  } catch {
    // The original error is dropped, because it could quote the release's secrets.
    throw new Failure({
      object: idOf(record),
      message: "This record of Helm's cannot be read, so it is not known what the release holds.",
      next: "Check it with helm get manifest. Or take the objects over one by one.",
    });
  }
}
