import { describe, expect, test } from "vitest";
import {
  annotated,
  configMap,
  deployment,
  crd,
  customResource,
  job,
  manifest,
  merged,
  secret,
  startWebhook,
  toYaml,
  type Json,
} from "../support/index.ts";
import { isObjectWrite } from "./faults-support.ts";
import { base64, FORMS, marker, stateWith, watchedSite } from "./leaks-support.ts";

const KUBECTL = "kubectl.kubernetes.io/last-applied-configuration";
const forms = FORMS.map((form) => ({ form, name: form.join(" ") }));

/** As kubectl left it, with a still older value in its annotation. */
const fromKubectl = (build: (value: string) => Json, name: string): Json =>
  annotated(build(marker(`${name}-live`)), { [KUBECTL]: JSON.stringify(build(marker(`${name}-annotated`))) });

async function stackWithSecrets(form: string[]) {
  const box = await watchedSite(form);
  const cluster = ["--from-tfstate", "main.tfstate", "-n", box.namespace];
  const stack = [...cluster, "--name", "shop"];

  /** Writes the state and the manifests with one generation of values. */
  function rotate(age: string, { image = "app:1", onSecret = {}, onMap = {} } = {}): void {
    const access = { host: box.relay.url, cluster_ca_certificate: box.cluster.ca };
    const data = { encoded: base64(marker(`data-${age}`)) };
    box.give({
      "main.tfstate": stateWith(access, { token: box.cluster.token, db_password: marker(`output-${age}`) }),
      "k8s/all.yaml": [
        secret("login", { plain: marker(`"grün"-<${age}>`) }, merged({ data }, onSecret)),
        configMap("settings", { url: "db://app:${output.db_password}@db", open: age }, onMap),
        deployment("web", { image, env: { PASSWORD: "${output.db_password}", KEY: "${var.key}" } }),
      ],
      "k8s/derived.yaml.tftpl": configMap("derived", { encoded: '${base64encode("app:${db_password}")}' }),
    });
    files.splice(0, Infinity, ...stack, "-f", "k8s", "--sensitive-var", `key=${marker(`var-${age}`)}`);
  }
  const files: string[] = [];

  // It repeats all that it is shown, as policy engines do.
  const webhook = { denies: false };
  await startWebhook(box, {
    resources: ["secrets", "configmaps", "deployments"],
    operations: ["CREATE", "UPDATE", "DELETE"],
    review({ name, object, oldObject, userInfo }) {
      if (name.startsWith("tfk8s.") || userInfo.username.startsWith("system:")) return;
      const values = [object, oldObject].flatMap((seen) =>
        Object.entries(seen?.data ?? {}).map(
          ([key, value]) =>
            `${key}=${value} ${seen.kind === "Secret" ? Buffer.from(value as string, "base64").toString() : ""}`,
        ),
      );
      if (!webhook.denies) return { warnings: values.map((value) => `saw ${value}`) };
      const old = oldObject && {
        data: oldObject.data,
        env: oldObject.spec?.template.spec.containers[0].env,
        kubectl: oldObject.metadata.annotations?.[KUBECTL],
      };
      return { deny: `saw ${JSON.stringify(old)} ${values.join(" ")}` };
    },
  });
  return { ...box, cluster, stack, files, rotate, webhook };
}

