// Reads the end of a container's log, and shows it only if every secret that the container could print can be masked.
import { stripVTControlCharacters } from "node:util";
import { objectPath } from "../../kube/paths.ts";
import type { ContainerStatus, Pod } from "../../model/api-types.ts";
import { groupBy } from "../../model/collections.ts";
import { PODS } from "../../model/kinds.ts";
import { idOf, keyOf, uidOf } from "../../model/object.ts";
import { truncated } from "../../model/text.ts";
import { hasStarted, outsideSecretStoreOf, secretsSeenBy } from "../../readiness/pod-references.ts";
import { containersToShow } from "../../readiness/pod-status.ts";
import { controllerOf } from "../../readiness/workload-pods.ts";
import { mayLosePod } from "../../readiness/workloads.ts";
import { lookFor } from "./pods.ts";
import { ifReadable, quote, type Reader } from "./reader.ts";
import type { Log, OpenWait } from "./wait.ts";

const MOST_LOGS = 2;
const LINES = 15;
const BYTES = 64 * 1024;
const LONGEST_LINE = 300;
// The kubelet answers with the status 200 and one of these lines when the container has been removed.
const NO_LOG = /^(unable to retrieve container logs for \S+|failed to try resolving symlinks in path .*)\n?$/;

/** The logs of the containers that best explain the Pod's state. */
export async function readLogs(reader: Reader, pod: Pod): Promise<Log[]> {
  const containers = containersToShow(pod).filter(hasStarted).slice(0, MOST_LOGS);
  return (await Promise.all(containers.map((container) => readLog(reader, pod, container)))).flat();
}

/** The log of the run that ended last, or else that of the present run, or else the termination message. */
async function readLog(reader: Reader, pod: Pod, { name = "", state, lastState }: ContainerStatus): Promise<Log[]> {
  const current = { previous: false, run: state?.terminated ?? state?.running ?? lastState?.terminated };
  const previous = { previous: true, run: lastState?.terminated };
  for (const { previous: isPrevious, run } of state?.running ? [previous, current] : [current, previous]) {
    if (!run) continue;
    const query = {
      container: name,
      previous: String(isPrevious),
      tailLines: String(LINES),
      limitBytes: String(BYTES),
    };
    const log = (await ifReadable(reader.text(`${objectPath(PODS, idOf(pod))}/log`, query))) ?? "";
    // The limit may have cut a secret in half, which would then not be recognised.
    const text = Buffer.byteLength(log) < BYTES ? log : log.slice(0, log.lastIndexOf("\n") + 1);
    if (text.trim() && !NO_LOG.test(text))
      return [{ pod, container: name, isPrevious, startedAt: run.startedAt, text }];
  }
  const { message: text, startedAt } = state?.terminated ?? lastState?.terminated ?? {};
  return text ? [{ pod, container: name, isPrevious: !state?.terminated, startedAt, text }] : [];
}

/** Keeps the logs of each Job that is about to delete its Pods, since the diagnosis would come too late for them. */
export async function saveJobLogs(reader: Reader, waits: OpenWait[], pods: Pod[]): Promise<void> {
  const podsByOwner = groupBy(pods, controllerOf);
  await Promise.all(
    waits.map(async (wait) => {
      const job = wait.latest;
      if (job?.kind !== "Job") return;
      const pod = podsByOwner.get(uidOf(job))?.find((one) => mayLosePod(job, one, reader.client.serverTime()));
      const logs = pod ? await readLogs(reader, pod) : [];
      if (logs.length > 0) wait.savedLogs = logs;
    }),
  );
}

/** A title and the masked lines, or else why they are left out and how to see them. */
export async function logLines(reader: Reader, log: Log): Promise<string[]> {
  const { client } = reader;
  const { namespace, name } = idOf(log.pod);
  const obstacle = await whyNotMaskable(reader, log);
  if (obstacle !== undefined)
    return [
      quote(client, `The log is left out, since it may hold a secret: ${obstacle}. To see it:`),
      `  kubectl logs -n ${namespace} ${name} -c ${log.container}${log.isPrevious ? " --previous" : ""}`,
    ];
  const { redactLog } = client.operation.redactor;
  const lines = redactLog(stripVTControlCharacters(redactLog(log.text)))
    .split(/\r?\n/)
    .filter((line) => line.trim() !== "")
    .slice(-LINES);
  const title = quote(client, `Last log lines of ${name}, container ${log.container}:`);
  return [title, ...lines.map((line) => `  ${truncated(line, LONGEST_LINE)}`)];
}

/** Reads the container's Secrets, which teaches the redactor their values. Undefined if it then knows them all. */
async function whyNotMaskable(reader: Reader, { pod, startedAt }: Log): Promise<string | undefined> {
  const store = outsideSecretStoreOf(pod);
  if (store !== undefined) return `the Pod gets secrets from ${store}`;
  const { namespace } = idOf(pod);
  const { secrets, readAt } = secretsSeenBy(pod, startedAt);
  for (const { name, optional } of secrets) {
    const presence = await lookFor(reader, namespace, { kind: "Secret", name });
    if (presence === "unknown") return `Secret ${name} cannot be read`;
    const knownSince = reader.client.operation.redactor.knownSince(
      keyOf({ group: "", kind: "Secret", namespace, name }),
    );
    if (knownSince === undefined && !optional) return `Secret ${name} has been deleted`;
    if (knownSince !== undefined && knownSince > readAt)
      return `Secret ${name} has changed since the container started`;
  }
  return undefined;
}
