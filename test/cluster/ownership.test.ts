import { describe, expect, test } from "vitest";
import { annotated, configMap, deployment, firstTimes, manifest, merged, namespace } from "../support/index.ts";
import { eventually, job, secret, startRelay } from "../support/index.ts";
import { marksOn, noteOn, project, refused, succeeds } from "./stack-support.ts";

const marked = (name, metadata) => configMap(name, { key: "theirs" }, { metadata });
const KUBECTL = "kubectl.kubernetes.io/last-applied-configuration";

// By the name of a ConfigMap: its marks, and the owner that they name.
const OWNED = {
  helm: [{ annotations: { "meta.helm.sh/release-name": "blog" } }, "the Helm release blog"],
  flux: [{ labels: { "kustomize.toolkit.fluxcd.io/name": "apps" } }, "the Flux Kustomization apps"],
  "flux-helm": [{ labels: { "helm.toolkit.fluxcd.io/name": "wiki" } }, "the Flux HelmRelease wiki"],
  argo: [
    { annotations: { "argocd.argoproj.io/tracking-id": "cart:/ConfigMap:NAMESPACE/argo" } },
    "the Argo CD application cart",
  ],
  kapp: [{ labels: { "kapp.k14s.io/app": "kiosk" } }, "the kapp application kiosk"],
} as const;

