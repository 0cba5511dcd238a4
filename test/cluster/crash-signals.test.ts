import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { configMap, deployment, eventually, launcher, onCleanup, secret } from "../support/index.ts";
import { isCopy, isObjectWrite, maps, site, succeeds } from "./faults-support.ts";

// A run that did not stop by itself would be ended by its last resort, which prints nothing.
describe.concurrent("an interrupted run", () => {
  test("stops waiting on Ctrl-C, prunes nothing, saves the inventory and frees the lock", async () => {
    const box = await site();
    await succeeds(box.apply(maps("old")));
    const running = box.beginWith("apply", [deployment("web", { image: "never-ready" })], "-o", "json");
    await eventually(() => box.relay.requests.some(({ watch }) => watch));
    running.child.kill("SIGINT");

    const { code, stdout } = await running.done;
    expect(code).toBe(1);
    expect(JSON.parse(stdout).errors).toContainEqual(expect.objectContaining({ message: "Interrupted by SIGINT." }));
    const all = ["ConfigMap/old", "Deployment/web"];
    expect([await box.owned(), box.inFile(), await box.inCopy(), await box.lock()]).toEqual([all, all, all, undefined]);
    expect(await box.copyText()).not.toContain("pending");
  });

  test("starts no further write after SIGTERM, and remembers the one whose answer it never got", async () => {
    const box = await site();
    const running = box.beginWith("apply", [secret("first"), deployment("second")]);
    const after = () => running.child.kill("SIGTERM") && running.done;
    box.relay.rule = (request) => (isObjectWrite(request) ? { after } : undefined);

    const { code, stderr } = await running.done;
    expect(code).toBe(1);
    expect(stderr.match(/Interrupted by SIGTERM/g)).toHaveLength(1);
    expect([await box.owned(), await box.lock()]).toEqual([["Secret/first"], undefined]);
    box.relay.rule = undefined;
    box.loseFile();
    await succeeds(box.destroy());
    expect(await box.owned()).toEqual([]);
  });

  test("frees a lock that it was just taking", async () => {
    const box = await site();
    // A signal reaches Node through a pipe of its own, and a prompt answer could overtake it.
    box.write({ "note.cjs": 'process.on("SIGINT", () => require("node:fs").writeFileSync("signalled", "yes"));' });
    Object.assign(box.env, { NODE_OPTIONS: `--require ${box.path("note.cjs")}` });
    const running = box.beginWith("apply", maps("one"));
    const before = () => running.child.kill("SIGINT") && eventually(() => box.read("signalled"));
    box.relay.rule = ({ method }) => (method === "POST" ? { before } : undefined);
    expect(await running.done).toMatchObject({ code: 1, stderr: expect.stringContaining("Interrupted by SIGINT") });
    expect([await box.owned(), await box.lock()]).toEqual([[], undefined]);
  });

  test("keeps in the inventory what a destroy has not yet seen go", async () => {
    const box = await site();
    await succeeds(box.apply([configMap("held", {}, { metadata: { finalizers: ["example.test/hold"] } })]));
    const running = box.begin("destroy", "--yes");
    await eventually(async () => "deletionTimestamp" in (await box.api.get("configmap/held")).metadata);
    running.child.kill("SIGTERM");
    expect(await running.done).toMatchObject({ code: 1, stderr: expect.stringContaining("Interrupted by SIGTERM") });
    expect([box.inFile(), await box.inCopy(), await box.lock()]).toEqual([
      ["ConfigMap/held"],
      ["ConfigMap/held"],
      undefined,
    ]);
    await box.api.patch("configmap/held", { metadata: { finalizers: null } });
  });

  test.for([
    ["the lock", isCopy, "Interrupted by SIGINT"],
    ["an object", isObjectWrite, "The lock was not released"],
  ] as const)("ends by itself when the server falls silent at the write of %s", async ([, matches, message]) => {
    const box = await site();
    const running = box.beginWith("apply", maps("one"));
    let silent = false;
    box.relay.rule = (request) => {
      if (!silent && request.write && matches(request)) silent = running.child.kill("SIGINT");
      return silent ? { fault: "hang" } : undefined;
    };
    expect(await running.done).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  });

  test("stops reading stdin, and does not take the part it got for the manifests", async () => {
    const box = await site();
    const args = [launcher, "apply", "-f", "-", "--name", "shop", "--kubeconfig", box.relay.kubeconfig];
    const child = spawn(process.execPath, args, { cwd: box.folder, env: box.env });
    onCleanup(() => child.kill("SIGKILL"));
    child.stdin.write(JSON.stringify(configMap("one")));
    await eventually(() => box.relay.requests.length > 0);
    child.kill("SIGINT");
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "exit")]);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("Interrupted by SIGINT") });
    expect(box.relay.writes()).toEqual([]);
  });
});
