import { describe, expect, test } from "vitest";
import { afterDryRun, dryRunsFor, modifiesAnything, sampleOf } from "../../../src/engine/plan/dry-runs.ts";
import { inStageOrder } from "../../../src/engine/plan/order.ts";
import { excuseRejections } from "../../../src/engine/plan/rejections.ts";
import { warningsOf } from "../../../src/engine/plan/checks.ts";
import * as k from "../../support/manifests.ts";
import { drafted, type State } from "./state.ts";

const ADMISSION = "admissionregistration.k8s.io/v1";
const replaceable = (object) => k.annotated(object, { "tfk8s.io/replace": "true" });
const kept = (object) => k.annotated(object, { "tfk8s.io/keep": "true" });
const after = (object, other) => k.annotated(object, { "tfk8s.io/depends-on": other });
const relabelled = (object) => k.merged(object, { metadata: { labels: { release: "2" } } });
const [one, changed] = [k.configMap("one"), k.configMap("one", { key: "other" })];
const failed = { one: { status: { conditions: [{ type: "Failed", status: "True" }] } } };
const definition = k.crd("example.test");
const widget = k.customResource(definition, "one");
const hook = (kind, group) =>
  k.manifest(ADMISSION, `${kind}WebhookConfiguration`, "hook", {
    webhooks: [
      {
        name: "check.example.test",
        clientConfig: { service: { namespace: "home", name: "checker" } },
        rules: [{ apiGroups: [group], resources: ["*"] }],
      },
    ],
  });

describe("the draft", () => {
  const job = k.job("one");
  test.each<[string, object, State, string]>([
    ["a new object", one, {}, "create"],
    ["an object as it was applied", one, { applied: [one] }, "unchanged"],
    ["a changed manifest", changed, { applied: [one] }, "update"],
    ["drift", one, { applied: [one], drift: { one: { data: { key: "x" } } } }, "update"],
    ["a field that someone added", one, { applied: [one], drift: { one: { data: { more: "x" } } } }, "unchanged"],
    ["a deleted object", one, { applied: [one], drift: { one: null } }, "create"],
    ["nobody's object", one, { others: [one] }, "adopt"],
    ["a failed Job", job, { applied: [job], drift: failed }, "unchanged"],
    ["a failed Job with --replace", job, { applied: [job], drift: failed, replace: ["job/one"] }, "replace"],
    ["a failed Job with the annotation", replaceable(job), { applied: [job], drift: failed }, "replace"],
    [
      "a failed Job with a keep mark",
      kept(job),
      { applied: [kept(job)], drift: failed, replace: ["job/one"] },
      "unchanged",
    ],
    ["a running Job with --replace", job, { applied: [job], replace: ["job/one"] }, "unchanged"],
  ])("of %s", (_, object, state, action) => {
    const { steps } = drafted([object], state);
    expect(steps[0]!.action).toBe(action);
    expect(modifiesAnything(steps, [])).toBe(!["create", "unchanged"].includes(action));
  });

  test("warns of a change that someone else's pause holds up", () => {
    const state = { applied: [k.deployment("web")], drift: { web: { spec: { paused: true } } } };
    const { steps, snapshot } = drafted([k.deployment("web", { image: "app:2" })], state);
    expect(warningsOf(steps, snapshot)).toEqual([
      { object: steps[0]!.item.id, text: expect.stringContaining("paused") },
    ]);
  });

  test.each([
    ["nothing intercepts it", [], "Widget Deployment"],
    ["a webhook intercepts another group", [hook("Validating", "other.test")], "Widget Deployment"],
    ["a webhook intercepts it", [hook("Validating", "example.test")], "Deployment Widget"],
    ["a webhook intercepts everything", [hook("Mutating", "*")], "Deployment Widget"],
    [
      "a webhook converts it",
      [k.merged(definition, { spec: { conversion: { strategy: "Webhook" } } })],
      "Deployment Widget",
    ],
    [
      "an APIService serves it",
      [k.manifest("apiregistration.k8s.io/v1", "APIService", "v1.example.test")],
      "Deployment Widget",
    ],
  ])("orders a custom resource and a workload where %s", (_, more, order) => {
    const kinds = inStageOrder(drafted([k.deployment("web"), widget, ...more]).steps).map(({ item }) => item.id.kind);
    expect(kinds.filter((kind) => order.includes(kind)).join(" ")).toBe(order);
  });
});

