// Replicas, crashes, Secrets and adoption, with providers that need no server.
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { connectOperator } from "../../src/operator/connection.ts";
import { whileLeading, type Term } from "../../src/operator/lease.ts";
import { locateProvider } from "../../src/bridge/plugin/locate.ts";
import { createRedactor } from "../../src/redact/redactor.ts";
import { bridged, bridgeProject, tokenIn } from "../support/bridge.ts";
import { testClock } from "../support/engine.ts";
import { eventually, firstTimes, sandbox, startRelay, type Json } from "../support/index.ts";

const secret = (name: string, stringData: Json) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});
const decoded = ({ data }: Json, key: string) => Buffer.from(data[key], "base64").toString();
function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

describe.concurrent("the bridge", { timeout: 400_000 }, () => {
  test("has one replica act, which records its work before it hands over", async () => {
    const box = await bridgeProject(["local_file"]);
    const file = (name: string) => bridged("local_file", name, { filename: `${name}.txt`, content: "wanted" });
    const relay = await startRelay(box);
    const first = box.bridge([], { env: { KUBECONFIG: relay.kubeconfig } });
    await eventually(() => first.output.stderr.includes("Leading"));
    const program = await locateProvider("local", ".", { cwd: box.folder, env: {}, clock: testClock() });
    box.write({ provider: `#!/bin/sh\necho $$ > provider.pid\nexec '${program}'\n` });
    chmodSync(box.path("provider"), 0o755);
    const second = box.bridge(["--provider", "provider", "--interval", "1s", "--verbose"]);
    await eventually(() => second.output.stderr.includes("Waiting"));

    // It is told to stop between create and record, and the record's write then loses its answer.
    relay.rule = firstTimes(1, ({ method, path }) => method === "PUT" && path.includes("/secrets/"), {
      before: () => first.child.kill(),
      fault: "lose",
    });
    await box.api.create(file("a"));
    expect(await first.done).toMatchObject({ code: 0, stderr: expect.stringContaining("/a Created") });
    await box.reaches(file("a"), "UpToDate");
    await eventually(() => second.output.stderr.includes("/a UpToDate"));
    expect(second.output.stderr).not.toContain("Created");

    const pid = () => Number(box.read("provider.pid"));
    process.kill(pid(), "SIGKILL");
    box.write({ "a.txt": "drifted" });
    await eventually(() => box.read("a.txt") === "wanted");
    expect(second.output.stderr).toContain("ProviderRestarted");

    // A create that fails cleanly is tried again, and says why meanwhile.
    box.write({ blocked: "a file, not a folder" });
    const blocked = bridged(
      "local_file",
      "b",
      { filename: "blocked/b.txt", content: "b" },
      { deletionPolicy: "Delete" },
    );
    await box.api.create(blocked);
    await box.reaches(blocked, "CreateFailed");
    const waited = await box.apply([blocked], "--adopt", "--timeout", "2s");
    expect(waited).toMatchObject({ code: 3, text: expect.stringContaining("not a directory") });
    box.write({ blocked: null });
    await box.reaches(blocked, "UpToDate");
    await box.api.delete(blocked);
    await box.api.gone(blocked);
    expect(existsSync(box.path("blocked/b.txt"))).toBe(false);

    second.child.kill("SIGKILL");
    await eventually(() => !isAlive(pid()));
  });

  test("stops acting before another replica can take the Lease that it cannot renew", async () => {
    const box = await sandbox();
    const [clock, stop, relay] = [testClock(), new AbortController(), await startRelay(box)];
    const terms: Term[] = [];
    const said: string[] = [];
    function replica(server: string): Promise<void> {
      const access = { server, origin: "test", ca: box.cluster.ca, identity: { token: box.cluster.token } };
      const connection = connectOperator(access, {
        cwd: box.folder,
        env: {},
        clock,
        redactor: createRedactor(),
        signal: stop.signal,
      });
      const election = { connection, clock, stop: stop.signal, place: { namespace: box.namespace, name: "lease" } };
      return whileLeading({ ...election, log: ({ reason }) => said.push(reason) }, async (term) => {
        expect(terms.every((earlier) => earlier.isOver())).toBe(true);
        terms.push(term);
        await eventually(() => term.isOver());
      }).finally(() => connection.close());
    }
    const first = replica(relay.url);
    await eventually(() => terms.length === 1);
    relay.rule = () => ({ answer: { status: 403 } });
    const second = replica(box.cluster.url);
    await eventually(() => said.includes("Waiting"));
    await eventually(() => (clock.advance(1000), terms.length === 2));
    expect(said).toContain("LeaseLost");
    stop.abort();
    await Promise.all([first, second]);
  });

  test("keeps secrets out of objects, status and logs, and out of Secrets that are not its own", async () => {
    const box = await bridgeProject(["local_sensitive_file"]);
    const bridge = box.bridge(["--verbose"]);
    const inline = await box.apply([
      bridged("local_sensitive_file", "inline", { filename: "x", content: "inline-Vb55" }),
    ]);
    expect(inline).toMatchObject({ code: 1, text: expect.stringContaining("spec.argumentsFrom") });
    expect(inline.text).not.toContain("Vb55");

    const argumentsFrom = ["content", "file_permission"].map((key) => ({
      path: key,
      secretKeyRef: { name: "input", key },
    }));
    const file = bridged(
      "local_sensitive_file",
      "key",
      { filename: "key.txt" },
      { argumentsFrom, writeSecret: "taken" },
    );
    await box.api.create(secret("taken", { theirs: "yes" }));
    await box.apply([file], "--no-wait");
    expect(await box.reaches(file, "SecretMissing")).toBe("The Secret input does not exist.");
    const invalid = await box.apply([file, secret("input", { content: "text-Rr19k", file_permission: "q9z" })]);
    expect(invalid).toMatchObject({
      code: 1,
      text: expect.stringContaining("file_permission: its reason is not shown"),
    });

    await box.api.patch("secret/input", { stringData: { file_permission: "0600" } });
    await box.reaches(file, "SecretTaken");
    expect(Object.keys((await box.api.get("secret/taken")).data)).toEqual(["theirs"]);
    await box.api.delete("secret/taken");
    await box.reaches(file, "UpToDate");
    expect(box.read("key.txt")).toBe("text-Rr19k");
    const hash = decoded(await box.api.get("secret/taken"), "content_sha256");
    const shown = JSON.stringify([await box.api.get(file), await box.api.list("event"), bridge.output, invalid]);
    expect(shown).not.toMatch(new RegExp(`Rr19k|q9z|${hash}`));
  });

  test("stalls on what a failed create left, and on one whose outcome is unknown, until each has its consent", async () => {
    const box = await bridgeProject(["kubernetes_service_v1"]);
    const relay = await startRelay(box);
    const env = { KUBE_CONFIG_PATH: box.kubeconfig, KUBECONFIG: relay.kubeconfig };
    const first = box.bridge([], { env });
    // It dies once it has marked the record, before the provider hears of anything.
    relay.rule = firstTimes(1, ({ method, path }) => method === "POST" && path.endsWith("/secrets"), {
      after: () => first.child.kill("SIGKILL"),
    });
    // Nothing gives out addresses here, so the provider makes the Service and then times out.
    const spec = [{ type: "LoadBalancer", port: [{ port: 80 }] }];
    const args = { metadata: [{ name: "web", namespace: box.namespace }], spec, timeouts: { create: "5s" } };
    const service = bridged("kubernetes_service_v1", "web", args);
    await box.api.create(service);
    await first.done;
    await box.dropLease();
    box.bridge([], { env });
    const retry = tokenIn(await box.reaches(service, "CreateInterrupted"));
    expect(await box.api.exists("service/web")).toBe(false);

    await box.api.patch(service, { spec: { consent: retry } });
    const stale = tokenIn(await box.reaches(service, "Tainted"));
    const { uid } = (await box.api.get("service/web")).metadata;
    // A token stands for the arguments too.
    await box.api.patch(service, {
      spec: { consent: stale, arguments: { wait_for_load_balancer: false, timeouts: null } },
    });
    const consent = tokenIn(await box.reaches(service, "Tainted"));
    expect((await box.api.get("service/web")).metadata.uid).toBe(uid);
    await box.api.patch(service, { spec: { consent } });
    await box.reaches(service, "UpToDate");
    expect((await box.api.get("service/web")).metadata.uid).not.toBe(uid);
  });

  test("adopts from Terraform with no change, and opens records of format 1", async () => {
    const box = await bridgeProject(["random_password", "random_integer"]);
    const range = { min: 9007199254740993n, max: 9007199254740999n };
    box.write({
      "main.tf": `resource "random_password" "db" {\n for_each = toset(["a", "b"])\n length = 20\n special = false\n}\nresource "random_integer" "big" {\n min = ${range.min}\n max = ${range.max}\n}\n`,
    });
    await box.terraform(["apply", "-auto-approve"]);
    const state = box.read("terraform.tfstate");
    const adopt = (...operands: string[]) =>
      box.tfk8s(["bridge", "adopt", ...operands, ...box.namespaces, "--from-tfstate"]);
    expect((await adopt("random_password.db", "a")).stderr).toContain('Did you mean random_password.db["a"]?');
    expect(await box.succeed(adopt('random_password.db["a"]', "RandomPassword/a"))).toContain("terraform state rm");
    expect((await adopt('random_password.db["b"]', "a")).stderr).toContain("It already stands for a resource");
    await box.succeed(adopt("random_integer.big", "big"));
    await box.succeed(adopt("random_integer.big", "old"));
    await box.succeed(adopt("random_integer.big", "new"));
    const attributes = '{"id":"4","keepers":null,"max":9,"min":1,"result":4,"seed":null}';
    for (const [name, format] of [
      ["old", 1],
      ["new", 2],
    ]) {
      const record = { format, type: "random_integer", nonce: "00", instance: { schemaVersion: 0, attributes } };
      const stored = (await box.records()).find(({ metadata }) => metadata.name.includes(`.${name}.`));
      await box.api.patch(stored, { data: { "record.json.gz": gzipSync(JSON.stringify(record)).toString("base64") } });
    }

    box.bridge();
    const password = bridged("random_password", "a", { length: 20 }, { writeSecret: "a" });
    await box.api.create(password);
    expect(tokenIn(await box.reaches(password, "ReplacementNeeded"))).toBeDefined();
    await box.api.patch(password, { spec: { arguments: { special: false } } });
    await box.reaches(password, "UpToDate");
    const stdin = `{apiVersion: random.tfk8s.io/v1alpha1, kind: RandomInteger, metadata: {name: big}, spec: {writeSecret: big, arguments: {min: ${range.min}, max: ${range.max}}}}`;
    await box.succeed(box.tfk8s(["apply", "-f", "-", "--name", "big", "--context", "test"], { stdin }));
    expect(state).toContain(`"result": "${decoded(await box.api.get("secret/a"), "result")}"`);
    expect(state).toContain(`"result": ${decoded(await box.api.get("secret/big"), "result")},`);
    expect(box.read("terraform.tfstate")).toBe(state);

    const [old, newer] = ["old", "new"].map((name) =>
      bridged("random_integer", name, { min: 1, max: 9 }, { writeSecret: name }),
    );
    for (const object of [old, newer]) await box.api.create(object);
    await box.reaches(old, "UpToDate");
    expect(decoded(await box.api.get("secret/old"), "result")).toBe("4");
    expect(await box.reaches(newer, "RecordUnreadable")).toContain("newer tfk8s");
  });

  test("doubts the ID of an import that would be replaced, and passes on nothing of it until it matches", async () => {
    const box = await bridgeProject(["random_integer"]);
    box.bridge();
    const number = bridged("random_integer", "a", { min: 1, max: 99 }, { importId: "7,1,9", writeSecret: "a" });
    await box.api.create(number);
    expect(await box.reaches(number, "ReplacementNeeded")).toContain("Check spec.importId");
    expect(await box.api.exists(secret("a", {}))).toBe(false);
    await box.api.patch(number, { spec: { importId: "42,1,99" } });
    await box.reaches(number, "UpToDate");
    expect(decoded(await box.api.get("secret/a"), "result")).toBe("42");
  });

  test("is waited for from the start, and no prune reaches a real resource without consent", async () => {
    const box = await bridgeProject(["random_pet"]);
    const pet = (name: string, deletionPolicy: string, metadata: Json = {}) => ({
      ...bridged("random_pet", name, {}, { deletionPolicy }),
      metadata: { name, ...metadata },
    });
    const map = (name: string) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
    const stay = ["a", "b", "c"].map(map);
    const unanswered = await box.apply([...stay, pet("kept", "Keep")], "--timeout", "2s");
    expect(unanswered).toMatchObject({ code: 3, text: expect.stringContaining("no tfk8s bridge has answered yet") });
    expect(await box.apply(stay)).toMatchObject({ code: 0 });

    const inner = { apiVersion: "v1", kind: "Namespace", metadata: { name: `${box.namespace}-inner` } };
    await box.apply([...stay, map("owner"), inner]);
    const { uid } = (await box.api.get("configmap/owner")).metadata;
    await box.api.create(
      pet("owned", "Delete", {
        ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid, controller: true }],
      }),
    );
    await box.api.create(pet("inside", "Delete", { namespace: inner.metadata.name }));
    expect(await box.apply([...stay, inner])).toMatchObject({
      code: 1,
      text: expect.stringMatching(/needs your consent.*RandomPet\/\S+\/owned/),
    });
    expect(await box.apply([...stay, map("owner")])).toMatchObject({
      code: 1,
      text: expect.stringMatching(/needs your consent.*RandomPet\/\S+\/inside/),
    });

    const all = [...stay, map("owner"), inner];
    const failing = box.apply([...all, pet("fresh", "Delete")], "--rollback-on-failure");
    const condition = (type: string, status: string) => ({
      type,
      status,
      observedGeneration: 1,
      message: "It broke.\nMend it.",
    });
    await eventually(() =>
      box.api.setStatus(pet("fresh", ""), { conditions: [condition("Ready", "False"), condition("Stalled", "True")] }),
    );
    const rolledBack = await failing;
    expect(rolledBack.text).toMatch(/It broke\..*Mend it\./);
    expect(rolledBack.text).toContain("It stays in the stack");
    const rollback = await box.tfk8s(["rollback", "--name", "shop", "--context", "test", "--yes"]);
    expect(rollback).toMatchObject({ code: 1, stderr: expect.stringContaining("needs your consent") });
    const destroy = await box.tfk8s(["destroy", "--name", "shop", "--context", "test"]);
    expect(destroy.stderr).toContain(`The data in RandomPet/${box.namespace}/fresh will be lost`);

    // Its policy changes between the plan and the prune.
    await box.api.patch(pet("fresh", ""), { spec: { deletionPolicy: "Keep" } });
    const before = () => box.api.patch(pet("fresh", ""), { spec: { deletionPolicy: "Delete" } });
    const relay = await startRelay(
      box,
      firstTimes(1, ({ write, path }) => write && path.endsWith("/fresh"), { before }),
    );
    expect(await box.apply(all, "--kubeconfig", relay.kubeconfig)).toMatchObject({
      code: 1,
      text: expect.stringContaining("which the plan did not show"),
    });
    expect(await box.api.exists(pet("fresh", ""))).toBe(true);
    await box.api.delete(inner);
  });
});
