import { fieldSelector } from "../../kube/watch.ts";
import { stringAt } from "../../model/json.ts";
import { idOf, uidOf, type KubeObject } from "../../model/object.ts";
import { ifReadable, type Reader } from "./reader.ts";

export const EVENTS = { apiVersion: "v1", kind: "Event", plural: "events" };

/** Oldest first, without those about an earlier object of the same name. None where events cannot be read. */
export async function eventsAbout(reader: Reader, object: KubeObject): Promise<KubeObject[]> {
  const { kind, namespace, name } = idOf(object);
  const query = fieldSelector({ "involvedObject.kind": kind, "involvedObject.name": name });
  // Events about a cluster-wide object are kept in the default namespace.
  const page = await ifReadable(reader.list(EVENTS, namespace || "default", { query }));
  return (page?.items ?? [])
    .filter((event) => [undefined, uidOf(object)].includes(stringAt(event, "involvedObject", "uid")))
    .sort((a, b) => timeOf(a) - timeOf(b));
}

function timeOf(event: KubeObject): number {
  const time =
    stringAt(event, "series", "lastObservedTime") ??
    stringAt(event, "lastTimestamp") ??
    stringAt(event, "metadata", "creationTimestamp");
  return Date.parse(time ?? "");
}
