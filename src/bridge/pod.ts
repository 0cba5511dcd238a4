// What runs a bridge in a Pod. It needs no image of its own: the program travels in ConfigMaps.
import { basename } from "node:path";
import { brotliCompressSync, constants } from "node:zlib";
import { digestOf } from "../model/digest.ts";
import type { JsonObject } from "../model/json.ts";
import { crdId } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { LOCK_FILE } from "../sources/tfstate/folder.ts";
import { bridgeName, type Kind, type Namespaces } from "../operator/names.ts";
import type { LockedProvider } from "./plugin/locate.ts";

const RBAC = "rbac.authorization.k8s.io";
// A lock file's checksums are those of one registry, which one of the two programs uses by default.
const IMAGES = {
  node: "node:24-alpine",
  terraform: "hashicorp/terraform:1.15.5",
  tofu: "ghcr.io/opentofu/opentofu:1.11.5",
};
// kubectl apply copies an object into an annotation, which may have 256 KiB.
const PART_SIZE = 180_000;
const AN_HOUR = 3600;

/** Run with `node -e`, in the folder that gets the program, with the folder of its parts. */
const UNPACK = `const fs = require("fs"), from = process.argv[1];
const parts = fs.readdirSync(from).filter((name) => name.startsWith("part-")).sort();
const packed = Buffer.concat(parts.map((name) => fs.readFileSync(from + "/" + name)));
for (const [name, text] of Object.entries(JSON.parse(require("zlib").brotliDecompressSync(packed)))) fs.writeFileSync(name, text);`;

export interface PodOptions extends Namespaces {
  kinds: Kind[];
  provider: LockedProvider & { name: string };
  /** The built program's files, by name. */
  program: Record<string, string>;
  /** More flags for `bridge run`. */
  flags: string[];
  envSecret?: string;
  configSecret?: { name: string; key: string };
  image?: string;
  initImage?: string;
}

/** No Namespace is among them, so that destroying these never takes the records along. */
export function podManifests(options: PodOptions): KubeObject[] {
  const { provider, namespace, stateNamespace } = options;
  const name = bridgeName(provider.name, namespace);
  const configMap = (suffix: string, content: JsonObject): KubeObject => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `${name}.${suffix}`, namespace: stateNamespace },
    ...content,
  });
  const required = { [basename(provider.address)]: { source: provider.address, version: provider.version } };
  const data = {
    "main.tf.json": JSON.stringify({ terraform: { required_providers: required } }),
    [LOCK_FILE]: `${provider.text}\n`,
  };
  const packed = brotliCompressSync(JSON.stringify(options.program), {
    params: { [constants.BROTLI_PARAM_QUALITY]: 9 },
  });
  const parts = Array.from({ length: Math.ceil(packed.length / PART_SIZE) }, (_, i) => {
    const key = `part-${String(i).padStart(2, "0")}`;
    return configMap(key, {
      binaryData: { [key]: packed.subarray(i * PART_SIZE, (i + 1) * PART_SIZE).toString("base64") },
    });
  });
  const files = [configMap("provider", { data }), ...parts];
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: stateNamespace } },
    ...rights(options, name),
    ...files,
    deployment(options, name, files),
  ];
}

function rights({ kinds, namespace, stateNamespace }: PodOptions, name: string): KubeObject[] {
  const rule = (group: string, resources: string[], verbs: string, resourceNames?: string[]): JsonObject => ({
    apiGroups: [group],
    resources,
    resourceNames,
    verbs: verbs.split(" "),
  });
  function grant(within: string | undefined, rules: JsonObject[]): KubeObject[] {
    const kind = within ? "Role" : "ClusterRole";
    const shared = { apiVersion: `${RBAC}/v1`, metadata: { name, namespace: within } };
    const subjects = [{ kind: "ServiceAccount", name, namespace: stateNamespace }];
    return [
      { apiVersion: shared.apiVersion, kind, metadata: shared.metadata, rules },
      {
        apiVersion: shared.apiVersion,
        kind: `${kind}Binding`,
        metadata: shared.metadata,
        roleRef: { apiGroup: RBAC, kind, name },
        subjects,
      },
    ];
  }
  const [group, plurals] = [kinds[0]?.group ?? "", kinds.map(({ plural }) => plural)];
  return [
    ...grant(undefined, [
      rule(
        "apiextensions.k8s.io",
        ["customresourcedefinitions"],
        "get",
        kinds.map((kind) => crdId(kind).name),
      ),
    ]),
    ...grant(namespace, [
      rule(group, plurals, "get list watch patch"),
      rule(
        group,
        plurals.map((plural) => `${plural}/status`),
        "patch",
      ),
      rule("", ["secrets"], "get list watch create update delete"),
      rule("", ["events"], "create"),
    ]),
    ...grant(stateNamespace, [
      rule("", ["secrets"], "get create update delete"),
      rule("coordination.k8s.io", ["leases"], "create"),
      rule("coordination.k8s.io", ["leases"], "get update", [name]),
    ]),
  ];
}

