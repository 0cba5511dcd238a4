import { describe, expect, it } from "vitest";
import { engineIn } from "../support/engine.ts";
import * as k from "../support/index.ts";
import { containerOf, definedIn, driftIn, NO_WAIT, writerIn } from "./merge-support.ts";

const idle = (spec: k.Json = {}) => ({ spec: { paused: true, ...spec } });
const append = (path: string, value: k.Json) => [{ op: "add", path: `${path}/-`, value }];
const addedIn = (entries: k.Json[]) =>
  entries.flatMap(({ id, added = [] }) => added.map((path: string) => `${id.name} ${path}`));

describe.concurrent("others' fields", () => {
  it("stay in a custom resource's keyed lists and sets, while ours change and go", async () => {
    const box = await k.sandbox();
    const [shop, as] = [engineIn(box), writerIn(box)];
    const properties = {
      port: { type: "integer" },
      protocol: { type: "string", default: "TCP" },
      to: { type: "string" },
    };
    const gate = await definedIn(box, {
      ports: {
        type: "array",
        items: { type: "object", required: ["port"], properties },
        ...{ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["port", "protocol"] },
      },
      hosts: { type: "array", items: { type: "string" }, "x-kubernetes-list-type": "set" },
    });
    const theirs = { port: 53, protocol: "UDP", to: "theirs" };
    const first = [gate("g", { ports: [{ port: 53, to: "a" }, { port: 80 }], hosts: ["a", "${var.host}"] })];
    const given = (host: string) => ({ ...NO_WAIT, sensitiveVars: { host } });
    await shop.apply(first, given("first.test"));
    await as("team-b").apply(gate("g", { ports: [theirs], hosts: ["theirs"] }));
    expect([(await shop.plan(first, given("first.test"))).did, driftIn(await shop.status())]).toEqual([[], []]);

    await as("kubectl-edit").patch(first[0], [{ op: "replace", path: "/spec/ports/0/to", value: "edited" }]);
    expect(driftIn(await shop.status())).toEqual(["g spec.ports[53/TCP].to"]);
    await shop.apply(
      [gate("g", { ports: [{ port: 53, to: "b" }], hosts: ["a", "${var.host}"] })],
      given("second.test"),
    );
    const { spec } = await box.api.get(first[0]);
    expect(spec.ports).toEqual([{ port: 53, protocol: "TCP", to: "b" }, theirs]);
    expect(spec.hosts.toSorted()).toEqual(["a", "second.test", "theirs"]);

    await shop.apply([{ ...gate("g"), spec: undefined }], NO_WAIT);
    expect((await box.api.get(first[0])).spec).toEqual({ ports: [theirs], hosts: ["theirs"] });
  });

  it("stay in the keyed lists that a patch adds to, and when it is undone", async () => {
    const box = await k.sandbox();
    const [shop, as] = [engineIn(box), writerIn(box)];
    const items = {
      type: "object",
      required: ["name"],
      properties: { name: { type: "string" }, port: { type: "integer" } },
    };
    const gate = await definedIn(box, {
      listeners: { type: "array", items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] },
    });
    const both = (...names: string[]) => {
      const list = names.map((name) => ({ name }));
      return [gate("g", { listeners: list }), k.manifest("v1", "ServiceAccount", "app", { imagePullSecrets: list })];
    };
    const namesIn = async () => {
      const [{ spec }, { imagePullSecrets }] = await Promise.all(both().map(box.api.get));
      return [spec.listeners, imagePullSecrets].map((list) => list.map(({ name }: k.Json) => name).join());
    };
    await Promise.all(both("owner").map(as("owner").create));
    const patches = both("${var.name}").map((object) => k.annotated(object, { "tfk8s.io/mode": "patch" }));
    const given = (name: string) => ({ ...NO_WAIT, sensitiveVars: { name } });
    await shop.apply(patches, given("first-name"));
    await as("team-b").patch(patches[0], append("/spec/listeners", { name: "late" }));
    await as("team-b").patch(patches[1], append("/imagePullSecrets", { name: "late" }));
    expect([(await shop.plan(patches, given("first-name"))).did, driftIn(await shop.status())]).toEqual([[], []]);
    await shop.apply(patches, given("second-name"));
    expect(await namesIn()).toEqual(["owner,late,second-name", "owner,late,second-name"]);
    await shop.destroy({ approve: async () => true });
    expect(await namesIn()).toEqual(["owner,late", "owner,late"]);
  });

  it("include the entries and fields of a list that is too large to record", async () => {
    const box = await k.sandbox();
    const [shop, as] = [engineIn(box), writerIn(box)];
    const text = { type: "string" };
    const items = { type: "object", required: ["name"], properties: { name: text, ours: text, theirs: text } };
    const book = await definedIn(box, {
      text,
      pages: { type: "array", items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] },
    });
    const version = (...pages: k.Json[]) => [book("b", { text: "x".repeat(40_000), pages })];
    const first = version({ name: "a", ours: "x".repeat(80) }, { name: "b" });
    await shop.apply(first, NO_WAIT);
    await as("team-b").apply(book("b", { pages: [{ name: "a", theirs: "1" }, { name: "c" }] }));
    expect([(await shop.plan(first)).did, driftIn(await shop.status())]).toEqual([[], []]);
    await shop.apply(version({ name: "a" }), NO_WAIT);
    expect((await box.api.get(first[0])).spec.pages).toEqual([{ name: "a", theirs: "1" }, { name: "c" }]);
  });

  it("stay where a platform appends them, but not in a Role or where a person narrows a webhook", async () => {
    const box = await k.sandbox();
    const [shop, as] = [engineIn(box), writerIn(box)];
    const hooks = k.manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", box.namespace, {
      webhooks: [
        {
          ...{ name: "a.example.test", admissionReviewVersions: ["v1"], sideEffects: "None" },
          clientConfig: { url: "https://127.0.0.1:1" },
          namespaceSelector: { matchExpressions: [{ operator: "Exists", key: box.namespace }] },
        },
      ],
    });
    k.onCleanup(() => box.api.delete(hooks));
    const rule = { apiGroups: [""], resources: ["pods"], verbs: ["get"] };
    const objects = (pull: string) => [
      k.manifest("v1", "ServiceAccount", "app", { imagePullSecrets: [{ name: pull }] }),
      k.manifest("rbac.authorization.k8s.io/v1", "Role", "r", { rules: [rule] }),
      k.pod("p", {}, { spec: { tolerations: [{ key: "batch", operator: "Exists" }] } }),
      hooks,
    ];
    await k.eventually(() => box.api.get("serviceaccount/default"));
    await shop.apply(objects("ours"), NO_WAIT);
    const expressions = "/webhooks/0/namespaceSelector/matchExpressions";
    await Promise.all([
      as("platform").patch("serviceaccount/app", append("/imagePullSecrets", { name: "theirs" })),
      as("platform").patch("pod/p", append("/spec/tolerations", { key: "sandbox", operator: "Exists" })),
      as("platform").patch("role/r", append("/rules", { ...rule, verbs: ["delete"] })),
      as("admissionsenforcer").patch(hooks, append(expressions, { key: "aks", operator: "NotIn", values: ["a"] })),
    ]);
    expect(driftIn(await shop.status())).toEqual(["r rules"]);
    expect((await shop.apply(objects("next"), NO_WAIT)).did).toEqual(["update Role/r", "update ServiceAccount/app"]);
    expect((await box.api.get("serviceaccount/app")).imagePullSecrets).toEqual([{ name: "theirs" }, { name: "next" }]);
    expect((await shop.plan(objects("next"))).did).toEqual([]);

    await as("kubectl-edit").patch(hooks, append(expressions, { key: "never", operator: "Exists" }));
    expect((await shop.plan(objects("next"))).did).toEqual([`update ${hooks.kind}/${box.namespace}`]);
  });

  it("include the count under an autoscaler, until the manifest's number changes", async () => {
    const box = await k.sandbox();
    const relay = await k.startRelay(box);
    const [shop, as] = [engineIn(box, { url: relay.url }), writerIn(box)];
    const autoscaler = (name: string) => {
      const spec = { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name }, maxReplicas: 9 };
      return k.manifest("autoscaling/v2", "HorizontalPodAutoscaler", name, { spec });
    };
    const names = ["ours", "plain", "theirs"];
    const objects = (replicas?: number) => [
      ...names.map((name) => k.deployment(name, {}, idle({ replicas }))),
      autoscaler("ours"),
    ];
    const counts = async () => (await box.api.list("deployment")).map(({ spec }) => spec.replicas);
    await Promise.all([shop.apply(objects(2), NO_WAIT), box.api.create(autoscaler("theirs"))]);
    const sent = relay.requests.length;
    await shop.apply(objects(2), NO_WAIT);
    expect(relay.requests.slice(sent).filter(({ path }) => /horizontalpodautoscalers\?(?!.*label)/.test(path))).toEqual(
      [],
    );

    for (const name of names) await as("scaler").patch(`deployment/${name}`, { spec: { replicas: 7 } });
    expect(driftIn(await shop.status())).toEqual(["plain spec.replicas"]);
    expect((await shop.apply(objects(2), NO_WAIT)).did).toEqual(["update Deployment/plain"]);
    expect(await counts()).toEqual([7, 2, 7]);
    await shop.apply(objects(3), NO_WAIT);
    expect(await counts()).toEqual([3, 3, 3]);
    await shop.apply(objects(), NO_WAIT);
    expect([await counts(), (await shop.plan(objects())).did]).toEqual([[3, 1, 3], []]);
  });

  it("include a custom resource's count, wherever its scale subresource keeps it", async () => {
    const box = await k.sandbox();
    const shop = engineIn(box);
    const scale = { specReplicasPath: ".spec.instances", statusReplicasPath: ".status.instances" };
    const db = await definedIn(box, { instances: { type: "integer" } }, { scale });
    const { apiVersion, kind } = db("db");
    const spec = { scaleTargetRef: { apiVersion, kind, name: "db" }, maxReplicas: 9 };
    const objects = (instances: number) => [
      db("db", { instances }),
      k.manifest("autoscaling/v2", "HorizontalPodAutoscaler", "db", { spec }),
    ];
    await shop.apply(objects(2), NO_WAIT);
    const path = `/apis/${apiVersion}/namespaces/${box.namespace}/${kind.toLowerCase()}s/db/scale?fieldManager=scaler`;
    await box.api.send("PUT", path, { ...(await box.api.send("GET", path.split("?")[0])), spec: { replicas: 7 } });
    expect([(await shop.plan(objects(2))).did, driftIn(await shop.status())]).toEqual([[], []]);
    expect((await shop.plan(objects(3))).did).toEqual([`update ${kind}/db`]);
  });

  it("include a secret that a webhook encrypts anew on every write, until the manifest's value changes", async () => {
    const box = await k.sandbox();
    const shop = engineIn(box);
    let writes = 0;
    const review = () => ({ patch: [{ op: "add", path: "/data/password", value: btoa(`sealed ${++writes}`) }] });
    await k.startWebhook(box, { mutating: true, resources: ["secrets"], review });
    const objects = (password: string) => [
      k.secret("db", { password }),
      k.annotated(k.deployment("web", {}, idle()), { "tfk8s.io/restart-on": "secret/db" }),
    ];
    const both = ["update Deployment/web", "update Secret/db"];
    await shop.apply(objects("first"), NO_WAIT);
    expect((await shop.apply(objects("first"), NO_WAIT)).did).toEqual([]);
    expect((await shop.apply(objects("second"), NO_WAIT)).did).toEqual(both);
    await writerIn(box)("other").patch("secret/db", { metadata: { labels: { a: "b" } } });
    expect((await shop.apply(objects("second"), NO_WAIT)).did).toEqual(both);
    expect((await shop.plan(objects("second"))).did).toEqual([]);
  });

  it("include what a webhook rewrites on every write, which restarts nothing", async () => {
    const box = await k.sandbox();
    const shop = engineIn(box);
    let writes = 0;
    const review = ({ object }: k.Json) => {
      const set = (path: string, value: k.Json) => ({ op: "add", path, value });
      const stamp = set("/metadata/annotations/at", `${++writes}`);
      if (object.type === "tfk8s.io/revision") return {};
      if (object.kind === "Secret")
        return { patch: [stamp, set("/data/password", btoa(`resolved ${object.data.password}`))] };
      const container = "/spec/template/spec/containers/0";
      const image = `mirror/${containerOf(object).image.replace("mirror/", "")}`;
      return { patch: [stamp, set(`${container}/image`, image), set(`${container}/env/0/value`, `${writes}`)] };
    };
    await k.startWebhook(box, { mutating: true, resources: ["secrets", "deployments"], review });
    const objects = (password: string, image = "app:1") => [
      k.secret("db", { password }),
      k.annotated(k.deployment("web", { image, env: { AT: "now" } }, idle()), { "tfk8s.io/restart-on": "secret/db" }),
    ];
    await shop.apply(objects("vault:a"), NO_WAIT);
    const [again, status] = [await shop.apply(objects("vault:a"), NO_WAIT), await shop.status()];
    expect([again.did, again.said, driftIn(status)]).toEqual([[], "", []]);
    expect((await shop.plan(objects("vault:a", "app:2"))).did).toEqual(["update Deployment/web"]);
    expect((await shop.plan(objects("vault:b"))).did).toEqual(["update Deployment/web", "update Secret/db"]);
  });

  it("are a note if a person added them, and with --strict drift that apply removes", async () => {
    const box = await k.sandbox();
    const [shop, as] = [engineIn(box), writerIn(box)];
    const objects = [
      k.deployment("web", { env: { A: "1" } }, idle()),
      k.annotated(k.secret("s"), { "tfk8s.io/ignore": "data.free" }),
    ];
    await shop.apply(objects, NO_WAIT);
    const template = (value: k.Json) => ({ spec: { template: value } });
    const container = (value: k.Json) => template({ spec: { containers: [value] } });
    const restarted = { "kubectl.kubernetes.io/restartedAt": "now" };
    await as("injector").patch("deployment/web", container({ name: "proxy", image: "proxy:1" }), "strategic");
    await as("kubectl-set").patch("deployment/web", container({ name: "proxy", image: "proxy:2" }), "strategic");
    await as("kubectl-set").patch(
      "deployment/web",
      container({ name: "app", env: [{ name: "DEBUG", value: "by-hand" }] }),
      "strategic",
    );
    await as("kubectl-edit").patch(
      "deployment/web",
      container({ name: "app", livenessProbe: { tcpSocket: { port: 1 } } }),
      "strategic",
    );
    await as("kubectl-patch").patch("deployment/web", template({ metadata: { annotations: restarted } }));
    await as("kubectl-annotate").patch("secret/s", { metadata: { annotations: { "tfk8s.io/keep": "true" } } });
    await as("kubectl-patch").patch("secret/s", { data: { extra: "eA==", free: "eA==" } });
    const app = "web spec.template.spec.containers[app]";
    const added = ["s data.extra", `${app}.env[DEBUG]`, `${app}.livenessProbe`];

    box.write({ "app.yaml": objects });
    const run = (command: string, ...flags: string[]) =>
      box.tfk8s([command, "--name", "shop", ...(command === "status" ? [] : ["-f", "app.yaml"]), ...flags]);
    const [text, markdown, json, status, strictStatus] = await Promise.all([
      run("plan", "--detailed-exitcode"),
      run("plan", "-o", "markdown"),
      run("plan", "-o", "json"),
      run("status"),
      run("status", "--strict", "-o", "json"),
    ]);
    expect(text.code).toBe(0);
    for (const { stdout } of [text, markdown])
      expect(stdout).toMatch(/Note: someone added[^]*Secret\/\S+\/s: data\.extra/);
    expect(status.stdout).toContain("note: someone added data.extra");
    expect(JSON.parse(json.stdout)).toMatchObject({
      changed: false,
      changes: expect.arrayContaining([expect.objectContaining({ added: ["data.extra"] })]),
    });
    expect(JSON.parse(strictStatus.stdout).objects.flatMap(({ drift }: k.Json) => drift)).toHaveLength(added.length);
    expect(addedIn((await shop.status()).objects).sort()).toEqual(added);

    const plan = await shop.plan(objects, { strict: true });
    expect(plan.changes.map(({ cause }: k.Json) => cause)).toEqual(["drift", "drift"]);
    expect(JSON.stringify(plan.changes)).not.toContain("by-hand");
    expect((await run("apply", "--strict", "--no-wait")).code).toBe(0);
    const [{ spec }, secret] = [await box.api.get("deployment/web"), await box.api.get("secret/s")];
    const containers = spec.template.spec.containers.map(({ image, env, livenessProbe }: k.Json) => ({
      image,
      env,
      livenessProbe,
    }));
    expect(containers).toEqual([{ image: "proxy:2" }, { image: "app:1", env: [{ name: "A", value: "1" }] }]);
    expect([spec.template.metadata.annotations, Object.keys(secret.data)]).toEqual([restarted, ["free", "password"]]);
    expect(secret.metadata.annotations["tfk8s.io/keep"]).toBe("true");
    expect([(await shop.plan(objects, { strict: true })).did, driftIn(await shop.status({ strict: true }))]).toEqual([
      [],
      [],
    ]);
  });
});
