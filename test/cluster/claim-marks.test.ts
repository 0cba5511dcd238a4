import { describe, expect, test } from "vitest";
import {
  annotated,
  claim,
  configMap,
  crd,
  customResource,
  eventually,
  manifest,
  statefulSet,
} from "../support/index.ts";
import { expectStanding, KEEP, noteOn, project, refused, succeeds, type Project } from "./stack-support.ts";

const stays = configMap("stays");
const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim("data").spec }];
const db = (replicas: number, policy: object = { whenDeleted: "Delete", whenScaled: "Delete" }) =>
  statefulSet("db", {}, { spec: { replicas, volumeClaimTemplates, persistentVolumeClaimRetentionPolicy: policy } });
const unwaited = (object) => annotated(object, { "tfk8s.io/wait": "none" });
const patch = (marks) =>
  unwaited(annotated(manifest("v1", "PersistentVolumeClaim", "data-db-1"), { "tfk8s.io/mode": "patch", ...marks }));
const own = unwaited(claim("data-db-1"));
const markOn = async ({ api }: Project, name = "data-db-1") =>
  (await api.get(`pvc/${name}`)).metadata.annotations?.["tfk8s.io/keep"];

async function withSet(...others) {
  const box = await project();
  await succeeds(box.apply([stays, db(2), ...others]));
  await eventually(async () => (await box.api.get("pvc/data-db-1")).metadata.ownerReferences !== undefined);
  return box;
}

describe.concurrent("a keep mark in a patch", () => {
  test.for([KEEP, { "helm.sh/resource-policy": "keep" }])(
    "protects the claim, and outlasts the stack: %j",
    async (marks) => {
      const box = await withSet();
      const marking = [stays, db(2), patch(marks)];
      expect((await succeeds(box.apply(marking))).did).toEqual(["update PersistentVolumeClaim/data-db-1"]);
      expect((await succeeds(box.apply(marking))).did).toEqual([]);
      await refused(box.apply([stays, db(1), patch(marks)]), "data-db-1, marked to be kept");

      const outcome = await succeeds(box.destroy());
      expect(outcome.did).toContain("keep StatefulSet/db");
      expect(noteOn(outcome, "data-db-1")).toContain("but it stays marked to be kept");
      expect(await markOn(box)).toBe("true");
      await expectStanding(box, "pvc/data-db-1");
    },
  );

  test("is lifted by applying the patch without it", async () => {
    const box = await withSet();
    await succeeds(box.apply([stays, db(2), patch(KEEP)]));
    await succeeds(box.apply([stays, db(2), patch({})]));
    expect(await markOn(box)).toBeUndefined();
    expect((await succeeds(box.destroy())).did).toContain("delete StatefulSet/db");
  });
});

describe.concurrent("a keep mark that the same run sets", () => {
  test.for([
    ["its own manifest", [own], annotated(own, KEEP)],
    ["a patch", [], patch(KEEP)],
  ] as const)("in %s refuses a scaling down before any write, and spares a pruned owner", async ([, first, marked]) => {
    const box = await withSet(...first);
    await refused(box.plan([stays, db(1), marked]), "data-db-1, marked to be kept");
    await refused(box.apply([stays, db(1), marked]), "data-db-1, marked to be kept");
    expect(await markOn(box)).toBeUndefined();
    expect((await succeeds(box.apply([stays, marked]))).did).toContain("keep StatefulSet/db");
    await expectStanding(box, "pvc/data-db-1");
  });
});

describe.concurrent("a forgotten claim", () => {
  test("outlives the StatefulSet that owns it", async () => {
    const box = await withSet(own);
    expect(noteOn(await succeeds(box.forget("pvc/data-db-1")), "data-db-1")).toBe(
      `no longer managed, and marked tfk8s.io/keep since StatefulSet/${box.namespace}/db could take it along`,
    );
    expect((await succeeds(box.destroy())).did).toContain("keep StatefulSet/db");
    await expectStanding(box, "pvc/data-db-1");
  });

  test("is not scaled away by a StatefulSet that does not own it yet, while an unrelated one gets no mark", async () => {
    const box = await project();
    await succeeds(box.apply([own, unwaited(claim("data-cache-1")), db(2, { whenScaled: "Delete" })]));
    await succeeds(box.forget("pvc/data-db-1", "pvc/data-cache-1"));
    await refused(box.apply([db(1, { whenScaled: "Delete" })]), "data-db-1, marked to be kept");
    expect(await markOn(box, "data-cache-1")).toBeUndefined();
  });

  test("outlives the custom resource that owns it", async () => {
    const box = await project();
    const definition = crd(box.group);
    await succeeds(box.apply([definition, unwaited(customResource(definition, "db")), unwaited(claim("data"))]));
    const { apiVersion, kind, metadata } = await box.api.get(`widget.${box.group}/db`);
    await box.api.patch("pvc/data", {
      metadata: { ownerReferences: [{ apiVersion, kind, name: "db", uid: metadata.uid }] },
    });
    await succeeds(box.forget("pvc/data"));
    expect((await succeeds(box.destroy())).did).toContain("keep Widget/db");
    await expectStanding(box, "pvc/data");
  });
});

test.concurrent(
  "a claim whose mark was only in the last manifest still stops its owner after it is pruned",
  async () => {
    const box = await withSet(annotated(own, KEEP));
    await box.api.patch("pvc/data-db-1", { metadata: { annotations: { "tfk8s.io/keep": null } } });
    expect((await succeeds(box.apply([stays, db(2)]))).did).toEqual(["keep PersistentVolumeClaim/data-db-1"]);
    expect((await succeeds(box.destroy())).did).toContain("keep StatefulSet/db");
  },
);

test.concurrent("the refusal to prune an owner says how to save its claims", async () => {
  const box = await withSet();
  await refused(box.apply([stays]), "To save what would go with one, annotate that with tfk8s.io/keep=true.");
});
