// The bridge against a real PostgreSQL, through tfk8s apply.
import { loadAll } from "js-yaml";
import { beforeAll, describe, expect, test } from "vitest";
import { bridged, bridgeProject, tokenIn } from "../support/bridge.ts";
import { eventually, startRelay, type Json } from "../support/index.ts";
import { startPostgres, type Postgres } from "../support/postgres.ts";

let postgres: Postgres;
beforeAll(async () => void (postgres = await startPostgres()));

const secret = (name: string, stringData: Json) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});
const from = (path: string, name: string, key: string) => ({ argumentsFrom: [{ path, secretKeyRef: { name, key } }] });
const decoded = ({ data }: Json, key: string) => Buffer.from(data[key], "base64").toString();
const oidOf = (database: string) => postgres.sql(`select oid from pg_database where datname = '${database}'`);
const DELETE = { deletionPolicy: "Delete" };

describe.concurrent("the bridge", { timeout: 400_000 }, () => {
  test("manages a role and a database with just the program and the rights that its manifests give", async () => {
    const types = ["postgresql_role", "postgresql_database"];
    const box = await bridgeProject(types);
    const printed = await box.succeed(
      box.tfk8s(["bridge", "manifests", ...types, ...box.namespaces, "--interval", "1s"]),
    );
    const objects: Json[] = loadAll(printed);
    const deployment = objects.pop();
    for (const object of objects) await box.api.create(object);
    await box.api.create({ ...deployment, spec: { ...deployment.spec, replicas: 0 } });

    // No container runs here, so the Pod's commands run on this machine, as its service account.
    const { initContainers, containers, serviceAccountName } = deployment.spec.template.spec;
    for (const { data = {}, binaryData = {} } of objects) {
      for (const key in data) box.write({ [`work/${key}`]: data[key] });
      for (const key in binaryData) box.write({ [`files/${key}`]: Buffer.from(binaryData[key], "base64") });
    }
    const inPod = (command: string[]) =>
      command
        .slice(1)
        .map((word) => word.replace(/^\/(work|files)/, `${box.folder}/$1`).replace(":8080", "127.0.0.1:0"));
    await box.terraform(["init", "-lockfile=readonly", `-plugin-dir=${box.path(".terraform/providers")}`], {
      cwd: "work",
    });
    await box.succeed(box.run("node", inPod(initContainers[1].command), { cwd: "work" }));
    const account = `/api/v1/namespaces/${box.stateNamespace}/serviceaccounts/${serviceAccountName}`;
    const { token } = (await box.api.send("POST", `${account}/token`, { spec: {} })).status;
    const relay = await startRelay(box);
    const env = { ...postgres.env, KUBECONFIG: box.cluster.writeKubeconfig({ token, url: relay.url }) };
    const running = box.run("node", inPod(containers[0].command), { cwd: "work", env });
    void running.then(({ code, stderr }) => code && console.error(stderr));

    const password = secret("password", { value: "first-Hq72mv" });
    const role = bridged(
      "postgresql_role",
      "shop",
      { name: "shop", login: true },
      { ...from("password", "password", "value"), writeSecret: "role", ...DELETE },
    );
    const database = bridged(
      "postgresql_database",
      "shop",
      { name: "shop" },
      { ...from("owner", "role", "name"), ...DELETE },
    );
    const all = [password, role, database];
    expect(await box.apply(all)).toMatchObject({ code: 0 });
    expect(await postgres.sql("select current_user", { PGUSER: "shop", PGPASSWORD: "first-Hq72mv" })).toBe("shop");
    expect(await postgres.sql("select datdba::regrole from pg_database where datname = 'shop'")).toBe("shop");
    expect(decoded(await box.api.get("secret/role"), "login")).toBe("true");

    // An update, a new password, and drift.
    role.spec.arguments.connection_limit = 7;
    role.spec.writeSecret = database.spec.argumentsFrom[0].secretKeyRef.name = "renamed";
    expect(await box.apply(all)).toMatchObject({ code: 0 });
    password.stringData.value = "second-Lp03zd";
    expect(await box.apply(all)).toMatchObject({ code: 0 });
    expect(await postgres.sql("select 1", { PGUSER: "shop", PGPASSWORD: "second-Lp03zd" })).toBe("1");
    expect(await box.api.exists("secret/role")).toBe(false);
    await postgres.sql("alter role shop connection limit 99");
    await eventually(
      async () => (await postgres.sql("select rolconnlimit from pg_roles where rolname = 'shop'")) === "7",
    );

    role.spec.arguments.connection_limit = -5;
    const invalid = await box.apply(all);
    expect(invalid.code).toBe(1);
    expect(invalid.text).toMatch(
      /PostgresqlRole\/\S+\/shop.*The provider finds it invalid: .*connection_limit.*at least \(-1\)/,
    );
    role.spec.arguments.connection_limit = 7;

    // PostgreSQL reports POSIX as C, so this asks for a replacement for ever. One consent gives one.
    const first = await oidOf("shop");
    database.spec.arguments.lc_collate = "POSIX";
    const stalled = await box.apply(all);
    expect(stalled.code).toBe(1);
    expect(stalled.text).toContain("The provider cannot change lc_collate in place.");
    expect(await oidOf("shop")).toBe(first);
    database.spec.consent = tokenIn(stalled.text);
    await box.apply(all);
    await eventually(async () => expect(tokenIn((await box.ready(database)).message)).not.toBe(database.spec.consent));
    expect([first, ""]).not.toContain(await oidOf("shop"));
    expect(postgres.count('DROP DATABASE "shop"')).toBe(1);
    database.spec.arguments.lc_collate = "C";
    expect(await box.apply(all)).toMatchObject({ code: 0 });

    await postgres.sql("drop database shop with (force)");
    await eventually(async () => (await oidOf("shop")) !== "");
    const events = await box.api.list("event");
    expect(events.map(({ reason }) => reason)).toEqual(
      expect.arrayContaining(["Created", "Updated", "DriftCorrected", "InvalidArguments", "Replaced", "Vanished"]),
    );
    expect(JSON.stringify([events, await box.api.get(role), invalid, stalled])).not.toMatch(/Hq72mv|Lp03zd|Zq81xKw/);

    const pruning = await box.apply([password, role]);
    expect(pruning.code).toBe(1);
    expect(pruning.text).toContain("takes its real resource along");
    expect(await oidOf("shop")).not.toBe("");
    // The input Secret goes at the same time.
    await box.succeed(box.tfk8s(["destroy", "--name", "shop", "--context", "test", "--yes"]));
    expect(await postgres.sql("select count(*) from pg_roles where rolname = 'shop'")).toBe("0");
    expect(await oidOf("shop")).toBe("");
    await eventually(async () => expect(await box.records()).toEqual([]));
    expect(relay.requests.filter(({ status }) => status === 403)).toEqual([]);
    for (const object of objects) await box.api.delete(object);
  });

  test("goes on from wherever it was killed, and never creates twice", async () => {
    const box = await bridgeProject(["postgresql_database"]);
    const database = bridged("postgresql_database", "db", { name: "killed" }, { ...DELETE, writeSecret: "db" });
    const relay = await startRelay(box);
    let kills = 0;

    /** Each bridge gets one write through, and is killed as it sends the next. */
    async function untilDone(isDone: () => Promise<boolean>): Promise<void> {
      for (let done = false; !done;) {
        let writes = 0;
        await box.dropLease();
        const bridge = box.bridge([], { env: { ...postgres.env, KUBECONFIG: relay.kubeconfig } });
        relay.rule = ({ write, path }) => {
          if (!write || /leases|events/.test(path) || ++writes < 2) return undefined;
          return { before: () => (kills++, bridge.child.kill("SIGKILL")), fault: "reset" };
        };
        await eventually(
          async () => (done = await isDone()) || bridge.child.signalCode !== null || bridge.child.exitCode !== null,
        );
        bridge.child.kill("SIGKILL");
        expect((await bridge.done).code, bridge.output.stderr).toBeNull();
      }
    }
    async function step(spec: Json, reason: string): Promise<string> {
      await box.api.patch(database, { spec });
      await untilDone(async () => (await box.ready(database)).reason === reason);
      return (await box.ready(database)).message;
    }

    await box.api.create(database);
    expect(await step({}, "CreateInterrupted")).toContain("set spec.importId");
    const oid = await oidOf("killed");
    await step({ importId: "killed" }, "UpToDate");
    await step({ importId: null, arguments: { connection_limit: 3 } }, "UpToDate");
    expect(decoded(await box.api.get("secret/db"), "connection_limit")).toBe("3");
    expect([await oidOf("killed"), postgres.count('CREATE DATABASE "killed"')]).toEqual([oid, 1]);

    const consent = tokenIn(await step({ arguments: { encoding: "LATIN1" } }, "ReplacementNeeded"));
    await step({ consent }, "CreateInterrupted");
    await step({ importId: "killed" }, "UpToDate");
    expect(await postgres.sql("select pg_encoding_to_char(encoding) from pg_database where datname = 'killed'")).toBe(
      "LATIN1",
    );
    expect([postgres.count('CREATE DATABASE "killed"'), postgres.count('DROP DATABASE "killed"')]).toEqual([2, 1]);

    await box.api.delete(database);
    await untilDone(async () => !(await box.api.exists(database)));
    expect(await oidOf("killed")).toBe("");
    expect(kills).toBeGreaterThan(10);
  });

  test("changes and destroys nothing that it has imported, until that matches or there is consent", async () => {
    const box = await bridgeProject(["postgresql_role"]);
    await postgres.sql("create role theirs connection limit 5; create role meant connection limit 6");
    const bridge = box.bridge([], { env: postgres.env });
    const limits = () =>
      postgres.sql("select array_agg(rolconnlimit order by oid) from pg_roles where rolname in ('theirs', 'meant')");
    const spec = { importId: "theirs", ...DELETE };
    const [role, mistake] = ["role", "mistake"].map((name) =>
      bridged("postgresql_role", name, { name: "meant", connection_limit: 7 }, spec),
    );
    for (const object of [role, mistake]) await box.api.create(object);
    for (const object of [role, mistake]) expect(await box.reaches(object, "ImportedDiffers")).toContain("name");
    await box.api.delete(mistake);
    await box.api.gone(mistake);

    await box.api.patch(role, { spec: { importId: "meant" } });
    const message = await box.reaches(role, "ImportedDiffers");
    expect([message, await limits()]).toEqual([expect.stringContaining("in connection_limit."), "{5,6}"]);
    await box.api.patch(role, { spec: { consent: tokenIn(message), deletionPolicy: "Keep" } });
    await box.reaches(role, "UpToDate");
    expect(await limits()).toBe("{5,7}");
    bridge.child.kill();
    await bridge.done;
  });

  test("destroys nothing under Keep or with its CRD, and finds its record again", async () => {
    const box = await bridgeProject(["postgresql_schema"]);
    const { PGHOST, PGPORT, PGPASSWORD } = postgres.env;
    box.write({
      "pg.hcl": `provider "postgresql" {\n  host = "${PGHOST}"\n  port = "${PGPORT}"\n  password = "${PGPASSWORD}"\n  sslmode = "disable"\n}\n`,
    });
    const bridge = box.bridge(["--config", "pg.hcl", "--interval", "1s"]);
    const kept = bridged("postgresql_schema", "kept", { name: "kept", if_not_exists: false });
    const doomed = bridged("postgresql_schema", "doomed", { name: "doomed", drop_cascade: true }, DELETE);
    const schemas = () => postgres.sql("select string_agg(oid::text, ' ' order by oid) from pg_namespace");
    async function createBoth(): Promise<void> {
      for (const object of [kept, doomed]) await box.api.create(object);
      for (const object of [kept, doomed]) await box.reaches(object, "UpToDate");
    }
    await createBoth();
    const before = await schemas();

    await box.api.delete(kept);
    // Another object of that name neither renames what was kept nor takes it along.
    const namesake = bridged("postgresql_schema", "kept", { name: "scratch" }, DELETE);
    await box.api.create(namesake);
    expect(await box.reaches(namesake, "KeptDiffers")).toContain("An earlier object of this name left a resource");
    await box.api.delete(namesake);
    await box.api.gone(namesake);
    await box.api.delete("crd/postgresqlschemas.postgresql.tfk8s.io");
    await box.api.gone("crd/postgresqlschemas.postgresql.tfk8s.io");
    expect(await schemas()).toBe(before);
    await box.installCrds();
    await createBoth();
    expect([await schemas(), postgres.count('CREATE SCHEMA "kept"')]).toEqual([before, 1]);

    // A field that the CRD loses must not be taken for one that was unset.
    const path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/arguments/properties/drop_cascade";
    await box.api.patch("crd/postgresqlschemas.postgresql.tfk8s.io", [{ op: "remove", path }], { type: "json" });
    await box.reaches(doomed, "ArgumentsPruned");

    await box.api.delete((await box.records()).find(({ metadata }) => metadata.name.includes(".kept.")));
    expect(await box.reaches(kept, "RecordMissing")).toContain("--state-namespace");
    await box.api.patch(kept, { spec: { importId: "postgres.kept" } });
    await box.reaches(kept, "UpToDate");
    expect(postgres.count('CREATE SCHEMA "kept"')).toBe(1);

    bridge.child.kill();
    expect(await bridge.done).toMatchObject({ code: 0, stderr: expect.not.stringContaining(PGPASSWORD) });
    await box.api.patch(doomed, { metadata: { finalizers: null } });
    await box.api.delete("crd/postgresqlschemas.postgresql.tfk8s.io");
  });
});
