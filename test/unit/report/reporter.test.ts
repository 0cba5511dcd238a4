import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { crdId } from "../../../src/model/kinds.ts";
import { createReporter } from "../../../src/report/reporter.ts";
import { change, DANGEROUS, hostileResult, id, result } from "./samples.ts";

let printed;
beforeEach(() => {
  printed = { stdout: "", stderr: "" };
  vi.stubEnv("NO_COLOR", "1").stubEnv("CI", "true");
  for (const name of ["stdout", "stderr"])
    vi.spyOn(process[name], "write").mockImplementation((text) => Boolean((printed[name] += text)));
});
afterEach(() => void vi.restoreAllMocks().unstubAllEnvs().useRealTimers());

const reporter = (options = {}) => createReporter({ format: "text", verbose: false, ...options });

test.each(["text", "json", "markdown"])("no outside text can steer a terminal or a CI runner: %s", (format) => {
  const property = fc.property(hostileResult, (hostile) => {
    printed = { stdout: "", stderr: "" };
    const { emit, finish } = reporter({ format, verbose: true });
    const { message: text, object } = hostile.problems[0];
    emit({ type: "target", server: text, origin: text, stack: hostile.stack });
    emit({ type: "notice", text });
    emit({ type: "warning", text, object });
    emit({ type: "request", method: "GET", path: text, milliseconds: 1 });
    emit({ type: "done", change: hostile.changes[0] });
    emit({ type: "waiting", pending: [{ id: object, reason: text }] });
    emit({ type: "ready", state: "ready", id: object });
    finish(hostile);
    expect(printed.stdout).not.toMatch(DANGEROUS);
    expect(printed.stderr).not.toMatch(DANGEROUS);
    if (format === "json") expect(JSON.parse(printed.stdout).values).toEqual(hostile.values);
  });
  fc.assert(property, { seed: 4, numRuns: 200 });
});

test("JSON is one document on failure too, with field paths and without their values", () => {
  const fields = [{ path: "data.a", before: "old", after: "new", drift: true }];
  const changes = [change("update", "a", { cause: "drift", fields, before: { a: "old" } })];
  reporter({ format: "json" }).finish(result({ changes, problems: [{ message: "No.", object: id("a") }] }));
  const entry = { action: "update", apiVersion: "v1", kind: "ConfigMap", namespace: "shop", name: "a", cause: "drift" };
  expect(JSON.parse(printed.stdout)).toEqual({
    ...{ version: 1, command: "plan", server: null, stack: null, changed: true, values: {} },
    summary: { create: 0, update: 1, adopt: 0, replace: 0, delete: 0, keep: 0, unchanged: 0 },
    changes: [{ ...entry, fields: [{ path: "data.a", drift: true }] }],
    errors: [{ message: "No.", object: id("a") }],
  });
  expect(printed.stderr).toBe("Error: ConfigMap/shop/a\n  No.\n");
});

test.each([
  [10, 3],
  [3000, 1],
])(
  "of three errors that share a command of %i characters, %i have it in JSON, and text has it once",
  (length, count) => {
    const command = "x".repeat(length);
    const problems = ["a", "b", "c"].map((name) => ({ message: `No ${name}.`, commands: [command] }));
    reporter({ format: "json", verbose: true }).finish(result({ problems }));
    const commands = JSON.parse(printed.stdout).errors.map((error) => error.command);
    expect(commands).toEqual([0, 1, 2].map((i) => (i < count ? command : undefined)));
    expect(printed.stderr.split(command)).toHaveLength(2);
  },
);

test("a wait that begins late in a run is announced before it is called long", () => {
  vi.useFakeTimers();
  const { emit } = reporter();
  emit({ type: "activity", text: "Deleting" });
  vi.advanceTimersByTime(9_900);
  emit({ type: "waiting", pending: [{ id: id("web", "Deployment"), reason: "being deleted" }] });
  vi.advanceTimersByTime(20_000);
  expect(printed.stderr).toMatch(/^Waiting for Deployment\/shop\/web: being deleted\nStill waiting after 15s:/);
});

test("a long wait says now and then what is awaited, and nothing follows the diagnosis", () => {
  vi.useFakeTimers();
  const { emit, finish } = reporter();
  for (let second = 0; second < 300; second++) {
    emit({ type: "waiting", pending: [{ id: id("web", "Deployment"), reason: "0 of 2 ready" }] });
    vi.advanceTimersByTime(1000);
  }
  expect(printed.stderr).toContain("Still waiting after 10s:\n  Deployment/shop/web: 0 of 2 ready\n");
  expect(printed.stderr.match(/Still waiting/g)).toHaveLength(7);
  finish(result({ problems: [{ message: "Not ready.", timedOut: true }] }));
  emit({ type: "notice", text: "late" });
  vi.advanceTimersByTime(600_000);
  expect(printed.stderr).toMatch(/\n\nTimed out: Not ready\.\n$/);
});

test("a log names what is awaited once, with its latest reason, and passes over brief waits", () => {
  vi.useFakeTimers();
  const { emit } = reporter();
  const [web, definition] = [id("web", "Deployment"), crdId({ plural: "backups", group: "example.test" })];
  emit({ type: "waiting", pending: [{ id: definition, reason: "not established" }] });
  vi.advanceTimersByTime(100);
  emit({ type: "ready", state: "ready", id: definition });
  for (const reason of ["not seen yet", "0 of 2 ready", "1 of 2 ready", "1 of 2 ready"]) {
    emit({ type: "waiting", pending: [{ id: web, reason }] });
    vi.advanceTimersByTime(600);
  }
  emit({ type: "ready", state: "ready", id: web });
  expect(printed.stderr).toBe("Waiting for Deployment/shop/web: 0 of 2 ready\n  ready    Deployment/shop/web\n");
});

test("a log names only the first few of many awaited objects", () => {
  vi.useFakeTimers();
  const pending = Array.from({ length: 50 }, (_, i) => ({ id: id(`n${i}`), reason: "soon" }));
  reporter().emit({ type: "waiting", pending });
  vi.advanceTimersByTime(1000);
  expect(printed.stderr).toMatch(/^(Waiting for ConfigMap\/shop\/n\d: soon\n){5}Waiting for 45 more objects\n$/);
});

test("requests are shown only when verbose", () => {
  const request = { type: "request", method: "GET", path: "/api", status: 200, milliseconds: 3.2 };
  reporter().emit(request);
  expect(printed.stderr).toBe("");
  reporter({ verbose: true }).emit(request);
  expect(printed.stderr).toBe("GET /api 200 (3 ms)\n");
});

test("a warning is shown once for an object, and for a few objects only", () => {
  const { emit } = reporter();
  for (let i = 0; i < 200; i++) emit({ type: "warning", text: "v1 is deprecated", object: id(`n${i >> 1}`) });
  expect(printed.stderr.match(/n0: v1 is deprecated/g)).toHaveLength(1);
  expect(printed.stderr.match(/Warning/g)).toHaveLength(6);
});

test("a markdown file that cannot be written is a problem, and the result is still printed", () => {
  const { problems } = reporter({ format: "json", markdownFile: "no/such/folder.md" }).finish(result({}));
  expect(problems).toHaveLength(1);
  expect(JSON.parse(printed.stdout).errors[0].message).toContain("The markdown could not be written");
});
