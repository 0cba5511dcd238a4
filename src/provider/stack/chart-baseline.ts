// What a refresh records about a chart, in the private data. `chart_changes` is computed against this record, and not
// against the live cluster, so that Terraform's second plan repeats the first.
import { deflateSync, inflateSync } from "node:zlib";
import type { RefreshReport } from "../../engine/refresh.ts";
import { flattenManifest, type FlatField } from "../../merge/flatten.ts";
import type { ChartRender } from "../../model/chart.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { digestOf } from "../../model/digest.ts";
import { Failure } from "../../model/errors.ts";
import { hookOf } from "../../model/hooks.ts";
import { equal } from "../../model/json.ts";
import { isSecret } from "../../model/kinds.ts";
import { isInCrdsFolder, type Manifest } from "../../model/manifest.ts";
import { idOf, versionOf } from "../../model/object.ts";
import type { Discovery } from "../../model/resource.ts";
import { MASK } from "../../redact/redactor.ts";
import type { ChartBaseline } from "../state.ts";
import { DRIFTED, manifestKeys } from "./objects.ts";

type Found = RefreshReport["found"][number];

export interface InstalledChart {
  version: string;
  /** The keys of the objects in its stored render, apart from `crds/`. */
  keys: Set<string>;
  baseline: ChartBaseline;
}

/**
 * Undefined if there is no stored render, or this user may not read it. `found` is what the refresh found, by key.
 * `isIncomplete` is true after a failed apply.
 */
export async function readInstalledChart(
  view: ClusterView,
  found: Map<string, Found>,
  isIncomplete: boolean,
  capabilities: string,
): Promise<InstalledChart | undefined> {
  const stored = await view.storedRender();
  if (stored.state !== "found") return undefined;
  const templated = stored.manifests.filter(({ source }) => !isInCrdsFolder(source.file));
  const keys = manifestKeys(
    templated.map(({ object }) => object),
    view.stack.namespace,
    new Set(found.keys()),
  );
  const drift = templated.flatMap((manifest, i) => {
    const fields = hookOf(manifest.object) ? undefined : found.get(keys[i] ?? "")?.fields;
    const differing = fields ? differences(manifest, fields, isIncomplete) : [];
    return differing.length > 0 ? [[keys[i] ?? "", Object.fromEntries(differing)] as const] : [];
  });
  const baseline = {
    render: await fingerprint(stored, view),
    capabilities,
    drift: Object.fromEntries(drift),
    hooks: [...found].filter(([, { countsAsApplied }]) => countsAsApplied).map(([key]) => key),
  };
  return { version: stored.release.version, keys: new Set(keys), baseline };
}

/** The paths where the live object differs from its stored manifest, each with the live text, or null if it is absent. */
function differences(manifest: Manifest, live: FlatField[], isIncomplete: boolean): [string, string | null][] {
  const stored = new Map(flattenManifest(manifest).map((field) => [field.path, field]));
  const paths = new Set(live.map(({ path }) => path));
  const differing = live.flatMap(({ path, text, masked, value, drift }): [string, string | null][] => {
    const wanted = stored.get(path);
    if (drift === "removed") return [[path, null]];
    // The server respells values, so hidden ones are compared only where there is a reason to suspect a change.
    if (masked || wanted?.masked) return (drift || isIncomplete) && !equal(value, wanted?.value) ? [[path, MASK]] : [];
    if (drift) return [[path, drift === "hidden" ? DRIFTED : drift.text]];
    return text === wanted?.text ? [] : [[path, text]];
  });
  return [
    ...differing,
    ...[...stored.keys()].filter((path) => !paths.has(path)).map((path): [string, null] => [path, null]),
  ];
}

/** Changes with the stored render, and with the chart's live Secrets, which the next render may read. It holds no secret. */
async function fingerprint({ release, manifests }: ChartRender, view: ClusterView): Promise<string> {
  const secrets = await view.live(manifests.map(({ object }) => object).filter((object) => isSecret(idOf(object))));
  const versions = secrets.map((secret) => (secret && versionOf(secret)) ?? null);
  return digestOf([release.revision, release.inputs.content, versions]).slice(0, 16);
}

/** The stored render. Throws if it is no longer the one that the refresh saw. */
export async function renderOfBaseline(view: ClusterView, baseline: ChartBaseline): Promise<ChartRender> {
  const stored = await view.storedRender();
  if (stored.state === "found" && (await fingerprint(stored, view)) === baseline.render) return stored;
  throw new Failure({
    message: "Since the plan's refresh, the chart was upgraded or rolled back, or one of its Secrets was changed.",
    next: "Nothing was changed. Plan again, without -refresh=false.",
  });
}

/** What a chart's `.Capabilities` is made of. */
interface Capabilities {
  discovery: Discovery;
  version: Awaited<ReturnType<ClusterView["get"]>>;
}

/** For `ChartBaseline`. The stacks on one cluster share one reading, since a process that refreshes applies nothing. */
export function capabilitiesOf(
  view: ClusterView,
  known: Map<string, Promise<string>>,
  cluster: string,
): Promise<string> {
  const reading =
    known.get(cluster) ??
    Promise.all([view.discovery(), view.get("/version")]).then(([discovery, version]) => {
      const capabilities: Capabilities = { discovery, version };
      if (version.status !== 200) known.delete(cluster);
      return deflateSync(JSON.stringify(capabilities)).toString("base64");
    });
  known.set(cluster, reading);
  reading.catch(() => known.delete(cluster));
  return reading;
}

/** A view with the version and the APIs that the cluster had at the refresh. */
export function viewOfBaseline(view: ClusterView, baseline: ChartBaseline): ClusterView {
  // A chart whose inputs are unchanged asks for neither.
  let parsed: Capabilities | undefined;
  const recorded = (): Capabilities =>
    (parsed ??= JSON.parse(inflateSync(Buffer.from(baseline.capabilities, "base64")).toString()) as Capabilities);
  return {
    ...view,
    discovery: () => Promise.resolve(recorded().discovery),
    get: (path) => (path === "/version" ? Promise.resolve(recorded().version) : view.get(path)),
  };
}
