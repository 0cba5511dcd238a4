import { describe, expect, test } from "vitest";
import { configMap, deployment, inNamespace, namespace, sandbox, secret, service } from "../support/index.ts";
import { killedAfter, maps, site, succeeds, type Site } from "./faults-support.ts";

const CASES = [
  ["with", false],
  ["without", true],
] as const;

/** One has the stack's labels, as when an operator copies them. */
async function withBystanders(box: Site): Promise<() => Promise<void>> {
  const labels = { "tfk8s.io/stack": "shop", "tfk8s.io/stack-namespace": box.namespace };
  const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "copied", labels } };
  const made = await Promise.all([account, configMap("foreign")].map(box.api.create));
  return async () => expect(await Promise.all(made.map(box.api.find))).toEqual(made);
}

async function applyOnly(box: Site, ...names: string[]): Promise<void> {
  await box.ageLock();
  await succeeds(box.apply(maps(...names)));
  const fewer = names.map((name) => `ConfigMap/${name}`);
  expect([await box.owned(), box.inFile(), await box.inCopy()]).toEqual([fewer, fewer, fewer]);
  expect(await box.lock()).toBeUndefined();
}

/** Whichever inventory a later run has, it must name all that exists. */
async function expectAllTracked(box: Site): Promise<void> {
  const owned = await box.owned();
  expect(box.inFile()).toEqual(expect.arrayContaining(owned));
  expect(await box.inCopy()).toEqual(expect.arrayContaining(owned));
}

describe.concurrent("a run that is killed after any of its writes", () => {
  test.for(CASES)("in apply leaves no orphan, %s the inventory file", async ([, losesFile]) => {
    const box = await site();
    const expectUntouched = await withBystanders(box);
    const during = [configMap("edited", { key: "new" }), secret("added"), service("web")];
    await applyOnly(box, "edited", "leaves");
    let writes = 0;
    for (let killed = true; killed;) {
      killed = await killedAfter(box.relay, ++writes, () => box.beginWith("apply", during));
      await expectAllTracked(box);
      if (losesFile) box.loseFile();
      await applyOnly(box, "edited", "leaves");
      await expectUntouched();
    }
    // The lock, an update, two creates, a prune and the release.
    expect(writes).toBeGreaterThan(6);
  });

  test.for(CASES)("in destroy leaves no orphan, %s the inventory file", async ([, losesFile]) => {
    const box = await site();
    const expectUntouched = await withBystanders(box);
    let writes = 0;
    for (let killed = true; killed;) {
      await succeeds(box.apply([configMap("stays"), deployment("web")], "--no-wait"));
      killed = await killedAfter(box.relay, ++writes, () => box.begin("destroy", "--yes"));
      await expectAllTracked(box);
      if (losesFile) box.loseFile();
      await applyOnly(box, "stays");
      await expectUntouched();
    }
    // The lock, two deletions and the removal of the copy.
    expect(writes).toBeGreaterThan(4);
  });

  test("in a first apply is cleaned up by destroy, from the file alone", async () => {
    const box = await site();
    let writes = 0;
    for (let killed = true; killed;) {
      killed = await killedAfter(box.relay, ++writes, () =>
        box.beginWith("apply", [secret("added"), deployment("web")], "--no-wait"),
      );
      await box.api.delete(box.copy);
      await succeeds(box.destroy());
      expect([await box.owned(), box.inventoryPath(), await box.api.exists(box.copy)]).toEqual([[], undefined, false]);
    }
    expect(writes).toBeGreaterThan(4);
  });
});

describe.concurrent("a stack that holds its home namespace", () => {
  test("can be destroyed with no inventory, after a kill that left only the Namespace", async () => {
    const box = await site({ createNamespace: false });
    const objects = [namespace(box.namespace), configMap("one")];
    expect(await killedAfter(box.relay, 1, () => box.beginWith("apply", objects))).toBe(true);
    expect(await box.api.exists(box.copy)).toBe(false);
    box.loseFile();
    await succeeds(box.destroy());
    expect(await box.api.exists(`namespace/${box.namespace}`)).toBe(false);
  });

  test("is destroyed from its file once that namespace, and so the copy, is gone", async () => {
    const [box, elsewhere] = [await site({ createNamespace: false }), await sandbox()];
    await succeeds(box.apply([namespace(box.namespace), inNamespace(configMap("far"), elsewhere.namespace)]));
    await box.api.delete(`namespace/${box.namespace}`);
    await box.api.gone(`namespace/${box.namespace}`);
    await succeeds(box.destroy());
    expect([await elsewhere.api.exists("configmap/far"), box.inventoryPath()]).toEqual([false, undefined]);
  });

  test("finishes a destroy that was killed when it had deleted that namespace", async () => {
    const box = await site({ createNamespace: false });
    await succeeds(box.apply([namespace(box.namespace), configMap("one")]));
    expect(await killedAfter(box.relay, 3, () => box.begin("destroy", "--yes"))).toBe(true);
    await box.api.delete(box.copy);
    await succeeds(box.destroy());
    expect([await box.api.exists(`namespace/${box.namespace}`), box.inventoryPath()]).toEqual([false, undefined]);
  });
});
