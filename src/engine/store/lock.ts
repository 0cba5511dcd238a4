// The lock that lets one run at a time write a stack. It is an annotation on the inventory ConfigMap, renewed like a Lease.
import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { ApiError, isConflict, isNotFound, isTransient } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { explain } from "../../kube/explain.ts";
import { createObject, deleteObject, patchObject, type Options } from "../../kube/objects.ts";
import { ConnectionError } from "../../kube/transport.ts";
import { advice, option } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { stringAt, tryParseJson, type JsonObject } from "../../model/json.ts";
import { CONFIG_MAPS } from "../../model/kinds.ts";
import { INVENTORY_LABEL, LOCK } from "../../model/marks.ts";
import { annotationOf, uidOf, versionOf, type KubeObject } from "../../model/object.ts";
import { inventoryId, type Stack } from "../../model/stack.ts";
import { describeProcess } from "../../system/host.ts";
import { packed, readInventoryConfigMap, type InventoryConfigMap } from "./inventory-config-map.ts";

/** A lock that was not renewed for this long belongs to a dead run. */
export const LOCK_LIFETIME = 15_000;
const POLL = 500;

export interface Holder {
  id: string;
  who: string;
  /** By the server's clock, since the clocks of two runners need not agree. */
  renewed: number;
}

export function holderOf(configMap: InventoryConfigMap | undefined): Holder | undefined {
  const text = configMap && annotationOf(configMap.object, LOCK);
  if (text === undefined) return undefined;
  const lock = tryParseJson(text);
  return {
    id: stringAt(lock, "id") ?? "",
    who: stringAt(lock, "who") ?? "another run",
    renewed: Date.parse(stringAt(lock, "renewed") ?? ""),
  };
}

export function isLocked(client: Client, configMap: InventoryConfigMap | undefined): boolean {
  const holder = holderOf(configMap);
  return holder !== undefined && !(client.serverTime() - holder.renewed > LOCK_LIFETIME);
}

/** The ConfigMap as it is once no live run holds its lock. */
export async function waitUntilUnlocked(
  client: Client,
  stack: Stack,
  first: InventoryConfigMap | undefined,
): Promise<InventoryConfigMap | undefined> {
  let configMap = first;
  let unchangedSince = client.operation.clock.now();
  // A lock whose time is unreadable or in the future also expires, once the ConfigMap has been unchanged for its lifetime.
  while (configMap && isLocked(client, configMap) && client.operation.clock.now() - unchangedSince <= LOCK_LIFETIME) {
    const who = holderOf(configMap)?.who;
    if (configMap === first)
      client.operation.emit({ type: "notice", text: `Waiting for the lock, which ${who} holds.` });
    if (client.operation.clock.now() >= client.operation.deadline) {
      throw new Failure({
        object: inventoryId(stack),
        message: `Another run, ${who}, still holds this stack's lock.`,
        next: advice`Let it finish, or raise ${option("timeout")}. A dead run's lock expires after ${String(LOCK_LIFETIME / 1000)} seconds.`,
        timedOut: true,
      });
    }
    await client.operation.pause(POLL);
    const latest = await readInventoryConfigMap(client, stack);
    if (versionOf(latest?.object ?? {}) !== versionOf(configMap.object)) unchangedSince = client.operation.clock.now();
    configMap = latest;
  }
  return configMap;
}

const RENEW_EVERY = LOCK_LIFETIME / 5;
// Writes stop well before another run may take the lock, so that those under way can land first.
const TRUSTED_FOR = (LOCK_LIFETIME * 3) / 5;

export interface Lock {
  /** The UID of the inventory ConfigMap. */
  uid: string;
  /** Writes the ConfigMap, with the inventory that `text` gives at that moment. Calls share a write that has not started yet. */
  save(text?: () => string): Promise<void>;
  /** Called before the home Namespace is deleted. Losing the ConfigMap then no longer stops the run. */
  expectLoss(): Promise<void>;
  /** Stores the inventory and frees the lock, in one write. With no text, removes the ConfigMap. */
  release(text: string | undefined): Promise<void>;
}

/**
 * Takes the lock and stores the inventory in one write, which succeeds only if the ConfigMap is still as it was `seen`.
 * So a plan made since then is known to be current. Undefined when another run came first.
 * Every write carries `otherFields` along.
 */
