// Decides what a chart's objects are to be: the stored render while its inputs stay, and otherwise Helm's next revision.
import { setImmediate } from "node:timers/promises";
import type { ChartInputs, ChartRelease, ChartRender, LoadedChart } from "../../model/chart.ts";
import type { ClusterView, StoredRender } from "../../model/cluster-view.ts";
import type { Problem } from "../../model/errors.ts";
import { equal, stringAt, type Scalar } from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import { stat } from "../manifests/disk.ts";
import { isLocal, type Chart } from "./chart.ts";
import { digestOnDisk } from "./disk-digest.ts";
import { fromHelmRecord, fromLiveObjects, isInstalled, markedLike, type Earlier } from "./earlier.ts";
import { withHelm } from "./helm.ts";
import { inputsOf, type GivenInputs } from "./inputs.ts";
import { withLostKeysKept } from "./keep.ts";
import { findsTheSame, lookupReader, lookupsOf, type LookupReader } from "./lookups.ts";
import { compareSecrets, hasChangedSecret, secretsQuestion } from "./lost-secrets.ts";
import { isHook } from "./output.ts";
import { openRelay } from "./relay.ts";
import { renderRevision, type Render, type Renderer } from "./render.ts";
import { reusingRuns, type Reuse } from "./reuse.ts";

export interface DesiredChart extends ChartRender, Pick<LoadedChart, "origin"> {
  /** Set if the manifests would lose generated secrets, and the user has yet to choose. */
  question?: { problem: Problem; keep(): Manifest[] };
  /** The values of the Secrets that `lookup` found. */
  secrets: Scalar[];
}

type ReleaseRequest = Pick<Renderer, "values" | "view" | "context" | "parse"> & {
  chart: Chart;
  reuse?: Reuse;
  /** The stack's other manifests. */
  others: Promise<Manifest[]>;
  /** Tells the redactor the passwords in the chart's own `values.yaml`. */
  learnDefaults: () => void;
};
type ReleaseOutcome = Pick<DesiredChart, "manifests" | "origin" | "question"> &
  Pick<Render, "revision" | "notes" | "record">;

/** Runs helm only if the stored render may be out of date. */
export async function desiredChart(request: ReleaseRequest): Promise<DesiredChart> {
  const { chart, view, context, reuse, learnDefaults } = request;
  const { rerender } = view.options;
  const [{ stored, installed }, others, given] = await Promise.all([
    storedRender(view),
    request.others,
    inputsWhileReading(request),
  ]);
  const found = stored.state === "found" ? stored : undefined;
  const last = found?.release.inputs;
  const reader = lookupReader(view, context.redactor);
  const trigger = typeof rerender === "string" ? rerender : last?.trigger;
  const isForced = rerender === true || trigger !== last?.trigger;

  // This is all that can be compared without the chart itself.
  const mayStay =
    found !== undefined &&
    !isForced &&
    given.values === last?.values &&
    (await clusterIsAsRendered(found, others, reader, view));
  const staying = ({ manifests, release }: ChartRender, inputs: ChartInputs): DesiredChart => ({
    manifests: installed ? manifests : forInstall(manifests),
    release: { ...release, inputs },
    origin: equal({ ...inputs }, { ...release.inputs }) ? "stored" : "rendered",
    secrets: reader.secrets,
  });
  if (mayStay && given.pinned && given.pinned === last.pinned && given.sensitive === last.sensitive)
    return staying(found, last);

  learnDefaults();
  return withHelm(chart, context, reuse?.cache, async (helm) => {
    const inputs = { ...given, content: given.content ?? digestOnDisk(helm.path, context.cwd), trigger };
    const stays = mayStay && inputs.content === last.content;
    if (stays && inputs.sensitive === last.sensitive) return staying(found, inputs);

    const relay = await openRelay(view, reader, { mayNotRead: stored.state === "forbidden" });
    try {
      const renderer = { ...request, helm: reuse ? reusingRuns(helm, inputs.content, reuse) : helm, relay, others };
      const lastRevision = found && installed ? found.release.revision : 0;
      if (stays) {
        // Other values are sensitive now, and only a render shows what the chart makes of them.
        const { manifests } = await renderRevision(renderer, lastRevision + 1);
        return staying({ ...found, manifests: markedLike(found.manifests, [manifests]) }, inputs);
      }
      const earlier: Earlier = found
        ? { state: "changed", manifests: found.manifests, revision: lastRevision }
        : await withoutStoredRender(renderer, stored, { isForced, isOnDisk: given.content !== undefined });
      const { revision, notes, record, ...outcome } = await outcomeOf(renderer, earlier);
      const paths = relay.pathsBeside(outcome.manifests);
      const release: ChartRelease = {
        name: stringAt(record, "chart", "metadata", "name") ?? "",
        version: stringAt(record, "chart", "metadata", "version") ?? "",
        revision,
        inputs,
        lookups: await lookupsOf(paths, reader, view.stack, [...outcome.manifests, ...others]),
        notes,
      };
      return { ...outcome, release, secrets: reader.secrets };
    } finally {
      relay.close();
    }
  });
}

