// Keeps the secrets of stored revisions out of what is printed. An old Pod may still log an earlier password, and a
// value may have become sensitive after a revision stored it as an ordinary one.
import { ApiError } from "../../kube/api-error.ts";
import { masksFor } from "../../merge/masks.ts";
import type { Change } from "../../model/change.ts";
import { groupBy } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import { entriesOf, equal, isObject, objectAt, scalarsOf, type Json } from "../../model/json.ts";
import { declaredPaths, type Manifest } from "../../model/manifest.ts";
import { idOf, keyOf } from "../../model/object.ts";
import { addNames, withCopiesOf } from "../../redact/copies.ts";
import { valuesAt } from "../../redact/paths.ts";
import { createRedactor, MASK, type Redactor } from "../../redact/redactor.ts";
import { readInventoryConfigMap } from "./inventory-config-map.ts";
import type { Run } from "../run.ts";
import { holdsHidden, readContent, type StoredManifest } from "./revision.ts";
import { indexIn, keptIn, type IndexEntry } from "./history-index.ts";

/** Teaches the redactor the secrets of all the stack's revisions, as far as this user can read them now. */
export async function learnStoredSecrets(run: Run): Promise<void> {
  const { client, stack, inCluster } = run;
  try {
    const configMap = inCluster ? await readInventoryConfigMap(client, stack, { brief: true }) : undefined;
    await readHiddenManifests(run, keptIn(indexIn(configMap?.object)));
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof Failure)) throw error;
  }
}

/** The manifests of these revisions that hold hidden values, without repeats. The redactor learns those values. */
export async function readHiddenManifests(
  { client, operation, stack }: Run,
  entries: IndexEntry[],
): Promise<Manifest[]> {
  const found = new Map<string, Manifest[]>();
  // One revision at a time, since each may be as large as the stack.
  for (const entry of entries) {
    const { manifests } = await readContent(client, stack, entry, { brief: true });
    for (const manifest of manifests.filter(holdsHidden)) {
      const key = keyOf(idOf(manifest.object));
      const versions = found.get(key) ?? [];
      if (!versions.some((one) => equal(one.object, manifest.object) && equal(one.sensitive, manifest.sensitive)))
        found.set(key, [...versions, manifest]);
    }
  }
  const manifests = [...found.values()].flat();
  learnSecretsIn(manifests, operation.redactor);
  return manifests;
}

export function learnSecretsIn(manifests: Manifest[], redactor: Redactor): void {
  for (const manifest of manifests) addNames(manifest.object, redactor);
  redactor.add(manifests.filter(holdsHidden).flatMap(secretsIn));
}

function secretsIn(manifest: Manifest): string[] {
  const { values, beside } = masksFor([], manifest);
  const harmless = new Set([...scalarsOf([...beside]).map(String), MASK]);
  return [...values].filter((value) => !harmless.has(value));
}

/** Marks the places of a revision's manifests that hold what a `later` manifest hides. Such a mark causes no write. */
export function withLaterSecretsMarked(manifests: StoredManifest[], later: Manifest[]): StoredManifest[] {
  if (later.length === 0) return manifests;
  const byKey = groupBy(later, ({ object }) => keyOf(idOf(object)));
  // A short value is recognised only at the path that is sensitive later.
  const withPaths = manifests.map((manifest): StoredManifest => {
    const known = new Set(manifest.sensitive.map((path) => JSON.stringify(path)));
    const added = (byKey.get(keyOf(idOf(manifest.object))) ?? []).flatMap((next) =>
      declaredPaths(next).filter((path) => {
        if (known.has(JSON.stringify(path))) return false;
        const secrets = valuesAt(next.object, [path]).filter((value) => !masksFor([], next).beside.has(value));
        const isHeld = valuesAt(manifest.object, [path]).some((value) => secrets.some((one) => equal(one, value)));
        return isHeld && known.add(JSON.stringify(path));
      }),
    );
    if (added.length === 0) return manifest;
    const sensitive = [...manifest.sensitive, ...added];
    return { ...manifest, sensitive, declared: declaredPaths(manifest), positions: undefined };
  });
  return withCopiesOf(later, withPaths);
}

/** A stored diff is masked as it was printed at the time. This also masks what `later` manifests hide. */
export function withLaterSecretsMasked(changes: Change[], later: Manifest[]): Change[] {
  const secrets = createRedactor();
  learnSecretsIn(later, secrets);
  const byKey = groupBy(later, ({ object }) => keyOf(idOf(object)));
  return changes.map((change) => {
    const own = new Set((byKey.get(keyOf(change.id)) ?? []).flatMap(secretsIn));
    const mask = (value: Json, key: string): Json => {
      if (Array.isArray(value)) return value.map((item) => mask(item, key));
      if (isObject(value))
        return Object.fromEntries(
          entriesOf(value).map(([name, item]) => [secrets.redactCopies(name), mask(item, name)]),
        );
      if (own.has(String(value)) && key !== "name") return MASK;
      if (typeof value !== "string" || key === "image") return value;
      return secrets.isCopy(value, key) ? MASK : secrets.redactCopies(value);
    };
    const [before, after] = [change.before, change.after].map((side) => side && objectAt(mask(side, "")));
    return { ...change, before, after };
  });
}
