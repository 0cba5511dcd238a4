import { describe, expect, test } from "vitest";
import {
  annotated,
  claim,
  configMap,
  crd,
  customResource,
  eventually,
  firstTimes,
  inNamespace,
  manifest,
  namespace,
  startRelay,
  statefulSet,
  uniqueName,
} from "../support/index.ts";
import { expectStanding, KEEP, noteOn, project, refused, succeeds, type Project } from "./stack-support.ts";

describe.concurrent("a StatefulSet that deletes its claims", () => {
  const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim("data").spec }];
  const set = (name: string, serviceName = "old", whenDeleted = "Delete") =>
    statefulSet(
      name,
      {},
      { spec: { serviceName, volumeClaimTemplates, persistentVolumeClaimRetentionPolicy: { whenDeleted } } },
    );
  const isOwned = async ({ api }: Project, name: string) =>
    (await api.get(`pvc/data-${name}-0`)).metadata.ownerReferences !== undefined;
  const mark = ({ api }: Project) => api.patch("pvc/data-db-0", { metadata: { annotations: KEEP } });

  async function withSets(...names: string[]) {
    const box = await project();
    await succeeds(
      box.apply(
        names.map((name) => set(name)),
        "--no-wait",
      ),
    );
    for (const name of names) await eventually(() => isOwned(box, name));
    return box;
  }

  test("names them, and stays if one has a keep mark", async () => {
    const box = await withSets("db", "cache");
    await mark(box);

    const outcome = await succeeds(box.destroy());
    expect(outcome.did).toEqual(["delete StatefulSet/cache", "keep StatefulSet/db"]);
    expect(noteOn(outcome, "cache")).toBe(`with PersistentVolumeClaim/${box.namespace}/data-cache-0`);
    expect(noteOn(outcome, "db")).toContain("data-db-0, marked to be kept");
    await expectStanding(box, "pvc/data-db-0");
  });

  test("names them when it is replaced, which a keep mark forbids until --allow-delete names it", async () => {
    const box = await withSets("db");
    const change = [[set("db", "new")], "--no-wait", "--replace", "sts/db"] as const;
    const data = `PersistentVolumeClaim/${box.namespace}/data-db-0`;
    expect(noteOn(await succeeds(box.plan(change[0], "--replace", "sts/db")), "db")).toBe(
      `spec.serviceName cannot be changed in place, so it is deleted with ${data}`,
    );

    await mark(box);
    const cause = `It is not replaced, because that would delete ${data}, marked to be kept.`;
    await refused(box.plan(change[0], "--replace", "sts/db"), cause);
    const refusal = await refused(box.apply(...change), cause, "whenDeleted: Retain");
    await expectStanding(box, "pvc/data-db-0");
    expect((await succeeds(box.paste(refusal))).did).toEqual(["replace StatefulSet/db"]);
  });

  test("is not replaced from a saved plan that did not show one of them", async () => {
    const box = await withSets("db");
    const change = [[set("db", "new")], "--replace", "sts/db"] as const;
    await succeeds(box.plan(...change, "--out", "saved"));
    const { ownerReferences } = (await box.api.get("pvc/data-db-0")).metadata;
    await box.api.create(claim("later", { metadata: { ownerReferences } }));
    await refused(box.apply(...change, "--plan", "saved"), "The pending changes differ");
  });

  test("is replaced with its claims left standing once it retains them", async () => {
    const box = await withSets("db");
    const { uid } = (await mark(box)).metadata;
    await succeeds(box.apply([set("db", "old", "Retain")]));
    await eventually(async () => !(await isOwned(box, "db")));
    await succeeds(box.apply([set("db", "new", "Retain")], "--replace", "sts/db"));
    expect((await box.api.get("pvc/data-db-0")).metadata.uid).toBe(uid);
    await expectStanding(box, "pvc/data-db-0");
  });

  test.for(["replaced", "destroyed"])("is not %s if a claim gets its keep mark after the plan", async (fate) => {
    const box = await withSets("db");
    const takesLock = ({ write, path }) => write && path.includes("/configmaps");
    const relay = await startRelay(box, firstTimes(1, takesLock, { before: () => mark(box) }));
    const flags = ["--kubeconfig", relay.kubeconfig];
    if (fate === "destroyed") expect((await succeeds(box.destroy(...flags))).did).toEqual(["keep StatefulSet/db"]);
    else await refused(box.apply([set("db", "new")], "--replace", "sts/db", ...flags), "data-db-0, marked to be kept");
    await expectStanding(box, "statefulset/db");
  });
});

