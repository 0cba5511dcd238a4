import { truncateSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { configMap, sandbox, startRelay, toYaml, type Json, type Sandbox } from "../support/index.ts";

const APPLY = ["apply", "-f", "my k8s", "--name", "files"];
const script = "#!/bin/sh\n---\necho é 😀\n...\n";
const head = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const yaml = (name: string) => `${head(name)}data:\n  script: |\n${script.replace(/^(?=.)/gm, "    ")}`;
const json = (name: string) => JSON.stringify(configMap(name, { script }), null, "\t");
const two = (name: string, between = "---\n") => yaml(`${name}-1`) + between + yaml(`${name}-2`);
const utf16 = (text: string) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le");

/** Each file holds the two objects that are named after it. */
const saved: Record<string, (name: string) => string | Buffer> = {
  "crlf.yaml": (name) => two(name).replaceAll("\n", "\r\n"),
  "bom.yaml": (name) => `\uFEFF${two(name)}`,
  "joined.yaml": (name) => `\uFEFF---\n${two(name, "---\n\uFEFF# Saved on Windows\n")}`,
  "powershell.yaml": (name) => utf16(two(name)),
  "big-endian.yaml": (name) => utf16(two(name)).swap16(),
  "comment.yaml": (name) => two(name, "--- # the second\n"),
  "empty.yaml": (name) => `---\n---\n${two(name, "--- \n# Source: off.yaml\n---\nnull\n---\n\n")}---`,
  "dots.yaml": (name) => two(name, "...\n"),
  "UPPER.YML": two,
  "with spaces.yml": two,
  "stream.json": (name) => utf16(`${json(`${name}-1`)}\n${json(`${name}-2`)}`),
  "list.json": (name) => `{"apiVersion": "v1", "kind": "List", "items": [${json(`${name}-1`)}, ${json(`${name}-2`)}]}`,
};
const nameOf = (file: string) => file.split(/[ .]/)[0]!.toLowerCase();

async function applied(box: Sandbox): Promise<Record<string, number>> {
  const { code, stdout, stderr } = await box.tfk8s([...APPLY, "-o", "json"]);
  expect(code, stderr).toBe(0);
  return Object.fromEntries(Object.entries<number>(JSON.parse(stdout).summary).filter(([, count]) => count > 0));
}

test.concurrent("saving the files in another way changes nothing and prunes nothing", async () => {
  const box = await sandbox();
  const names = Object.keys(saved).flatMap((file) => [`${nameOf(file)}-1`, `${nameOf(file)}-2`]);
  box.write({ "my k8s/clean.yaml": names.map((name) => configMap(name, { script })) });
  expect(await applied(box)).toEqual({ create: names.length });

  box.write({ "my k8s/clean.yaml": null });
  for (const [file, content] of Object.entries(saved)) box.write({ [`my k8s/${file}`]: content(nameOf(file)) });
  expect(await applied(box)).toEqual({ unchanged: names.length });
  expect((await box.api.get("cm/powershell-2")).data).toEqual({ script });
});

test.concurrent("keys such as __proto__ are created, changed, compared and removed like any other", async () => {
  const box = await sandbox();
  const write = (data: string) => box.write({ "my k8s/a.yaml": `${head("a")}data: {${data}}` });
  const live = async () => Object.entries((await box.api.get("cm/a")).data);

  write("__proto__: one, constructor: two");
  expect(await applied(box)).toEqual({ create: 1 });
  expect(await live()).toEqual([
    ["__proto__", "one"],
    ["constructor", "two"],
  ]);
  expect(await applied(box)).toEqual({ unchanged: 1 });

  write("__proto__: changed, toString: three");
  const { stdout } = await box.tfk8s(["plan", ...APPLY.slice(1)]);
  expect(stdout).toMatch(/- +__proto__: one/);
  expect(stdout).toMatch(/\+ +__proto__: changed/);
  expect(await applied(box)).toEqual({ update: 1 });
  expect(await live()).toEqual([
    ["__proto__", "changed"],
    ["toString", "three"],
  ]);

  write("toString: three");
  expect(await applied(box)).toEqual({ update: 1 });
  expect(await live()).toEqual([["toString", "three"]]);
});

describe.concurrent("one clear error, and nothing written", () => {
  const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: z}\nstringData:\n  user: hunter2\n";

  test.for<[string, Json, string, string]>([
    ["bad YAML", `${secret}  password: hunter2: x\n`, "z.yaml:6", "not valid YAML"],
    ["a password that looks like an alias", `${secret}  password: *hunter2\n`, "z.yaml:6", "Put quotes around"],
    ["a missing file", null, "z.yaml", "no such file"],
    ["an unknown variable", `${secret}  password: \${var.pasword}\n`, "z.yaml:6", "Did you mean ${var.password}?"],
    ["a forgotten ---", head("z") + secret, "z.yaml:5", '"---"'],
    ["an object that is defined twice", configMap("a"), "z.yaml:1", "defined twice: here and in a.yaml:1"],
  ])("for %s", async ([, content, place, cause]) => {
    const box = await sandbox({ createNamespace: false });
    const relay = await startRelay(box);
    box.write({ "a.yaml": configMap("a"), "z.yaml": content });
    const args = ["apply", "-f", "a.yaml", "-f", "z.yaml", "--create-namespace", "--sensitive-var", "password=hunter2"];
    const { code, stdout, stderr } = await box.tfk8s([...args, "--kubeconfig", relay.kubeconfig]);
    expect(code).toBe(1);
    expect(stderr.match(/^error/gim)).toHaveLength(1);
    expect(stderr).toContain(place);
    expect(stderr.replace(/\s+/g, " ")).toContain(cause);
    expect(stdout + stderr).not.toMatch(/hunter2|^\s+at /m);
    expect(relay.writes()).toEqual([]);
    expect(() => box.read(".tfk8s")).toThrow("ENOENT");
  });
});

describe.concurrent("past a limit, within 512 MB of memory", () => {
  const multiplying = Array.from({ length: 20 }, (_, i) => `&a${i + 1} [${`*a${i},`.repeat(9)}]`).join(",");

  async function refusal(box: Sandbox): Promise<string> {
    const env = { NODE_OPTIONS: "--max-old-space-size=512" };
    const { code, stdout, stderr } = await box.tfk8s(["render", "-f", "a.yaml"], { env });
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr).toContain("a.yaml");
    return stderr.replace(/\s+/g, " ");
  }

  test("a huge file is refused", async () => {
    const box = await sandbox({ createNamespace: false });
    box.write({ "a.yaml": "" });
    truncateSync(box.path("a.yaml"), 2 ** 30);
    expect(await refusal(box)).toContain("limit of 64 MiB");
  });

  test.for<[string, () => string, string]>([
    ["deep nesting", () => `${head("a")}x: ${"[".repeat(100_000)}`, "limit of 200 levels"],
    ["a chain of aliases that multiply", () => `${head("a")}x: [&a0 {}, ${multiplying}]`, "limit of 3,000,000 values"],
    ["a flood of values", () => `${head("a")}x: [${"{},".repeat(10_000_000)}]`, "limit of 3,000,000 values"],
    ["a flood of objects", () => `${toYaml(configMap("a"))}---\n`.repeat(200_000), "limit of 50,000 objects"],
  ])("%s is refused", async ([, text, limit]) => {
    const box = await sandbox({ createNamespace: false });
    box.write({ "a.yaml": text() });
    expect(await refusal(box)).toContain(limit);
  });
});
