import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { load } from "js-yaml";
import { describe, expect, test } from "vitest";
import { configMap, sandbox, secret } from "../support/index.ts";
import { chartRepository } from "./chart-repository.ts";

const action = load(readFileSync("action.yml", "utf8"));
const step = action.runs.steps.find(({ id }) => id === "run");
const args = '-f "my k8s"\n--name shop';

/** Runs the action's own step as a runner would. */
async function runAction(box, inputs) {
  box.write({ "outputs.txt": "", "summary.md": "" });
  const fill = (text) => text.replace(/\$\{\{ inputs\.(\S+) }}/, (_, key) => inputs[key] ?? action.inputs[key].default);
  const env = {
    ...Object.fromEntries(Object.entries(step.env).map(([name, text]) => [name, fill(text)])),
    ...{ GITHUB_OUTPUT: box.path("outputs.txt"), GITHUB_STEP_SUMMARY: box.path("summary.md") },
    ...{ GITHUB_ACTION_PATH: resolve("."), RUNNER_TEMP: box.home },
  };
  const { code, stdout, stderr } = await box.run("bash", ["--norc", "-eo", "pipefail", "-c", step.run], { env });
  const outputs = Object.fromEntries([...box.read("outputs.txt").matchAll(/^(.*?)=(.*)$/gm)].map((m) => m.slice(1)));
  return { code, log: stdout + stderr, outputs, summary: box.read("summary.md") };
}

describe.concurrent("the GitHub Action", () => {
  test("logs in to a chart's repository", async () => {
    const box = await sandbox({ programs: ["helm"] });
    const { host, caFile } = await chartRepository(box, "fixtures/signed-chart/shop-1.0.0.tgz", /^me:swordfish$/);
    const args = `--chart oci://${host}/shop --chart-ca-file "${caFile}" --name shop`;
    const plan = await runAction(box, { args, "chart-username": "me", "chart-password": "swordfish" });
    expect(plan.outputs.create, plan.log).toBe("1");
  });

  test("plans, applies and finds drift, with a summary and every declared output", async () => {
    const box = await sandbox();
    box.write({ "my k8s/all.yaml": [configMap("settings"), secret("db", { password: "hunter2-hunter2" })] });

    const plan = await runAction(box, { args });
    expect(plan).toMatchObject({ code: 0, outputs: { changed: "true", drift: "false", create: "2", delete: "0" } });
    expect(Object.keys(plan.outputs).sort()).toEqual(Object.keys(action.outputs).sort());
    expect(plan.summary).toContain("**Plan: 2 to create.**");
    expect(plan.summary).toContain(readFileSync(plan.outputs["markdown-file"], "utf8"));
    expect(await box.api.exists("configmap/settings")).toBe(false);

    const read = `${args} --read 'password=secret/db:{.data.password}'`;
    const apply = await runAction(box, { action: "apply", command: "tfk8s", args: read });
    expect(apply.summary).toContain("**Apply complete: 2 created.**");
    const { password } = JSON.parse(readFileSync(apply.outputs["json-file"], "utf8")).values;
    expect(password).toMatch(/hunter2|aHVudGVy/);
    expect(JSON.stringify(apply)).not.toContain(password);

    await box.api.patch("configmap/settings", { data: { key: "meddled" } });
    const check = await runAction(box, { args: `${args} --detailed-exitcode` });
    expect(check).toMatchObject({ code: 2, outputs: { drift: "true", update: "1", "exit-code": "2" } });
  });

  test("fails when tfk8s fails, and the summary says why", async () => {
    const box = await sandbox();
    box.write({ "my k8s/all.yaml": configMap("settings", { a: "${var.missing}" }) });
    const { code, summary, outputs } = await runAction(box, { args });
    expect([code, outputs["exit-code"]]).toEqual([1, "1"]);
    expect(summary).toMatch(/#### Errors.*all\.yaml.*missing/s);
  });

  test.for([
    [{ args, action: "destroy" }, 'The input "action" must be plan, apply, history or rollback.'],
    [{ args, command: "no-such-program" }, "no-such-program could not be started"],
    [{ args: "--no-such-flag" }, "--no-such-flag"],
  ])("refuses %j", async ([inputs, message]) => {
    const box = await sandbox({ createNamespace: false });
    expect(await runAction(box, inputs)).toMatchObject({ code: 1, log: expect.stringContaining(message) });
  });
});
