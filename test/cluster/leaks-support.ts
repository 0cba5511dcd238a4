// Plants markers, and searches everything that tfk8s prints or stores for them.
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect } from "vitest";
import type { Json } from "../support/index.ts";
import { site, unwrapped } from "./faults-support.ts";

export const FORMS = [["--verbose"], ["-o", "json", "--verbose"], ["-o", "markdown"]];

// Every marker holds this at both ends, so that one search finds any of them, or a half of one.
const CORE = "zq7x9k";
export const marker = (name: string): string => `${CORE}${CORE}-${name}-${CORE}${CORE}`;
export const base64 = (text: string): string => Buffer.from(text).toString("base64");

/** Base64 spells a text in three ways, by where it starts. */
const spellings = (text: string): string[] => [
  text,
  ...[0, 1, 2].map((skip) => base64(text.repeat(2).slice(skip)).slice(0, 12)),
];

export async function watchedSite(form: string[]) {
  const box = await site();
  const { token, folder } = box.cluster;
  const clientKey = readFileSync(join(folder, "admin.key"), "utf8");
  const needles = [...spellings(CORE), token, base64(token).slice(0, -4), clientKey.split("\n")[2]!];
  const inputs = new Set<string>();

  function expectClean(where: string, text: string): void {
    // Wrapping may have put a line break into a marker.
    const joined = text.replace(/\s+/g, "");
    for (const needle of needles) expect(joined.includes(needle), `${where} holds ${needle}:\n${text}`).toBe(false);
  }

  async function expectNothingStored(): Promise<void> {
    for (const root of [box.folder, box.home])
      for (const entry of readdirSync(root, { recursive: true, withFileTypes: true })) {
        const path = join(entry.parentPath, entry.name);
        if (entry.isFile() && !inputs.has(relative(box.folder, path))) expectClean(path, readFileSync(path, "utf8"));
      }
    expectClean("the copy", (await box.copyText()) ?? "");
    for (const { metadata, data } of await box.api.list("configmap", { labelSelector: "tfk8s.io/inventory" }))
      expectClean(metadata.name, JSON.stringify(data ?? {}));
    const kinds = ["secret", "configmap", "deployment"];
    const lists = await Promise.all(kinds.map((kind) => box.api.list(kind, { labelSelector: "tfk8s.io/stack" })));
    for (const { metadata } of lists.flat()) expectClean(metadata.name, JSON.stringify(metadata.annotations));
  }

  return {
    ...box,
    clientKey,
    expectClean,
    give(files: Record<string, Json>): void {
      for (const name of Object.keys(files)) inputs.add(name);
      box.write(files);
    },
    /** `shows` proves that the run got as far as the text that could have leaked. */
    async check(args: string[], code: number, shows: RegExp, stdin?: string): Promise<void> {
      const result = await box.tfk8s([...args, ...form], { stdin });
      const printed = result.stdout + result.stderr;
      expectClean(`tfk8s ${args[0]}`, printed);
      expect(result.code, printed).toBe(code);
      // Markdown escapes punctuation.
      expect(unwrapped(printed).replaceAll("\\", "")).toMatch(shows);
      await expectNothingStored();
    },
  };
}

export function stateWith(values: Record<string, string>, sensitive: Record<string, string>): Json {
  const outputs = (from, sensitive: boolean) =>
    Object.entries(from).map(([name, value]) => [name, { value, type: "string", sensitive }]);
  const all = Object.fromEntries([...outputs(values, false), ...outputs(sensitive, true)]);
  return { version: 4, terraform_version: "1.9.0", serial: 1, lineage: "test", outputs: all, resources: [] };
}
