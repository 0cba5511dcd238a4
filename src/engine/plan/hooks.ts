// Which hooks a run has, and in what order. See https://github.com/helm/helm/blob/main/pkg/action/hooks.go
import { groupBy } from "../../model/collections.ts";
import { digestOf, slowDigest } from "../../model/digest.ts";
import { eventsOf, runsOn, type HookEvent, type Lifecycle } from "../../model/hooks.ts";
import type { Entry } from "../../model/inventory.ts";
import { equal } from "../../model/json.ts";
import { crdId, holdsData, isContainer, isSecret } from "../../model/kinds.ts";
import { isOwnedBy } from "../../model/marks.ts";
import { keyOf } from "../../model/object.ts";
import { liveIn, type Snapshot } from "../../model/observation.ts";
import type { DesiredObject, Plan, Step } from "../../model/plan.ts";
import { decide } from "./decide.ts";
import { entryOf } from "./entries.ts";
import { withPrerequisites } from "./order.ts";
import { withRunDigest } from "./self-removing.ts";

// Helm's order for hooks of one weight and name. Kinds that it does not list come last.
const KINDS = `PriorityClass NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount Secret ConfigMap
  StorageClass PersistentVolume PersistentVolumeClaim ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet
  Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress
  APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration`.split(/\s+/);

/** The digest of a hook that no manifest is known to match. */
export const UNKNOWN_DIGEST = "unknown";
const SLOW = "scrypt:";

/** The hooks of one event: by weight, then by name, then by kind. */
export function inHookOrder(hooks: DesiredObject[]): DesiredObject[] {
  const compare = (a: string, b: string): number => (a < b ? -1 : Number(a > b));
  const rankOf = ({ id }: DesiredObject): number => KINDS.indexOf(id.kind) + 1 || KINDS.length + 1;
  return hooks.toSorted(
    (a, b) =>
      (a.hook?.weight ?? 0) - (b.hook?.weight ?? 0) ||
      compare(a.id.name, b.id.name) ||
      rankOf(a) - rankOf(b) ||
      compare(a.id.kind, b.id.kind),
  );
}

/** Once a stack is installed, its install hooks and its tests never run. */
export function mayRunAgain(events: HookEvent[] | undefined): boolean {
  return (["upgrade", "rollback", "delete"] as const).some((lifecycle) => runsOn(events, lifecycle));
}

/**
 * Whether a hook's object stays in the stack after it has left the manifests. Helm never prunes one, so charts render
 * a password once, on install or while `lookup` finds none, and count on its staying.
 */
export function outlivesManifest({ id, hook }: Entry): boolean {
  return hook !== undefined && (!mayRunAgain(hook) || isSecret(id) || holdsData(id));
}

/** The events to run. A run that an earlier one left unfinished goes on from there, unless there is more to change. */
export function eventsToRun(lifecycle: Lifecycle, hasChanges: boolean, due: HookEvent | undefined): HookEvent[] {
  const [pre, post] = eventsOf(lifecycle);
  if (!hasChanges && due === post) return [post];
  return hasChanges || due === pre || (due && lifecycle === "rollback") ? [pre, post] : [];
}

type Known = Pick<Snapshot, "stack" | "entries" | "liveStates">;

/** The hooks' entries for the inventory, and the keys of those that differ from what was last applied. */
export async function compareHooks(
  hooks: DesiredObject[],
  snapshot: Known,
): Promise<{ entries: Entry[]; changed: Set<string> }> {
  const changed = new Set<string>();
  const comparing = [...groupBy(hooks, ({ key }) => key)].map(async ([key, namesakes]): Promise<Entry[]> => {
    const [[item], known] = [namesakes, snapshot.entries.get(key)];
    const events = namesakes.flatMap(({ hook }) => hook?.events ?? []);
    if (events.length === 0) return known ? [{ ...entryOf({ item }), hook: [] }] : [];
    const isSecretive = namesakes.some(({ manifest }) => manifest.sensitive.length > 0);
    const digest = await digestFor(namesakes, isSecretive);
    // Passing a value as sensitive is no change of it.
    const wasSecretive = known?.digest?.startsWith(SLOW) ?? isSecretive;
    const comparable = wasSecretive === isSecretive ? digest : await digestFor(namesakes, wasSecretive);
    const isSame = known?.hook ? comparable === known.digest : await wasAppliedAsOrdinary(item, snapshot);
    if (!isSame) changed.add(key);
    return [{ ...entryOf({ item }), hook: events, digest }];
  });
  return { entries: (await Promise.all(comparing)).flat(), changed };
}

async function digestFor(namesakes: [DesiredObject, ...DesiredObject[]], isSlow: boolean): Promise<string> {
  const objects = namesakes.map(({ manifest }) => manifest.object);
  return isSlow ? SLOW + (await slowDigest(objects, SLOW + objects[0]?.metadata.name)) : digestOf(objects).slice(0, 16);
}

/** Format 1 knew no hooks, so its entries have no digest. Their live objects tell what was applied. */
async function wasAppliedAsOrdinary(item: DesiredObject, { stack, entries, liveStates }: Known): Promise<boolean> {
  const [entry, liveState] = [entries.get(item.key), liveStates.get(item.key)];
  if (!entry || entry.pending || entry.absent || !liveState) return false;
  const live = liveIn(liveState);
  if (!live) return entry.ran === undefined || entry.ran === (await withRunDigest(item)).runDigest;
  const { desired = live } = decide(item, liveState, { stack, entry, takeOver: false });
  return isOwnedBy(live, stack) && equal(live, desired);
}

/**
 * The steps that go before the pre hooks: new Namespaces and CRDs, what a hook depends on or is a copy of, and what
 * those need in turn.
 */
export function stepsBeforeHooks({ steps, hooks }: Plan): Step[] {
  const first = (hooks?.steps ?? []).filter(({ event }) => event?.startsWith("pre-"));
  if (first.length === 0) return [];
  const byKey = new Map(steps.map((step) => [step.item.key, step]));
  const isNewContainer = ({ item, action }: Step): boolean =>
    action === "create" && isContainer(item.id) && item.dependsOn.length === 0;
  const keys = withPrerequisites(
    [
      ...steps.filter((step) => isNewContainer(step) || step.item.goesFirst).map(({ item }) => item.key),
      ...first.flatMap(({ item }) => [crdId(item.resource), ...item.dependsOn.map(({ id }) => id)].map(keyOf)),
    ],
    byKey,
  );
  return steps.filter(({ item }) => keys.has(item.key));
}
