// The bridge redoes a part of Terraform's core, so its plans are compared with Terraform's from the same state.
import { loadAll } from "js-yaml";
import { beforeAll, expect, test } from "vitest";
import { findInstance } from "../../src/bridge/adopt.ts";
import { providerOf } from "../../src/operator/names.ts";
import { argumentsFrom } from "../../src/bridge/plugin/arguments.ts";
import { locateProvider } from "../../src/bridge/plugin/locate.ts";
import { configure, startProvider, type Provider } from "../../src/bridge/plugin/provider.ts";
import { apply, fromStored, plan, planDelete, read, toStored } from "../../src/bridge/plugin/resource.ts";
import { jsonText } from "../../src/bridge/plugin/values.ts";
import { createRedactor } from "../../src/redact/redactor.ts";
import { systemClock } from "../../src/system/host.ts";
import { bridged, bridgeProject, type BridgeProject } from "../support/bridge.ts";
import { onCleanup, type Json } from "../support/index.ts";
import { startPostgres } from "../support/postgres.ts";

const KEY = "${tls_private_key.it.private_key_pem}";
const container = (image: string) => ({ name: "web", image, port: [{ container_port: 80 }] });

/** For each type: its arguments, and two changes to them. */
function casesIn(namespace: string): Record<string, [Json, Json, Json]> {
  const metadata = (name: string, labels?: Json) => [{ name, namespace, labels }];
  const spec = (image: string, app = "web") => [
    {
      replicas: "0",
      selector: [{ match_labels: { app } }],
      template: [{ metadata: [{ labels: { app } }], spec: [{ container: [container(image)] }] }],
    },
  ];
  const manifest = (name: string, data: Json) => ({
    manifest: { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data },
  });
  const policy = (create: boolean) => [
    { role: "postgres", usage: true, create },
    { role: "pg_monitor", usage: true },
  ];
  return {
    random_password: [{ length: 12, special: false }, { length: 13 }, { special: null }],
    random_pet: [{ keepers: { a: "é" } }, { keepers: { a: "é", b: null } }, { keepers: { a: "2" } }],
    random_shuffle: [{ input: ["a", "b"] }, { input: ["b", "a"] }, { result_count: 1 }],
    local_file: [{ filename: "a.txt", content: "a" }, { content: "b" }, { file_permission: "0777" }],
    tls_private_key: [{ algorithm: "ED25519" }, {}, { rsa_bits: 2048 }],
    tls_self_signed_cert: [
      {
        private_key_pem: KEY,
        validity_period_hours: 24,
        allowed_uses: ["server_auth"],
        subject: [{ common_name: "a" }],
      },
      { early_renewal_hours: 1 },
      { subject: [] },
    ],
    postgresql_role: [
      { name: "app", roles: ["pg_monitor", "pg_checkpoint"] },
      { roles: ["pg_checkpoint", "pg_monitor"] },
      { name: "renamed", login: true },
    ],
    postgresql_database: [{ name: "app" }, { connection_limit: 4 }, { lc_collate: "POSIX" }],
    postgresql_schema: [
      { name: "app", policy: policy(true) },
      { policy: policy(true).reverse() },
      { policy: policy(false) },
    ],
    kubernetes_config_map_v1: [
      { metadata: metadata("map"), data: { a: "1" } },
      { metadata: metadata("map", { x: "y" }) },
      { metadata: metadata("other") },
    ],
    kubernetes_secret_v1: [
      { metadata: metadata("hidden"), data_wo: { a: "1" }, data_wo_revision: 1 },
      { data_wo: { a: "2" } },
      { data_wo_revision: 2 },
    ],
    kubernetes_deployment_v1: [
      { metadata: metadata("web"), wait_for_rollout: false, spec: spec("a:1") },
      { spec: spec("a:2") },
      { spec: spec("a:1", "other") },
    ],
    kubernetes_manifest: [
      manifest("raw", { a: "1" }),
      manifest("raw", { a: "2", b: "3" }),
      manifest("moved", { a: "1" }),
    ],
  };
}

const TYPES = Object.keys(casesIn(""));
const providers = new Map<string, Provider>();
let box: BridgeProject;
let env: Record<string, string>;

beforeAll(async () => {
  box = await bridgeProject(TYPES, { installsCrds: false });
  env = { ...(await startPostgres()).env, KUBE_CONFIG_PATH: box.kubeconfig };
  const host = { cwd: box.folder, env: { ...box.env, ...env }, clock: systemClock, redactor: createRedactor() };
  for (const name of new Set(TYPES.map(providerOf))) {
    const provider = await startProvider(await locateProvider(name, ".", host), host);
    onCleanup(provider.plugin.stop);
    await configure(provider, { input: {} }, host.redactor);
    providers.set(name, provider);
  }
});