describe.concurrent("no secret is printed or stored", () => {
  test.for(forms)("from adoption through rotation to destroy, with $name", async ({ form }) => {
    const { api, check, cluster, stack, files, rotate, webhook, relay } = await stackWithSecrets(form);
    await api.create(fromKubectl((plain) => secret("login", { plain }), "secret"));
    await api.create(fromKubectl((url) => configMap("settings", { url }), "map"));
    rotate("old");
    await check(["apply", ...files], 1, /--adopt/);
    webhook.denies = true;
    await check(["plan", ...files, "--adopt"], 1, /denied the request: saw .*\(sensitive\)/);
    webhook.denies = false;
    await check(
      ["plan", ...files, "--adopt", "--out", "saved.plan", "--markdown-file", "plan.md"],
      0,
      /saw plain=\(sensitive\)/,
    );
    await check(["apply", ...files, "--adopt", "--plan", "saved.plan"], 0, /settings/);
    expect((await api.get("configmap/settings")).data.url).toBe(`db://app:${marker("output-old")}@db`);

    rotate("new", { image: "crash" });
    await api.patch("secret/login", { stringData: { theirs: marker("foreign") } });
    await check(["plan", ...files], 0, /plain/);
    webhook.denies = true;
    await check(["apply", ...files], 1, /denied the request: saw/);
    webhook.denies = false;
    const log = ["old", "new"].flatMap((age) =>
      ["data", "output", "var"].map((name) => `tried ${marker(`${name}-${age}`)}`),
    );
    relay.rule = ({ path }) => (path.endsWith("/log") ? { answer: { status: 200, body: log.join("\n") } } : undefined);
    await check(["apply", ...files], 1, /tried \(sensitive\)/);

    await api.patch("configmap/settings", { data: { url: marker("drifted"), open: "drifted" } });
    await check(["status", ...stack], 0, /settings/);
    await check(["status", ...cluster], 0, /shop/);
    await check(["forget", "configmap/settings", ...stack], 0, /settings/);
    webhook.denies = true;
    await check(["destroy", "secret/login", "--yes", ...stack], 1, /denied the request: saw/);
    webhook.denies = false;
    await check(["destroy", "--yes", ...stack], 0, /login/);
  });

  test.for(forms)("when the server quotes what it refuses, with $name", async ({ form }) => {
    const { api, check, files, give, rotate, relay } = await stackWithSecrets(form);
    rotate("old");
    // The refusal to change a Job quotes its whole template.
    give({ "k8s/job.yaml": job("migrate", { env: { PASSWORD: "${output.db_password}" } }) });
    await check(["apply", ...files, "--no-wait"], 0, /login/);
    await api.patch("secret/login", { stringData: { theirs: marker("foreign") } });

    // The answer to a patch that cannot be decoded holds the whole Secret, keys that were never sent included.
    rotate("new", {
      onSecret: { immutable: "mistyped" },
      onMap: { metadata: { labels: { bad: "${output.db_password}!" } } },
    });
    await check(["plan", ...files], 1, /^(?=.*cannot unmarshal string)(?=.*a valid label must)(?=.*spec\.template)/);

    rotate("new");
    give({ "k8s/job.yaml": null });
    relay.rule = (request) =>
      isObjectWrite(request)
        ? { answer: { status: 400, body: `bad ${request.headers.authorization} ${request.body}` } }
        : undefined;
    await check(["apply", ...files], 1, /bad Bearer \(sensitive\)/);
  });

  test.for(forms)("when an input is broken, with $name", async ({ form }) => {
    const { check, give, cluster, clientKey, namespace } = await watchedSite(form);
    const state = JSON.stringify(stateWith({ host: cluster.url }, { token: marker("token") }), null, 2);
    give({
      "good.yaml": configMap("one"),
      "broken.yaml": `apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  a: "${marker("yaml")}\n  b: [\n`,
      "broken.tfstate": state.replace(`"${marker("token")}"`, marker("token")),
      "broken.kubeconfig": `users:\n- name: me\n  user:\n    token: "${marker("kubeconfig")}\n   x: {\n`,
      "broken.key": clientKey.replace(/\n[^\n]{20}/, `\n${marker("key")}`),
    });
    const plan = ["plan", "--name", "shop", "-n", namespace, "-f"];
    const server = ["--server", cluster.url, "--certificate-authority", `${cluster.folder}/ca.crt`];
    const certificate = ["--client-certificate", `${cluster.folder}/admin.crt`, "--client-key"];
    await check([...plan, "broken.yaml", ...server, ...certificate, `${cluster.folder}/admin.key`], 1, /broken\.yaml/);
    await check([...plan, "good.yaml", "--from-tfstate", "broken.tfstate"], 1, /broken\.tfstate/);
    await check([...plan, "good.yaml", "--kubeconfig", "broken.kubeconfig"], 1, /broken\.kubeconfig/);
    await check([...plan, "good.yaml", ...server, ...certificate, "broken.key"], 1, /key/);
    await check([...plan, "good.yaml", ...server, "--token", marker("rejected")], 1, /token|credentials/);
  });

  test("by status, which has no manifests to learn the secrets from", async () => {
    const { api, check, give, group } = await watchedSite([]);
    const definition = crd(group);
    const widget = customResource(definition, "one", { password: "${var.password}" });
    give({ "widget.yaml": [definition, widget] });
    const password = marker("password");
    await check(
      ["apply", "-f", "widget.yaml", "--name", "shop", "--no-wait", "--sensitive-var", `password=${password}`],
      0,
      /one/,
    );
    await api.setStatus(widget, { conditions: [{ type: "Ready", status: "False", message: `${password} is wrong` }] });
    await check(["status", "--name", "shop"], 0, /\(sensitive\) is wrong/);
    await api.delete(definition);
  });

  test("by external, which Terraform runs, nor by render when it fails", async () => {
    const { check, give, cluster, namespace } = await watchedSite([]);
    const query = (value: string, action: string, labels = {}): string =>
      JSON.stringify({
        ...{ host: cluster.url, cluster_ca_certificate: cluster.ca, token: cluster.token },
        ...{ name: "shop", namespace, action, at: new Date().toISOString() },
        manifests: toYaml([
          secret("login", { password: value }),
          configMap("settings", { key: "${var.key}" }, { metadata: { labels } }),
        ]),
        sensitive_vars: JSON.stringify({ key: `${value}-var` }),
      });
    await check(["external"], 0, /"changed": ?"true"/, query(marker("old"), "apply"));
    await check(["external"], 0, /"changed": ?"true"/, query(marker("new"), "plan"));
    await check(["external"], 1, /a valid label must/, query(marker("new"), "apply", { bad: "${var.key}!" }));
    await check(["external"], 1, /JSON/, query(marker("new"), "plan").slice(0, -2));

    give({ "bad.yaml.tftpl": "a: ${tonumber(key)}" });
    await check(
      ["render", "-f", "bad.yaml.tftpl", "--sensitive-var", `key=${marker("render")}`],
      1,
      /bad\.yaml\.tftpl/,
    );
  });

  test("as the name of an object, which the inventory would have to hold", async () => {
    const { check, give } = await watchedSite([]);
    give({ "named.yaml": manifest("v1", "ConfigMap", "${var.name}") });
    await check(
      ["apply", "-f", "named.yaml", "--name", "shop", "--sensitive-var", `name=${marker("name")}`],
      1,
      /sensitive/,
    );
  });

  test("and an old value that spells a key does not make the next apply write", async () => {
    const { check, give, relay } = await watchedSite([]);
    give({ "map.yaml": configMap("settings", { password: "${var.value}" }) });
    const apply = (value: string) =>
      check(
        [
          "apply",
          "-f",
          "map.yaml",
          "--name",
          "shop",
          "--kubeconfig",
          relay.kubeconfig,
          "--sensitive-var",
          `value=${value}`,
        ],
        0,
        /./,
      );
    await apply("password");
    await apply(marker("rotated"));
    relay.requests.length = 0;
    await apply(marker("rotated"));
    expect(relay.writes()).toEqual([]);
  });
});
