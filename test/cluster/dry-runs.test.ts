import { describe, expect, test } from "vitest";
import { engineIn } from "../support/engine.ts";
import * as k from "../support/index.ts";

const ADMISSION = "admissionregistration.k8s.io/v1";
const RBAC = "rbac.authorization.k8s.io";
const now = { wait: false, timeout: 60_000 };

async function stack() {
  const box = await k.sandbox();
  const engine = engineIn(box);
  const applied = async (objects, given = {}) => {
    const report = await engine.apply(objects, { ...now, ...given });
    expect(report.said).toBe("");
    return report.did;
  };
  return { ...box, box, engine, applied };
}

/** A policy on the Services of one namespace. */
const policyIn = (name: string, expression: string, operations = ["CREATE", "UPDATE"]) => [
  k.manifest(ADMISSION, "ValidatingAdmissionPolicy", name, {
    spec: {
      matchConstraints: {
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } },
        resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations, resources: ["services"] }],
      },
      validations: [{ expression, message: "not like that" }],
    },
  }),
  k.manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", name, {
    spec: { policyName: name, validationActions: ["Deny"] },
  }),
];
const quotaOf = (secrets: string) => k.manifest("v1", "ResourceQuota", "limit", { spec: { hard: { secrets } } });

describe.concurrent("a run that updates or deletes", () => {
  test("learns of every rejection before its first write, also in a new namespace", async () => {
    const { applied, engine, api, namespace } = await stack();
    const base = [quotaOf("0"), ...policyIn(namespace, "object.metadata.name != 'denied'")];
    await applied([...base, k.configMap("settings"), k.deployment("web")]);
    await k.eventually(async () => (await engine.plan([k.service("denied")])).said.includes("not like that"));
    await k.eventually(async () => (await api.get("quota/limit")).status.used !== undefined);

    const { did, problems } = await engine.apply(
      [
        ...base,
        k.configMap("settings", { key: "new" }),
        k.deployment("web", { container: { imagePulPolicy: "Always" } }),
        k.service("denied"),
        k.secret("over"),
        k.namespace(`${namespace}-new`),
        k.inNamespace(k.deployment("imageless", { image: "" }), `${namespace}-new`),
        // The quota and the policy of the namespace that stands in have no say over these.
        ...[k.secret("fine"), k.service("denied")].map((object) => k.inNamespace(object, `${namespace}-new`)),
      ],
      now,
    );
    expect(problems.map(({ object }) => object.name).sort()).toEqual(["denied", "imageless", "over", "web"]);
    expect(did).toEqual([]);
    expect((await api.get("cm/settings")).data.key).toBe("value");

    const pruning = await engine.apply([...base, k.deployment("web"), k.secret("over"), k.configMap("new")], now);
    expect([pruning.did, pruning.said]).toEqual([[], expect.stringContaining("exceeded quota")]);
    await engine.destroy();
  });

  test("takes what its own change to a quota, a policy or a CRD makes valid", async () => {
    const { applied, engine, api, namespace, group } = await stack();
    const definition = (maximum: number) => {
      const spec = { type: "object", properties: { size: { type: "integer", maximum } } };
      const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
      return k.crd(group, "Widget", { spec: { versions: [{ name: "v1", served: true, storage: true, schema }] } });
    };
    const additions = [k.secret("s"), k.service("v"), k.customResource(definition(1), "w", { size: 5 })];
    const strict = [quotaOf("0"), ...policyIn(namespace, "false"), definition(1)];
    // The quota counts Secrets, and a revision is one.
    await applied(strict, { wait: true, history: 0 });
    await k.eventually(async () => (await api.get("quota/limit")).status.used !== undefined);
    await k.eventually(async () => (await engine.plan([...strict, ...additions])).problems.length === 3);

    const did = await applied([quotaOf("1"), ...policyIn(namespace, "true"), definition(9), ...additions], {
      history: 0,
    });
    expect(did).toEqual(expect.arrayContaining(["create Secret/s", "create Service/v", "create Widget/w"]));
    await engine.destroy();
  });

  test("writes only the CRD, where an object turns out not to fit its new schema", async () => {
    const { applied, engine, group } = await stack();
    const schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object" } } } };
    const definition = k.crd(group, "Widget", {
      spec: { versions: [{ name: "v1", served: true, storage: true, schema }] },
    });
    await applied([k.configMap("c")]);
    const objects = (spec) => [k.configMap("c", { key: "new" }), definition, k.customResource(definition, "w", spec)];
    const { did, said } = await engine.apply(objects({ sise: 1 }), now);
    expect([did, said]).toEqual([
      [`create CustomResourceDefinition/widgets.${group}`],
      expect.stringContaining("sise"),
    ]);
    expect(await applied(objects({}))).toEqual(["create Widget/w", "update ConfigMap/c"]);
    await engine.destroy();
  });

  test("binds a Role that it creates, as a user who may bind no missing one", async () => {
    const { box, cluster, namespace } = await stack();
    const user = await cluster.newUser();
    await user.grant("admin", namespace);
    const { apply } = engineIn(box, { token: user.token });
    const role = k.manifest(`${RBAC}/v1`, "Role", "reader", {
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    });
    const binding = k.manifest(`${RBAC}/v1`, "RoleBinding", "b", {
      roleRef: { apiGroup: RBAC, kind: "Role", name: "reader" },
    });
    await apply([k.configMap("c")], now);
    const changed = k.configMap("c", { key: "new" });
    expect(await apply([changed, binding], now)).toMatchObject({ did: [], said: expect.stringContaining("not found") });
    expect((await apply([changed, binding, role], now)).said).toBe("");
  });

  test("moves a node port between Services, unless it is a pruned one's", async () => {
    const { applied, engine, api } = await stack();
    await applied([k.service("old", { spec: { type: "NodePort" } })]);
    const { type, ports } = (await api.get("service/old")).spec;
    const heir = (spec = {}) => k.service("new", { spec: { type, ports, ...spec } });
    expect((await engine.apply([heir()], now)).said).toMatch(/Service\/\S+\/old holds its node port/);
    expect((await engine.plan([k.service("old"), heir({ sessionAffinity: "Sticky" })])).said).toContain(
      "sessionAffinity",
    );
    const twins = [k.service("old"), heir(), k.service("twin", { spec: { type, ports } })];
    expect((await engine.plan(twins)).said).toMatch(/same node port as Service\/\S+\/new/);
    expect((await engine.plan([heir(), k.service("old")])).said).toBe("");
    expect(await applied([heir(), k.service("old")])).toEqual(["create Service/new", "update Service/old"]);
  });
});

