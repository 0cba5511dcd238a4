// What the steps of one reconcile share.
import { shortNameOf } from "../../model/bridged.ts";
import { idOf } from "../../model/object.ts";
import type { Term } from "../../operator/lease.ts";
import type { Log } from "../../operator/log.ts";
import type { BridgedKind, Namespaces } from "../../operator/names.ts";
import type { Queue } from "../../operator/queue.ts";
import type { Subject } from "../../operator/subject.ts";
import type { Provider } from "../plugin/provider.ts";
import type { Instance } from "../plugin/resource.ts";
import type { Supervisor } from "../plugin/supervisor.ts";
import { openRecord } from "../record.ts";
import { secretPathsOf } from "../spec.ts";
import type { Managed } from "./consent.ts";
import type { Graph } from "./graph.ts";

/** A bridge while it holds the Lease. Objects are keyed like `AwsVpc/net`. */
export interface Bridge extends Namespaces {
  kinds: BridgedKind[];
  concurrency: number;
  supervisor: Supervisor;
  term: Term;
  log: Log;
  graph: Graph;
  hold: Queue["hold"];
  /** Asks for the object with this key to be reconciled soon. */
  wake(key: string): void;
  historyOf(key: string): History;
  /** Makes sure that the graph has all dependents of this object, also those that other bridges serve. */
  findDependents(key: string): Promise<void>;
  /** Aborts when the object is edited past this generation. */
  signalOnEdit(key: string, generation: number): AbortSignal;
}

/** What the bridge remembers of an object's earlier reconciles. None of it is stored. */
export interface History {
  /** The provider has found or created the real resource since the bridge started. */
  isSeen: boolean;
  /** What a newly started provider has confirmed since the object was last edited or in order. */
  confirmed: Set<"error" | "gone">;
  /** The provider's process must not be older than this, in epoch milliseconds. */
  providerSince: number;
  /** A digest of the arguments with which it last became ready. */
  config?: string;
  /** How many reconciles in a row have had to correct the real resource, each by the same `action`. */
  corrections: number;
  /** What the last reconcile did. */
  action?: "none" | "create" | "update" | "replace";
  /** The warnings that have been announced. */
  warnings: Set<string>;
}

export const newHistory = (): History => ({
  isSeen: false,
  confirmed: new Set(),
  providerSince: 0,
  corrections: 0,
  warnings: new Set(),
});

/** One object during one reconcile. */
export interface ReconcileWork extends Subject, Managed {
  kind: BridgedKind;
  key: string;
  bridge: Bridge;
  history: History;
  warnings: Set<string>;
  /** The real resource as last seen, if it exists and is not tainted. */
  instance?: Instance;
}

/** Opens the object's record. The result is `subject` itself with more fields, so both see the same `object`. */
export async function startWork(
  bridge: Bridge,
  subject: Subject & { kind: BridgedKind },
  provider: Provider,
): Promise<ReconcileWork> {
  const { client, kind, object } = subject;
  const key = shortNameOf(idOf(object));
  const store = await openRecord(client, bridge, kind, object.metadata.name);
  return Object.assign(subject, {
    key,
    bridge,
    history: bridge.historyOf(key),
    store,
    provider,
    resource: provider.resourceType(kind.typeName),
    redactor: client.operation.redactor,
    // The state may still hold a secret that the spec no longer names.
    secretPaths: [...(store.record.sensitive ?? []), ...secretPathsOf(object)],
    warnings: new Set<string>(),
    instance: undefined,
  });
}