test("a sample of dry runs has 16 of the objects that differ only in values, and every other", () => {
  const alike = Array.from({ length: 40 }, (_, i) => k.configMap(`c-${i}`, { key: String(i) }));
  const others = [
    k.merged(k.configMap("misspelt"), { dta: {} }),
    k.merged(k.configMap("mistyped"), { immutable: "yes" }),
    k.merged(k.configMap("elsewhere"), { metadata: { namespace: "other" } }),
  ];
  const names = sampleOf(drafted([...alike, ...others]).steps).map(({ item }) => item.id.name);
  expect(names).toEqual([...alike.slice(0, 16), ...others].map(({ metadata }) => metadata.name));
});

/** The first object's step, once the server has refused its dry run. */
function refused(objects, state: State, verdict, message = "", more = {}) {
  const { steps, byKey, snapshot } = drafted(objects, state);
  const [request] = dryRunsFor(steps.slice(0, 1), byKey, snapshot, true);
  const rejection = {
    verdict,
    problem: { message },
    serverText: message,
    fields: verdict === "immutable" ? ["spec"] : undefined,
    ...more,
  };
  return excuseRejections([afterDryRun(request!, rejection), ...steps.slice(1)], snapshot.liveStates, [])[0]!;
}

describe("a refused update", () => {
  const invalid = { replacement: { verdict: "invalid", problem: { message: "" } } };
  // No field of a Namespace is immutable today, so a real server cannot be made to say this.
  const namespace = k.namespace("one");
  test.each<[string, { kind: string }, boolean, string, object, string]>([
    ["immutable", one, false, "immutable", {}, "refused"],
    ["immutable, with the annotation", replaceable(one), false, "immutable", {}, "replace"],
    ["immutable, with the annotation on a Namespace", replaceable(namespace), false, "immutable", {}, "refused"],
    ["immutable, with --replace on a Namespace", namespace, true, "immutable", {}, "replace"],
    ["immutable, with --replace and a keep mark", kept(one), true, "immutable", {}, "refused"],
    ["immutable, with --replace and an invalid successor", one, true, "immutable", invalid, "refused"],
    ["denied, with the annotation", replaceable(one), false, "denied", {}, "refused"],
    ["denied, with --replace", one, true, "denied", {}, "replace"],
    ["invalid, with --replace", one, true, "invalid", {}, "replace"],
    ["invalid, with --replace and an invalid successor", one, true, "invalid", invalid, "refused"],
    ["unauthorized, with --replace", one, true, "unauthorized", {}, "refused"],
    ["inconclusive, with --replace", one, true, "inconclusive", {}, "update"],
  ])("that is %s", (_, object, named, verdict, more, outcome) => {
    const state = { applied: [object], replace: named ? [`${object.kind}/one`] : [] };
    const step = refused([relabelled(object)], state, verdict, "", more);
    expect(step.problem ? "refused" : step.action).toBe(outcome);
  });
});

