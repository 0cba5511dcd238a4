// Recognises values that an admission webhook rewrites, so that they do not cause a write on every run.
import { slowDigest } from "../model/digest.ts";
import { equal, isObject, objectAt, type Json } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { uidOf, type KubeObject } from "../model/object.ts";
import { secretValuePaths, valuesByPath } from "../redact/paths.ts";
import { MASK } from "../redact/redactor.ts";
import { strategyOf } from "./kind-strategies.ts";
import { readLastApplied } from "./last-applied.ts";
import { itemsByIdentity } from "./lists.ts";
import { certainManagersOf, managersOfField, managersOfItems, writtenOnlyByUs, type Managers } from "./managers.ts";
import { hasPlaceholders, isOmitted } from "./placeholders.ts";
import { listStrategy } from "./shared-lists.ts";
import { fieldStrategy, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { fieldOf, fieldsOf, type Field } from "./values.ts";

/** One field's value in the live object, in a dry run's request, in its response and in the last-applied annotation. */
type DryRunValues = [live: Field, sent: Field, answer: Field, lastApplied: Field];

/**
 * True if a dry run shows that none of the requested changes would be stored. The response may still differ from the
 * live object in fields that a webhook rewrites on every write, such as a timestamp. Set `sameSecrets` if the
 * manifest's secret values are known to be those sent last time.
 */
export function changesNothing(live: KubeObject, sent: KubeObject, answer: KubeObject, sameSecrets = false): boolean {
  if (equal(comparable(live), comparable(answer))) return true;
  const lastApplied = objectAt(readLastApplied(live)?.object);
  return hasNoEffect([live, sent, answer, lastApplied], strategyOf(live), certainManagersOf(live), sameSecrets);
}

/** True if the server stored another value for a secret than the one that was sent. */
export function rewritesSecrets(sent: KubeObject, answer: KubeObject, manifest: Manifest): boolean {
  return manifest.sensitive.length > 0 && !equal(secretsIn(sent, manifest), secretsIn(answer, manifest));
}

/**
 * A digest of a manifest and of the secret values that a webhook made from it, since the annotation holds neither.
 * Testing a guess against it also needs the object's UID and its stored values.
 */
export function rewriteDigest(live: KubeObject, manifest: Manifest): Promise<string> {
  return slowDigest([manifest.object, secretsIn(live, manifest)], uidOf(live));
}

function secretsIn(object: KubeObject, manifest: Manifest): Json[] {
  // Others may add keys to a Secret.
  const keys = Object.keys(objectAt(manifest.object.data)).map((key) => ["data", key]);
  const paths = secretValuePaths(object).length > 0 ? keys : manifest.sensitive;
  const found = valuesByPath(object, paths);
  return paths.map((path) => found.get(path) ?? null);
}

function comparable(object: KubeObject): Json {
  const metadata = { ...object.metadata, managedFields: undefined, resourceVersion: undefined, generation: undefined };
  return { ...object, metadata, status: undefined };
}

function hasNoEffect(sides: DryRunValues, strategy: MergeStrategy, managers: Managers, sameSecrets: boolean): boolean {
  const [live, sent, answer, lastApplied] = sides;
  if (equal(live, sent)) return true;
  // If a secret value is absent here, a webhook may have moved it to a field where the response does differ.
  if (equal(live, answer)) return live !== undefined || !hasPlaceholders(lastApplied);
  const below = (partOf: (side: Field, i: number) => Field): DryRunValues =>
    sides.map((side, i) => (i === 3 && side === MASK ? side : partOf(side, i))) as DryRunValues;
  if (isObject(sent) && isObject(answer) && isObject(live)) {
    return [...fieldsOf(live, sent)].every((field) =>
      hasNoEffect(
        below((side) => fieldOf(side, field)),
        fieldStrategy(strategy, field),
        managersOfField(managers, field),
        sameSecrets,
      ),
    );
  }
  const list = Array.isArray(live) ? listStrategy(strategy, managers, live, sent) : strategy;
  if (list.key && Array.isArray(live) && Array.isArray(sent) && Array.isArray(answer)) {
    const items = sides.map((side) => itemsByIdentity(side, list));
    const [liveIds = [], , answerIds] = items.map((byIdentity) => [...byIdentity.keys()]);
    const managersOfItem = managersOfItems(managers, list);
    const isSame = (id: string): boolean => {
      const item = below((_, i) => items[i]?.get(id));
      return hasNoEffect(item, itemStrategy(list), managersOfItem(item[0] ?? null), sameSecrets);
    };
    return equal(liveIds, answerIds) && liveIds.every(isSame);
  }
  // A webhook is rewriting the value if we sent it last time too, nobody has written it since, and the response differs
  // again. The annotation does not hold a secret value, so for one of those the manifest may have changed instead.
  const isOnRecord =
    lastApplied !== undefined && (sameSecrets || isOmitted(lastApplied) || !hasPlaceholders(lastApplied));
  return isOnRecord && live !== undefined && sent !== undefined && !equal(sent, answer) && writtenOnlyByUs(managers);
}
