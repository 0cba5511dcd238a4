// Valid Deployments and Services, drawn from few names so that any two overlap. They stay clear of what kubectl gets
// wrong: a block that others may add to is emptied and never dropped, and no two items share kubectl's merge key.
import fc from "fast-check";
import type { Json } from "../../support/api.ts";

const pick = fc.constantFrom;
const some = (fields: Json) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const both = (required: Json, optional: Json) =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required), noNullPrototype: true });
const textMap = some({ a: pick("1", "2"), b: pick("1", ""), "example.test/c": pick("1", "2") });

/** Some of the keys, in any order, each with fields of its own. */
const keyed = (keys: Json[], item: (key: Json) => fc.Arbitrary<Json>, minLength = 0) =>
  fc.shuffledSubarray(keys, { minLength }).chain((chosen) => fc.tuple(...chosen.map(item)));
const named = (names: string[], fields: fc.Arbitrary<Json>, minLength = 0) =>
  keyed(names, (name) => fields.map((rest) => ({ name, ...rest })), minLength);

const variable = pick<Json>(
  { value: "1" },
  { value: "2" },
  { value: "" },
  { valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
  { valueFrom: { configMapKeyRef: { name: "settings", key: "a" } } },
);
const probe = fc
  .tuple(
    pick<Json>({ httpGet: { port: 80 } }, { httpGet: { port: 81, path: "/up" } }, { exec: { command: ["true"] } }),
    some({ periodSeconds: pick(5, 20) }),
  )
  .map((parts) => Object.assign({}, ...parts));

const container = both(
  {
    image: pick("app:1", "app:2", "app"),
    env: named(["A", "B", "C", "D"], variable),
    ports: keyed([80, 81, 82], (port) => both({ containerPort: pick(port) }, { name: pick(`p${port}`, `q${port}`) })),
  },
  {
    args: fc.shuffledSubarray(["-a", "-b", "-c"]),
    imagePullPolicy: pick("Always", "Never"),
    resources: some({
      requests: some({ cpu: pick<Json>(0.5, "500m", "100m"), memory: pick("1024Mi", "0.5Gi") }),
      limits: some({ cpu: pick<Json>(1, "2000m") }),
    }),
    readinessProbe: probe,
    securityContext: some({ runAsUser: pick(0, 1000), privileged: pick(false) }),
    tty: fc.boolean(),
  },
);

const podSpec = both(
  {
    containers: named(["app", "proxy", "log"], container, 1),
    volumes: named(
      ["cache", "config"],
      pick<Json>({ emptyDir: {} }, { emptyDir: { medium: "Memory" } }, { configMap: { name: "settings" } }),
    ),
  },
  {
    nodeSelector: fc.option(textMap),
    tolerations: fc.shuffledSubarray(["a", "b"].map((key) => ({ key, operator: "Exists" }))),
    terminationGracePeriodSeconds: pick(0, 5),
    hostNetwork: pick(false),
  },
);

const metadata = both({ labels: textMap }, { annotations: textMap });

export const deployments: fc.Arbitrary<Json> = fc
  .tuple(
    metadata,
    podSpec,
    some({
      replicas: pick(0, 2),
      minReadySeconds: pick(0, 3),
      revisionHistoryLimit: pick(1, 2),
      strategy: pick<Json>({}, { type: "Recreate" }, { type: "RollingUpdate" }, { rollingUpdate: { maxSurge: 2 } }),
    }),
  )
  .map(([metadata, spec, rest]: Json[]) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web", ...metadata },
    // Paused, it costs the controllers nothing.
    spec: {
      ...rest,
      paused: true,
      selector: { matchLabels: { app: "web" } },
      template: { metadata: { labels: { app: "web" } }, spec },
    },
  }));

const servicePort = (port: number) =>
  both(
    { port: pick(port), name: pick(`p${port}`, `q${port}`) },
    { targetPort: pick<Json>(8080, "http"), appProtocol: pick("http", "grpc") },
  );

export const services: fc.Arbitrary<Json> = fc
  .tuple(
    metadata,
    both(
      { ports: keyed([80, 81, 82, 83], servicePort, 1) },
      {
        type: pick("ClusterIP", "NodePort"),
        selector: textMap,
        clusterIP: pick(""),
        sessionAffinity: pick("None", "ClientIP"),
        publishNotReadyAddresses: fc.boolean(),
      },
    ),
  )
  .map(([metadata, spec]: Json[]) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "web", ...metadata },
    spec,
  }));

const insert = (list: Json[] = [], item: Json, position: number): Json[] => {
  const rest = list.filter(({ name }) => name !== item.name);
  rest.splice(position % (rest.length + 1), 0, item);
  return rest;
};

/** What other actors add. Every name that they bring is "theirs". */
export function addForeign(object: Json, position: number): void {
  const { metadata, spec } = object;
  metadata.labels = { ...metadata.labels, theirs: "x" };
  metadata.annotations = { ...metadata.annotations, theirs: "x" };
  if (object.kind === "Service") {
    spec.ports = insert(spec.ports, { name: "theirs", port: 9000 }, position);
    return;
  }
  const pod = spec.template.spec;
  for (const one of pod.containers) one.env = insert(one.env, { name: "theirs", value: "x" }, position);
  pod.containers = insert(pod.containers, { name: "theirs", image: "sidecar:1" }, position);
  pod.volumes = insert(pod.volumes, { name: "theirs", emptyDir: {} }, position);
}

/** What other actors do to fields that manifests set. */
export function tamper({ kind, metadata, spec }: Json): void {
  metadata.labels = { ...metadata.labels, a: "tampered" };
  if (kind === "Service") {
    spec.ports.reverse()[0].targetPort = 1234;
    spec.selector = { ...spec.selector, a: "tampered" };
    return;
  }
  const pod = spec.template.spec;
  spec.replicas = 7;
  pod.tolerations = [...(pod.tolerations ?? []), { key: "tampered", operator: "Exists" }];
  pod.containers[0].image = "tampered:1";
  pod.containers[0].env?.reverse().pop();
}
