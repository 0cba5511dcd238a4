// Records what a real kubelet and the controllers report in each scenario, for the unit tests to replay.
// Run it as `npm run test:node record [SCENARIO...]`.
import { mkdirSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { mergePatch } from "../../src/merge/wire-patch.ts";
import type { Json } from "../support/api.ts";
import { connect } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { deployment, job, merged, namespace, service } from "../support/manifests.ts";
import { image, onPort, running, SERVE, STAY, withPodSpec } from "./containers.ts";

const FOLDER = "test/unit/readiness/fixtures";
const SECONDS = 110;
const WATCHED = [
  "api/v1/pods",
  "api/v1/events",
  "apis/apps/v1/deployments",
  "apis/apps/v1/replicasets",
  "apis/batch/v1/jobs",
];

const probed = { readinessProbe: onPort };
const connects = "nc -w 1 $DB_SERVICE_HOST 8080 </dev/null";
const withState = withPodSpec({ volumes: [{ name: "state", emptyDir: {} }] });
const inState = { volumeMounts: [{ name: "state", mountPath: "/state" }] };
const database = (seconds: number): Json[] => [
  service("db", { spec: { ports: [{ port: 8080 }] } }),
  deployment("db", running(`sleep ${seconds}; ${SERVE}`, probed)),
];
const other = (name: string, script: string, rest = {}): Json => ({
  name,
  image,
  command: ["sh", "-c", script],
  ...rest,
});

const withGracePeriod = (object: Json): Json =>
  object.spec.template ? merged(object, withPodSpec({ terminationGracePeriodSeconds: 1 })) : object;

const scenarios: Record<string, Json[]> = {
  healthy: [deployment("web", running(STAY))],
  "crash-at-once": [deployment("web", running("exit 1"))],
  "crash-after-2s": [deployment("web", running("sleep 2; exit 1"))],
  "crash-after-probe": [
    deployment(
      "web",
      running("sleep 3; exit 1", { readinessProbe: { exec: { command: ["true"] }, periodSeconds: 1 } }),
    ),
  ],
  "exit-0": [deployment("web", running("sleep 1"))],
  "crash-once": [
    deployment(
      "web",
      running(`[ -e /state/ran ] || { touch /state/ran; sleep 1; exit 1; }; ${STAY}`, inState),
      withState,
    ),
  ],
  "init-crash": [deployment("web", running(STAY), withPodSpec({ initContainers: [other("setup", "exit 1")] }))],
  "liveness-kill": [deployment("web", running(STAY, { ...probed, livenessProbe: { ...onPort, failureThreshold: 2 } }))],
  "missing-image": [deployment("web", { image: "localhost/missing:1", container: { imagePullPolicy: "Never" } })],
  "missing-secret": [deployment("web", running(STAY, { envFrom: [{ secretRef: { name: "db" } }] }))],
  // Its third start takes 20 s to give up, as a program with a connection timeout does.
  "crash-until-database": [
    ...database(38),
    deployment(
      "web",
      running(
        `echo >>/state/runs; if ${connects}; then ${SERVE}; fi; [ $(wc -l </state/runs) -lt 3 ] || sleep 20; exit 1`,
        {
          ...probed,
          ...inState,
        },
      ),
      withState,
    ),
  ],
  "crash-beside-database": [...database(20), deployment("web", running("exit 1", probed))],
  // The API crashes until the database is up, and the web server until the API is.
  "crash-in-a-chain": [
    ...database(20),
    service("api", { spec: { ports: [{ port: 8080 }] } }),
    deployment("api", running(`if ${connects}; then ${SERVE}; fi; sleep 3; exit 1`, probed)),
    deployment("web", running(`if ${connects.replace("DB", "API")}; then ${SERVE}; fi; exit 1`, probed)),
  ],
  "job-deadline": [job("migrate", running(STAY), { spec: { activeDeadlineSeconds: 30 } })],
  "job-retries-in-place": [
    job("migrate", running("exit 1"), {
      spec: { backoffLimit: 2, template: { spec: { restartPolicy: "OnFailure" } } },
    }),
  ],
  "job-with-sidecar": [
    job(
      "migrate",
      running("sleep 2; exit 3"),
      withPodSpec({ initContainers: [other("proxy", STAY, { restartPolicy: "Always" })] }),
    ),
  ],
};

/** Fields that no rule reads. They are most of the text. */
const UNREAD = new Set([
  ...["namespace", "resourceVersion", "generateName", "finalizers", "blockOwnerDeletion", "strategy", "source"],
  ...["image", "imageID", "containerID", "resources", "volumeMounts", "volumes", "user", "command", "tolerations"],
  ...["hostIP", "hostIPs", "podIP", "podIPs", "qosClass", "lastProbeTime", "lastUpdateTime"],
  ...["terminationMessagePath", "terminationMessagePolicy", "securityContext", "uncountedTerminatedPods"],
  ...["reportingComponent", "reportingInstance", "eventTime", "firstTimestamp", "fieldsType", "operation"],
]);

function trimmed(object: Json): Json {
  const { kind, metadata, status } = object;
  // They are read only for the time of the last status.
  metadata.managedFields = metadata.managedFields
    ?.filter(({ subresource }: Json) => /Deployment|Pod/.test(kind) && subresource === "status")
    .map(({ time }: Json) => ({ time, fieldsV1: { "f:status": {} } }));
  if (kind === "Pod") status.conditions = status.conditions?.filter(({ type }: Json) => type === "Ready");
  const kept = kind === "ReplicaSet" ? { apiVersion: object.apiVersion, kind, metadata } : object;
  return JSON.parse(JSON.stringify(kept, (key, value) => (UNREAD.has(key) ? undefined : value)));
}

const { api } = connect(process.env.TFK8S_TEST_CLUSTER ?? "");
/** The lines of each scenario that is being recorded, by its namespace. */
const timelines = new Map<string, string[]>();
const lastSeen = new Map<string, Json>();

/** A line holds a time, and a JSON merge patch of the object with that UID. A deletion has no patch. */
function note({ type, object }: Json): void {
  const { namespace, uid } = object.metadata;
  const lines = timelines.get(namespace);
  const isDull = object.kind === "Event" && (object.type === "Normal" ? object.reason !== "Killing" : object.count > 3);
  if (!lines || isDull) return;
  const now = trimmed(object);
  const patch = mergePatch(lastSeen.get(uid) ?? {}, now);
  lastSeen.set(uid, now);
  if (type === "DELETED") lines.push(JSON.stringify({ at: new Date(), uid }));
  else if (patch) lines.push(JSON.stringify({ at: new Date(), uid, patch }));
}

async function record(name: string, objects: Json[]): Promise<void> {
  await api.create(namespace(name));
  await eventually(() => api.in(name).exists("serviceaccount/default"));
  const lines: string[] = [];
  timelines.set(name, lines);
  for (const object of objects) await api.in(name).create(withGracePeriod(object));
  await sleep(SECONDS * 1000);
  writeFileSync(`${FOLDER}/${name}.jsonl`, `${lines.join("\n")}\n`);
}

const watches = await Promise.all(WATCHED.map((path) => api.open("GET", `/${path}?watch=true&resourceVersion=0`)));
for (const input of watches)
  createInterface({ input })
    .on("error", () => {})
    .on("line", (line) => note(JSON.parse(line)));
mkdirSync(FOLDER, { recursive: true });
const names = process.argv.slice(2);
const chosen = Object.entries(scenarios).filter(([name]) => names.length === 0 || names.includes(name));
// Each starts a little later than the last, so that the kubelet's own delays stay short.
await Promise.all(chosen.map(([name, objects], i) => sleep(i * 2000).then(() => record(name, objects))));
for (const watch of watches) watch.destroy();
