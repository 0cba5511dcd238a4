import { describe, expect, it } from "vitest";
import { mergeInto } from "../../../src/merge/apply.ts";
import { resetsReplicas } from "../../../src/merge/replicas.ts";
import { sameQuantity } from "../../../src/merge/values.ts";
import * as k from "./support.ts";

const { applied, containerOf, created, edited, from } = k;
const ignoring = (paths: string, object: k.Json) => k.annotated(object, { "tfk8s.io/ignore": paths });
const withPorts = (...ports: k.Json[]) => k.service("dns", { spec: { ports } });

describe("where kubectl goes wrong", () => {
  it("edits the second of two ports with one number", () => {
    const [tcp, udp] = [
      { name: "tcp", port: 53 },
      { name: "udp", port: 53, protocol: "UDP" },
    ];
    const result = applied(created(withPorts(tcp, udp)), withPorts(tcp, { ...udp, targetPort: 5353 }));
    expect(result.spec.ports).toEqual([tcp, { ...udp, targetPort: 5353 }]);
  });

  it("edits the last of two variables with one name", () => {
    const web = (...values: string[]) =>
      k.deployment("web", { container: { env: values.map((value) => ({ name: "A", value })) } });
    expect(containerOf(applied(created(web("1", "2")), web("1", "3")))).toEqual(containerOf(web("1", "3")));
  });

  it("puts back a port that someone renumbered, without a clash of names", () => {
    const live = edited(created(k.service("web")), ({ spec }) => (spec.ports[0].port = 81));
    expect(applied(live, k.service("web")).spec.ports).toEqual([{ name: "http", port: 80 }]);
  });

  it("removes only our finalizers when the block goes", () => {
    const ours = created(k.configMap("c", {}, { metadata: { finalizers: ["a.test/ours"] } }));
    const live = edited(ours, ({ metadata }) => metadata.finalizers.push("a.test/theirs"));
    expect(applied(live, k.configMap("c", {})).metadata.finalizers).toEqual(["a.test/theirs"]);
  });

  it("removes a stringData key after the move to data", () => {
    const moved = k.manifest("v1", "Secret", "s", { data: { b: "Mg==" } });
    expect(applied(created(k.secret("s", { a: "1" })), moved).data).toEqual({ b: "Mg==" });
  });

  it("leaves the rules of an aggregated ClusterRole to the controller", () => {
    const role = k.manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "r", { aggregationRule: {}, rules: [] });
    const live = { ...created(role), rules: [{ verbs: ["get"] }] };
    expect(applied(live, role)).toBe(live);
  });

  it.each(["", null, "Cg=="])("keeps an injected certificate over the placeholder %j", (caBundle) => {
    const hooks = k.manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "v", {
      webhooks: [{ name: "a.test", clientConfig: { caBundle } }],
    });
    const live = edited(created(hooks), ({ webhooks }) => (webhooks[0].clientConfig.caBundle = "Y2VydA=="));
    expect(applied(live, hooks)).toBe(live);
  });

  it("keeps integers above 2^53 exact", () => {
    const result = applied(created(k.widget({ id: 1 })), k.widget({ id: 9007199254740993n }));
    expect(result.spec.id).toBe(9007199254740993n);
    expect(result.metadata.annotations[k.RECORD]).toContain('"id":9007199254740993}');
  });

  it("keeps the replica count only for an autoscaler, and only until the manifest names another", () => {
    const web = (replicas?: number) => k.deployment("web", {}, replicas && { spec: { replicas } });
    const live = edited(created(web(2)), ({ spec }) => (spec.replicas = 7));
    const replicas = (manifest: k.Json, autoscaled: boolean) =>
      (mergeInto(live, from(manifest), k.stack, { autoscaled }) as k.Json).spec.replicas;
    expect([web(), web(2), web(3)].map((next) => resetsReplicas(live, next, k.stack))).toEqual([true, true, false]);
    expect([web(), web(2), web(3)].map((next) => replicas(next, true))).toEqual([7, 7, 3]);
    expect([web(), web(2), web(3)].map((next) => replicas(next, false))).toEqual([undefined, 2, 3]);
  });
});

it("orders a list as kubectl does, around others' items", () => {
  const web = (names: string) => k.deployment("web", { container: { env: [...names].map((name) => ({ name })) } });
  const order = (recorded: string, live: string, desired: string) => {
    const result = applied({ ...created(web(recorded)), spec: web(live).spec }, web(desired));
    return containerOf(result)
      .env.map(({ name }: k.Json) => name)
      .join("");
  };
  expect([order("ABC", "AXBCZ", "CNAB"), order("A", "AX", "N")]).toEqual(["XCNABZ", "XN"]);
});

