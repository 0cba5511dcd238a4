import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { configMap, sandbox } from "../support/index.ts";

const stack = ["-f", "k8s", "--name", "shop"];

describe.concurrent("output", () => {
  test("into closed pipes neither crashes nor stops an apply", async () => {
    const box = await sandbox();
    box.write({ "k8s/all.yaml": ["a", "b", "c"].map((name) => configMap(name)) });
    const { child, done } = box.start(["apply", ...stack, "--verbose"]);
    child.stdout.destroy();
    child.stderr.destroy();
    expect((await done).code).toBe(0);
    for (const name of ["a", "b", "c"]) expect(await box.api.exists(`configmap/${name}`)).toBe(true);
  });

  test.runIf(existsSync("/dev/full"))("onto a full disk is a failure", async () => {
    const box = await sandbox({ createNamespace: false });
    box.write({ "k8s/all.yaml": configMap("a") });
    const { code, stderr } = await box.run("sh", ["-c", "tfk8s render -f k8s > /dev/full"]);
    expect(code).toBe(1);
    expect(stderr).toMatch(/^Error: The result could not be written: ENOSPC.*\n$/);
  });

  test("is coloured on request, never with NO_COLOR, and never by a manifest", async () => {
    const box = await sandbox();
    box.write({ "k8s/all.yaml": configMap("a", { motd: "\u001b[2Jhello\n::error::forged\n" }) });
    const coloured = await box.tfk8s(["plan", ...stack], { env: { FORCE_COLOR: "1" } });
    expect(coloured.stdout).toContain("\u001b[32m+ kind: ConfigMap");
    const plain = await box.tfk8s(["plan", ...stack], { env: { FORCE_COLOR: "1", NO_COLOR: "1" } });
    expect(plain.stdout).toContain("\\u001b[2Jhello");
    expect(plain.stdout + plain.stderr).not.toContain("\u001b");
  });
});