function deployment(options: PodOptions, name: string, files: KubeObject[]): KubeObject {
  const { kinds, provider, namespace, stateNamespace, envSecret, configSecret, image = IMAGES.node } = options;
  const labels = {
    "app.kubernetes.io/name": "tfk8s-bridge",
    "app.kubernetes.io/instance": `${provider.name.slice(0, 40)}-${digestOf(name).slice(0, 8)}`,
  };
  const container = (title: string, mounts: JsonObject[], rest: JsonObject): JsonObject => ({
    name: title,
    workingDir: "/work",
    env: [
      { name: "HOME", value: "/tmp" },
      { name: "CHECKPOINT_DISABLE", value: "1" },
    ],
    volumeMounts: [...mounts, { name: "tmp", mountPath: "/tmp" }],
    securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    ...rest,
  });
  const [work, given] = [
    { name: "work", mountPath: "/work" },
    { name: "files", mountPath: "/files" },
  ];
  const tool = provider.address.startsWith("registry.opentofu.org/") ? "tofu" : "terraform";
  const run = [
    "bridge",
    "run",
    ...kinds.map(({ typeName }) => typeName),
    "-n",
    namespace,
    "--state-namespace",
    stateNamespace,
  ];
  const pod = {
    serviceAccountName: name,
    enableServiceLinks: false,
    // A create that is cut short stalls its object.
    terminationGracePeriodSeconds: AN_HOUR,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 1000,
      runAsGroup: 1000,
      fsGroup: 1000,
      seccompProfile: { type: "RuntimeDefault" },
    },
    initContainers: [
      container("provider", [work, given], {
        image: options.initImage ?? IMAGES[tool],
        command: [
          "sh",
          "-ec",
          `cp /files/main.tf.json /files/${LOCK_FILE} .; ${tool} init -input=false -lockfile=readonly`,
        ],
      }),
      container("program", [work, given], { image, command: ["node", "-e", UNPACK, "/files"] }),
    ],
    containers: [
      // A provider that writes files where an object says must not be able to overwrite the program.
      container(
        "bridge",
        [{ ...work, readOnly: true }, ...(configSecret ? [{ name: "config", mountPath: "/config" }] : [])],
        {
          image,
          command: [
            "node",
            "/work/tfk8s.cjs",
            ...run,
            ...(configSecret ? ["--config", `/config/${configSecret.key}`] : []),
            ...options.flags,
          ],
          envFrom: envSecret ? [{ secretRef: { name: envSecret } }] : undefined,
          resources: { requests: { cpu: "50m", memory: "256Mi" } },
        },
      ),
    ],
    volumes: [
      { name: "work", emptyDir: {} },
      { name: "tmp", emptyDir: {} },
      { name: "files", projected: { sources: files.map(({ metadata }) => ({ configMap: { name: metadata.name } })) } },
      ...(configSecret ? [{ name: "config", secret: { secretName: configSecret.name } }] : []),
    ],
  };
  const annotations = { "tfk8s.io/bridge-files": digestOf(files).slice(0, 16) };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: `tfk8s-bridge-${labels["app.kubernetes.io/instance"]}`, namespace: stateNamespace, labels },
    spec: {
      replicas: 1,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations }, spec: pod },
    },
  };
}
