// `--secrets keep`: Helm's result, except for the generated keys of live Secrets that it would lose.
//
// Each kept value also takes the place of its fresh value wherever the chart prints that as it is or in base64. A key
// that this explains, such as a URL around a password, is rebuilt so. Any other key keeps its whole live value, since
// tfk8s cannot know what the chart made it from.
import { capped, groupBy } from "../../model/collections.ts";
import { at, objectAt, stringAt } from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, nameOf, type KubeObject } from "../../model/object.ts";
import type { Position } from "../manifests/yaml.ts";
import { isSecretKey, withGenerated } from "./generated.ts";
import { isWrittenOn, valueOf, type LostKey } from "./lost-secrets.ts";
import type { Render } from "./render.ts";
import { assign } from "./set.ts";

/** One text in the render and in the second render, as bytes with one character for each. */
interface Texts {
  fresh: string;
  again: string;
}

interface Replacement extends Texts {
  live: string;
}

interface KeptField {
  object: KubeObject;
  name: string;
}

export function withLostKeysKept(render: Render, lost: LostKey[]): { manifests: Manifest[]; warning: string } {
  const secondOf = new Map(render.manifests.map((manifest, i) => [manifest, render.again[i]]));
  const { keptWhole, replacements } = chooseKeptValues(lost, secondOf);
  const dropped = new Set(lost.map(({ manifest }) => manifest).filter((manifest) => !secondOf.has(manifest)));
  const lifecycle = render.revision === 1 ? "install" : "upgrade";
  const generatedAnew: KeptField[] = [];

  const manifests = [...render.manifests, ...dropped].map((manifest): Manifest => {
    const whole = keptWhole.filter((one) => one.manifest === manifest);
    if (!manifest.generated && whole.length === 0) return manifest;
    const object = structuredClone(manifest.object);
    const second = secondOf.get(manifest) ?? manifest.object;
    for (const position of manifest.generated ?? []) {
      const isKeptWhole = isSecretKey(object, position) && whole.some(({ key }) => key === position[1]);
      if (isKeptWhole || at(object, ...position) === at(second, ...position)) continue;
      const isExplained = replaceAt(object, second, position, replacements);
      if (!isExplained && isWrittenOn(manifest, lifecycle)) generatedAnew.push({ object, name: position.join(".") });
    }
    for (const { key, live } of whole) object.data = { ...objectAt(object.data), [key]: at(live, "data", key) };
    const keys = whole.map(({ key }) => ["data", key]);
    return withGenerated({ ...manifest, object }, keys);
  });

  const kept = listOf(keptWhole.map(({ live, key }) => ({ object: live, name: key })));
  const anew = generatedAnew.length > 0 ? ` These fields were generated anew: ${listOf(generatedAnew)}.` : "";
  const warning = `These keys keep their whole live values, so no other change reaches them: ${kept}.${anew}`;
  return { manifests, warning };
}

/** The keys that no other key explains, and the replacements that those give, longest first. */
function chooseKeptValues(
  lost: LostKey[],
  secondOf: Map<Manifest, KubeObject | undefined>,
): { keptWhole: LostKey[]; replacements: Replacement[] } {
  const keptWhole = lost.filter(({ fate }) => fate === "deleted");
  const replacements: Replacement[] = [];
  const regenerated = lost
    .filter(({ fate }) => fate === "regenerated")
    .map((one) => ({
      one,
      fresh: valueOf(one.manifest.object, one.key),
      again: valueOf(secondOf.get(one.manifest), one.key),
      live: valueOf(one.live, one.key),
    }));
  // The shortest come first, since a value can hold only shorter ones.
  for (const { one, ...values } of regenerated.sort((a, b) => a.fresh.length - b.fresh.length)) {
    // Someone may have rotated one of two keys that the chart gives the same value.
    const isCopy = replacements.some(({ fresh }) => fresh === values.fresh);
    if (!isCopy && replaced(values, replacements).isExplained) continue;
    keptWhole.push(one);
    if (!isCopy) replacements.unshift(...formsOf(values));
  }
  return { keptWhole, replacements };
}

/** Puts the kept values into one field of `object`. True if nothing else in that field is generated. */
function replaceAt(object: KubeObject, second: KubeObject, position: Position, replacements: Replacement[]): boolean {
  if (stringAt(object, ...position) === undefined) return false;
  const encoding = isSecretKey(object, position) ? "base64" : "utf8";
  const bytesIn = (one: KubeObject): string =>
    Buffer.from(stringAt(one, ...position) ?? "", encoding).toString("latin1");
  const { text, isExplained } = replaced({ fresh: bytesIn(object), again: bytesIn(second) }, replacements);
  assign(object, position, Buffer.from(text, "latin1").toString(encoding));
  return isExplained;
}

/** The longest form comes first. A template may drop the line break that ends a certificate. */
function formsOf(values: Replacement): Replacement[] {
  const inBase64 = (text: string): string => Buffer.from(text, "latin1").toString("base64");
  const forms = [inBase64, (text: string): string => text, (text: string): string => text.replace(/\n$/, "")];
  return forms.map((form) => ({ fresh: form(values.fresh), again: form(values.again), live: form(values.live) }));
}

/** Replaces in both renders. The text is explained if the two then agree, since nothing else in it is generated. */
function replaced({ fresh, again }: Texts, replacements: Replacement[]): { text: string; isExplained: boolean } {
  for (const one of replacements) {
    if (one.fresh === "" || one.again === "") continue;
    const [first, second] = [fresh.split(one.fresh), again.split(one.again)];
    // A short value may occur by chance, but not as often in both renders.
    if (first.length === second.length) [fresh, again] = [first.join(one.live), second.join(one.live)];
  }
  return { text: fresh, isExplained: fresh === again };
}

function listOf(fields: KeptField[]): string {
  const lines = [...groupBy(fields, ({ object }) => nameOf(idOf(object)))].map(
    ([object, some]) => `${object} (${[...new Set(some.map(({ name }) => name))].sort().join(", ")})`,
  );
  return capped(lines).join(", ");
}
