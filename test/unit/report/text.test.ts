import { describe, expect, test } from "vitest";
import { summaryText } from "../../../src/report/changes.ts";
import { problemLines, problemText } from "../../../src/report/problems.ts";
import { briefing } from "../../../src/report/reporter.ts";
import { plainStyle } from "../../../src/report/style.ts";
import { change, id, textOf } from "./samples.ts";

const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));

describe("results", () => {
  test("a plan shows changes first and the unchanged as one count", () => {
    const created = change("create", "new", { source: { file: "a.yaml", line: 3 }, after: { data: { a: "b" } } });
    expect(textOf({ changes: [change("unchanged", "x"), created, change("unchanged", "y")] })).toBe(
      "# ConfigMap/shop/new will be created\n# from a.yaml:3\n+ data:\n+   a: b\n\nPlan: 1 to create, 2 unchanged.",
    );
  });

  test("an object that is kept is shown with its reason, and is no pending change", () => {
    const changes = [change("keep", "db", { reasons: [{ type: "keep-mark", mark: "tfk8s.io/keep" }] })];
    expect(textOf({ changes })).toMatch(/db will be kept\n# marked tfk8s.io\/keep\n\nNo changes: 1 to keep\.$/);
    expect(textOf({ command: "destroy", changes })).toContain("kept     ConfigMap/shop/db (marked tfk8s.io/keep)");
    expect(summaryText(changes)).toBe("No changes");
    expect(summaryText([...changes, change("delete", "a")])).toBe("1 to delete, 1 to keep");
  });

  test("where both the cluster and the manifest changed, each field is put down to one of them", () => {
    const fields = [
      { path: "spec.replicas", drift: true },
      { path: "spec.image", drift: false },
    ];
    const text = textOf({ changes: [change("update", "web", { cause: "both", fields })] });
    expect(text).toContain("# drift: the cluster changed at spec.replicas\n");
    expect(text).toContain("# change: the manifest changed at spec.image\n");
  });

  test("an object that could not be checked does not vanish among the unchanged", () => {
    const text = textOf({ changes: [change("unchanged", "key", { unverified: { type: "read-forbidden" } })] });
    expect(text).toContain("# unverified: this user may not read it");
    expect(text).toContain("Unverified: 1 object could not be fully checked.");
  });

  test("an apply gives a summary and values, and no diff", () => {
    const changes = [change("create", "a", { after: { a: 1 } })];
    expect(textOf({ command: "apply", changes, values: { ip: "10.0.0.1", config: "a\nb\n" } })).toBe(
      "Apply complete: 1 created.\n\nValues:\n  ip = 10.0.0.1\n  config =\n    a\n    b",
    );
  });

  test("a failed run says what it did, and never that nothing needs doing", () => {
    const [changes, problems] = [[change("create", "a")], [{ message: "No." }]];
    expect(textOf({ command: "apply", changes, problems })).toBe("Apply failed. Done so far: 1 created.");
    expect(textOf({ command: "apply", changes, problems: [{ message: "No.", timedOut: true }] })).toMatch(/timed out/);
    expect(textOf({ changes: [change("unchanged", "a")], problems })).toBe("");
  });

  test("status has a table of objects and a table of stacks", () => {
    const objects = [{ id: id("web"), apiVersion: "v1", state: "waiting", reason: "1 of 3", drift: ["data.a"] }];
    expect(textOf({ command: "status", objects })).toMatch(
      /^STATE +OBJECT\nwaiting +ConfigMap\/shop\/web\n +1 of 3\n +drift: data.a\n\n1 object: 1 waiting; 1 with drift\.$/,
    );
    const stacks = [{ name: "storefront", namespace: "shop", objects: 12, locked: true }];
    expect(textOf({ command: "status", stacks })).toBe(
      "STACK       NAMESPACE  OBJECTS  LOCKED  LAST RUN\nstorefront  shop       12       yes     -",
    );
  });
});

describe("problems", () => {
  const problem = {
    ...{ object: id("web"), source: { file: "web.yaml", line: 7 }, message: "It belongs to nobody that we know of." },
    ...{ details: ["made by kubectl"], next: "Adopt it:", commands: ["tfk8s apply -f some/long/path/to/k8s --adopt"] },
  };

  test("name the object, its file, the cause and the next step, and the command is never wrapped", () => {
    expect(problemLines([problem], { ...plainStyle(), width: 30 })).toEqual([
      "Error: ConfigMap/shop/web",
      "  (web.yaml:7)",
      "  It belongs to nobody that we",
      "  know of.",
      "    made by kubectl",
      "  Adopt it:",
      "    tfk8s apply -f some/long/path/to/k8s --adopt",
    ]);
  });

  test("with one cause are told once", () => {
    const text = problemText(many(500, (i) => ({ ...problem, object: id(`n${i}`) })));
    expect(text.match(/belongs to nobody|--adopt/g)).toHaveLength(2);
    expect(text).toContain("... and 490 more");
    expect(text.split("\n").length).toBeLessThan(20);
  });

  test("with many causes are cut short, failures ahead of timeouts", () => {
    const timeouts = many(500, (i) => ({ message: `Still waiting for ${i}.`, timedOut: true }));
    const text = problemText([...timeouts, { message: "It crashed." }]);
    expect(text).toMatch(/^Error: It crashed\.\n\nTimed out: Still waiting for 0\./);
    expect(text).toContain("... and 491 more problems");
  });

  test("at a prompt list everything that a yes agrees to", () => {
    const problems = many(50, (i) => ({ ...problem, object: id(`n${i}`) }));
    const text = briefing([change("delete", "old"), change("unchanged", "same")], problems, plainStyle()).join("\n");
    expect(text).toMatch(/^ {2}delete +ConfigMap\/shop\/old\n\nPlan: 1 to delete, 1 unchanged\.\n\nCaution: /);
    expect(text).toContain("ConfigMap/shop/n49");
  });
});