describe("a manifest", () => {
  it("may be a live object that was saved, bookkeeping and all", () => {
    const saved = k.merged(created(k.configMap("c")), { metadata: { uid: "1", resourceVersion: "5" }, status: {} });
    expect(from(saved).object).toEqual(k.configMap("c"));
  });

  it("has a null annotation read as an empty one, and other nulls dropped on create", () => {
    const live = created(k.configMap("c", { a: null }, { metadata: { annotations: { note: null } } }));
    expect([live.data, live.metadata.annotations.note]).toEqual([{}, ""]);
  });

  it("is refused for a number in stringData, without showing it", () => {
    expect(() => from(k.secret("s", { pin: 4711 }))).toThrow(/^The value of pin in stringData is not text.$/);
  });

  it("may spell a quantity in any way", () => {
    expect([sameQuantity(0.5, "500m"), sameQuantity("1.5Gi", "1536Mi"), sameQuantity("1e3", "1k")]).not.toContain(
      false,
    );
    expect([sameQuantity("1G", "1Gi"), sameQuantity("1m", "1M"), sameQuantity("x", "x")]).not.toContain(true);
  });
});

describe("tfk8s.io/ignore", () => {
  const web = (image: string, env: Record<string, string>) => k.deployment("web", { image, env });

  it.each(["[app]", "[0]", "[*]", "[name=app]", ".app"])("finds a container by %s", (step) => {
    const version = (n: string) => ignoring(`spec.template.spec.containers${step}.image`, web(`app:${n}`, { A: n }));
    expect(containerOf(applied(created(version("1")), version("2")))).toEqual(containerOf(web("app:1", { A: "2" })));
  });

  it.each(['data["app.conf"]', "data['app.conf']", "data.app.conf", ".data.app\\.conf"])("finds the key %s", (path) => {
    const version = (n: string) => ignoring(`spec.other,\n${path}`, k.configMap("c", { "app.conf": n, b: n }));
    expect(applied(created(version("1")), version("2")).data).toEqual({ "app.conf": "1", b: "2" });
  });

  it("leaves a field that someone removed, or that the manifest dropped along with the change", () => {
    const live = edited(created(k.configMap("c", { a: "1", b: "1" })), ({ data }) => delete data.a);
    expect(applied(live, ignoring("data.a, data.b", k.configMap("c", { a: "2" }))).data).toEqual({ b: "1" });
  });

  it("finds a Secret's key by its place in stringData", () => {
    const version = (n: string) => ignoring("stringData.a", k.secret("s", { a: n, b: n }));
    expect(applied(created(version("1")), version("2")).data).toEqual({ a: "MQ==", b: "Mg==" });
  });

  it.each(["spec.ports[dns]", "spec.ports[53/UDP]"])("finds the port %s", (path) => {
    const ports = (udp: number, tcp: number) => [
      { name: "dns", port: 53, protocol: "UDP", targetPort: udp },
      { name: "tcp", port: 53, targetPort: tcp },
    ];
    const result = applied(created(withPorts(...ports(1, 1))), ignoring(path, withPorts(...ports(2, 2))));
    expect(result.spec.ports).toEqual(ports(1, 2));
  });

  it("leaves one item of a list", () => {
    const manifest = ignoring("spec.template.spec.containers[app].env[A]", web("app:1", { B: "2" }));
    const result = applied(created(web("app:1", { A: "1", B: "1" })), manifest);
    expect(containerOf(result)).toEqual(containerOf(web("app:1", { A: "1", B: "2" })));
  });

  it("sets the field in a container that is new", () => {
    const manifest = ignoring("spec.template.spec.containers[*].image", web("app:2", {}));
    containerOf(manifest).name = "other";
    expect(containerOf(applied(created(web("app:1", {})), manifest)).image).toBe("app:2");
  });

  it("makes a change to an ignored field no change at all", () => {
    const version = (a: string) => ignoring("data", k.configMap("c", { a }));
    const live = created(version("1"));
    expect(applied(live, version("2"))).toEqual(live);
  });

  it("cannot switch off ownership or the record", () => {
    const result = applied(k.configMap("c"), ignoring("metadata.labels, metadata.annotations", k.configMap("c")));
    expect(result.metadata.labels["tfk8s.io/stack"]).toBe("app");
    expect(result.metadata.annotations[k.RECORD]).toContain("tfk8s.io/ignore");
  });

  it("keeps hiding a sensitive value that stays behind", () => {
    const live = created(k.configMap("c", { token: "t0ps3cret" }), ["data", "token"]);
    const result = applied(live, ignoring("data.token", k.configMap("c", { token: "placeholder" })));
    expect(result.data.token).toBe("t0ps3cret");
    expect(JSON.parse(result.metadata.annotations[k.RECORD]).sensitive).toEqual([["data", "token"]]);
    expect(applied(result, ignoring("data.token", k.configMap("c", { token: "placeholder" })))).toEqual(result);
  });

  it.each(["spec.containers[app", "spec..replicas", "/spec/selector", "$.spec.selector", "selector"])(
    "refuses %j",
    (paths) => {
      expect(() => from(ignoring(paths, k.service("s")))).toThrow("is not a list of field paths");
    },
  );
});