export async function takeLock(
  client: Client,
  stack: Stack,
  seen: InventoryConfigMap | undefined,
  text: string,
  otherFields: () => JsonObject,
): Promise<Lock | undefined> {
  const { clock } = client.operation;
  const place = inventoryId(stack);
  const id = randomUUID();
  const who = describeProcess();
  const holder = (): string => JSON.stringify({ id, who, renewed: new Date(client.serverTime()).toISOString() });
  const lost = new Failure({
    object: place,
    message: "This run lost the stack's lock, so it stopped writing.",
    next: "Check that no other run is under way, and run again.",
  });
  const inTurn = pLimit(1);
  let renewedAt = clock.now();
  let lossExpected = false;
  let unsaved: (() => string) | undefined;
  let queued: Promise<void> | undefined;

  // Most runs change objects but not the list of them, so the inventory is sent only if it differs.
  let sent = seen?.text;
  const fieldsFor = (inventory: string | undefined): JsonObject => {
    if (inventory === undefined || inventory === sent) return {};
    // It is not always known whether a write landed, so from now on the inventory is sent every time.
    sent = undefined;
    return packed(inventory);
  };

  const patch = (from: KubeObject, lock: string | null, fields: JsonObject, options?: Options): Promise<KubeObject> => {
    const metadata = { resourceVersion: versionOf(from), annotations: { [LOCK]: lock } };
    return patchObject(client, CONFIG_MAPS, place, { metadata, ...fields, ...otherFields() }, options);
  };

  /** After a conflict the lock may still be ours: the write can have landed though its answer was lost. */
  async function stillOurs(error: unknown, options?: Options): Promise<KubeObject | undefined> {
    if (!isConflict(error) && !isNotFound(error, place.name)) throw error;
    const configMap = await readInventoryConfigMap(client, stack, options);
    return holderOf(configMap)?.id === id ? configMap?.object : undefined;
  }

  const metadata = {
    name: place.name,
    namespace: place.namespace,
    labels: { [INVENTORY_LABEL]: stack.name },
    annotations: { [LOCK]: holder() },
  };
  const taken = await (
    seen
      ? patch(seen.object, holder(), fieldsFor(text), { finish: true })
      : createObject(
          client,
          CONFIG_MAPS,
          { apiVersion: "v1", kind: "ConfigMap", metadata, ...packed(text), ...otherFields() },
          { finish: true },
        )
  ).catch(stillOurs);
  if (!taken) return undefined;
  let current = taken;

  /** False when the lock is no longer ours. */
  function whileOurs(
    write: (options: Options) => Promise<KubeObject | boolean>,
    gracePeriod: number,
  ): Promise<boolean> {
    return inTurn(async () => {
      const options = { urgent: true, retryUntil: clock.now() + gracePeriod };
      for (;;) {
        try {
          const written = await write(options);
          if (typeof written === "object") current = written;
          return true;
        } catch (error) {
          const latest = await stillOurs(error, options);
          if (!latest) return false;
          if (clock.now() > options.retryUntil + RENEW_EVERY) throw error;
          current = latest;
        }
      }
    });
  }

  /** The renewal carries any inventory that has not been stored yet. */
  async function renewOnce(options: Options): Promise<KubeObject> {
    const [started, inventory] = [clock.now(), unsaved];
    unsaved = queued = undefined;
    try {
      const written = await patch(current, holder(), fieldsFor(inventory?.()), options);
      renewedAt = started;
      return written;
    } catch (error) {
      unsaved ??= inventory;
      throw error;
    }
  }

  async function renew(): Promise<void> {
    try {
      if (!(await whileOurs(renewOnce, RENEW_EVERY / 2)) && !lossExpected) client.operation.abort(lost);
    } catch (error) {
      // While the server is unreachable, `gate` holds writes back. They resume if nobody has taken the lock meanwhile.
      if (error instanceof ConnectionError || (error instanceof ApiError && isTransient(error)) || lossExpected) return;
      // A slow server may apply a renewal after its timeout, which makes the next one conflict. The lock is still this run's.
      if (isConflict(error)) return;
      client.operation.abort(
        error instanceof ApiError
          ? new Failure([explain(error, { object: place }), ...lost.problems])
          : (error as Error),
      );
    }
  }

  const released = new AbortController();
  async function keepRenewing(): Promise<void> {
    for (;;) {
      await clock.sleep(RENEW_EVERY, released.signal);
      if (inTurn.activeCount === 0) void renew();
    }
  }
  keepRenewing().catch(() => undefined);

  /** Holds a write back while the lock is in doubt. */
  async function gate(): Promise<void> {
    while (!lossExpected && clock.now() - renewedAt > TRUSTED_FOR) {
      if (inTurn.activeCount === 0) await renew();
      if (clock.now() - renewedAt <= TRUSTED_FOR) return;
      if (clock.now() > client.operation.deadline) client.operation.abort(lost);
      await client.operation.pause(250);
    }
  }
  client.operation.gateWrites(gate, released.signal);

  return {
    uid: uidOf(taken),
    save(inventory = unsaved) {
      unsaved = inventory;
      return (queued ??= renew());
    },
    async expectLoss() {
      await gate();
      lossExpected = true;
    },
    async release(inventory) {
      released.abort();
      const gracePeriod = client.operation.signal.aborted
        ? 1000
        : Math.min(Math.max(client.operation.deadline - clock.now(), 1000), LOCK_LIFETIME);
      await whileOurs(
        (options) =>
          inventory === undefined
            ? deleteObject(
                client,
                CONFIG_MAPS,
                place,
                { uid: uidOf(current), resourceVersion: versionOf(current) },
                options,
              )
            : patch(current, null, fieldsFor(inventory), options),
        gracePeriod,
      );
    },
  };
}
