// Checks the model that the property test relies on, and the engine with it, against the real garbage collector.
import { beforeAll, expect, test } from "vitest";
import { noteOf } from "../../src/model/reason-text.ts";
import { engineIn } from "../support/engine.ts";
import {
  claim,
  eventually,
  fewControllers,
  manifest,
  merged,
  sandbox,
  startControlPlane,
  type Json,
} from "../support/index.ts";
import { generate } from "../unit/plan/graphs.ts";
import { carryOut } from "../unit/plan/teardown-model.ts";
import { planFor } from "../unit/plan/world.ts";

// The collector learns of a new kind only every 30 seconds, and no volume is really erased here.
const KINDS = ["ConfigMap", "Secret", "PersistentVolumeClaim", "ClusterRole.rbac.authorization.k8s.io"];

function sample(seed: number) {
  const { objects, destroy, allow } = generate(seed, KINDS);
  const plan = planFor(objects, { destroy, allow });
  const { left } = carryOut(plan, objects);
  const hasCascade = objects.some(({ role, metadata }) => role !== "leaves" && !left.includes(metadata.name));
  const saves = plan.removals.some((removal) => /without|would take along/.test(noteOf(removal) ?? ""));
  return { seed, objects: objects.slice(1), destroy, allow, left: left.slice(1), isTelling: hasCascade && saves };
}
const samples = Array.from({ length: 300 }, (_, i) => sample(i + 1)).filter(({ isTelling }) => isTelling);

// On a shared server, other tests' CRDs keep pausing the collector and slow down the deletion of Namespaces.
let cluster;
beforeAll(async () => {
  cluster = await startControlPlane({ controllers: [...fewControllers, "pvc-protection"], simulator: false });
});

test.concurrent.for(samples.slice(0, 10))(
  "graph $seed leaves what the model says",
  async ({ objects, destroy, allow, left }) => {
    const box = await sandbox({ cluster });
    const engine = engineIn(box);
    const placeOf = (name: string) => (name === "home" ? box.namespace : `${box.namespace}-${name}`);
    const real = new Map<string, Json>(
      objects.map(({ apiVersion, kind, metadata: { name, namespace, annotations } }) => {
        const metadata = namespace ? { name, namespace: placeOf(namespace) } : { name: placeOf(name) };
        const base = kind === "PersistentVolumeClaim" ? claim(name) : manifest(apiVersion, kind, name);
        return [name, merged(base, { metadata: { ...metadata, ...(annotations && { annotations }) } })];
      }),
    );
    const realOf = (...roles: string[]) =>
      objects.filter(({ role }) => roles.includes(role)).map(({ metadata }) => real.get(metadata.name));

    for (const { role, metadata } of objects)
      if (!role || metadata.name === "team") await box.api.create(real.get(metadata.name));
    const takeOver = objects[0].role ? [`ns/${placeOf("team")}`] : [];
    expect((await engine.apply(realOf("stays", "leaves"), { takeOver, wait: false })).problems).toEqual([]);
    for (const { metadata } of objects.filter(({ metadata }) => metadata.ownerReferences)) {
      const ownerReferences = await Promise.all(
        metadata.ownerReferences.map(async (owner) => {
          const { name, uid } = (await box.api.get(real.get(owner.name))).metadata;
          return { ...owner, name, uid };
        }),
      );
      await box.api.patch(real.get(metadata.name), { metadata: { ownerReferences } });
    }

    const allowDelete = allow
      .map((name) => real.get(name))
      .map(({ kind, metadata }) => [kind, metadata.namespace, metadata.name].filter(Boolean).join("/"));
    const given = { allowDelete, approve: () => true, wait: false };
    expect((await (destroy ? engine.destroy(given) : engine.apply(realOf("stays"), given))).problems).toEqual([]);
    await eventually(async () => {
      const found = await Promise.all(
        [...real].map(async ([name, object]) => ((await box.api.exists(object)) ? name : [])),
      );
      expect(found.flat()).toEqual(left);
    });
  },
);
