// `helm upgrade` may replace a password that it generated earlier, and so lock people out of their database. This finds
// the keys of live Secrets that a render would lose.
import { ignoredPaths, withoutIgnored } from "../../merge/ignore.ts";
import { strategyOf } from "../../merge/kind-strategies.ts";
import { managersOf, managersOfField, writtenByUs } from "../../merge/managers.ts";
import { advice, pass } from "../../model/advice.ts";
import { decodedData } from "../../model/base64.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { capped } from "../../model/collections.ts";
import type { Problem } from "../../model/errors.ts";
import { hookOf, runsOn, type Lifecycle } from "../../model/hooks.ts";
import { at, stringAt } from "../../model/json.ts";
import { isSecret } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { KEEP } from "../../model/marks.ts";
import { annotationOf, idOf, nameOf, type KubeObject } from "../../model/object.ts";
import type { Position } from "../manifests/yaml.ts";
import { generatedKeys, withGenerated } from "./generated.ts";
import { keyIn } from "./lookups.ts";
import type { Render } from "./render.ts";

/** A generated key of a live Secret that a render would lose. */
export interface LostKey {
  /** The Secret in the new render, or in the earlier one if the new one lacks it. */
  manifest: Manifest;
  live: KubeObject;
  key: string;
  fate: "regenerated" | "deleted";
}

const isSecretManifest = ({ object }: Manifest): boolean => isSecret(idOf(object));

export function isWrittenOn({ object }: Manifest, lifecycle: Lifecycle): boolean {
  const hook = hookOf(object);
  return hook === undefined || runsOn(hook.events, lifecycle);
}

/** A Secret's value as bytes, one character for each, so that binary values can be compared and searched like text. */
export function valueOf(secret: KubeObject | undefined, key: string): string {
  return Buffer.from(stringAt(secret, "data", key) ?? "", "base64").toString("latin1");
}

/** True if someone has given a key of one of these Secrets another value, which applying them again would overwrite. */
export async function hasChangedSecret(manifests: Manifest[], view: ClusterView): Promise<boolean> {
  const secrets = manifests.filter((one) => isSecretManifest(one) && isWrittenOn(one, "upgrade"));
  const lives = await view.live(secrets.map(({ object }) => object));
  return secrets.some((manifest, i) => {
    const [{ object }, live] = [manifest, lives[i]];
    if (!live) return false;
    const managed = withoutIgnored(object, ignoredPaths(object), strategyOf(object));
    // A hook's object has no drift, and a Job may well fill it in.
    const keys = hookOf(object) ? generatedKeys(manifest) : decodedData(managed).map(([key]) => key);
    // A value that tfk8s wrote differs only if a run failed before its update, or a webhook rewrote it.
    return keys.some(
      (key) =>
        at(live, "data", key) !== undefined &&
        valueOf(live, key) !== valueOf(object, key) &&
        !writtenByUs(["data", key].reduce(managersOfField, managersOf(live))),
    );
  });
}

/**
 * Compares a render with the live Secrets. A key that the `earlier` render generated, and that the chart now repeats
 * through `lookup`, stays marked as generated in the render that is returned.
 */
export async function compareSecrets(
  render: Render,
  earlier: Manifest[],
  others: Manifest[],
  view: ClusterView,
): Promise<{ render: Render; lost: LostKey[] }> {
  const keyFor = ({ object }: Manifest): string => keyIn(view.stack, idOf(object));
  const generating = [...earlier, ...render.manifests].filter((one) => generatedKeys(one).length > 0);
  const found = await view.live(generating.map(({ object }) => object));
  const lives = new Map(generating.map((manifest, i) => [keyFor(manifest), found[i]]));
  const before = new Map(earlier.map((manifest) => [keyFor(manifest), manifest]));
  const lost: LostKey[] = [];

  const manifests = render.manifests.map((fresh) => {
    const [{ object }, old, live] = [fresh, before.get(keyFor(fresh)), lives.get(keyFor(fresh))];
    const isRepeated = (position: Position): boolean => {
      const value = at(object, ...position);
      return value !== undefined && [old?.object, live].some((one) => at(one, ...position) === value);
    };
    const manifest = withGenerated(fresh, (old?.generated ?? []).filter(isRepeated));
    if (!live || !isWrittenOn(manifest, render.revision === 1 ? "install" : "upgrade")) return manifest;
    for (const key of generatedKeys(fresh))
      if (valueOf(live, key) !== valueOf(object, key)) lost.push({ manifest, live, key, fate: "regenerated" });
    for (const key of old ? generatedKeys(old) : []) {
      // A hook's Secret keeps the keys that its manifest lacks.
      const isLeftAlone = hookOf(object) !== undefined && at(object, "data", key) === undefined;
      if (valueOf(object, key) === "" && !isLeftAlone) lost.push({ manifest, live, key, fate: "deleted" });
    }
    return manifest;
  });

  const staying = new Set([...render.manifests, ...others].map(keyFor));
  for (const manifest of before.values()) {
    const live = lives.get(keyFor(manifest));
    if (!live || staying.has(keyFor(manifest)) || isNeverPruned(live)) continue;
    for (const key of generatedKeys(manifest)) lost.push({ manifest, live, key, fate: "deleted" });
  }
  return { render: { ...render, manifests }, lost: lost.filter(({ live, key }) => valueOf(live, key) !== "") };
}

function isNeverPruned(secret: KubeObject): boolean {
  return (
    hookOf(secret) !== undefined ||
    annotationOf(secret, "helm.sh/resource-policy") === "keep" ||
    annotationOf(secret, KEEP) === "true"
  );
}

export function secretsQuestion(lost: LostKey[]): Problem {
  const lines = lost.map(({ live, key, fate }) => `${nameOf(idOf(live))}: ${key} would be ${fate}`);
  return {
    message: "The chart would replace or delete secrets that it generated earlier, and that may be in use:",
    details: capped([...new Set(lines)], 100),
    next: advice`To keep their live values, ${pass("secrets", "keep")}. To do as helm upgrade does, ${pass("secrets", "overwrite")}.`,
  };
}