describe.concurrent("an object that already exists", () => {
  test("is adopted only with consent, and kubectl's record becomes ours", async () => {
    const box = await project();
    const relay = await startRelay(box);
    box.write({ "old.yaml": configMap("by-kubectl", { key: "old", dropped: "x" }) });
    expect((await box.kubectl(["apply", "-f", "old.yaml"])).code).toBe(0);
    // `helm template` prints this label too, so it claims nothing.
    await box.api.create(
      configMap("nobodys", { extra: "x" }, { metadata: { labels: { "app.kubernetes.io/managed-by": "Helm" } } }),
    );

    const objects = ["by-kubectl", "nobodys", "new"].map((name) => configMap(name));
    const refusal = await refused(
      box.apply(objects, "--yes", "--kubeconfig", relay.kubeconfig),
      "2 objects already exist",
      `ConfigMap/${box.namespace}/nobodys (app.yaml)`,
      "--adopt",
    );
    expect(relay.writes()).toEqual([]);

    const { did } = await succeeds(box.paste(refusal));
    expect(did).toEqual(["adopt ConfigMap/by-kubectl", "adopt ConfigMap/nobodys", "create ConfigMap/new"]);
    const adopted = await box.api.get("cm/by-kubectl");
    expect(adopted.data).toEqual({ key: "value" });
    expect(adopted.metadata.annotations).not.toHaveProperty([KUBECTL]);
    expect((await box.api.get("cm/nobodys")).data).toEqual({ key: "value", extra: "x" });
  });

  test("is refused when another tool owns it, even with --adopt, until --take-over names it", async () => {
    const box = await project();
    for (const [name, [metadata]] of Object.entries(OWNED))
      await box.api.create(marked(name, JSON.parse(JSON.stringify(metadata).replace("NAMESPACE", box.namespace))));
    const byLabel = marked("argo-label", { labels: { "app.kubernetes.io/instance": "till" } });
    await box.api.send(
      "POST",
      `/api/v1/namespaces/${box.namespace}/configmaps?fieldManager=argocd-controller`,
      byLabel,
    );
    const objects = [...Object.keys(OWNED), "argo-label"].map((name) => configMap(name));

    const owners = [...Object.values(OWNED).map(([, owner]) => owner), "the Argo CD application till"];
    const refusal = await refused(box.apply(objects, "--adopt", "--yes"), ...owners);
    expect(await box.api.exists("cm/tfk8s.shop")).toBe(false);

    expect((await succeeds(box.paste(refusal))).result.summary.adopt).toBe(6);
    expect(JSON.stringify(await box.api.list("cm", { labelSelector: "tfk8s.io/stack=shop" }))).not.toMatch(
      /blog|cart|kiosk|wiki/,
    );
    expect((await succeeds(box.destroy())).result.summary).toMatchObject({ delete: 6, keep: 0 });
  });

  test("is not Argo CD's if its tracking id was copied from another object", async () => {
    const box = await project();
    await succeeds(box.apply([secret("login")]));
    const copied = `shop:external-secrets.io/ExternalSecret:${box.namespace}/login`;
    await box.api.patch("secret/login", { metadata: { annotations: { "argocd.argoproj.io/tracking-id": copied } } });
    expect((await succeeds(box.destroy())).did).toEqual(["delete Secret/login"]);
  });

  test("keeps the labels that kapp put into fields that cannot change, so no workload is replaced", async () => {
    const box = await project();
    const claims = [
      {
        metadata: { name: "data" },
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } },
      },
    ];
    const { spec } = deployment("db");
    const objects = [
      deployment("web"),
      manifest("apps/v1", "StatefulSet", "db", { spec: { ...spec, replicas: 0, volumeClaimTemplates: claims } }),
      job("once"),
    ];
    const selected = { "kapp.k14s.io/app": "1700000000000000000" };
    const metadata = { labels: { ...selected, "kapp.k14s.io/association": "v1.0123" } };
    for (const object of objects) {
      const added = {
        template: { metadata },
        ...(object.kind !== "Job" && { selector: { matchLabels: selected } }),
        ...(object.kind === "StatefulSet" && { volumeClaimTemplates: [merged(claims[0], { metadata })] }),
      };
      const path = `/apis/${object.apiVersion}/namespaces/${box.namespace}/${object.kind.toLowerCase()}s`;
      await box.api.send("POST", `${path}?fieldManager=kapp`, merged(object, { metadata, spec: added }));
    }
    const specs = () => Promise.all(objects.map(async (object) => (await box.api.get(object)).spec));
    const before = await specs();

    const takeOver = objects.flatMap(({ kind, metadata }) => ["--take-over", `${kind}/${metadata.name}`]);
    expect((await succeeds(box.apply(objects, "--no-wait", ...takeOver))).result.summary.adopt).toBe(3);
    expect(await specs()).toEqual(before);
    expect((await succeeds(box.apply(objects, "--no-wait", "--strict"))).did).toEqual([]);
    expect((await succeeds(box.destroy())).result.summary).toMatchObject({ delete: 3, keep: 0 });
  });

  test("names the other stack after a folder has moved, and once taken over is safe from it", async () => {
    const box = await project();
    box.write({ "before/app.yaml": configMap("a"), "after/app.yaml": configMap("a") });
    const { name } = (await succeeds(box.json(["apply", "-f", "before"]))).result.stack;

    const refusal = await refused(
      box.json(["apply", "-f", "after", "--adopt"]),
      `pass --name ${name} -n ${box.namespace}`,
    );
    expect((await succeeds(box.paste(refusal))).did).toEqual(["adopt ConfigMap/a"]);
    expect((await succeeds(box.destroy("--name", name))).did).toEqual([]);
    expect(await box.api.exists("cm/a")).toBe(true);
  });

  test("is not adopted when it appears between the plan and the write", async () => {
    const box = await project();
    const before = () => box.api.create(marked("a", {}));
    const relay = await startRelay(
      box,
      firstTimes(1, ({ write, body }) => write && body.includes('"name":"a"'), { before }),
    );
    await refused(box.apply([configMap("a")], "--kubeconfig", relay.kubeconfig), "--adopt");

    expect((await succeeds(box.destroy("--kubeconfig", relay.kubeconfig))).did).toEqual([]);
    expect((await box.api.get("cm/a")).data).toEqual({ key: "theirs" });
  });

  test("needs no consent if it is the default account of a Namespace that this run made", async () => {
    const box = await project({ createNamespace: false });
    const before = () => eventually(() => box.api.exists("sa/default"));
    const relay = await startRelay(box, ({ write, path }) =>
      write && path.endsWith("/serviceaccounts") ? { before } : undefined,
    );
    const account = manifest("v1", "ServiceAccount", "default", { imagePullSecrets: [{ name: "registry" }] });

    await succeeds(box.apply([namespace(box.namespace), account], "--kubeconfig", relay.kubeconfig));
    expect((await box.api.get("sa/default")).imagePullSecrets).toEqual([{ name: "registry" }]);
  });
});

