import { describe, expect, test } from "vitest";
import { claim, configMap, sandbox, secret, service, startRelay, statefulSet, toYaml } from "../support/index.ts";

async function site() {
  const box = await sandbox();
  const relay = await startRelay(box);
  const connection = { host: relay.url, cluster_ca_certificate: box.cluster.ca, token: box.cluster.token };
  return { ...box, relay, connection };
}

describe("tfk8s external", () => {
  const ask = (box, query) =>
    box.tfk8s(["external"], {
      stdin: JSON.stringify({ ...box.connection, namespace: box.namespace, name: "shop", ...query }),
    });
  const now = () => new Date().toISOString();

  test("plans by default, and prints only the same flat object each time", async () => {
    const box = await site();
    const query = { manifests: toYaml(service("web")), read: JSON.stringify({ address: "svc/web:{.spec.clusterIP}" }) };
    const expected = { code: 0, stdout: '{"changed":"true","summary":"1 to create","address":""}\n', stderr: "" };
    expect(await ask(box, query)).toMatchObject(expected);
    expect(await ask(box, query)).toMatchObject(expected);
    expect(box.relay.writes()).toEqual([]);
  });

  test("applies with a recent time, and reads without manifests", async () => {
    const box = await site();
    const manifests = JSON.stringify([
      toYaml(configMap("a", { n: "${var.n}" })),
      toYaml(secret("b", { key: "${var.key}" })),
    ]);
    const query = { action: "apply", at: now(), manifests, vars: '{"n":"x"}', sensitive_vars: '{"key":"hidden"}' };
    expect(JSON.parse((await ask(box, query)).stdout)).toEqual({ changed: "true", summary: "2 created" });
    expect(JSON.parse((await ask(box, query)).stdout)).toEqual({ changed: "false", summary: "No changes" });
    const read = JSON.stringify({ key: "secret/b:{.data.key}", later: "cm/none:{.data.x}" });
    expect(JSON.parse((await ask(box, { action: "read", name: undefined, wait: "false", read })).stdout)).toMatchObject(
      { key: "hidden", later: "" },
    );
  });

  test("takes the cluster and values from another project's state", async () => {
    const box = await site();
    const outputs = Object.fromEntries(
      Object.entries({ ...box.connection, color: "red" }).map(([name, value]) => [name, { value, type: "string" }]),
    );
    box.write({
      "other.tfstate": { version: 4, serial: 1, outputs, resources: [] },
      "k8s/a.yaml": configMap("a", { color: "${output.color}" }),
    });
    const stdin = JSON.stringify({
      from_tfstate: "other.tfstate",
      path: "k8s",
      namespace: box.namespace,
      action: "apply",
      at: now(),
    });
    expect(await box.tfk8s(["external"], { stdin })).toMatchObject({ code: 0, stderr: "" });
    expect((await box.api.get("cm/a")).data).toEqual({ color: "red" });
  });

  test.each([
    ["apply without a time", { action: "apply" }, "Write at = timestamp() in the query"],
    ["apply with an old time", { action: "apply", at: "2020-01-01T00:00:00Z" }, "would change the cluster in a plan"],
    ["a mistyped key", { namspace: "x" }, 'unknown key, "namspace".\n  Did you mean namespace?'],
    ["a flag's name", { server: "x" }, "Did you mean host?"],
    [
      "a map that is not JSON",
      { sensitive_vars: "key=marker" },
      "sensitive_vars cannot be read.\n  Give it as jsonencode() of a map.",
    ],
    ["an unknown action", { action: "destroy" }, "To destroy with Terraform, use the module."],
    ["a name that the result has", { read: '{"changed":"cm/a:{.data.key}"}' }, 'its own "changed"'],
    ["no cluster, although a kubeconfig is at hand", { host: undefined }, "an ambient kubeconfig is never used"],
  ])("refuses %s, on stderr alone", async (_, query, message) => {
    const box = await site();
    const { code, stdout, stderr } = await ask(box, { manifests: toYaml(configMap("a")), ...query });
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr).toContain(message);
    expect(stderr).not.toContain("marker");
    expect(box.relay.requests).toEqual([]);
  });

  test("gives advice in the query's words", async () => {
    const box = await site();
    await box.api.create(configMap("a"));
    const { stderr } = await ask(box, { manifests: toYaml(configMap("a")) });
    expect(stderr).toMatch(/set adopt\.\n +adopt = true\n$/);
  });
});

