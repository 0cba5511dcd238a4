import type { Client } from "../kube/client.ts";
import type { Operation } from "../kube/operation.ts";
import type { ChartRender } from "../model/chart.ts";
import type { Derivation } from "../model/inventory.ts";
import type { LiveStates } from "../model/observation.ts";
import type { Discovery } from "../model/resource.ts";
import type { Stack } from "../model/stack.ts";
import type { Redactor } from "../redact/redactor.ts";
import type { Host } from "../system/host.ts";
import type { OperationOptions } from "./operation.ts";
import type { InventoryConfigMap } from "./store/inventory-config-map.ts";
import type { Waiter } from "./wait/waiter.ts";

/** One operation's work on one stack. */
export interface Run {
  operation: Operation;
  client: Client;
  waiter: Waiter;
  host: Host;
  approve?: OperationOptions["approve"];
  askAboutSecrets?: OperationOptions["askAboutSecrets"];
  stack: Stack;
  /** The inventory file. Absent under Terraform, whose runners keep no files. */
  path?: string;
  /** Whether the stack has an inventory ConfigMap, which is also its lock. */
  inCluster: boolean;
  derivation?: Derivation;
  /** Asked for when the run starts, so that it arrives while other things are read. */
  discovery: Promise<Discovery>;
  /** The names of the values to read that must hold nothing sensitive, since Terraform prints them. */
  shownReads?: string[];
  /** The reads that were started before the manifests were loaded. */
  prefetch?: {
    configMap: Promise<InventoryConfigMap | undefined>;
    liveStates: Promise<LiveStates>;
    /** As `findSharedCrds` gives them. They are not among `liveStates`. */
    sharedCrds: Promise<Set<string>>;
    /** The chart's stored render, if the inventory says that there is one. */
    render: Promise<ChartRender | undefined>;
  };
}

/** What one call has read, which spares a call that follows at once from reading it again. */
export interface Observed extends Pick<Run, "discovery" | "prefetch"> {
  redactor: Redactor;
}

export function changeContextOf({ stack, operation }: Run): { stack: Stack; redactor: Redactor } {
  return { stack, redactor: operation.redactor };
}

/** For work that is started before it is needed. Its error is thrown when it is awaited, and is dropped if it never is. */
export function started<T>(work: Promise<T>): Promise<T> {
  work.catch(() => undefined);
  return work;
}