function prepared(type: string, args: Json) {
  const provider = providers.get(providerOf(type))!;
  const caller = { provider, resource: provider.resourceType(type), redactor: createRedactor() };
  const { config, problems } = argumentsFrom(args, caller.resource.fields, true);
  expect(problems).toEqual([]);
  return { caller, config };
}

/** Terraform leaves out what is unknown, and orders sets in its own way. */
function comparable(value: Json): Json {
  if (Array.isArray(value)) return value.map((item) => JSON.stringify(comparable(item))).sort();
  if (typeof value !== "object" || value === null) return value;
  const known = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(known.sort(([a], [b]) => a.localeCompare(b)).map(([key, item]) => [key, comparable(item)]));
}

test("plans have the actions and the values of Terraform's", { timeout: 400_000 }, async () => {
  const cases = casesIn(box.namespace);
  const argumentsOf = (type: string, round: number) => ({ ...cases[type]![0], ...cases[type]![round] });
  function write(names: string[]): void {
    const blocks = (type: string) => Object.fromEntries(names.map((name, round) => [name, argumentsOf(type, round)]));
    box.write({ "main.tf.json": { resource: Object.fromEntries(TYPES.map((type) => [type, blocks(type)])) } });
  }
  write(["it"]);
  await box.terraform(["apply", "-auto-approve"], { env });
  const state = JSON.parse(box.read("terraform.tfstate"));
  const key = JSON.parse(findInstance(state, "tls_private_key.it", "state").instance.attributes).private_key_pem;

  // With each instance in the state three times, one plan covers its arguments and both changes.
  const names = ["it", "first", "second"];
  state.resources = state.resources.flatMap((resource: Json) => names.map((name) => ({ ...resource, name })));
  box.write({ "terraform.tfstate": state });
  write(names);
  await box.terraform(["plan", "-out=plan"], { env });
  const { resource_changes: changes } = JSON.parse(await box.terraform(["show", "-json", "plan"]));
  expect(changes).toHaveLength(TYPES.length * names.length);

  const actions = new Set<string>();
  for (const { type, name, address, change } of changes) {
    const round = names.indexOf(name);
    const args = argumentsOf(type, round);
    const { caller, config } = prepared(type, args.private_key_pem ? { ...args, private_key_pem: key } : args);
    const prior = await read(caller, await fromStored(caller, findInstance(state, address, "state").instance));
    const ours = await plan(caller, prior, config);
    const { planned } = ours.action === "replace" ? await plan(caller, undefined, config) : ours;
    const theirs = change.actions.length > 1 ? "replace" : change.actions[0].replace("no-op", "none");
    expect.soft(ours.action, `${type} ${round}`).toBe(theirs);
    expect
      .soft(comparable(JSON.parse(jsonText(planned, caller.resource.type))), `${type} ${round}`)
      .toEqual(comparable(change.after));
    actions.add(ours.action);
  }
  expect([...actions].sort()).toEqual(["none", "replace", "update"]);
});

test.for(["kubernetes_manifest", "kubernetes_secret_v1", "kubernetes_deployment_v1"])(
  "%s is created, updated and deleted over protocol 6, by way of its stored form",
  async (type) => {
    const [args, ...changes] = JSON.parse(
      JSON.stringify(casesIn(box.namespace)[type]).replace(
        /"name":"(raw|hidden|web)","namespace"/g,
        '"name":"ours","namespace"',
      ),
    );
    let instance;
    for (const [given, action] of [
      [args, "create"],
      [Object.assign({}, args, ...changes.slice(0, type === "kubernetes_secret_v1" ? 2 : 1)), "update"],
    ]) {
      const { caller, config } = prepared(type, given);
      const next = await plan(caller, instance, config);
      const result = await apply(caller, next);
      expect([next.action, result.problems]).toEqual([action, []]);
      const stored = toStored(caller, result.instance!);
      if (type === "kubernetes_secret_v1") expect(JSON.parse(stored.attributes).data_wo).toBeNull();
      if (type === "kubernetes_manifest") expect(stored.identity?.attributes).toContain('"name":"ours"');
      instance = await read(caller, await fromStored(caller, stored));
      expect((await plan(caller, instance, config)).action).toBe("none");
      await expect(fromStored(caller, { ...stored, schemaVersion: 99 })).rejects.toThrow("newer release");
    }
    const { caller } = prepared(type, args);
    expect(await apply(caller, await planDelete(caller, instance!))).toEqual({ instance: undefined, problems: [] });
    expect(await read(caller, instance!)).toBeUndefined();
  },
);