describe("the module's steps", () => {
  async function steps() {
    const box = await site();
    const input = (request = {}) => ({
      format: "1",
      connection: JSON.stringify(box.connection),
      request: JSON.stringify({ name: "shop", namespace: box.namespace, paths: ["k8s"], ...request }),
    });
    const query = async (step, more = {}) =>
      JSON.parse((await box.tfk8s(["terraform", step], { stdin: JSON.stringify({ ...input(), ...more }) })).stdout);
    const provision = (step, fields, env = {}) => {
      const variables = Object.entries(fields).map(([name, value]) => [`TFK8S_MODULE_${name.toUpperCase()}`, value]);
      return box.tfk8s(["terraform", step], { env: { ...Object.fromEntries(variables), ...env } });
    };
    async function plan(request) {
      const [{ handover }, { digest }] = await Promise.all([query("plan", input(request)), query("digest")]);
      return (owner) => provision("apply", { ...input(request), handover_0: handover, digest, owner });
    }
    async function destroy(owner, { connection = box.connection, env = {} } = {}) {
      const sealed = (await query("seal", { key: "k", connection: JSON.stringify(connection) })).connection;
      const secrets = JSON.stringify({ key: "k", host: connection.host, token: connection.token });
      return provision("destroy", { ...input(), sealed, secrets, owner }, env);
    }
    box.write({ "k8s/a.yaml": configMap("a") });
    return { ...box, query, plan, destroy };
  }

  test("a second module with the same stack neither applies nor destroys it, until it adopts it", async () => {
    const box = await steps();
    expect((await (await box.plan())("first")).code).toBe(0);
    const refused = await (await box.plan())("second");
    expect(refused.code).toBe(1);
    expect(refused.stderr).toContain("was last applied by another module, workspace or state");
    expect((await box.destroy("second")).stderr).toContain("Nothing of the stack shop is deleted");
    expect(await box.api.exists("cm/a")).toBe(true);

    expect((await (await box.plan({ adopt: true }))("second")).code).toBe(0);
    expect((await box.destroy("second")).stdout).toContain("1 deleted");
  });

  test("a shown read is refused where a patch has set a sensitive value", async () => {
    const box = await steps();
    await box.api.create(configMap("a"));
    const metadata = { annotations: { "tfk8s.io/mode": "patch" } };
    box.write({ "k8s/a.yaml": configMap("a", { url: "${var.url}" }, { metadata }) });
    const request = { sensitive_vars: { url: "marker" }, read: { url: "cm/a:{.data.url}" }, shown_reads: ["url"] };
    const { code, stderr } = await (await box.plan(request))("owner");
    expect([code, stderr]).toEqual([1, expect.stringContaining("Move it from read to sensitive_read")]);
  });

  test("apply refuses a deletion that the plan did not show", async () => {
    const box = await steps();
    const apply = await box.plan();
    box.write({ "other.yaml": configMap("b") });
    await box.tfk8s(["apply", "-f", "other.yaml", "--name", "shop", "--kubeconfig", box.relay.kubeconfig]);
    const { code, stderr } = await apply("owner");
    expect(code).toBe(1);
    expect(stderr).toContain(`which did not show this:\n    delete ConfigMap/${box.namespace}/b`);
    expect(await box.api.exists("cm/b")).toBe(true);
  });

  test("apply refuses the loss of a claim that the plan did not show", async () => {
    const box = await steps();
    const db = (serviceName) => ({ "k8s/a.yaml": statefulSet("db", {}, { spec: { serviceName } }) });
    const request = { replace: ["sts/db"], wait: false };
    box.write(db("old"));
    expect((await (await box.plan(request))("owner")).code).toBe(0);
    box.write(db("new"));
    const apply = await box.plan(request);
    const { apiVersion, kind, metadata } = await box.api.get("statefulset/db");
    const ownerReferences = [{ apiVersion, kind, name: "db", uid: metadata.uid }];
    await box.api.create(claim("data", { metadata: { ownerReferences } }));

    const { code, stderr } = await apply("owner");
    expect(code).toBe(1);
    expect(stderr).toMatch(/did not show this:\s+replace StatefulSet.*PersistentVolumeClaim\/\S+\/data/s);
    expect((await (await box.plan(request))("owner")).stdout).toContain("1 replaced");
  });

  test("a cloud's short-lived token changes nothing in the state, and once it has expired TFK8S_TOKEN destroys", async () => {
    const box = await steps();
    const connection = (token) => ({ ...box.connection, token });
    const sealed = (token) => box.query("seal", { key: "k", connection: JSON.stringify(connection(token)) });
    expect(await sealed("ya29.first")).toEqual(await sealed("ya29.second"));

    await (
      await box.plan()
    )("owner");
    const expired = await box.destroy("owner", { connection: connection("ya29.first") });
    expect(expired.code).toBe(1);
    expect(expired.stderr).toContain("If they have expired, set TFK8S_TOKEN");
    const fresh = await box.destroy("owner", {
      connection: connection("ya29.first"),
      env: { TFK8S_TOKEN: box.cluster.token },
    });
    expect(fresh.stdout).toContain("1 deleted");
  });

  test("a module of another release is refused", async () => {
    const box = await steps();
    expect(await box.query("plan", { format: "2" })).toMatchObject({
      ok: "false",
      error: expect.stringContaining("same release"),
    });
  });
});
