import { hasStatus, type ApiError } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { explain } from "../../kube/explain.ts";
import { advice, option } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { wasApplied, type Entry, type Inventory } from "../../model/inventory.ts";
import { nameOf } from "../../model/object.ts";
import type { RestMapper } from "../../model/reference.ts";
import { assumedResource, type Discovery } from "../../model/resource.ts";
import { inventoryId, type Stack } from "../../model/stack.ts";
import type { Run } from "../run.ts";
import { readInventoryConfigMap, type InventoryConfigMap } from "./inventory-config-map.ts";
import { localInventories, readInventoryFile, type InventoryFile } from "./inventory-files.ts";
import { waitUntilUnlocked } from "./lock.ts";

/** A stack's inventory as it was found. */
export interface StoredStack {
  /** The union of file and ConfigMap. */
  inventory: Inventory;
  file?: InventoryFile;
  configMap?: InventoryConfigMap;
  exists: boolean;
  /** True if an apply has written objects, and no install hook is still due. */
  installed: boolean;
  /** True if this run had to wait for another run's lock. */
  waited?: boolean;
}

/** A run that will write waits until the lock is free. A run that only reads goes on even if it may not read the ConfigMap. */
export async function loadInventory(
  run: Run,
  purpose: "read" | "write",
  reading?: Promise<InventoryConfigMap | undefined>,
): Promise<StoredStack> {
  const { client, operation, host, stack, path, inCluster } = run;
  const first = inCluster
    ? await readableConfigMap(client, stack, purpose, reading ?? readInventoryConfigMap(client, stack))
    : undefined;
  const configMap = purpose === "write" ? await waitUntilUnlocked(client, stack, first) : first;
  const file = path === undefined ? undefined : readInventoryFile(host.cwd, path, configMap);
  if (file) checkBelongs(file, client.server, stack);

  const damaged = [
    ...(file?.damaged ? [file.path] : []),
    ...(configMap && !configMap.inventory ? [nameOf(inventoryId(stack))] : []),
  ];
  const exists = Boolean(file?.inventory ?? configMap?.inventory);
  for (const where of damaged) {
    if (exists)
      operation.emit({
        type: "warning",
        text: `The inventory in ${where} is damaged. Its other copy is used instead.`,
      });
    else {
      throw new Failure({
        source: { file: where },
        message: "The inventory is damaged, and there is no other copy of it.",
        next: "Restore it. Or delete it and apply again: objects that have left the manifests are then not pruned.",
      });
    }
  }

  const fromFile = file?.inventory === configMap?.inventory ? [] : [...(file?.inventory?.entries ?? [])];
  // A stale file must not keep a Job from running after the stack was destroyed elsewhere.
  const trusted = inCluster
    ? fromFile.map(([key, entry]): [string, Entry] => [
        key,
        entry.role === "owned" ? { ...entry, jobRun: undefined } : entry,
      ])
    : fromFile;
  const entries = new Map([...trusted, ...(configMap?.inventory?.entries ?? [])]);
  const current = inCluster ? configMap?.inventory : file?.inventory;
  const hooksDue = current?.hooksDue;
  return {
    installed: !hooksDue?.endsWith("-install") && [...(current?.entries.values() ?? [])].some(wasApplied),
    inventory: { entries, hooksDue, chartRevision: current?.chartRevision, terraform: configMap?.inventory?.terraform },
    file,
    configMap,
    exists,
    waited: configMap !== first,
  };
}

async function readableConfigMap(
  client: Client,
  stack: Stack,
  purpose: "read" | "write",
  reading: Promise<InventoryConfigMap | undefined>,
): Promise<InventoryConfigMap | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    if (purpose === "write") throw configMapRefused(error, stack);
    const text = "This user may not read the inventory's copy, so objects to prune may be missing here.";
    client.operation.emit({ type: "warning", text, object: inventoryId(stack) });
    return undefined;
  }
}

export function configMapRefused(error: ApiError, stack: Stack): Failure {
  const next =
    "The stack's inventory and lock are kept there. Use credentials that may write ConfigMaps there. For a new stack, another -n or --local-inventory would do too.";
  return new Failure({ ...explain(error, { object: inventoryId(stack) }), next });
}

function checkBelongs({ path, inventory }: InventoryFile, server: string, stack: Stack): void {
  if (!inventory) return;
  const { name, namespace } = inventory.stack;
  if (inventory.server === server && name === stack.name && namespace === stack.namespace) return;
  throw new Failure({
    source: { file: path },
    message: `This inventory belongs to stack ${name} in namespace ${namespace} on ${inventory.server}.`,
    next: "Give each stack and each server an inventory file of its own.",
  });
}

/** Entries can be named even when the server no longer serves their kinds. */
export function mapperOf(entries: Entry[], discovery: Discovery, stack: Stack): RestMapper {
  const recorded = new Map(
    entries.map(({ id, apiVersion, plural }) => [
      `${plural}.${id.group}`,
      assumedResource(id, apiVersion, id.namespace !== "", plural),
    ]),
  );
  return {
    resources: [...discovery.resources, ...recorded.values()],
    known: entries.map(({ id }) => id),
    namespace: stack.namespace,
  };
}

export function unknownStack({ client, host, stack }: Run): Failure {
  const [known] = localInventories(host.cwd, stack.name).flatMap(({ inventory }) =>
    inventory?.server === client.server ? [inventory.stack] : [],
  );
  return new Failure({
    message: `There is no stack ${stack.name} in namespace ${stack.namespace} on ${client.server}.`,
    next: known
      ? `Did you mean -n ${known.namespace}?`
      : advice`Check ${option("name")} and -n. tfk8s status lists the stacks.`,
  });
}

/** For a stack of which nothing is left but the label on its home Namespace. */
export function inventoryLost({ stack }: Run): Failure {
  return new Failure({
    message: `The stack ${stack.name} has no inventory, so it is not known what in namespace ${stack.namespace} is its own.`,
    next: advice`Apply once, which makes the inventory again. Or delete the Namespace with all that it holds: ${option("allow-delete")} ns/${stack.namespace}.`,
  });
}
