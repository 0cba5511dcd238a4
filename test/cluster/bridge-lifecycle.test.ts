// What goes wrong in the life of a real resource: wrong servers, expired logins, slow deletes and other writers.
import { chmodSync, existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { locateProvider } from "../../src/bridge/plugin/locate.ts";
import { bridged, bridgeProject, SUCCESS, tokenIn } from "../support/bridge.ts";
import { testClock } from "../support/engine.ts";
import { eventually, onCleanup, type Json } from "../support/index.ts";
import { startPostgres } from "../support/postgres.ts";

const DELETE = { deletionPolicy: "Delete" };

describe.concurrent("the bridge", { timeout: 400_000 }, () => {
  test("neither creates again nor forgets what it has not seen since it started", async () => {
    const box = await bridgeProject(["local_file"]);
    const file = (name: string, spec: Json = {}) =>
      bridged("local_file", name, { filename: `${name}.txt`, content: name }, { ...DELETE, ...spec });
    const [kept, doomed, lost, always, never] = [
      ...["kept", "doomed", "lost"].map((name) => file(name)),
      file("always", { replacePolicy: "Always" }),
      file("never", { replacePolicy: "Never" }),
    ];
    /** The files are relative, so another folder plays another account. */
    async function runIn(cwd: string, steps: (output: Json) => Promise<unknown>): Promise<void> {
      const bridge = box.bridge(["--provider", box.folder, "--interval", "1s"], { cwd });
      await steps(bridge.output);
      bridge.child.kill();
      await bridge.done;
    }
    await runIn(".", async () => {
      expect(await box.apply([kept, doomed, lost, always, never])).toMatchObject(SUCCESS);
      box.write({ "never.txt": null, "other/.keep": "" });
      expect(await box.reaches(never, "Vanished")).not.toContain("consent");
    });

    for (const object of [doomed, never]) await box.api.delete(object);
    await runIn("other", async (output) => {
      expect(await box.reaches(kept, "NotFound")).toContain(
        "the real resource 1e61fe1e47593d783345ac78ef213cc0446fd78c",
      );
      expect(await box.reaches(doomed, "NotFound")).toContain("to forget it");
      await box.api.gone(never);
      await box.api.patch(lost, { spec: { consent: tokenIn(await box.reaches(lost, "NotFound")) } });
      await eventually(() => ["lost", "always"].every((name) => existsSync(box.path(`other/${name}.txt`))));
      await eventually(() =>
        expect(output.stderr).toMatch(/lost Vanished: .* finds the real resource [0-9a-f]{40}, so it is created again/),
      );
    });
    expect(existsSync(box.path("other/kept.txt"))).toBe(false);

    await runIn(".", async (output) => {
      await box.reaches(kept, "UpToDate");
      await box.api.gone(doomed);
      expect(output.stderr).not.toContain("kept Created");
      expect(existsSync(box.path("doomed.txt"))).toBe(false);

      // A create that fails leaves the record with the old instance.
      await box.api.patch(kept, { metadata: { annotations: { "bridge.tfk8s.io/paused": "" } } });
      await box.reaches(kept, "Paused");
      box.write({ "kept.txt": null, blocked: "a file, not a folder" });
      await box.api.patch(kept, { spec: { arguments: { filename: "blocked/kept.txt" } } });
      await box.api.patch(kept, { metadata: { annotations: { "bridge.tfk8s.io/paused": null } } });
      await box.reaches(kept, "CreateFailed");
      box.write({ "kept.txt": "kept" });
      await box.reaches(kept, "ReplacementNeeded");
    });
  });

  test("logs in again, leaves ignored arguments alone, says what it keeps correcting, and heeds a last edit", async () => {
    const [box, postgres] = await Promise.all([
      bridgeProject(["postgresql_role", "postgresql_database"]),
      startPostgres(),
    ]);
    // The provider refuses the server's cheap password hashes.
    const setPassword = (text: string) =>
      postgres.sql(`set scram_iterations = 4096; alter role bridge password '${text}'`);
    await postgres.sql("create role bridge superuser login");
    await setPassword("first-Ya71");
    // Like a provider that gets a token when it is configured, this one reads its password once.
    const program = await locateProvider("postgresql", ".", { cwd: box.folder, env: {}, clock: testClock() });
    box.write({
      password: "first-Ya71",
      provider: `#!/bin/sh\nPGUSER=bridge PGPASSWORD=$(cat password) exec '${program}'\n`,
    });
    chmodSync(box.path("provider"), 0o755);
    const { output } = box.bridge(["--provider", "provider", "--interval", "1s"], { env: postgres.env });
    const scaled = bridged(
      "postgresql_role",
      "scaled",
      { name: "scaled", connection_limit: 1 },
      { ignoreChanges: ["connection_limit"] },
    );
    const owner = bridged("postgresql_role", "owner", { name: "owner", skip_reassign_owned: true }, DELETE);
    expect(await box.apply([scaled, owner])).toMatchObject(SUCCESS);

    box.write({ password: "second-Ya72" });
    await setPassword("second-Ya72");
    await postgres.sql("alter role scaled connection limit 9");
    scaled.spec.arguments.login = true;
    // PostgreSQL reports this time in another form.
    const restless = bridged("postgresql_role", "restless", { name: "restless", valid_until: "2099-01-01" });
    expect(await box.apply([scaled, owner, restless])).toMatchObject(SUCCESS);
    expect(await postgres.sql("select rolconnlimit, rolcanlogin from pg_roles where rolname = 'scaled'")).toBe("9|t");
    expect(output.stderr).not.toMatch(/Failed|Error/);
    expect(await box.reaches(restless, "CorrectedEveryPass")).toContain("since valid_until keeps differing");

    await postgres.sql("create table held (); alter table held owner to owner");
    await box.api.delete(owner);
    await box.reaches(owner, "DeleteFailed");
    await box.api.patch(owner, { spec: { arguments: { skip_reassign_owned: false } } });
    await box.api.gone(owner);
    expect(await postgres.sql("select count(*) from pg_roles where rolname = 'owner'")).toBe("0");
  });

  test("serves other objects during a slow delete, reads identities, and passes on warnings", async () => {
    const types = ["kubernetes_namespace_v1", "kubernetes_config_map", "kubernetes_validating_admission_policy_v1"];
    const box = await bridgeProject(types);
    const { output } = box.bridge(["--parallelism", "1"], { env: { KUBE_CONFIG_PATH: box.kubeconfig } });
    const name = `${box.namespace}-slow`;
    const slow = bridged(types[0]!, "slow", { metadata: [{ name }] }, DELETE);
    await box.api.create(slow);
    await box.reaches(slow, "UpToDate");
    await box.api.patch(`ns/${name}`, { metadata: { finalizers: ["example.test/hold"] } });
    onCleanup(() => box.api.patch(`ns/${name}`, { metadata: { finalizers: null } }));
    await box.api.delete(slow);
    await box.reaches(slow, "Deleting");

    const deprecated = bridged(types[1]!, "map", { metadata: [{ name: "map", namespace: box.namespace }] });
    const rules = [{ api_groups: [box.group], api_versions: ["v1"], operations: ["CREATE"], resources: ["widgets"] }];
    const spec = {
      failure_policy: "Ignore",
      audit_annotations: [{ key: "k", value_expression: "'v'" }],
      validations: [{ expression: "true", message: "never" }],
      match_constraints: { resource_rules: rules },
    };
    const policy = bridged(types[2]!, "policy", { metadata: { name: box.namespace }, spec }, DELETE);
    for (const object of [deprecated, policy]) await box.api.create(object);
    expect(await box.reaches(deprecated, "UpToDate")).toMatch(/The provider warns: Deprecated/);
    await box.reaches(policy, "UpToDate");
    await box.api.delete(policy);
    await box.api.gone(policy);
    expect(await box.api.exists(`validatingadmissionpolicy/${box.namespace}`)).toBe(false);
    box.write({ "map.yaml": deprecated });
    expect(await box.tfk8s(["bridge", "check", "-f", "map.yaml"])).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^Warning: KubernetesConfigMap\/map: The provider warns: Deprecated/),
    });

    await eventually(() => output.stderr.includes("/slow StillWorking: The provider has been trying to delete it for"));
    await box.api.patch(slow, { spec: { deletionPolicy: "Keep" } });
    await box.api.gone(slow);
  });
});