/** Reading a large folder blocks the event loop, so the reads that follow from the inventory are sent first. */
async function inputsWhileReading({ chart, values, view, context }: ReleaseRequest): Promise<GivenInputs> {
  if (isLocal(chart, context.cwd)) {
    // A wrong path is reported without waiting for the cluster.
    stat(chart.ref, context.cwd);
    await view.inventory();
    await setImmediate();
  }
  return inputsOf(chart, values, context.cwd);
}

/** False if `lookup` would find something else outside the stack, or someone has changed the data of a Secret. */
async function clusterIsAsRendered(
  { release, manifests }: ChartRender,
  others: Manifest[],
  reader: LookupReader,
  view: ClusterView,
): Promise<boolean> {
  const [isSame, hasChanged] = await Promise.all([
    findsTheSame(release.lookups, reader, view.stack, [...manifests, ...others]),
    hasChangedSecret(manifests, view),
  ]);
  return isSame && !hasChanged;
}

/** The render of an upgrade is of no use once all of its objects are gone from the stack and the cluster. */
async function storedRender(view: ClusterView): Promise<{ stored: StoredRender; installed: boolean }> {
  const stored = await view.storedRender();
  if (stored.state !== "found") return { stored, installed: false };
  const installed = await isInstalled(stored.manifests, view);
  return { stored: installed || stored.release.revision === 1 ? stored : { state: "absent" }, installed };
}

/** The chart may be installed all the same: by Helm, or by a tfk8s that stored no render. */
async function withoutStoredRender(
  renderer: Renderer,
  stored: StoredRender,
  { isForced, isOnDisk }: { isForced: boolean; isOnDisk: boolean },
): Promise<Earlier> {
  const record = stored.state === "absent" ? await renderer.view.helmRelease() : undefined;
  const earlier = record ? await fromHelmRecord(renderer, record, isOnDisk) : await fromLiveObjects(renderer, stored);
  if (earlier.state !== "unchanged" || !isForced || stored.state === "forbidden") return earlier;
  return { state: "changed", manifests: earlier.render.manifests, revision: earlier.render.revision };
}

async function outcomeOf(renderer: Renderer, earlier: Earlier): Promise<ReleaseOutcome> {
  const { view, others } = renderer;
  if (earlier.state === "unchanged") {
    const { crds, manifests, revision, notes, record } = earlier.render;
    return { manifests: [...crds, ...manifests], revision, notes, record, origin: earlier.origin };
  }
  const next = earlier.state === "absent" ? earlier.install : await renderRevision(renderer, earlier.revision + 1);
  const { render, lost } = await compareSecrets(
    next,
    earlier.state === "absent" ? [] : earlier.manifests,
    others,
    view,
  );
  const { crds, revision, notes, record } = render;
  const whole = (manifests: Manifest[]): Manifest[] => [
    ...crds,
    ...(revision === 1 ? forInstall(manifests) : manifests),
  ];
  const helms: ReleaseOutcome = { manifests: whole(render.manifests), revision, notes, record, origin: "rendered" };
  const keep = (): Manifest[] => {
    const { manifests, warning } = withLostKeysKept(render, lost);
    view.emit({ type: "warning", text: warning });
    return whole(manifests);
  };
  if (lost.length === 0 || view.options.secrets === "overwrite") return helms;
  if (view.options.secrets === "keep") return { ...helms, manifests: keep() };
  return { ...helms, question: { problem: secretsQuestion(lost), keep } };
}

/** A chart that joins a stack runs its install hooks, while the rest of the stack is upgraded. */
function forInstall(manifests: Manifest[]): Manifest[] {
  return manifests.map((manifest) => (isHook(manifest) ? { ...manifest, forInstall: true } : manifest));
}
