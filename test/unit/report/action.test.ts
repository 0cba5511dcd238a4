import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { load } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { wordsOf } from "../../../action/words.js";
import { run } from "../../support/process.ts";
import { program } from "../../support/programs.ts";

const workflows = [...readFileSync("docs/guide/ci.md", "utf8").matchAll(/```yaml\n(# \.github\/.*?)```/gs)].map(
  ([, text]) => text.replaceAll(/OWNER\/tfk8s@\S+/g, "./"),
);

async function actionlint(texts: string[]) {
  const folder = mkdtempSync(join(tmpdir(), "tfk8s-actionlint-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const path of [".git", ".github/workflows"]) mkdirSync(join(folder, path), { recursive: true });
  cpSync("action.yml", join(folder, "action.yml"));
  texts.forEach((text, i) => writeFileSync(join(folder, `.github/workflows/${i}.yml`), text));
  return run(await program("actionlint"), ["-no-color"], { cwd: folder });
}

test("actionlint accepts the action with the manual's workflows", async () => {
  expect(workflows).toHaveLength(3);
  expect(await actionlint(workflows)).toMatchObject({ code: 0, stdout: "" });
});

test("actionlint accepts the project's own workflow, which runs .ci/run", async () => {
  const text = readFileSync(".github/workflows/ci.yml", "utf8");
  expect(load(text).jobs.checks.steps.at(-1)).toEqual({ run: ".ci/run" });
  expect(await actionlint([text])).toMatchObject({ code: 0, stdout: "" });
});

test("actionlint does read the action's inputs and outputs", async () => {
  const { stdout } = await actionlint([workflows[0].replace("args:", "typo:").replace("markdown-file", "nothing")]);
  expect(stdout).toContain('input "typo" is not defined');
  expect(stdout).toContain('property "nothing" is not defined');
});

test("no input is pasted into a script", () => {
  for (const step of load(readFileSync("action.yml", "utf8")).runs.steps) expect(step.run).not.toContain("${{");
});

test("arguments are split at spaces and line ends, and only quotes are special", () => {
  expect(wordsOf("args", `-f "my dir"\r\n--var a='b "c"' $HOME;x C:\\k8s ""`)).toEqual([
    ...["-f", "my dir", "--var", 'a=b "c"', "$HOME;x", "C:\\k8s", ""],
  ]);
  expect(() => wordsOf("args", "--var a='b")).toThrow('The input "args" has a quote that is never closed.');
});
