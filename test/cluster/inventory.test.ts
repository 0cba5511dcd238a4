import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { configMap, manifest } from "../support/index.ts";
import { maps, site, stackIn, succeeds, unwrapped, type Site } from "./faults-support.ts";

async function applied(): Promise<Site> {
  const box = await site();
  await succeeds(box.apply(maps("leaves", "stays")));
  box.relay.requests.length = 0;
  return box;
}

async function expectRefusal(box: Site, running: ReturnType<Site["apply"]>, message: RegExp): Promise<void> {
  const { code, stderr } = await running;
  expect({ code, stderr: unwrapped(stderr) }).toEqual({ code: 1, stderr: expect.stringMatching(message) });
  expect(box.relay.writes()).toEqual([]);
}

const STAYS = ["ConfigMap/stays"];
const cutShort = (text: string): string => text.slice(0, text.indexOf("leaves"));
const newer = (text: string): string => text.replace('"version": 1', '"version": 2');

describe.concurrent("a damaged inventory", () => {
  test("file is set aside, and the copy serves", async () => {
    const box = await applied();
    const path = box.inventoryPath()!;
    const damaged = cutShort(box.read(path));
    box.write({ [path]: damaged });
    const { stderr } = await succeeds(box.apply(maps("stays")));
    expect(unwrapped(stderr)).toContain(`The inventory in ${path} is damaged. Its other copy is used instead.`);
    expect([await box.owned(), box.inFile(), box.read(`${path}.damaged`)]).toEqual([STAYS, STAYS, damaged]);
  });

  test("copy is named in the list of stacks, and mended from the file", async () => {
    const box = await applied();
    await box.api.patch(box.copy, { binaryData: { "inventory.json.gz": "AAAA" } });
    const listing = await succeeds(box.tfk8s(["status", "-n", box.namespace]));
    expect(unwrapped(listing.stderr)).toMatch(/tfk8s\.shop.*inventory is damaged/);
    expect(unwrapped((await succeeds(box.apply(maps("stays")))).stderr)).toContain("tfk8s.shop is damaged");
    expect([await box.owned(), await box.inCopy()]).toEqual([STAYS, STAYS]);
  });

  test.for(["file", "copy"])(
    "%s with nothing to fall back on is refused, not taken for an empty one",
    async (which) => {
      const box = await applied();
      if (which === "file") {
        box.write({ [box.inventoryPath()!]: "" });
        await box.api.delete(box.copy);
      } else {
        await box.writeCopy(cutShort((await box.copyText())!));
        box.loseFile();
      }
      await expectRefusal(
        box,
        box.apply(maps("stays")),
        /The inventory is damaged, and there is no other copy.*Restore it/,
      );
    },
  );
});

describe.concurrent("an inventory from a newer tfk8s", () => {
  const message = /A newer tfk8s wrote this inventory, in format 2.*Upgrade tfk8s/;

  test("is refused and left as it is, in a file", async () => {
    const box = await applied();
    const [path, text] = [box.inventoryPath()!, newer(box.read(box.inventoryPath()!))];
    box.write({ [path]: text });
    await expectRefusal(box, box.destroy(), message);
    expect(box.read(path)).toBe(text);
  });

  test("is refused in the cluster, but does not hide other stacks", async () => {
    const box = await applied();
    await box.writeCopy(newer((await box.copyText())!));
    await expectRefusal(box, box.apply(maps("stays")), message);
    await succeeds(stackIn(box, box.kubeconfig, "other").apply(maps("theirs")));
    const { stdout, stderr } = await succeeds(box.tfk8s(["status", "-n", box.namespace, "-o", "json"]));
    expect(JSON.parse(stdout).stacks).toMatchObject([{ name: "other" }]);
    expect(stderr).toContain("A newer tfk8s");
  });
});

describe.concurrent("an inventory", () => {
  test.for(["file", "copy"])("in format 1 is enough to destroy a stack, as a %s", async (which) => {
    const box = await site();
    const sample = readFileSync(new URL("../../fixtures/inventory/version-1.json", import.meta.url), "utf8");
    const text = sample.replaceAll('"store"', `"${box.namespace}"`).replace(/https:[^"]+/, box.relay.url);
    const labels = { "tfk8s.io/stack": "shop", "tfk8s.io/stack-namespace": box.namespace };
    await box.api.create(configMap("settings", {}, { metadata: { labels } }));
    if (which === "file") box.write({ "saved.json": text });
    else {
      await box.api.create(
        manifest("v1", "ConfigMap", "tfk8s.shop", { metadata: { labels: { "tfk8s.io/inventory": "shop" } } }),
      );
      await box.writeCopy(text);
    }
    await succeeds(box.destroy("--inventory", "saved.json"));
    expect([await box.owned(), await box.api.exists(box.copy), existsSync(box.path("saved.json"))]).toEqual([
      [],
      false,
      false,
    ]);
    expect((await box.api.get(`namespace/${box.namespace}`)).status.phase).toBe("Active");
  });

  test("that is stale deletes nothing that has changed hands since", async () => {
    const box = await applied();
    const [path, stale] = [box.inventoryPath()!, box.read(box.inventoryPath()!)];
    await succeeds(box.apply(maps("stays", "later")));
    await box.api.create(configMap("leaves", { is: "theirs" }));
    box.write({ [path]: stale });
    await succeeds(box.destroy());
    expect([await box.owned(), (await box.api.get("configmap/leaves")).data]).toEqual([[], { is: "theirs" }]);
  });

  test("is not looked for in a file or folder that --inventory names by mistake", async () => {
    const box = await applied();
    box.write({ "main.tfstate": { version: 4, terraform_version: "1.9.0" }, "k8s/notes.txt": "kept" });
    await expectRefusal(
      box,
      box.apply(maps("stays"), "--inventory", "main.tfstate"),
      /main\.tfstate.*It is not an inventory/,
    );
    await expectRefusal(box, box.apply(maps("stays"), "--inventory", "k8s"), /It is a folder/);
    expect([box.read("k8s/notes.txt"), JSON.parse(box.read("main.tfstate")).version]).toEqual(["kept", 4]);
  });

  test("of another stack is refused", async () => {
    const box = await applied();
    const other = stackIn(box, box.relay.kubeconfig, "other");
    await expectRefusal(box, other.apply(maps("theirs"), "--inventory", box.inventoryPath()!), /belongs to stack shop/);
  });

  test("that cannot be written stops the run before any write", async () => {
    const box = await site();
    box.write({ ".tfk8s": "a file in the folder's place" });
    await expectRefusal(box, box.apply(maps("one")), /The inventory cannot be written.*--inventory FILE/);
  });

  test("is never stored over someone else's ConfigMap", async () => {
    const box = await site();
    await box.api.create(configMap("tfk8s.shop"));
    await expectRefusal(box, box.apply(maps("one")), /something else is stored there.*--name/);
  });
});