test("the server accepts the CRDs, which carry the provider's descriptions", async () => {
  const crds: Json[] = loadAll(await box.succeed(box.tfk8s(["bridge", "crds", ...TYPES])));
  const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All&fieldValidation=Strict";
  for (const crd of crds)
    await box.api.send("POST", path, crd).catch((error) => expect(error.status, error.message).toBe(409));
  const { spec } = crds.find(({ metadata }) => metadata.name === "localfiles.local.tfk8s.io");
  const { filename } = spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.arguments.properties;
  expect([spec.names.kind, filename.description]).toEqual([
    "LocalFile",
    expect.stringMatching(/^Required\. The path to the file/),
  ]);
});

test("check gives the provider's verdict, with no cluster and no Secrets", async () => {
  const check = (file: string) => box.tfk8s(["bridge", "check", "-f", file], { env: { KUBECONFIG: "missing" } });
  const password = { argumentsFrom: [{ path: "password", secretKeyRef: { name: "absent", key: "key" } }] };
  box.write({
    "good.yaml": [
      bridged("postgresql_role", "a", { name: "a" }, password),
      bridged("random_pet", "b", { prefix: "$(a.name)", keepers: { script: "echo $(run.sh)" } }),
      { apiVersion: "v1", kind: "Service", metadata: { name: "c" } },
    ],
    "number.yaml": [
      bridged("random_pet", "number", { length: "$(s.n)" }, { references: { s: { kind: "Secret", name: "s" } } }),
    ],
    "bad.yaml": [
      bridged("random_password", "short", { length: 0 }),
      bridged("random_password", "typo", { lenght: 8 }),
      bridged("random_pet", "policy", {}, { deletionPolicy: "delete", writeSecrets: "x" }),
      bridged("random_pet", "Snake_case", {}),
      { ...bridged("random_pet", "a", {}), metadata: { name: "a", namespace: "a.b" } },
      bridged("random_pet", "long", {}, { writeSecret: "a".repeat(254) }),
      bridged("random_pett", "kind", {}),
      bridged("postgresql_role", "inline", { name: "a", password: "inline-Ww31" }),
      bridged(
        "postgresql_role",
        "twice",
        { name: "a" },
        { argumentsFrom: [{ ...password.argumentsFrom[0], path: "name" }] },
      ),
    ],
  });
  expect(await check("good.yaml")).toMatchObject({
    code: 0,
    stdout: "2 bridged objects checked, and no fault found.\n",
    stderr: expect.stringMatching(/^Warning: RandomPet\/b: In the argument prefix, .* add a reference named a.\n$/),
  });
  expect(await check("number.yaml")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Move it to spec.argumentsFromReferences, under the key length."),
  });
  const { code, stderr } = await check("bad.yaml");
  expect(code).toBe(1);
  for (const part of [
    "RandomPassword/short (bad.yaml:1)",
    "must be at least 1",
    "metadata.name is not a valid name",
    '"a.b" is not a valid namespace',
    "spec.writeSecret is not a valid name",
    "Did you mean length?",
    "must be Keep or Delete",
    "Did you mean writeSecret?",
    "Did you mean RandomPet in",
    "password is sensitive",
    "already set",
  ])
    expect(stderr.replace(/\s+/g, " ")).toContain(part);
  expect(stderr).not.toContain("Ww31");
});

test.for([
  ["crds local_fle", "Did you mean local_file?"],
  ["crds aws_vpc", "installed no provider named aws"],
  ["crds local_file --provider providers.tf.json", "could not be started (EACCES)"],
  ["run local_file random_pet -n a --state-namespace b", "Run a bridge for each provider."],
  ["run local_file -n a --state-namespace a", "cannot be in the objects' own namespace"],
  ["run local_file -n a --state-namespace b --interval 5", "not a valid interval"],
  ["run local_file -n a --state-namespace b --config /dev/null", "It is empty."],
  ["run tls_cert_request -n a --state-namespace b", "Apply what tfk8s bridge crds tls_cert_request prints"],
])("bridge %s is refused", async ([line, message]) => {
  const { code, stderr } = await box.tfk8s(["bridge", ...line!.split(" ")]);
  expect([code, stderr.replace(/\s+/g, " ")]).toEqual([1, expect.stringContaining(message!)]);
});
