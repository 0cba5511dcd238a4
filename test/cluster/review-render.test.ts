import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../src/model/json.ts";
import { manifestsText } from "../../src/report/print.ts";
import { manifest, sandbox } from "../support/index.ts";
import { DANGEROUS, hostileText } from "../unit/report/samples.ts";

const lookalikes = [
  ...[
    "yes",
    "No",
    "y",
    "ON",
    "null",
    "~",
    "",
    "=",
    "<<",
    "0644",
    "089",
    "0o7",
    "0X1F",
    "0b11",
    "-0x1F",
    "1_000",
    "1e3",
  ],
  ...["1.10", ".5", "+1", ".inf", ".NaN", "22:22", "2001-12-14", "500m", "--flag=a: b", "-x", "a:", "__proto__"],
  "k".repeat(2000),
];
const numberish = fc.string({ unit: fc.constantFrom(..."01_.+-exobE:"), maxLength: 5 });
const text = fc.oneof(fc.constantFrom(...lookalikes), hostileText, numberish, fc.string());
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    text,
    fc.constantFrom(null, true, 0, -1.5, 1e-7, 9007199254740993n),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(text, tie("value"), { maxKeys: 3 }),
  ),
}));
const values = [...lookalikes, ...fc.sample(value, { seed: 5, numRuns: 1500 })];
const thing = manifest("example.test/v1", "Thing", "a", { spec: { values } });

test("kubectl reads rendered YAML back as the same object, and the text is harmless to print", async () => {
  const box = await sandbox({ createNamespace: false });
  const yaml = manifestsText([thing], "text");
  expect(yaml).not.toMatch(DANGEROUS);
  const read = await box.kubectl(["label", "--local", "-f", "-", "-o", "json", "a=b"], { stdin: yaml });
  expect(read.stderr).toBe("");
  expect(parseJson(read.stdout).spec.values).toEqual(values);
});

test("tfk8s reads its own rendered YAML back as the same object", async () => {
  const box = await sandbox({ createNamespace: false });
  box.write({ "a.json": stringifyJson(thing) });
  const rendered = await box.tfk8s(["render", "-f", "a.json"]);
  expect(rendered.stderr).toBe("");
  box.write({ "b.yaml": rendered.stdout });
  const { stdout, stderr } = await box.tfk8s(["render", "-f", "b.yaml", "-o", "json"]);
  expect(stderr).toBe("");
  expect(stdout).not.toMatch(DANGEROUS);
  expect(parseJson(stdout)).toEqual({ apiVersion: "v1", kind: "List", items: [thing] });
});
