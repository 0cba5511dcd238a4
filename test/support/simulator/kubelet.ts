// Plays scheduler and kubelet for one Node, so that the real workload controllers drive status. No container runs.
import { setMaxListeners } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Api, Json } from "../api.ts";
import type { Cluster } from "../cluster.ts";
import { serveLogs } from "./logs.ts";
import { missingReferences, usesTerminatingClaim } from "./references.ts";
import { podState, SPEED, type Warning } from "./pod-state.ts";

const nodeName = "simulated";

/** Gives the function that stops it. */
export async function startSimulator(cluster: Cluster): Promise<() => Promise<void>> {
  const logs = await serveLogs(cluster);
  await cluster.api.create(node(logs.port));
  const stopping = new AbortController();
  // Every Pod that is shutting down listens to it.
  setMaxListeners(0, stopping.signal);
  const watching = watchPods(cluster.api, stopping.signal);
  return async () => {
    stopping.abort();
    await Promise.all([watching, logs.stop()]);
  };
}

function node(kubeletPort: number): Json {
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name: nodeName, labels: { "kubernetes.io/hostname": nodeName, "kubernetes.io/os": "linux" } },
    status: {
      addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
      daemonEndpoints: { kubeletEndpoint: { Port: kubeletPort } },
      conditions: [{ type: "Ready", status: "True" }],
    },
  };
}

async function watchPods(api: Api, stopped: AbortSignal): Promise<void> {
  const started = new Map<string, AbortController>();

  function handle({ type, object: pod }: Json): void {
    if (type === "ERROR") return;
    const { uid, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    if (type === "DELETED" || deletionTimestamp) {
      started.get(uid)?.abort();
      started.delete(uid);
      if (type !== "DELETED" && deletionGracePeriodSeconds !== 0)
        void persist(() => shutDown(api, pod, stopped), stopped);
    } else if (!started.has(uid)) {
      const deleted = new AbortController();
      started.set(uid, deleted);
      void persist(() => runPod(api, pod, deleted.signal), deleted.signal);
    }
  }

  // A watch from resourceVersion 0 begins with every existing Pod, so nothing is missed after a break.
  while (!stopped.aborted) {
    await persist(async () => {
      const response = await api.open("GET", "/api/v1/pods?watch=true&resourceVersion=0");
      const hangUp = (): unknown => response.destroy();
      if (stopped.aborted) return hangUp();
      stopped.addEventListener("abort", hangUp);
      createInterface({ input: response })
        .on("line", (line) => handle(JSON.parse(line)))
        .on("error", hangUp);
      await new Promise((resolve) => response.on("close", resolve));
      stopped.removeEventListener("abort", hangUp);
    }, stopped);
  }
  for (const pod of started.values()) pod.abort();
}

/** Tries until it works or the Pod is gone: a test may have broken the server for a while, on purpose. */
async function persist(action: () => Promise<unknown>, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      return void (await action());
    } catch (error) {
      const { status, message } = error as Json;
      if (status === 404 || status === 409 || signal.aborted) return;
      if (status === 400 || status === 422) return /\buid\b/i.test(message) ? undefined : console.error(message);
      await sleep(500);
    }
  }
}

/** The Pod lasts through its grace period, as one does that ignores SIGTERM. */
async function shutDown(api: Api, pod: Json, signal: AbortSignal): Promise<void> {
  const { uid, deletionGracePeriodSeconds } = pod.metadata;
  await sleep((deletionGracePeriodSeconds * 1000) / SPEED, undefined, { signal });
  await api.delete({ ...pod, apiVersion: "v1", kind: "Pod" }, { gracePeriodSeconds: 0, preconditions: { uid } });
}

async function runPod(api: Api, pod: Json, signal: AbortSignal): Promise<void> {
  const { name, namespace, uid } = pod.metadata;
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  if (!pod.spec.nodeName) {
    // As under the real scheduler. Once on a node, the Pod would keep the claim from going.
    while (await usesTerminatingClaim(api, pod)) await sleep(250, undefined, { signal });
    await api.send("POST", `${path}/binding`, { metadata: { name, uid }, target: { kind: "Node", name: nodeName } });
    pod.spec.nodeName = nodeName;
  }

  const startedAt = new Date();
  let reported = "";
  const warned = new Set<string>();
  for (;;) {
    const { status, warnings, settled } = podState(pod, await missingReferences(api, pod), startedAt);
    if (JSON.stringify(status) !== reported) {
      // Events go first, so that whoever reacts to the status finds them. A terminating namespace refuses them.
      const fresh = warnings.filter(({ message }) => !warned.has(message) && warned.add(message));
      await Promise.allSettled(fresh.map((warning) => api.create(event(pod, warning))));
      const headers = { "content-type": "application/merge-patch+json" };
      await api.send("PATCH", `${path}/status`, { metadata: { uid }, status }, headers);
      reported = JSON.stringify(status);
    }
    if (settled) return;
    await sleep(Date.now() - startedAt.getTime() < 30_000 ? 250 : 3000, undefined, { signal });
  }
}

function event({ metadata: { name, namespace, uid } }: Json, warning: Warning): Json {
  const now = new Date().toISOString();
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { generateName: `${name}-`, namespace },
    involvedObject: { apiVersion: "v1", kind: "Pod", name, namespace, uid },
    source: { component: "kubelet", host: nodeName },
    ...{ type: "Warning", count: 1, firstTimestamp: now, lastTimestamp: now },
    ...warning,
  };
}
