import { gunzipSync, gzipSync } from "node:zlib";
import { hasStatus } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { getObject, listObjects, type Options } from "../../kube/objects.ts";
import { advice, option } from "../../model/advice.ts";
import { Failure, messageOf } from "../../model/errors.ts";
import { stringAt, type JsonObject } from "../../model/json.ts";
import { CONFIG_MAPS } from "../../model/kinds.ts";
import { INVENTORY_LABEL } from "../../model/marks.ts";
import { idOf, labelOf, nameOf, type KubeObject } from "../../model/object.ts";
import { inventoryId, type Stack } from "../../model/stack.ts";
import { LARGEST_INVENTORY } from "./inventory-files.ts";
import { parseInventory, type StoredInventory } from "./inventory-format.ts";

// Compressed, because a ConfigMap holds only 1 MiB.
const KEY = "inventory.json.gz";

/** The inventory ConfigMap. */
export interface InventoryConfigMap {
  object: KubeObject;
  /** Absent when the ConfigMap is damaged. */
  inventory?: StoredInventory;
  text?: string;
}

export async function readInventoryConfigMap(
  client: Client,
  stack: Stack,
  options?: Options,
): Promise<InventoryConfigMap | undefined> {
  const object = await getObject(client, CONFIG_MAPS, inventoryId(stack), options);
  if (!object) return undefined;
  if (labelOf(object, INVENTORY_LABEL) !== undefined) return unpack(object);
  throw new Failure({
    object: inventoryId(stack),
    message: "The stack's inventory belongs under this name, but something else is stored there.",
    next: advice`Choose another ${option("name")}.`,
  });
}

/** The ConfigMaps of all stacks in a namespace, or in the whole cluster where this user may list that. */
export async function listInventoryConfigMaps(
  client: Client,
  namespace: string,
  everywhere: boolean,
): Promise<InventoryConfigMap[]> {
  try {
    const { items } = await listObjects(client, CONFIG_MAPS, everywhere ? "" : namespace, {
      query: { labelSelector: INVENTORY_LABEL },
    });
    return items.flatMap((object) => listable(client, object));
  } catch (error) {
    if (everywhere && hasStatus(error, 403)) return listInventoryConfigMaps(client, namespace, false);
    throw error;
  }
}

/** One stack's unreadable ConfigMap does not hide the other stacks. */
function listable(client: Client, object: KubeObject): InventoryConfigMap[] {
  let text = "This stack's inventory is damaged.";
  try {
    const configMap = unpack(object);
    if (configMap.inventory) return [configMap];
  } catch (error) {
    text = messageOf(error);
  }
  client.operation.emit({ type: "warning", text, object: idOf(object) });
  return [];
}

/** The ConfigMap's fields that hold this inventory text. */
export function packed(text: string): JsonObject {
  return { binaryData: { [KEY]: gzipSync(text).toString("base64") } };
}

function unpack(object: KubeObject): InventoryConfigMap {
  let text: string;
  try {
    const bytes = Buffer.from(stringAt(object, "binaryData", KEY) ?? "", "base64");
    text = gunzipSync(bytes, { maxOutputLength: LARGEST_INVENTORY }).toString();
  } catch {
    return { object };
  }
  return { object, text, inventory: parseInventory(text, nameOf(idOf(object))) };
}
