import { stripVTControlCharacters } from "node:util";
import { objectPath } from "../../kube/paths.ts";
import type { ContainerStatus, Pod } from "../../model/api-types.ts";
import { counted, groupBy } from "../../model/collections.ts";
import { idOf, isTerminating, type KubeObject } from "../../model/object.ts";
import { truncated } from "../../model/text.ts";
import { containerFailures } from "../../readiness/container-failure.ts";
import { secretsOf } from "../../readiness/pod-needs.ts";
import { containerState, podState, unreadyContainers } from "../../readiness/pod-state.ts";
import { hasPods } from "../../readiness/revision.ts";
import { causeOf } from "../../readiness/verdict.ts";
import { familiesOf, isUnready, listPods, lookFor, PODS, type Family } from "./pods.ts";
import { eventsAbout, ifReadable, quote, type Reader } from "./reader.ts";

const MOST_PODS = 3;
const MOST_CONTAINERS = 3;
const MOST_LOGS = 2;
const MOST_EVENTS = 6;

/** Why an object is not ready, part by part, so that the caller keeps what it has when time runs out. */
export async function* diagnose(reader: Reader, object: KubeObject): AsyncIterable<string[]> {
  if (!hasPods(idOf(object))) {
    yield await eventLines(reader, [object]);
    return;
  }
  const [family] = await familiesOf(reader, [object], await listPods(reader, [object]));
  if (family === undefined) return;
  const unready = family.pods.filter(isUnready).sort(worstFirst);
  const groups = [...groupBy(unready, (pod) => stateLines(pod).join()).values()];
  const shown = groups.slice(0, MOST_PODS).map(([pod]) => pod);
  const unreadable = await maskSecrets(reader, shown);
  const quoted = (line: string): string => quote(reader.client, line);
  yield groups.slice(0, MOST_PODS).flatMap((group) => podLines(group, quoted));
  const others = groups.slice(MOST_PODS).flat().length;
  if (others > 0) yield [`... and ${counted(others, "more Pod")} not ready`];
  yield blockerLines(family).map(quoted);
  yield await eventLines(reader, [...new Set([object, family.replicaSet ?? object, ...shown])]);
  // Replicas mostly fail alike, so one Pod's logs stand for all.
  const speaker = shown.find((pod) => unreadyContainers(pod).some(hasStarted));
  if (speaker === undefined) return;
  const hidden = secretsOf(speaker).find((name) => unreadable.has(name));
  if (hidden === undefined) yield* logLines(reader, speaker);
  else yield [quoted(`Logs are left out: Secret ${hidden} cannot be read, so its values could not be masked.`)];
}

function worstFirst(a: Pod, b: Pod): number {
  const gravity = (pod: Pod): number => {
    if (pod.status?.phase === "Failed" || containerFailures(pod).some(({ kind }) => kind !== "mount")) return 2;
    return isTerminating(pod) ? 0 : 1;
  };
  const born = (pod: Pod): number => Date.parse(pod.metadata.creationTimestamp ?? "");
  return gravity(b) - gravity(a) || born(b) - born(a);
}

/** Returns the names of those Secrets that could not be read. */
async function maskSecrets(reader: Reader, pods: Pod[]): Promise<Set<string>> {
  const namespace = pods[0]?.metadata.namespace ?? "";
  const names = [...new Set(pods.flatMap(secretsOf))];
  const found = await Promise.all(names.map((name) => lookFor(reader, namespace, { kind: "Secret", name })));
  return new Set(names.filter((_, i) => found[i] === "unknown"));
}

function podLines([pod, ...alike]: [Pod, ...Pod[]], quoted: (line: string) => string): string[] {
  const [state, ...containers] = stateLines(pod);
  const more = alike.length > 0 ? ` and ${alike.length} more` : "";
  return [quoted(`Pod ${pod.metadata.name}${more}: ${state}`), ...containers.map((line) => `  ${quoted(line)}`)];
}

function stateLines(pod: Pod): string[] {
  const containers = unreadyContainers(pod).slice(0, MOST_CONTAINERS);
  return [podState(pod), ...containers.map((one) => `container ${one.name}: ${containerState(one)}`)];
}

// A StatefulSet does not move on from a Pod that never became ready, even after its template has been fixed.
function blockerLines({ workload, outdated }: Family): string[] {
  const blocker = workload.kind === "StatefulSet" ? outdated.find(isUnready) : undefined;
  if (blocker === undefined) return [];
  const { name } = blocker.metadata;
  return [`Pod ${name} of an earlier revision is not ready (${podState(blocker)}). Delete it to have it replaced.`];
}

async function eventLines(reader: Reader, objects: KubeObject[]): Promise<string[]> {
  const lines = new Map<string, string>();
  for (const event of (await Promise.all(objects.map((object) => eventsAbout(reader, object)))).flat()) {
    const kind = event.involvedObject?.kind ?? "";
    // What a claim or a load balancer is waiting for is told in events of the normal type.
    if (event.type !== "Warning" && kind !== "PersistentVolumeClaim" && kind !== "Service") continue;
    const times = event.count ?? event.series?.count ?? 1;
    // Each Pod, and each attempt to make one, repeats the same complaint under another name.
    const text = quote(reader.client, `${kind} ${causeOf(event)}`).replace("(combined from similar events): ", "");
    lines.set(text.replace(/-[a-z0-9]{5}\b/g, ""), `  ${text}${times > 1 ? ` (${times} times)` : ""}`);
  }
  return lines.size === 0 ? [] : ["Events:", ...[...lines.values()].slice(-MOST_EVENTS)];
}

async function* logLines(reader: Reader, pod: Pod): AsyncIterable<string[]> {
  for (const container of unreadyContainers(pod).filter(hasStarted).slice(0, MOST_LOGS)) {
    const lines = await lastLines(reader, pod, container);
    const title = quote(reader.client, `Last log lines of ${pod.metadata.name}, container ${container.name}:`);
    if (lines.length > 0) yield [title, ...lines.map((line) => `  ${line}`)];
  }
}

const LINES = 15;
const BYTES = 64 * 1024;
const LONGEST_LINE = 300;

export function hasStarted({ state, lastState }: ContainerStatus): boolean {
  return state?.waiting?.reason === undefined || lastState?.terminated !== undefined;
}

/** The end of a container's log, masked: that of its previous run if that crashed and this one has not ended. */
export async function lastLines(
  reader: Reader,
  pod: KubeObject,
  { name, state, lastState }: ContainerStatus,
): Promise<string[]> {
  const { redact } = reader.client.operation.redactor;
  const previous = !state?.terminated && lastState?.terminated;
  const query = {
    container: name,
    previous: previous ? "true" : undefined,
    tailLines: String(LINES),
    limitBytes: String(BYTES),
  };
  const log = (await ifReadable(reader.text(`${objectPath(PODS, idOf(pod))}/log`, query))) ?? "";
  // The limit may have cut a secret in half, which would then not be recognised.
  const whole = Buffer.byteLength(log) < BYTES ? log : log.slice(0, log.lastIndexOf("\n") + 1);
  const text = whole.trim() ? whole : (state?.terminated ?? lastState?.terminated)?.message;
  return redact(stripVTControlCharacters(redact(text ?? "")))
    .split(/\r?\n/)
    .filter((line) => line.trim() !== "")
    .slice(-LINES)
    .map((line) => truncated(line, LONGEST_LINE));
}
