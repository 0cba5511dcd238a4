// Finds PersistentVolumeClaims that stay Pending until a Pod uses them (WaitForFirstConsumer), and so count as ready.
import { fieldSelector } from "../../kube/watch.ts";
import type { Claim, KubeEvent } from "../../model/api-types.ts";
import { groupBy } from "../../model/collections.ts";
import { isClaim } from "../../model/kinds.ts";
import { annotationOf, idOf, isTerminating, uidOf, type KubeObject } from "../../model/object.ts";
import { EVENTS, ifReadable, type Reader } from "./reader.ts";
import type { OpenWait } from "./wait.ts";

const STORAGE_CLASSES = { apiVersion: "storage.k8s.io/v1", plural: "storageclasses" };
const LONGEST_PAUSE = 5000;

/** Polls until the claims' waits have ended, and sets `awaitsConsumer` on each whose claim waits for its first Pod. */
export async function inspectClaims(reader: Reader, waits: OpenWait[]): Promise<void> {
  for (let delay = 250; ; delay = Math.min(delay * 2, LONGEST_PAUSE)) {
    const claims = waits.filter(({ target, isSettled }) => target.isRollout && isClaim(target.id) && !isSettled);
    if (claims.length === 0) return;
    const unused = await awaitingConsumer(
      reader,
      claims.flatMap(({ latest }) => latest ?? []),
    );
    for (const wait of claims) {
      wait.context.awaitsConsumer = unused.has(uidOf(wait.latest ?? {}));
      if (wait.context.awaitsConsumer) wait.observe(wait.latest);
    }
    await reader.pause(delay);
  }
}

/** The UIDs of the claims among these objects that wait for their first Pod. */
export async function awaitingConsumer(reader: Reader, objects: KubeObject[]): Promise<Set<string>> {
  const found = new Set<string>();
  const unknown: KubeObject[] = [];
  for (const [name, claims] of groupBy(objects.filter(isUnboundAndUnscheduled), classOf)) {
    const storageClass = await ifReadable(reader.get(STORAGE_CLASSES, { namespace: "", name }));
    if (storageClass === undefined) unknown.push(...claims);
    else if (storageClass.volumeBindingMode === "WaitForFirstConsumer") claims.forEach((one) => found.add(uidOf(one)));
  }
  // A namespace's admin may be forbidden to read a StorageClass, but the claim's Events also show its binding mode.
  for (const [namespace, claims] of groupBy(unknown, (claim) => idOf(claim).namespace)) {
    await reader.turn();
    const query = fieldSelector({ reason: "WaitForFirstConsumer" });
    const events = (await ifReadable(reader.list(EVENTS, namespace, { query })))?.items ?? [];
    const uidsInEvents = new Set(events.map((event) => (event as KubeEvent).involvedObject?.uid));
    for (const uid of claims.map(uidOf)) if (uidsInEvents.has(uid)) found.add(uid);
  }
  return found;
}

function isUnboundAndUnscheduled(object: KubeObject): boolean {
  return (
    isClaim(idOf(object)) &&
    !isTerminating(object) &&
    classOf(object) !== "" &&
    !(object as Claim).spec?.volumeName &&
    // The scheduler sets this once a Pod wants the volume.
    annotationOf(object, "volume.kubernetes.io/selected-node") === undefined
  );
}

function classOf(claim: KubeObject): string {
  return (claim as Claim).spec?.storageClassName ?? "";
}
