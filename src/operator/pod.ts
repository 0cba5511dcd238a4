// What runs a controller in a Pod. It needs no image of its own: the program travels in ConfigMaps.
import { brotliCompressSync, constants } from "node:zlib";
import { digestOf } from "../model/digest.ts";
import type { JsonObject } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";

const RBAC = "rbac.authorization.k8s.io";
const NODE_IMAGE = "node:24-alpine";
const PORT = 8080;
// kubectl apply copies an object into an annotation, which may have 256 KiB.
const PART_SIZE = 180_000;

/** Run with `node -e`, in the folder that gets the program, with the folder of its parts. */
const UNPACK = `const fs = require("fs"), from = process.argv[1];
const parts = fs.readdirSync(from).filter((name) => name.startsWith("part-")).sort();
const packed = Buffer.concat(parts.map((name) => fs.readFileSync(from + "/" + name)));
for (const [name, text] of Object.entries(JSON.parse(require("zlib").brotliDecompressSync(packed)))) fs.writeFileSync(name, text);`;

/** What the user chooses about the Pod. */
export interface PodSettings {
  /** The built program's files, by name. */
  program: Record<string, string>;
  image?: string;
  requests: Record<string, string>;
  limits: Record<string, string>;
  accountAnnotations?: Record<string, string>;
  podLabels?: Record<string, string>;
}

/** Rules for one namespace, or for the whole cluster if there is none. */
export interface Grant {
  namespace?: string;
  rules: JsonObject[];
  /** Gives the rules to every ServiceAccount in the controller's namespace, and not to its own alone. */
  isForNeighbours?: boolean;
}

/** What one kind of controller needs. */
export interface Controller {
  /** Of the ServiceAccount and the roles, and the start of the ConfigMaps' names. */
  name: string;
  namespace: string;
  /** The labels `app.kubernetes.io/name` and `app.kubernetes.io/instance`. Together they name the Deployment. */
  app: string;
  instance: string;
  /** The arguments of tfk8s. */
  args: string[];
  grants: Grant[];
  /** The requests for resources that the user says nothing about. */
  requests: Record<string, string>;
  secondsToStop: number;
  /** An init container that fills /work, and the files that it finds in /files. */
  setup?: { name: string; image: string; command: string[]; files: Record<string, string> };
  /** A Secret whose keys become environment variables. */
  envSecret?: string;
  /** A Secret to mount at /config. */
  configSecret?: string;
}

/** An RBAC rule. `verbs` has spaces between them. */
export function rule(group: string, resources: string[], verbs: string, resourceNames?: string[]): JsonObject {
  return { apiGroups: [group], resources, resourceNames, verbs: verbs.split(" ") };
}

/** No Namespace is among them, so that destroying these never takes other objects along. */
export function controllerManifests(controller: Controller, settings: PodSettings): KubeObject[] {
  const { name, namespace, grants } = controller;
  const annotations = unlessEmpty(settings.accountAnnotations);
  const files = configMaps(controller, settings.program);
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace, annotations } },
    ...grants.flatMap((grant) => roleAndBinding(controller, grant)),
    ...files,
    deployment(controller, settings, files),
  ];
}

function roleAndBinding({ name: account, namespace: home }: Controller, grant: Grant): KubeObject[] {
  const { namespace, rules, isForNeighbours } = grant;
  const name = isForNeighbours ? `${account}.neighbours` : account;
  const subject = isForNeighbours
    ? { apiGroup: RBAC, kind: "Group", name: `system:serviceaccounts:${home}` }
    : { kind: "ServiceAccount", name: account, namespace: home };
  const [apiVersion, kind] = [`${RBAC}/v1`, namespace ? "Role" : "ClusterRole"];
  return [
    { apiVersion, kind, metadata: { name, namespace }, rules },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata: { name, namespace },
      roleRef: { apiGroup: RBAC, kind, name },
      subjects: [subject],
    },
  ];
}

