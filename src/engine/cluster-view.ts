import { ApiError, hasStatus } from "../kube/api-error.ts";
import type { LoadedChart } from "../model/chart.ts";
import type { ChartOptions, ClusterView, StoredRender } from "../model/cluster-view.ts";
import { Failure } from "../model/errors.ts";
import { runsOn } from "../model/hooks.ts";
import { wasWritten } from "../model/inventory.ts";
import { stringifyJson } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { idOf, keyOf } from "../model/object.ts";
import { findResource } from "../model/resource.ts";
import { fetchLive } from "./observe/fetch.ts";
import { releaseNamed } from "./plan/owners.ts";
import type { Run } from "./run.ts";
import { notStored, readRender } from "./store/chart-render.ts";
import { loadInventory, type StoredStack } from "./store/inventory.ts";
import { learnSecretsIn } from "./store/stored-secrets.ts";

/** Called once the reads of the cluster are under way, so that the two overlap. Its errors come first. */
export type ManifestLoader = (cluster: ClusterView) => Promise<Manifest[]>;

export interface Loaded {
  manifests: Manifest[];
  chart?: LoadedChart & {
    /** The inventory's `chartRevision` when the chart was loaded. */
    follows: number | undefined;
  };
}

export interface LoadOptions extends ChartOptions {
  /** A run that will write looks only once no other run is at work. */
  purpose: "read" | "write";
  takeOver: string[];
}

/** Calls the loader with a view of the cluster. */
export async function loadWith(run: Run, load: ManifestLoader, options: LoadOptions): Promise<Loaded> {
  const stored = inventoryReader(run, options.purpose);
  let chart: LoadedChart | undefined;
  const manifests = await load(viewOf(run, options, stored, (loaded) => (chart = loaded)));
  return { manifests, chart: chart && { ...chart, follows: (await stored()).inventory.chartRevision } };
}

/** The view that a plan's loader gets, for a caller that plans nothing. */
export function readOnlyView(run: Run, options: Omit<LoadOptions, "purpose">): ClusterView {
  return viewOf(run, { ...options, purpose: "read" }, inventoryReader(run, "read"), () => undefined);
}

/** Reads the inventory once. It emits no warnings, since the verb reads the inventory again and reports its faults. */
function inventoryReader(run: Run, purpose: LoadOptions["purpose"]): () => Promise<StoredStack> {
  let loading: Promise<StoredStack> | undefined;
  const quiet = { ...run, operation: { ...run.operation, emit: () => undefined } };
  return () => (loading ??= loadInventory(quiet, purpose, run.prefetch?.configMap));
}

function viewOf(
  run: Run,
  { purpose, takeOver, secrets, rerender }: LoadOptions,
  stored: () => Promise<StoredStack>,
  useChart: ClusterView["useChart"],
): ClusterView {
  const { client, operation, stack } = run;
  let render: Promise<StoredRender> | undefined;
  async function findRender(): Promise<StoredRender> {
    // The render must be read after the version of the inventory that the lock is taken on.
    const { inventory, waited } = await stored();
    const revision = inventory.chartRevision;
    try {
      const found = (waited ? undefined : await run.prefetch?.render.catch(() => undefined)) ?? (await readRender(run));
      learnSecretsIn(found?.manifests ?? [], operation.redactor);
      return found ? { state: "found", ...found } : { state: "absent", revision };
    } catch (error) {
      if (purpose === "read" && hasStatus(error, 403)) return { state: "forbidden", revision };
      throw notStored(error, stack);
    }
  }

  const view: ClusterView = {
    stack,
    options: { secrets, rerender },
    emit: operation.emit,
    useChart,
    discovery: () => run.discovery,
    storedRender: () => (render ??= findRender()),
    async helmRelease() {
      const names = takeOver.flatMap((text) => releaseNamed(text, stack.namespace) ?? []);
      const name = names.find((one) => one.name === stack.name && one.namespace === stack.namespace) ?? names[0];
      return name && (await import("./helm/record.ts")).newestRelease(run, name);
    },
    inventory: async () =>
      [...(await stored()).inventory.entries.values()].flatMap((entry) => (wasWritten(entry) ? entry.id : [])),
    async isInstalling() {
      const { entries, hooksDue } = (await stored()).inventory;
      return (
        hooksDue?.endsWith("-install") === true ||
        [...entries.values()].some(
          (entry) => entry.role === "hook" && entry.awaitsInstall && runsOn(entry.events, "install"),
        )
      );
    },
    async get(path) {
      try {
        return { status: 200, body: await client.send({ method: "GET", path }) };
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        const { status: code, reason, serverMessage: message } = error;
        return {
          status: code,
          body: stringifyJson({ apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message }),
        };
      }
    },
    async live(objects) {
      const [discovery, { waited }] = await Promise.all([run.discovery, stored()]);
      const targets = objects.map((object) => {
        const id = idOf(object);
        const resource = findResource(discovery, id, object.apiVersion);
        const namespace = resource?.namespaced ? id.namespace || stack.namespace : "";
        return resource && { id: { ...id, namespace }, resource };
      });
      const earlier = waited ? undefined : await run.prefetch?.liveStates;
      const states = await fetchLive(
        client,
        stack,
        targets.filter((target) => !!target),
        earlier,
      );
      return targets.map((target) => {
        const state = target && states.get(keyOf(target.id));
        // To take it for absent could replace a password.
        if (state?.state === "unknown" && !state.forbidden) throw new Failure(state.problem);
        return state?.state === "present" ? state.object : undefined;
      });
    },
    async ifApplied(manifests, others) {
      const { ifApplied } = await import("./observe/last-applied.ts");
      return ifApplied(view, (await stored()).inventory.entries, manifests, others);
    },
  };
  return view;
}
