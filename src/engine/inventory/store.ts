import { hasStatus, type ApiError } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { explain } from "../../kube/explain.ts";
import { Failure } from "../../model/errors.ts";
import type { Entry, Inventory } from "../../model/inventory.ts";
import { nameOf } from "../../model/object.ts";
import { inventoryId, type Stack } from "../../model/stack.ts";
import type { Run } from "../run.ts";
import { readInventoryConfigMap, type InventoryConfigMap } from "./config-map.ts";
import { readInventoryFile, type InventoryFile } from "./file.ts";
import { waitUntilUnlocked } from "./lock-state.ts";

/** A stack's inventory as it was found. */
export interface Stored {
  /** The union of file and ConfigMap. */
  inventory: Inventory;
  file?: InventoryFile;
  configMap?: InventoryConfigMap;
  exists: boolean;
  /** An apply has written objects, and is not still to get through its install hooks. */
  installed: boolean;
  /** Another run was at work when this one began. */
  waited?: boolean;
}

/** A run that will write waits for the lock to be free. One that only reads takes what it can get. */
export async function loadInventory(
  run: Run,
  purpose: "read" | "write",
  reading?: Promise<InventoryConfigMap | undefined>,
): Promise<Stored> {
  const { client, host, stack, path, inCluster } = run;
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
      client.emit({ type: "warning", text: `The inventory in ${where} is damaged. Its other copy is used instead.` });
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
    ? fromFile.map(([key, entry]): [string, Entry] => [key, { ...entry, ran: undefined }])
    : fromFile;
  const entries = new Map([...trusted, ...(configMap?.inventory?.entries ?? [])]);
  const current = inCluster ? configMap?.inventory : file?.inventory;
  const hooksDue = current?.hooksDue;
  return {
    installed:
      !hooksDue?.endsWith("-install") && [...(current?.entries.values() ?? [])].some(({ pending }) => !pending),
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
    client.emit({ type: "warning", text, object: inventoryId(stack) });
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
