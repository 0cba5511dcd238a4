// What is installed of a chart whose stored render is not at hand: Helm installed it, or tfk8s 0.2 did, or the render
// was deleted, or this user may not read it.
import { decodedData } from "../../model/base64.ts";
import type { LoadedChart } from "../../model/chart.ts";
import type { ClusterView, StoredRender } from "../../model/cluster-view.ts";
import { at, equal, isObject, listAt, numberAt, objectAt, stringAt, type Json } from "../../model/json.ts";
import { isContainer, isSecret } from "../../model/kinds.ts";
import { withSensitive, type Manifest } from "../../model/manifest.ts";
import { idOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import type { Unverified } from "../../model/reason.ts";
import { sharedStart } from "../../model/text.ts";
import { withoutPaths } from "../../redact/paths.ts";
import type { Position } from "../manifests/yaml.ts";
import { RenderFailure } from "./chart.ts";
import { counterparts, differingPositions, isSecretKey, withGenerated } from "./generated.ts";
import { belongsToRelease, keyIn } from "./lookups.ts";
import { hasChangedSecret } from "./lost-secrets.ts";
import { contentsOf, isHook } from "./output.ts";
import { renderRevision, type Render, type Renderer } from "./render.ts";
import { assign } from "./set.ts";

export type Earlier =
  /** Nothing of the chart is installed. */
  | { state: "absent"; install: Render }
  /** What is installed was made from the present inputs, so it stays. */
  | { state: "unchanged"; render: Render; origin: LoadedChart["origin"] }
  /** What is installed was made from other inputs. */
  | { state: "changed"; manifests: Manifest[]; revision: number };

// Two renders share most of a time and some lines of a certificate, which an earlier render need not have.
const ALIKE_BY_CHANCE = /\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|-----BEGIN [A-Z ]+-----[^-]*/g;

const isOrdinary = (manifest: Manifest): boolean => !isHook(manifest) && !isContainer(idOf(manifest.object));

/** True if the inventory or the cluster has any of the objects, and no install is under way. */
export async function isInstalled(manifests: Manifest[], view: ClusterView): Promise<boolean> {
  if (await view.isInstalling()) return false;
  const ordinary = manifests.filter(isOrdinary);
  if (await isInInventory(ordinary.length > 0 ? ordinary : manifests, view)) return true;
  return (await view.live(ordinary.map(({ object }) => object))).some((live) => live !== undefined);
}

async function isInInventory(manifests: Manifest[], view: ClusterView): Promise<boolean> {
  const applied = new Set((await view.inventory()).map((id) => keyIn(view.stack, id)));
  return manifests.some(({ object }) => applied.has(keyIn(view.stack, idOf(object))));
}

/** Renders an install in which `lookup` finds none of the release's objects, which shows all that the chart generates. */
async function firstInstall(renderer: Renderer, known: Manifest[]): Promise<Render | undefined> {
  const { view, relay, others } = renderer;
  const keysOf = (manifests: Manifest[]): Set<string> =>
    new Set(manifests.map(({ object }) => keyIn(view.stack, idOf(object))));
  const [ofChart, ofOthers] = [keysOf(known), keysOf(others)];
  const isHidden = (object: KubeObject): boolean => {
    const key = keyIn(view.stack, idOf(object));
    return (
      !isContainer(idOf(object)) && !ofOthers.has(key) && (ofChart.has(key) || belongsToRelease(object, view.stack))
    );
  };
  const withoutRelease = relay.showing((object) => (isHidden(object) ? undefined : object));
  return unlessRefused(renderRevision({ ...renderer, relay: withoutRelease }, 1));
}

function unlessRefused(rendering: Promise<Render>): Promise<Render | undefined> {
  return rendering.catch((error: unknown) => {
    if (error instanceof RenderFailure) return undefined;
    throw error;
  });
}

/** Gives manifests the generated and the sensitive places that their counterparts have in fresh renders. */
export function markedLike(manifests: Manifest[], renders: Manifest[][]): Manifest[] {
  const pairs = renders.map((render) => counterparts(manifests, render));
  return manifests.map((manifest) => {
    const fresh = pairs.flatMap((pair) => pair.get(manifest) ?? []);
    if (fresh.length === 0) return manifest;
    const generated = [manifest, ...fresh]
      .flatMap((one) => one.generated ?? [])
      .filter((position) => at(manifest.object, ...position) !== undefined);
    return fresh.reduce(
      (marked, { sensitive }) => {
        const paths = withoutPaths(sensitive, marked.sensitive);
        return paths.length > 0 ? withSensitive(marked, paths) : marked;
      },
      withGenerated({ object: manifest.object, source: manifest.source, sensitive: [] }, generated),
    );
  });
}

/** Helm's record holds its manifests, its values and its chart, so it tells whether the inputs have changed. */
export async function fromHelmRecord(renderer: Renderer, record: Json, isOnDisk: boolean): Promise<Earlier> {
  const revision = numberAt(record, "version") ?? 1;
  const recorded = await renderer.parse(contentsOf(record).text);
  const install = await firstInstall(renderer, recorded);
  const replay = revision === 1 ? install : await unlessRefused(renderRevision(renderer, revision));
  const marked = markedLike(recorded, [install?.manifests ?? [], replay?.manifests ?? []]);

  // The record lacks the subcharts. On disk they can change with no new version, which only their output shows.
  const hasSubcharts =
    listAt(record, "chart", "metadata", "dependencies").length > 0 ||
    [...recorded, ...(replay?.manifests ?? [])].some(({ source }) => /^[^/]+\/charts\//.test(source.file));
  const isUnchanged =
    replay !== undefined &&
    stringAt(record, "info", "status") === "deployed" &&
    equal(inputsIn(record), inputsIn(replay.record)) &&
    (!isOnDisk || !hasSubcharts || differsOnlyWhereGenerated(replay.manifests, marked)) &&
    !(await hasChangedSecret(marked, renderer.view));
  if (isUnchanged) return { state: "unchanged", render: { ...replay, manifests: marked }, origin: "rendered" };

  // Of a key that the present chart and values no longer print, nobody can say that it was not generated.
  const pairs = counterparts(marked, install?.manifests ?? []);
  const manifests = marked.map((manifest) => {
    const keys = isSecret(idOf(manifest.object)) ? decodedData(manifest.object).map(([key]) => ["data", key]) : [];
    return withGenerated(
      manifest,
      keys.filter((position) => !at(pairs.get(manifest)?.object, ...position)),
    );
  });
  return { state: "changed", manifests, revision };
}

function inputsIn(record: Json): Json {
  const chart = objectAt(record, "chart");
  const files = [...listAt(chart, "templates"), ...listAt(chart, "files")];
  return {
    release: [at(record, "name") ?? null, at(record, "namespace") ?? null],
    chart: ["name", "version", "appVersion"].map((field) => at(chart, "metadata", field) ?? null),
    files: Object.fromEntries(files.map((file) => [stringAt(file, "name") ?? "", stringAt(file, "data") ?? ""])),
    defaults: objectAt(chart, "values"),
    values: objectAt(record, "config"),
  };
}

function differsOnlyWhereGenerated(fresh: Manifest[], recorded: Manifest[]): boolean {
  const pairs = counterparts(recorded, fresh);
  if (pairs.size !== fresh.length || pairs.size !== recorded.length) return false;
  return [...pairs].every(([a, b]) => {
    const generated = new Set([...(a.generated ?? []), ...(b.generated ?? [])].map(String));
    const differing = [...differingPositions(a.object, [b.object]), ...differingPositions(b.object, [a.object])];
    return differing.every((position) => generated.has(String(position)));
  });
}

/**
 * With no record of the inputs, the chart counts as unchanged if a render of it gives what the stack last applied,
 * once its generated fields have their live values.
 */
export async function fromLiveObjects(renderer: Renderer, stored: StoredRender): Promise<Earlier> {
  const { view, others } = renderer;
  const absent = async (): Promise<Earlier> => ({ state: "absent", install: await renderRevision(renderer, 1) });
  if ((await view.isInstalling()) || (await view.inventory()).length === 0) return absent();
  const known = stored.state === "found" ? undefined : stored.revision;
  const revision = known ?? 1;

  const install = await firstInstall(renderer, []);
  const ordinary = install?.manifests.filter(isOrdinary) ?? [];
  const first = install && (await withLiveValues(install, view));
  if (
    first &&
    known === undefined &&
    !(await isInInventory(ordinary.length > 0 ? first.filter(isOrdinary) : first, view))
  )
    return { state: "absent", install };
  if (stored.state === "forbidden") view.emit({ type: "warning", text: UNVERIFIED });

  const ifApplied = async (render: Render, manifests: Manifest[]): Promise<Earlier | undefined> => {
    const applied = await view.ifApplied(manifests, [...render.crds, ...others]);
    return applied && { state: "unchanged", render: { ...render, revision, manifests: applied }, origin: "live" };
  };
  const asInstalled = first && (await ifApplied(install, first));
  if (asInstalled) return asInstalled;
  // tfk8s 0.2 rendered every upgrade as revision 1.
  const upgrade = await unlessRefused(renderRevision(renderer, revision, true));
  if (!install && !upgrade) return absent();
  const later = upgrade && markedLike(await withLiveValues(upgrade, view), [upgrade.manifests, first ?? []]);
  const asUpgraded = later && (await ifApplied(upgrade, later));
  if (asUpgraded) return asUpgraded;
  if (stored.state !== "forbidden")
    return { state: "changed", manifests: [...(later ?? []), ...(first ?? [])], revision };

  // A chart may refuse an upgrade in which `lookup` does not find its Secret.
  const next = (await unlessRefused(renderRevision(renderer, revision + 1))) ?? upgrade ?? install;
  if (!next) return absent();
  const unverified: Unverified = { type: "render-unreadable" };
  const manifests = (await withLiveValues(next, view)).map((manifest) => ({ ...manifest, unverified }));
  return { state: "unchanged", render: { ...next, manifests }, origin: "live" };
}

const UNVERIFIED =
  "This user may not read the chart's stored render, so the chart was rendered anew. Unverified: its Secrets, the values that it generates or looks up, and whether the apply needs a choice about secrets.";

/** The render's manifests with the live value in each generated field, where that value could be of the same template. */
async function withLiveValues({ manifests, again }: Render, view: ClusterView): Promise<Manifest[]> {
  const rendered = new Set(manifests.map(({ object }) => keyIn(view.stack, idOf(object))));
  const unmatched = new Set((await view.inventory()).filter((id) => !rendered.has(keyIn(view.stack, id))));
  const named = manifests.map(({ object, generated }, i): KubeObject => {
    const [id, otherName] = [idOf(object), again[i]?.metadata.name];
    if (!generated || otherName === undefined || otherName === id.name) return object;
    const isIt = (one: ObjectId): boolean =>
      keyIn(view.stack, { ...one, name: id.name }) === keyIn(view.stack, id) &&
      hasSameFixedText(id.name, otherName, one.name);
    const found = [...unmatched].find(isIt);
    if (found) unmatched.delete(found);
    return { ...object, metadata: { ...object.metadata, name: found?.name ?? id.name } };
  });
  const varying = named.filter((_, i) => manifests[i]?.generated);
  const lives = await view.live(varying).then((found) => new Map(varying.map((object, i) => [object, found[i]])));

  return manifests.map((manifest, i) => {
    const fresh = named[i];
    if (!fresh || !manifest.generated) return manifest;
    const object = structuredClone(fresh);
    for (const position of manifest.generated) {
      const live = liveValueAt(fresh, lives.get(fresh), position);
      const texts = [at(fresh, ...position), at(again[i], ...position), live].map((value) => {
        const text = typeof value === "string" ? value : "";
        return isSecretKey(object, position) ? Buffer.from(text, "base64").toString() : text;
      });
      if (live !== undefined && !isObject(live) && hasSameFixedText(...(texts as [string, string, string])))
        assign(object, position, live);
    }
    return { ...manifest, object };
  });
}

/** A live list may have more items than its manifest, so an item is found by its name if it has one. */
function liveValueAt(object: KubeObject, live: KubeObject | undefined, position: Position): Json | undefined {
  return position.reduce((value: Json | undefined, step, i) => {
    const name = typeof step === "number" ? stringAt(object, ...position.slice(0, i + 1), "name") : undefined;
    return listAt(value).find((item) => name !== undefined && at(item, "name") === name) ?? at(value, step);
  }, live);
}

/**
 * True if the live text has the start, the end and the lines that two renders share. It tells `1.2.3-RANDOM` from
 * `1.2.4-RANDOM`, which is a change of the inputs.
 */
function hasSameFixedText(...texts: [fresh: string, again: string, live: string]): boolean {
  const [a = "", b = "", live = ""] = texts.map((text) => text.replace(ALIKE_BY_CHANCE, ""));
  const reversed = (text: string): string => [...text].reverse().join("");
  // Two random words may begin alike by chance, so only whole words count.
  const start = (x: string, y: string): string => /^.+[^\w+/=]/s.exec(x.slice(0, sharedStart(x, y)))?.[0] ?? "";
  const [otherLines, liveLines] = [new Set(b.split("\n")), new Set(live.split("\n"))];
  return (
    live.startsWith(start(a, b)) &&
    reversed(live).startsWith(start(reversed(a), reversed(b))) &&
    a.split("\n").every((line) => !otherLines.has(line) || liveLines.has(line))
  );
}
