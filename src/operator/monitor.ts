// What a controller tells the kubelet and Prometheus about itself: /healthz, /readyz and /metrics.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import prometheus from "prom-client";
import { codeOf, Failure } from "../model/errors.ts";
import type { KubeObject } from "../model/object.ts";
import { conditionOf, isTrue } from "../readiness/verdict.ts";
import type { Log } from "./log.ts";
import { isObserved, type ReconcileOutcome } from "./subject.ts";

const STATES: ReconcileOutcome["state"][] = ["ready", "reconciling", "stalled"];
// From a look that finds nothing to do, to the creation of a database.
const SECONDS = [0.01, 0.1, 1, 10, 60, 300, 1800];

/** Where to listen. With no host, on all addresses. */
export interface Address {
  host?: string;
  port: number;
}

export interface Monitor {
  /** The checks at the start have passed. A replica that waits for the Lease is ready too, or no rollout could end. */
  markReady(): void;
  /** Runs the work of a term. Only then does the replica watch objects, so only then does it count them. */
  leading(work: () => Promise<void>): Promise<void>;
  /** Counts the object under its present state. One that is gone is undefined. */
  observe(kind: string, name: string, object: KubeObject | undefined): void;
  /** Times one reconcile, and counts its result. */
  timed<T extends { state: string }>(kind: string, reconcile: () => Promise<T>): Promise<T>;
  close(): void;
}

/** Without an address nothing is served. No metric names an object or holds a value of one. */
export async function startMonitor(address: Address | undefined, log: Log): Promise<Monitor> {
  const registry = new prometheus.Registry();
  const registers = [registry];
  /** By kind, and then by name. */
  const states = new Map<string, Map<string, ReconcileOutcome["state"]>>();
  let [isReady, terms] = [false, 0];

  new prometheus.Gauge({
    name: "tfk8s_objects",
    help: "Objects by their state. Only the leader reports them.",
    labelNames: ["kind", "state"],
    registers,
    collect() {
      this.reset();
      for (const [kind, objects] of states) {
        for (const state of STATES) this.set({ kind, state }, 0);
        for (const state of objects.values()) this.inc({ kind, state });
      }
    },
  });
  const leader = new prometheus.Gauge({ name: "tfk8s_leader", help: "1 while this replica acts.", registers });
  const underWay = new prometheus.Gauge({ name: "tfk8s_reconciles_active", help: "Reconciles under way.", registers });
  const results = new prometheus.Counter({
    name: "tfk8s_reconciles_total",
    help: "Reconciles by their result.",
    labelNames: ["kind", "result"],
    registers,
  });
  const durations = new prometheus.Histogram({
    name: "tfk8s_reconcile_duration_seconds",
    help: "How long reconciles take.",
    labelNames: ["kind"],
    buckets: SECONDS,
    registers,
  });

  const server = createServer(({ url = "" }, response) => {
    const answer = (status: number, text: string, type = "text/plain"): void =>
      void response.writeHead(status, { "Content-Type": type }).end(text);
    const [path] = url.split("?");
    if (path === "/healthz") answer(200, "ok\n");
    else if (path === "/readyz") answer(isReady ? 200 : 503, isReady ? "ok\n" : "starting\n");
    else if (path !== "/metrics") answer(404, "Try /healthz, /readyz or /metrics.\n");
    else
      registry.metrics().then(
        (text) => answer(200, text, registry.contentType),
        () => answer(500, "The metrics could not be collected.\n"),
      );
  });
  if (address) {
    const port = await listen(server, address);
    prometheus.collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 1000 });
    log({ reason: "Listening", message: `Probes and metrics are on port ${port}.` });
  }

  return {
    markReady: () => void (isReady = true),
    async leading(work) {
      terms++;
      leader.set(1);
      try {
        await work();
      } finally {
        if (--terms === 0) {
          leader.set(0);
          states.clear();
        }
      }
    },
    observe(kind, name, object) {
      const objects = states.get(kind) ?? new Map<string, ReconcileOutcome["state"]>();
      states.set(kind, objects);
      if (object) objects.set(name, stateOf(object));
      else objects.delete(name);
    },
    async timed(kind, reconcile) {
      const stopTimer = durations.startTimer({ kind });
      underWay.inc();
      const result = await reconcile().finally(() => underWay.dec());
      stopTimer();
      results.inc({ kind, result: result.state });
      return result;
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

async function listen(server: Server, { host, port }: Address): Promise<number> {
  try {
    await once(server.listen(port, host), "listening");
    return (server.address() as AddressInfo).port;
  } catch (error) {
    throw new Failure({
      message: `It cannot listen on ${host ?? ""}:${port} (${codeOf(error)}).`,
      next: "Give --listen a free port, and an address of this machine.",
    });
  }
}

function stateOf(object: KubeObject): ReconcileOutcome["state"] {
  if (!isObserved(object)) return "reconciling";
  if (isTrue(conditionOf(object, "Stalled"))) return "stalled";
  return isTrue(conditionOf(object, "Ready")) ? "ready" : "reconciling";
}
