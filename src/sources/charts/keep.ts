// `helm upgrade` may replace a password that it generated earlier, and so lock people out of their database. This finds
// the keys of live Secrets that a render would lose, and keeps them for `--secrets keep`.
import { ignoredPaths, withoutIgnored } from "../../merge/ignore.ts";
import { strategyOf } from "../../merge/kind-strategies.ts";
import { managersOf, managersOfField, writtenByUs } from "../../merge/managers.ts";
import { advice, pass } from "../../model/advice.ts";
import { decodedData } from "../../model/base64.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { capped } from "../../model/collections.ts";
import type { Problem } from "../../model/errors.ts";
import { hookOf, runsOn, type Lifecycle } from "../../model/hooks.ts";
import { at, objectAt, stringAt } from "../../model/json.ts";
import { isSecret } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { KEEP } from "../../model/marks.ts";
import { annotationOf, idOf, nameOf, type KubeObject } from "../../model/object.ts";
import type { Position } from "../manifests/lines.ts";
import { generatedKeys, isSecretKey, withGenerated } from "./generated.ts";
import { keyIn } from "./lookups.ts";
import type { Render } from "./render.ts";
import { assign } from "./set.ts";

/** A generated key of a live Secret that a render would lose. */
export interface LostKey {
  /** The Secret in the new render, or in the earlier one if the new one lacks it. */
  manifest: Manifest;
  live: KubeObject;
  key: string;
  fate: "regenerated" | "deleted";
}

/** One generated value in the render, in the second render, and in the cluster. */
interface Replacement {
  fresh: string;
  again: string;
  live: string;
}

const isSecretManifest = ({ object }: Manifest): boolean => isSecret(idOf(object));

function isWrittenOn({ object }: Manifest, lifecycle: Lifecycle): boolean {
  const hook = hookOf(object);
  return hook === undefined || runsOn(hook.events, lifecycle);
}

/** A Secret's value as bytes, one character for each, so that binary values can be compared and searched like text. */
function valueOf(secret: KubeObject | undefined, key: string): string {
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

function lineOf({ live, key }: LostKey): string {
  return `${nameOf(idOf(live))}: ${key}`;
}

export function secretsQuestion(lost: LostKey[]): Problem {
  const lines = lost.map((one) => `${lineOf(one)} would be ${one.fate}`);
  return {
    message: "The chart would replace or delete secrets that it generated earlier, and that may be in use:",
    details: capped([...new Set(lines)], 100),
    next: advice`To keep their live values, ${pass("secrets", "keep")}. To do as helm upgrade does, ${pass("secrets", "overwrite")}.`,
  };
}

/**
 * The render's manifests with the lost keys kept. Each kept value also takes the place of its fresh value wherever the
 * chart prints that as it is or in base64. A key that this explains, such as a URL around a password, is rebuilt so.
 * Any other key keeps its whole live value, since tfk8s cannot know what the chart made it from.
 */
export function withLostKeysKept(render: Render, lost: LostKey[]): { manifests: Manifest[]; warning: string } {
  const secondOf = new Map(render.manifests.map((manifest, i) => [manifest, render.again[i]]));
  const replacements: Replacement[] = [];
  const keptWhole = lost.filter(({ fate }) => fate === "deleted");
  // The shortest come first, since a value can hold only shorter ones.
  const regenerated = lost
    .filter(({ fate }) => fate === "regenerated")
    .map((one) => {
      const [fresh = "", again = "", live = ""] = [one.manifest.object, secondOf.get(one.manifest), one.live].map(
        (secret) => valueOf(secret, one.key),
      );
      return { one, fresh, again, live };
    })
    .sort((a, b) => a.fresh.length - b.fresh.length);
  for (const { one, ...values } of regenerated) {
    const isCopy = replacements.some(({ fresh }) => fresh === values.fresh);
    if (!isCopy && replaced(values, replacements).isExplained) continue;
    keptWhole.push(one);
    if (!isCopy) replacements.unshift(...formsOf(values));
  }

  const generatedAnew: string[] = [];
  const carried = lost.map(({ manifest }) => manifest).filter((manifest) => !secondOf.has(manifest));
  const manifests = [...render.manifests, ...new Set(carried)].map((manifest): Manifest => {
    const whole = keptWhole.filter((one) => one.manifest === manifest);
    if (!manifest.generated && whole.length === 0) return manifest;
    const object = structuredClone(manifest.object);
    const second = secondOf.get(manifest) ?? manifest.object;
    for (const position of manifest.generated ?? []) {
      const [fresh, again] = [stringAt(object, ...position), stringAt(second, ...position) ?? ""];
      const isKeptWhole = isSecretKey(object, position) && whole.some(({ key }) => key === position[1]);
      if (isKeptWhole || at(object, ...position) === at(second, ...position)) continue;
      const encoding = isSecretKey(object, position) ? "base64" : "utf8";
      const bytesOf = (text: string): string => Buffer.from(text, encoding).toString("latin1");
      const result = replaced({ fresh: bytesOf(fresh ?? ""), again: bytesOf(again) }, replacements);
      if (fresh !== undefined) assign(object, position, Buffer.from(result.text, "latin1").toString(encoding));
      if (fresh === undefined || !result.isExplained)
        generatedAnew.push(`${nameOf(idOf(object))} ${position.join(".")}`);
    }
    for (const { key, live } of whole) object.data = { ...objectAt(object.data), [key]: at(live, "data", key) };
    return withGenerated(
      { ...manifest, object },
      whole.map(({ key }) => ["data", key]),
    );
  });

  const list = (lines: string[]): string => capped([...new Set(lines)]).join(", ");
  const kept = list(keptWhole.map(({ live, key }) => `${nameOf(idOf(live))} ${key}`));
  const anew = generatedAnew.length > 0 ? ` These were generated anew: ${list(generatedAnew)}.` : "";
  return {
    manifests,
    warning: `These keys keep their whole live values, so no other change reaches them: ${kept}.${anew}`,
  };
}

/** The longest form comes first. A template may drop the line break that ends a certificate. */
function formsOf(values: Replacement): Replacement[] {
  const inBase64 = (text: string): string => Buffer.from(text, "latin1").toString("base64");
  const forms = [inBase64, (text: string): string => text, (text: string): string => text.replace(/\n$/, "")];
  return forms.map((form) => ({ fresh: form(values.fresh), again: form(values.again), live: form(values.live) }));
}

/** Replaces in both renders. The text is explained if the two then agree, since nothing else in it is generated. */
function replaced(
  { fresh, again }: Omit<Replacement, "live">,
  replacements: Replacement[],
): { text: string; isExplained: boolean } {
  for (const one of replacements) {
    if (one.fresh === "" || one.again === "") continue;
    const [first, second] = [fresh.split(one.fresh), again.split(one.again)];
    // A short value may occur by chance, but not as often in both renders.
    if (first.length === second.length) [fresh, again] = [first.join(one.live), second.join(one.live)];
  }
  return { text: fresh, isExplained: fresh === again };
}