describe("a rejection", () => {
  const web = k.deployment("web");
  const policy = k.manifest(ADMISSION, "ValidatingAdmissionPolicy", "rules");
  const binding = (spec = {}) => k.manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", "bound", { spec });
  const byPolicy = "ValidatingAdmissionPolicy 'rules' with binding 'bound' denied request: one is not enough";
  const byHook = (why) => `admission webhook "check.example.test" denied the request: ${why}`;
  const quota = k.manifest("v1", "ResourceQuota", "limit");
  const role = k.manifest("rbac.authorization.k8s.io/v1", "Role", "reader");
  const widened = k.merged(definition, { spec: { names: { shortNames: ["w"] } } });
  const checker = hook("Validating", "apps");

  test.each<[string, object[], State, string, string, boolean]>([
    ["of a built-in kind, after a changed ConfigMap", [web, changed], { applied: [one] }, "invalid", "", false],
    ["of a built-in kind, after a dependency", [after(web, "job/j"), k.job("j")], {}, "invalid", "", false],
    ["of a custom resource, after a dependency", [after(widget, "job/j"), k.job("j")], {}, "invalid", "", true],
    ["by a CRD that changes", [widget, widened], { applied: [definition] }, "invalid", "", true],
    [
      "by a CRD that is only relabelled",
      [widget, relabelled(definition)],
      { applied: [definition] },
      "invalid",
      "",
      false,
    ],
    [
      "as immutable by a CRD that changes",
      [relabelled(widget), widened],
      { applied: [widget, definition] },
      "immutable",
      "",
      true,
    ],
    [
      "by a quota that changes",
      [one, relabelled(quota)],
      { applied: [quota] },
      "forbidden",
      "exceeded quota: limit",
      true,
    ],
    [
      "by a quota that stays",
      [one, quota, k.secret("s")],
      { applied: [quota] },
      "forbidden",
      "exceeded quota: limit",
      false,
    ],
    [
      "by a quota, beside one elsewhere",
      [one, k.inNamespace(quota, "far")],
      {},
      "forbidden",
      "exceeded quota: limit",
      false,
    ],
    [
      "for a Role that is new",
      [one, role],
      {},
      "forbidden",
      'roles.rbac.authorization.k8s.io "reader" not found',
      true,
    ],
    [
      "for an account that is new",
      [k.pod("p"), k.manifest("v1", "ServiceAccount", "a")],
      {},
      "forbidden",
      'serviceaccount "a" not found',
      true,
    ],
    [
      "by Pod security, in a relabelled Namespace",
      [k.pod("p"), relabelled(k.namespace("home"))],
      { applied: [k.namespace("home")] },
      "forbidden",
      "violates PodSecurity",
      true,
    ],
    ["by a policy that changes", [web, relabelled(policy)], { applied: [policy] }, "denied", byPolicy, true],
    [
      "by a policy that waits for the object",
      [web, after(policy, "deployment/web")],
      { applied: [policy] },
      "denied",
      byPolicy,
      false,
    ],
    ["by a policy with no parameters", [web, one], { others: [binding()] }, "denied", byPolicy, false],
    [
      "by a policy whose parameters change",
      [web, one],
      { others: [binding({ paramRef: { name: "one" } })] },
      "denied",
      byPolicy,
      true,
    ],
    [
      "by a webhook, after an unrelated Secret",
      [web, k.secret("web")],
      {},
      "denied",
      byHook("web uses :latest"),
      false,
    ],
    ["by a webhook that misses a new Secret", [web, k.secret("tls")], {}, "denied", byHook('"tls" is missing'), true],
    ["by a webhook that changes", [web, relabelled(checker)], { applied: [checker] }, "denied", byHook("no"), true],
    [
      "by a webhook whose server changes",
      [web, checker, k.deployment("checker")],
      { applied: [checker] },
      "denied",
      byHook("no"),
      true,
    ],
    [
      "beside a new mutating webhook",
      [web, hook("Mutating", "apps")],
      { others: [binding()] },
      "denied",
      byPolicy,
      true,
    ],
  ])("%s", (_, objects, state, verdict, message, isExcused) => {
    const { problem, unverified, after } = refused(objects, state, verdict, message);
    expect([!problem, unverified !== undefined]).toEqual([isExcused, isExcused]);
    if (!isExcused) expect(after).toEqual([]);
  });

  test.each([
    ["invalid", true],
    ["denied", false],
    ["forbidden", false],
    ["unauthorized", false],
  ])("as %s, in another namespace than its new one", (verdict, counts) => {
    const step = refused([k.inNamespace(one, "new"), k.namespace("new")], {}, verdict);
    expect(step.problem !== undefined).toBe(counts);
  });
});

describe("a node port", () => {
  const on = (name, nodePort?) => k.service(name, { spec: { type: "NodePort", ports: [{ port: 80, nodePort }] } });
  test.each([
    ["that is given up", [on("a", 30001)], [on("b", 30001), k.service("a")], ["b"]],
    [
      "that moves along a chain",
      [on("a", 30001), on("b", 30002)],
      [on("c", 30002), on("b", 30001), on("a", 30003)],
      ["c", "b"],
    ],
    ["that is only left out, which keeps it", [on("a", 30001)], [on("b", 30001), on("a")], []],
    [
      "that is swapped, which one dry run must show",
      [on("a", 30001), on("b", 30002)],
      [on("a", 30002), on("b", 30001)],
      ["a"],
    ],
  ])("%s", (_, applied, objects, waiting) => {
    const { steps, byKey, snapshot } = drafted(objects, { applied });
    const moved = dryRunsFor(steps, byKey, snapshot, true).filter(
      ({ step, freed }) => step.after.length > 0 && freed.length > 0,
    );
    expect(moved.map(({ step }) => step.item.id.name)).toEqual(waiting);
  });
});
