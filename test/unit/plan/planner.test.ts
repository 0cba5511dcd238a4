import { describe, expect, test } from "vitest";
import { faultsOf } from "../../../src/engine/plan/planner.ts";
import { tasksBeforeLock, tasksOfApply, tasksOfUndo } from "../../../src/engine/plan/tasks.ts";
import type { Task } from "../../../src/model/task.ts";
import * as k from "../../support/manifests.ts";
import { planned, type State } from "./state.ts";

const hook = (name: string, events: string, more = {}) => k.annotated(k.job(name), { "helm.sh/hook": events, ...more });
const absent = (object) => k.annotated(object, { "tfk8s.io/mode": "absent" });
const after = (object, other: string) => k.annotated(object, { "tfk8s.io/depends-on": other });
const [settings, changed, old] = [k.configMap("settings"), k.configMap("settings", { key: "other" }), k.secret("old")];
const definition = k.crd("example.test");

/** A task as its type and the names of its objects. The tasks that only keep the inventory are left out. */
function described(tasks: Task[]): string[] {
  return tasks.flatMap((task) => {
    if (["set-hooks-due", "finish-hooks", "save-inventory", "end-rollout"].includes(task.type)) return [];
    const names = "steps" in task ? task.steps.map(({ item }) => item.id.name) : [];
    const removed = task.type === "remove" ? task.rounds.flat().map(({ entry }) => entry.id.name) : [];
    return [task.type, ...names, ...removed].join(" ");
  });
}

async function tasksFor(objects, state: State = {}, options = {}): Promise<Task[]> {
  const { plan, resources } = await planned(objects, state);
  expect(faultsOf(plan)).toEqual([]);
  return tasksOfApply(plan, { home: "home", resources, wait: true, render: { type: "keep" }, ...options });
}

describe("the tasks of an apply", () => {
  test.each<[string, object[], State, string[]]>([
    ["write, and then wait", [k.deployment("web"), settings], {}, ["write settings web", "wait-until-ready"]],
    [
      "prune only after the wait",
      [changed],
      { applied: [settings, old] },
      ["write settings", "wait-until-ready", "remove old"],
    ],
    [
      "let a workload's old Pods shut down before they prune a Secret",
      [k.deployment("web")],
      { applied: [k.deployment("web"), old] },
      ["write web", "wait-until-ready", "wait-for-old-pods", "remove old"],
    ],
    [
      "prune a ConfigMap without waiting for old Pods",
      [k.deployment("web")],
      { applied: [k.deployment("web"), settings] },
      ["write web", "wait-until-ready", "remove settings"],
    ],
    [
      "run an install's hooks around the writes, by weight, and only record the others",
      [
        settings,
        hook("second", "pre-install", { "helm.sh/hook-weight": "1" }),
        hook("first", "pre-install", { "helm.sh/hook-weight": "-1" }),
        hook("smoke", "post-install"),
        hook("migrate", "pre-upgrade"),
      ],
      {},
      [
        "run-hooks first second",
        "write settings",
        "wait-until-ready",
        "run-hooks smoke",
        "report-stored-hooks migrate",
      ],
    ],
    [
      "run post hooks before the prune",
      [changed, hook("smoke", "post-upgrade")],
      { applied: [settings, old] },
      ["write settings", "wait-until-ready", "run-hooks smoke", "remove old"],
    ],
    [
      "write what a pre hook depends on before it, and only once",
      [settings, k.deployment("web"), after(hook("migrate", "pre-install"), "configmap/settings")],
      {},
      ["write settings", "run-hooks migrate", "write web", "wait-until-ready"],
    ],
    [
      "dry-run the objects of a new CRD before they change anything else",
      [changed, definition, k.customResource(definition, "one")],
      { applied: [settings] },
      [`write ${definition.metadata.name}`, "wait-for-crds", "dry-run one", "write settings one", "wait-until-ready"],
    ],
    [
      "delete an absent object first only if another depends on that",
      [after(settings, "secret/old"), absent(old), absent(k.secret("older"))],
      { others: [old, k.secret("older")] },
      ["remove old", "write settings", "wait-until-ready", "remove older"],
    ],
  ])("%s", async (_, objects, state, expected) => {
    expect(described(await tasksFor(objects, state))).toEqual(expected);
  });

  test("do not wait with --no-wait", async () => {
    const tasks = await tasksFor([changed], { applied: [settings, old] }, { wait: false });
    expect(described(tasks)).toEqual(["write settings", "remove old"]);
  });

  test("store a chart's render before anything that it describes is written", async () => {
    const render = { type: "store", namespaces: ["data"] };
    const tasks = await tasksFor([k.namespace("data"), settings], {}, { render, wait: false });
    expect(described(tasks)).toEqual(["create-namespaces data", "store-render", "write settings"]);
  });

  test("store that the post hooks are due before they write, so that a killed run resumes them", async () => {
    const tasks = await tasksFor([settings, hook("migrate", "pre-install"), hook("smoke", "post-install")]);
    expect(tasks.map(({ type }) => type).slice(0, 4)).toEqual([
      "run-hooks",
      "set-hooks-due",
      "save-inventory",
      "write",
    ]);
  });

  test("leave the home Namespace to a task that runs before the lock is taken", async () => {
    const objects = [k.namespace("home"), settings];
    expect(described(tasksBeforeLock((await planned(objects)).plan, "home"))).toEqual(["create-namespaces home"]);
    expect(described(await tasksFor(objects))).toEqual(["write settings", "wait-until-ready"]);
  });
});

test("undoing a run restores what it changed, and leaves what it created", async () => {
  const { plan } = await planned([changed, k.secret("new")], { applied: [settings] });
  expect(described(tasksOfUndo(plan.steps, plan.hooks, true))).toEqual(["restore settings"]);
});

describe("the planner", () => {
  test("asks the server nothing about a stack that has not changed", async () => {
    const { plan, dryRuns } = await planned([settings], { applied: [settings] });
    expect([plan.steps.map(({ action }) => action), dryRuns]).toEqual([["unchanged"], []]);
  });

  test("dry-runs new objects as soon as the run changes an existing one", async () => {
    const options = { dryRunsOfInstall: "none" as const };
    expect((await planned([settings, old], { applied: [settings] }, options)).dryRuns).toEqual([]);
    expect((await planned([changed, old], { applied: [settings] }, options)).dryRuns).toEqual(["settings", "old"]);
  });

  test("refuses the whole run for one object that the server rejects", async () => {
    const rejection = { verdict: "invalid", problem: { message: "The key is too long." }, serverText: "too long" };
    const { plan } = await planned([changed, old], { applied: [settings] }, {}, { old: rejection });
    expect(faultsOf(plan).map(({ message }) => message)).toEqual(["The key is too long."]);
  });

  test("asks before it adopts an object that nobody owns", async () => {
    const asked = async (adopt: boolean) =>
      (await planned([settings], { others: [settings] }, { adopt })).plan.confirmations;
    expect(await asked(false)).toMatchObject([{ details: [expect.stringContaining("ConfigMap/home/settings")] }]);
    expect(await asked(true)).toEqual([]);
  });
});
