// A write that a webhook holds up is retried until the timeout. The webhook's Pod may be among the stack's workloads
// and may never start, so those are watched meanwhile.
import { ApiError, failedWebhookIn } from "../../kube/api-error.ts";
import { entriesOf, objectAt } from "../../model/json.ts";
import { keyOf, type ObjectId } from "../../model/object.ts";
import { hasPods } from "../../readiness/workload-pods.ts";
import { isReady } from "../../readiness/rollout.ts";
import type { WaitGroup } from "./group.ts";
import type { WaitTarget } from "./wait.ts";

/** Runs one write, which calls `mayRetry` after each transient error and gives up if that returns false. */
export type WebhookGuard = <T>(write: (mayRetry: (error: ApiError) => boolean) => Promise<T>) => Promise<T>;

/**
 * A workload that fails ends the retries, and becomes one of the group's problems. `rollouts` gives the objects that
 * are in place so far. With `onlyServers`, as under --no-wait, only the workloads that serve the webhook count.
 */
export function webhookGuard(waits: WaitGroup, rollouts: () => WaitTarget[], onlyServers: boolean): WebhookGuard {
  const heldUp = new Set<unknown>();
  const watched = new Map<string, Promise<unknown>>();
  let end = new AbortController();

  function watch(service: ObjectId | undefined): void {
    const all = rollouts();
    const serves = selectorOf(all.find(({ id }) => service && keyOf(id) === keyOf(service)));
    for (const target of all) {
      if (!hasPods(target.id) || watched.has(keyOf(target.id)) || (onlyServers && !serves(target))) continue;
      const waiting = waits.until({ ...target, mayNeedHeldWrite: !serves(target) }, isReady(target), end.signal);
      // Only an interruption rejects, and the write reports that.
      watched.set(
        keyOf(target.id),
        waiting.catch(() => undefined),
      );
    }
  }

  return async (write) => {
    try {
      return await write((error) => {
        const webhook = failedWebhookIn(error);
        if (webhook === undefined) return true;
        heldUp.add(write);
        watch(webhook.service);
        return !waits.signal.aborted;
      });
    } catch (error) {
      // The last retry comes just before the timeout, at which the waits say what they still awaited.
      if (error instanceof ApiError && failedWebhookIn(error)) await Promise.all(watched.values());
      throw error;
    } finally {
      if (heldUp.delete(write) && heldUp.size === 0) {
        end.abort();
        end = new AbortController();
        watched.clear();
      }
    }
  };
}

/** Tells whether the Service selects a workload's Pods. */
function selectorOf(service: WaitTarget | undefined): (workload: WaitTarget) => boolean {
  const selector = entriesOf(objectAt(service?.known, "spec", "selector"));
  return ({ id, known }) => {
    const labels = objectAt(id.kind === "Pod" ? known : objectAt(known, "spec", "template"), "metadata", "labels");
    const isSelected = selector.length > 0 && selector.every(([key, value]) => labels[key] === value);
    return isSelected && id.namespace === service?.id.namespace;
  };
}
