import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { readInventoryFile } from "../../../src/engine/store/inventory-files.ts";
import { formatInventory, parseInventory } from "../../../src/engine/store/inventory-format.ts";

// Users keep files like this one. It is never regenerated: a new format gets a new sample beside it.
const sample = readFileSync(new URL("../../../fixtures/inventory/version-1.json", import.meta.url), "utf8");
const parse = (text: string) => parseInventory(text, "sample.json");

describe("an inventory in format 1", () => {
  test("opens, with the meaning of every field", () => {
    const { server, stack, entries } = parse(sample)!;
    expect([server, stack]).toEqual(["https://cluster.example.test:6443", { name: "shop", namespace: "store" }]);
    expect(Object.fromEntries(entries)).toMatchObject({
      "ConfigMap/store/settings": { apiVersion: "v1", plural: "configmaps", role: "owned", written: true },
      "Deployment.apps/store/web": { id: { group: "apps", kind: "Deployment" }, written: false },
      "Job.batch/store/migrate": { jobRun: { digest: "5d41402abc4b2a76b9719d911017c592" } },
      "Namespace//store": { id: { namespace: "", name: "store" }, role: "patch" },
    });
  });

  test("is written back to the byte, whatever the order of its entries", () => {
    const inventory = parse(sample)!;
    expect(formatInventory({ ...inventory, entries: new Map([...inventory.entries].reverse()) })).toBe(sample);
  });

  test("is damaged, never shorter, wherever it is cut", () => {
    for (let length = 0; length < sample.trimEnd().length; length++)
      expect(parse(sample.slice(0, length))).toBeUndefined();
  });

  test.for([
    ['"plural":"jobs",', ""],
    ['"name":"web"', '"name":".."'],
    ['"namespace":"store","name":"web"', '"namespace":7,"name":"web"'],
    ['"objects"', '"object"'],
    ['"version": 1', '"version": "1"'],
  ])("is damaged as a whole when %s becomes %s", ([from, to]) => {
    expect(parse(sample.replace(from!, to!))).toBeUndefined();
  });

  test.for([
    ["CRLF", Buffer.from(sample.replaceAll("\n", "\r\n"))],
    ["a byte order mark", Buffer.from(`\ufeff${sample}`)],
    ["UTF-16", Buffer.from(`\ufeff${sample}`, "utf16le")],
  ] as const)("reads the same when saved with %s", ([, bytes]) => {
    const folder = mkdtempSync(join(tmpdir(), "tfk8s-test-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "saved.json"), bytes);
    expect(readInventoryFile(".", join(folder, "saved.json")).inventory).toEqual(parse(sample));
  });
});

test("a newer format is refused whatever else has changed in it", () => {
  expect(() => parse('{"version": 2, "anything": []}')).toThrow("A newer tfk8s wrote this inventory, in format 2.");
});