describe.concurrent("a marked claim outlives", () => {
  const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim("data").spec }];
  const db = (spec, persistentVolumeClaimRetentionPolicy) =>
    statefulSet("db", {}, { spec: { ...spec, volumeClaimTemplates, persistentVolumeClaimRetentionPolicy } });
  const mark = ({ api }: Project, name: string) => api.patch(`pvc/${name}`, { metadata: { annotations: KEEP } });

  test("a StatefulSet that says Retain now, but still owns it from before it was scaled down", async () => {
    const box = await project();
    const stays = configMap("stays");
    await succeeds(box.apply([stays, db({ replicas: 2 }, { whenDeleted: "Delete" })]));
    await eventually(async () => (await box.api.get("pvc/data-db-1")).metadata.ownerReferences !== undefined);
    await succeeds(box.apply([stays, db({ replicas: 1 }, { whenDeleted: "Delete" })]));
    await box.api.gone("pod/db-1");
    await succeeds(box.apply([stays, db({ replicas: 1 }, { whenDeleted: "Retain" })]));

    const changed = db({ replicas: 1, serviceName: "new" }, { whenDeleted: "Retain" });
    const data = `PersistentVolumeClaim/${box.namespace}/data-db-1`;
    await refused(box.apply([stays]), "needs your consent", `StatefulSet/${box.namespace}/db with ${data}`);
    await refused(box.apply([stays, annotated(changed, { "tfk8s.io/replace": "true" })]), data, "is not enough");
    await mark(box, "data-db-1");
    await refused(box.apply([stays, changed], "--replace", "sts/db"), `${data}, marked`, "metadata.ownerReferences");
    expect((await succeeds(box.destroy())).did).toEqual(["delete ConfigMap/stays", "keep StatefulSet/db"]);
    await expectStanding(box, "pvc/data-db-1");
  });

  test("a scaling down under whenScaled: Delete, which names the claims that it takes", async () => {
    const box = await project();
    const scaled = (replicas: number, whenScaled = "Delete") => [db({ replicas }, { whenScaled })];
    await succeeds(box.apply(scaled(3)));
    await mark(box, "data-db-1");
    const { result } = await succeeds(box.apply(scaled(2)));
    expect(result.changes[0].note).toBe(`scaling down deletes PersistentVolumeClaim/${box.namespace}/data-db-2`);

    await refused(box.apply(scaled(0)), "It is not scaled down", "data-db-1, marked to be kept", "whenScaled: Retain");
    await succeeds(box.apply(scaled(0, "Retain")));
    await expectStanding(box, "pvc/data-db-1");
  });

  test("a change to whenScaled: Delete while its Pod is still terminating", async () => {
    const box = await project();
    await succeeds(box.apply([db({ replicas: 2 }, { whenScaled: "Retain" })]));
    await mark(box, "data-db-1");
    await box.api.patch("pod/db-1", { metadata: { finalizers: ["example.test/hold"] } });
    await succeeds(box.apply([db({ replicas: 1 }, { whenScaled: "Retain" })], "--no-wait"));
    await refused(box.apply([db({ replicas: 1 }, { whenScaled: "Delete" })]), "data-db-1, marked to be kept");
    await box.api.patch("pod/db-1", { metadata: { finalizers: null } });
  });

  test("the end of a patch that had scaled someone else's StatefulSet up", async () => {
    const box = await project();
    await box.api.create(db({ replicas: 1 }, { whenScaled: "Delete" }));
    const patch = annotated(manifest("apps/v1", "StatefulSet", "db", { spec: { replicas: 2 } }), {
      "tfk8s.io/mode": "patch",
    });
    await succeeds(box.apply([patch]));
    const data = `PersistentVolumeClaim/${box.namespace}/data-db-1`;
    expect(noteOn(await succeeds(box.plan([configMap("other")])), "db")).toContain(`scaling down deletes ${data}`);
    await mark(box, "data-db-1");
    expect(noteOn(await succeeds(box.destroy()), "db")).toBe(`it would take along ${data}, marked to be kept`);
    expect((await box.api.get("statefulset/db")).spec.replicas).toBe(2);
  });

  /** A stack with a CRD and one object of it, which owns the claim "data". */
  async function withOperatorsClaim(scope: string) {
    const box = await project();
    const definition = crd(box.group, "Widget", { spec: { scope } });
    const database = annotated(customResource(definition, "db"), { "tfk8s.io/wait": "none" });
    await succeeds(box.apply([definition, database]));
    const [{ apiVersion, kind, metadata }] = (await box.api.send("GET", `/apis/${box.group}/v1/widgets`)).items;
    const ownerReferences = [{ apiVersion, kind, name: "db", uid: metadata.uid }];
    await box.api.create(claim("data", { metadata: { ownerReferences } }));
    return { box, definition, database, data: `PersistentVolumeClaim/${box.namespace}/data` };
  }

  test.for(["Namespaced", "Cluster"])("a custom resource of scope %s that owns it", async (scope) => {
    const { box, definition, data } = await withOperatorsClaim(scope);
    await refused(box.apply([definition]), "an owner of claims", `/db with ${data}`);
    await mark(box, "data");
    expect((await succeeds(box.destroy())).did).toEqual([
      `keep CustomResourceDefinition/widgets.${box.group}`,
      "keep Widget/db",
    ]);
    await expectStanding(box, "pvc/data");
  });

  test("the CRD of its owner, which names it as a loss while it is unmarked", async () => {
    const { box, database, data } = await withOperatorsClaim("Namespaced");
    const changed = [crd(box.group, "Widget", { spec: { scope: "Cluster" } }), database];
    const replace = () => box.apply(changed, "--replace", `crd/widgets.${box.group}`);
    await refused(replace(), `with ${data}`, "To keep them, undo the change.");
    await mark(box, "data");
    await refused(replace(), `${data}, marked to be kept`);
    await succeeds(box.forget("widget/db"));
    expect((await succeeds(box.destroy())).did).toEqual([`keep CustomResourceDefinition/widgets.${box.group}`]);
    await expectStanding(box, "pvc/data");
  });

  test("the prune of its Namespace, in a later run than the one that kept it", async () => {
    const box = await project();
    const [name, stays] = [uniqueName(), configMap("stays")];
    const data = inNamespace(annotated(claim("data"), KEEP), name);
    await succeeds(box.apply([stays, namespace(name), data], "--no-wait"));
    await succeeds(box.apply([stays, namespace(name)]));
    const outcome = await succeeds(box.apply([stays]));
    expect(noteOn(outcome, name)).toBe(`it still holds PersistentVolumeClaim/${name}/data`);
    await expectStanding(box, `ns/${name}`);
  });
});

test.concurrent("a CRD is not replaced while one of its objects has a keep mark", async () => {
  const box = await project();
  const widget = annotated(customResource(crd(box.group), "precious"), { ...KEEP, "tfk8s.io/wait": "none" });
  await succeeds(box.apply([crd(box.group), widget]));
  const changed = [crd(box.group, "Widget", { spec: { scope: "Cluster" } }), widget];
  const { result } = await refused(
    box.apply(changed, "--replace", `crd/widgets.${box.group}`),
    "precious, marked to be kept",
  );
  expect(result.errors.map(({ command }) => command)).toEqual([
    expect.stringContaining(`--allow-delete CustomResourceDefinition/widgets.${box.group}`),
  ]);
  await expectStanding(box, `widget.${box.group}/precious`);
});