describe.concurrent("the command that a refusal prints", () => {
  test("carries every consent that is missing", async () => {
    const box = await project();
    await box.api.create(deployment("web"));
    await box.api.create(marked("helm", OWNED.helm[0]));
    const labels = { tier: "front" };
    const web = deployment(
      "web",
      {},
      { spec: { selector: { matchLabels: labels }, template: { metadata: { labels } } } },
    );

    const refusal = await refused(box.apply([web, configMap("helm")], "--no-wait"), "cannot be changed in place");
    expect((await succeeds(box.paste(refusal))).did).toEqual(["adopt ConfigMap/helm", "replace Deployment/web"]);
  });

  test("never puts a mask in the place of a secret, and survives spaces and quotes", async () => {
    const box = await project();
    await box.api.create(configMap("a"));
    const login = secret("login", { user: "postgres", password: "${var.password}", key: "${var.key}" });
    box.write({ "my postgres/app.yaml": [configMap("a", { motto: "${var.motto}" }), login] });
    const values = [
      "--sensitive-var",
      "password=first-secret",
      "--var",
      "key=second-secret",
      "--var",
      "motto=it's $HOME",
    ];
    const args = ["apply", "-f", "my postgres", ...values, "--token", box.cluster.token];

    const refusal = await refused(box.json(args), "Set each HIDDEN_ variable");
    for (const hidden of ["-secret", box.cluster.token]) expect(refusal.said).not.toContain(hidden);
    const careless = await box.paste(refusal, { env: { HIDDEN_token: box.cluster.token } });
    expect(careless.said).toMatch(/HIDDEN_(key|password)/);
    expect(await box.api.exists("secret/login")).toBe(false);

    const env = { HIDDEN_password: "first-secret", HIDDEN_key: "second-secret", HIDDEN_token: box.cluster.token };
    await succeeds(box.paste(refusal, { env }));
    expect((await box.api.get("secret/login")).data).toMatchObject({
      password: btoa("first-secret"),
      key: btoa("second-secret"),
    });
    expect((await box.api.get("cm/a")).data.motto).toBe("it's $HOME");
  });
});

describe.concurrent("an object that a stack does not own", () => {
  test("may be a Namespace that two stacks share, each taking back only its own fields", async () => {
    const box = await project();
    const labelled = (name) => [namespace(box.namespace, { metadata: { labels: { [name]: "yes" } } }), configMap(name)];
    for (const name of ["shop", "blog"]) await succeeds(box.apply(labelled(name), "--name", name, "--adopt"));

    expect((await succeeds(box.destroy())).did).toEqual(["delete ConfigMap/shop", `update Namespace/${box.namespace}`]);
    const { metadata } = await box.api.get(`ns/${box.namespace}`);
    expect(metadata.labels).toEqual({ blog: "yes", "kubernetes.io/metadata.name": box.namespace });
    expect(metadata.deletionTimestamp).toBeUndefined();
  });

  test("is never deleted when only patched, even if an operator copies our labels onto it", async () => {
    const box = await project();
    await box.api.create(marked("child", OWNED.helm[0]));
    await succeeds(
      box.apply([annotated(configMap("child", { added: "x" }), { "tfk8s.io/mode": "patch" }), configMap("parent")]),
    );
    await box.api.patch("cm/child", { metadata: { labels: (await box.api.get("cm/parent")).metadata.labels } });

    expect((await succeeds(box.destroy())).did).toEqual(["delete ConfigMap/parent", "update ConfigMap/child"]);
    expect((await box.api.get("cm/child")).data).toEqual({ key: "theirs" });
  });

  test("is left in place once another tool has taken it from us, but not for marks of our own manifest", async () => {
    const box = await project();
    await succeeds(box.apply([configMap("moved"), merged(configMap("exported"), { metadata: OWNED.helm[0] })]));
    await box.api.patch("cm/moved", { metadata: OWNED.flux[0] });

    const outcome = await succeeds(box.destroy());
    expect(outcome.did).toEqual(["delete ConfigMap/exported", "keep ConfigMap/moved"]);
    expect(noteOn(outcome, "moved")).toBe("it now belongs to the Flux Kustomization apps");
    expect(marksOn(await box.api.get("cm/moved"))).toEqual([]);
  });
});
