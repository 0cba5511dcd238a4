// A chart may encode, hash or cut up a secret. Whatever changes when the secrets do has been made from them.
import { decodedData } from "../../model/base64.ts";
import { Failure } from "../../model/errors.ts";
import { at, type JsonObject, type Scalar } from "../../model/json.ts";
import { isSecret } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { MASK } from "../../redact/redactor.ts";
import { isWordUnder } from "../../redact/words.ts";
import type { Position } from "../manifests/yaml.ts";
import { counterparts, differingPositions } from "./generated.ts";
import type { Relay } from "./relay.ts";
import { assign } from "./set.ts";
import type { Values } from "./values.ts";

export interface RenderedManifests {
  manifests: Manifest[];
  notes: string;
}

const MOST_RENDERS = 24;
// Each letter and digit becomes the next of its kind, so hexadecimal stays hexadecimal and a number keeps its length.
const CYCLES = ["abcdef", "ghijklmnopqrstuvwxyz", "ABCDEF", "GHIJKLMNOPQRSTUVWXYZ", "123456789", "01"];

/**
 * Renders with other secrets. A chart may refuse one, or leave out objects for it, as where an encrypted file holds a
 * mode beside a password. Then each half of the secrets is tried alone. One that the chart refuses by itself, such as
 * a key that it parses, is left empty.
 */
export async function renderWithOtherSecrets(
  values: Values,
  manifests: Manifest[],
  render: (values: Values) => Promise<RenderedManifests>,
): Promise<RenderedManifests[]> {
  const renders: RenderedManifests[] = [];
  const attempt = (tree: JsonObject): Promise<RenderedManifests | undefined> =>
    render({ ...values, tree }).catch((error: unknown): undefined => {
      if (!(error instanceof Failure)) throw error;
    });
  const given = values.secretPositions.map((position) => at(values.tree, ...position) as Scalar);
  const all = [...new Set(given)].filter((value) => values.secrets.has(value));
  // The longest are the most likely to be real secrets, and get the first turns.
  const queue = all.length > 0 ? [all.sort((a, b) => String(b).length - String(a).length)] : [];
  for (let turn = 0, secrets = queue.shift(); secrets && turn < MOST_RENDERS; turn++, secrets = queue.shift()) {
    const some = new Set(secrets);
    let result = await attempt(withOtherSecrets(values, some));
    if (!result && secrets.length === 1 && typeof secrets[0] === "string")
      result = await attempt(withOtherSecrets(values, some, () => ""));
    const isWhole = result && counterparts(manifests, result.manifests).size === manifests.length;
    if (result) renders.push(result);
    const half = Math.ceil(secrets.length / 2);
    if (!isWhole && secrets.length > 1) queue.unshift(secrets.slice(0, half), secrets.slice(half));
  }
  return renders;
}

/** The values with another value in the place of each of these secrets. */
export function withOtherSecrets(values: Values, secrets = values.secrets, other = altered): JsonObject {
  const tree = structuredClone(values.tree);
  for (const position of values.secretPositions) {
    const value = at(values.tree, ...position) as Scalar;
    if (typeof value !== "boolean" && secrets.has(value)) assign(tree, position, other(value));
  }
  return tree;
}

/**
 * Renders with other data in the Secrets that `lookup` finds. A chart that parses a key refuses that, so it is then
 * rendered as if there were no Secrets. Empty if it refuses both.
 */
export async function renderWithOtherLookups(
  relay: Relay,
  render: (relay: Relay) => Promise<RenderedManifests>,
): Promise<RenderedManifests[]> {
  const withoutSecrets = (object: KubeObject): KubeObject | undefined => (isSecret(idOf(object)) ? undefined : object);
  for (const change of [withOtherData, withoutSecrets]) {
    try {
      return [await render(relay.showing(change))];
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
    }
  }
  return [];
}

/** A Secret with other values. Ordinary words stay. */
export function withOtherData(object: KubeObject): KubeObject {
  if (!isSecret(idOf(object))) return object;
  const entries = decodedData(object).map(([key, bytes]): [string, string] => {
    const text = bytes.toString("latin1");
    const stays = text === "" || isWordUnder(key, text);
    return [key, Buffer.from(stays ? text : String(altered(text)), "latin1").toString("base64")];
  });
  return { ...object, data: Object.fromEntries(entries) };
}

function altered(value: string | number | bigint): Scalar {
  if (typeof value !== "string") return typeof value === "bigint" ? value + 1n : value + 1;
  // A chart may check the scheme of a URL.
  const text = value.replace(/^[a-z][a-z\d+]*:\/\/|[a-z\d]/gi, (sign) => {
    if (sign.length > 1) return sign;
    const cycle = CYCLES.find((one) => one.includes(sign)) ?? sign;
    return cycle.charAt((cycle.indexOf(sign) + 1) % cycle.length);
  });
  return text === value ? `x${value}` : text;
}

/** For each manifest, where its scalars differ in any of the other renders. */
export function derivedPositions(manifests: Manifest[], renders: RenderedManifests[]): Position[][] {
  const pairs = renders.map((render) => counterparts(manifests, render.manifests));
  return manifests.map((manifest) =>
    differingPositions(
      manifest.object,
      pairs.flatMap((pair) => pair.get(manifest)?.object ?? []),
    ),
  );
}

/** Helm's error, less what a template made of a secret. `other` is from other secrets, and counts if it names the same place. */
export function maskedError(error: string, other: string): string {
  const [place, otherPlace] = [error, other].map((text) => /\S+:\d+:\d+/.exec(text)?.[0]);
  return place !== undefined && place === otherPlace ? maskedNotes(error, [{ notes: other }]) : error;
}

/** Hides each word that another render does not have on the same line. */
export function maskedNotes(notes: string, renders: Pick<RenderedManifests, "notes">[]): string {
  const lines = notes.split("\n").map((line) => line.split(/(\s+)/));
  const hidden = lines.map(() => new Set<number>());
  for (const render of renders) {
    const others = render.notes.split("\n");
    const known = new Set(others);
    for (const [i, words] of lines.entries()) {
      if (known.has(words.join(""))) continue;
      const other = others.length === lines.length ? (others[i] ?? "").split(/(\s+)/) : [];
      for (const [j, word] of words.entries()) if (word !== other[j] && /\S/.test(word)) hidden[i]?.add(j);
    }
  }
  return lines.map((words, i) => words.map((word, j) => (hidden[i]?.has(j) ? MASK : word)).join("")).join("\n");
}