/** Each is named after its content, so the old Pod can still start again while an upgrade is failing. */
function configMaps({ name, namespace, setup }: Controller, program: PodSettings["program"]): KubeObject[] {
  const configMap = (suffix: string, content: JsonObject): KubeObject => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `${name}.${suffix}-${digestOf(content).slice(0, 10)}`, namespace },
    ...content,
  });
  const packed = brotliCompressSync(JSON.stringify(program), { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } });
  const parts = Array.from({ length: Math.ceil(packed.length / PART_SIZE) }, (_, i) => {
    const key = `part-${String(i).padStart(2, "0")}`;
    const part = packed.subarray(i * PART_SIZE, (i + 1) * PART_SIZE);
    return configMap(key, { binaryData: { [key]: part.toString("base64") } });
  });
  return setup ? [configMap(setup.name, { data: setup.files }), ...parts] : parts;
}

function deployment(controller: Controller, settings: PodSettings, files: KubeObject[]): KubeObject {
  const { app, instance, namespace } = controller;
  const labels = { "app.kubernetes.io/name": app, "app.kubernetes.io/instance": instance };
  const annotations = { "prometheus.io/scrape": "true", "prometheus.io/port": String(PORT) };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: `${app}-${instance}`, namespace, labels },
    spec: {
      replicas: 1,
      // The old Pod stays until the new one has passed its checks, and has lived through its first try at the Lease.
      strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
      minReadySeconds: 5,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels: { ...settings.podLabels, ...labels }, annotations },
        spec: podSpec(controller, settings, files),
      },
    },
  };
}

function podSpec(controller: Controller, settings: PodSettings, files: KubeObject[]): JsonObject {
  const { name, app, args, secondsToStop, setup, envSecret, configSecret } = controller;
  const { image = NODE_IMAGE, limits } = settings;
  // A default request could be above the user's limit. Without one, Kubernetes requests the limit.
  const defaults = Object.entries(controller.requests).filter(([resource]) => !Object.hasOwn(limits, resource));
  const requests = { ...Object.fromEntries(defaults), ...settings.requests };
  const container = (title: string, mounts: JsonObject[], rest: JsonObject): JsonObject => ({
    name: title,
    ...rest,
    workingDir: "/work",
    env: [
      { name: "HOME", value: "/tmp" },
      { name: "CHECKPOINT_DISABLE", value: "1" },
    ],
    resources: { requests: unlessEmpty(requests), limits: unlessEmpty(limits) },
    volumeMounts: [...mounts, { name: "tmp", mountPath: "/tmp" }],
    securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
  });
  const work = { name: "work", mountPath: "/work" };
  const whileStarting = [work, { name: "files", mountPath: "/files" }];
  // A provider that writes files where an object says must not be able to overwrite the program.
  const whileRunning = [
    { ...work, readOnly: true },
    ...(configSecret ? [{ name: "config", mountPath: "/config" }] : []),
  ];
  const probe = (path: string): JsonObject => ({ httpGet: { path, port: "metrics" }, timeoutSeconds: 5 });
  return {
    serviceAccountName: name,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: secondsToStop,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 1000,
      runAsGroup: 1000,
      fsGroup: 1000,
      seccompProfile: { type: "RuntimeDefault" },
    },
    initContainers: [
      ...(setup ? [container(setup.name, whileStarting, { image: setup.image, command: setup.command })] : []),
      container("program", whileStarting, { image, command: ["node", "-e", UNPACK, "/files"] }),
    ],
    containers: [
      container(app.replace(/^tfk8s-/, ""), whileRunning, {
        image,
        command: ["node", "/work/tfk8s.cjs", ...args, "--listen", `:${PORT}`],
        envFrom: envSecret ? [{ secretRef: { name: envSecret } }] : undefined,
        ports: [{ name: "metrics", containerPort: PORT }],
        // Until this passes, a refused connection is expected, and the other two probes wait.
        startupProbe: { ...probe("/readyz"), periodSeconds: 2, failureThreshold: 300 },
        readinessProbe: probe("/readyz"),
        // A process that no longer answers would not act on SIGTERM either, so it gets no long grace period.
        livenessProbe: { ...probe("/healthz"), failureThreshold: 12, terminationGracePeriodSeconds: 30 },
      }),
    ],
    volumes: [
      { name: "work", emptyDir: {} },
      { name: "tmp", emptyDir: {} },
      { name: "files", projected: { sources: files.map(({ metadata }) => ({ configMap: { name: metadata.name } })) } },
      ...(configSecret ? [{ name: "config", secret: { secretName: configSecret } }] : []),
    ],
  };
}

function unlessEmpty(map: Record<string, string> = {}): JsonObject | undefined {
  return Object.keys(map).length > 0 ? map : undefined;
}