describe.concurrent("--replace", () => {
  test("replaces an object whose update a policy denies, which the annotation does not", async () => {
    const { applied, engine, api, namespace } = await stack();
    const policy = policyIn(namespace, "false", ["UPDATE"]);
    const service = (app) =>
      k.annotated(k.service("v", { spec: { selector: { app } } }), { "tfk8s.io/replace": "true" });
    await applied([...policy, service("a")]);
    await k.eventually(async () => (await engine.plan([...policy, service("b")])).said.includes("not like that"));
    const remedyFor = async (object) => (await engine.plan([...policy, object])).problems.map(({ remedy }) => remedy);
    expect(await remedyFor(service("b"))).toEqual([{ option: "replace", value: `Service/${namespace}/v` }]);
    expect(await remedyFor(service("not a label"))).toEqual([undefined]);
    expect(await applied([...policy, service("b")], { replace: ["service/v"] })).toEqual(["replace Service/v"]);
    expect((await api.get("service/v")).spec.selector.app).toBe("b");
    await engine.destroy();
  });

  test("runs a failed Job again, as does the annotation", async () => {
    const { applied, engine, api } = await stack();
    const jobs = [
      k.job("a", { image: "app:fail" }),
      k.annotated(k.job("b", { image: "app:fail" }), { "tfk8s.io/replace": "true" }),
    ];
    const uids = async () => (await api.list("job")).map(({ metadata }) => metadata.uid);
    await applied(jobs);
    await k.eventually(async () =>
      (await api.list("job")).every(({ status }) => status.conditions?.some(({ type }) => type === "Failed")),
    );
    const old = await uids();
    expect((await engine.plan(jobs)).did).toEqual(["replace Job/b"]);
    expect(await applied(jobs, { replace: ["job/a"] })).toEqual(["replace Job/a", "replace Job/b"]);
    expect((await uids()).filter((uid) => old.includes(uid))).toEqual([]);
  });
});

describe.concurrent("a custom resource", () => {
  test("of a served kind goes before the workloads, but does not hold them up while its webhook is down", async () => {
    const { box, applied, api, group } = await stack();
    await api.create(k.crd(group));
    await k.eventually(() => api.create(k.customResource(k.crd(group), "probe")));
    const objects = (name) => [k.deployment(name), k.customResource(k.crd(group), name)];
    const order = [];
    await applied(objects("a"), { onEvent: ({ change }) => change && order.push(change.id.kind) });
    expect(order).toEqual(["Widget", "Deployment"]);

    const webhook = await k.startWebhook(box, { resources: ["widgets"], late: true });
    const applying = applied([...objects("a"), ...objects("b")]);
    await k.eventually(() => api.exists("deployment/b"));
    await webhook.up();
    expect(await applying).toEqual(["create Deployment/b", "create Widget/b"]);
  });

  test("whose kind a dependency installs gets the scope of that kind, in one run", async () => {
    const { applied, engine, api, group, namespace } = await stack();
    const definitions = [k.crd(group), k.crd(group, "Gadget", { spec: { scope: "Cluster" } })];
    const after = (object, other) => k.annotated(object, { "tfk8s.io/depends-on": other, "tfk8s.io/wait": "none" });
    const objects = [
      k.configMap("operator"),
      after(k.customResource(definitions[0], "w"), "cm/operator"),
      after(k.inNamespace(k.customResource(definitions[1], "g"), namespace), "cm/operator"),
      after(k.configMap("last"), "widget/w"),
    ];
    const applying = applied(objects, { wait: true });
    await k.eventually(() => api.exists("cm/operator"));
    for (const definition of definitions) await api.create(definition);
    expect(await applying).toHaveLength(4);
    expect(await engine.plan(objects)).toMatchObject({ did: [], writes: false });
    expect((await engine.destroy()).did).toHaveLength(4);
  });
});
