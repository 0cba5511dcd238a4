import { readFileSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { describe, expect, test } from "vitest";
import { configMap, deployment, sandbox, secret } from "../support/index.ts";

const stack = ["-f", "k8s", "--name", "shop"];

/** What a terminal of that width receives from a shell command. */
async function atTerminal(box, columns: number, command: string, env = {}): Promise<string> {
  const script = `zmodload zsh/zpty; zpty run "stty cols ${columns} rows 24; $1"; zpty -r run`;
  const { stdout } = await box.run("zsh", ["-fc", script, "zsh", command], { env: { TERM: "xterm", ...env } });
  return stdout.replaceAll("\r\n", "\n");
}

describe.concurrent("the command line", () => {
  test("prints the stored completions", async () => {
    const box = await sandbox({ createNamespace: false });
    const stdout = readFileSync("completions/_tfk8s", "utf8");
    expect(await box.tfk8s(["completion", "zsh"])).toMatchObject({ code: 0, stdout, stderr: "" });
  });

  test("reports a mistyped flag like any other error, in JSON too", async () => {
    const box = await sandbox({ createNamespace: false });
    const { code, stdout, stderr } = await box.tfk8s(["plan", "--nmae", "shop", "-o", "json"]);
    expect(code).toBe(1);
    expect(stderr).toBe("Error: Unknown option '--nmae'.\n  Did you mean --name? See tfk8s plan --help.\n");
    expect(JSON.parse(stdout)).toMatchObject({ command: "plan", errors: [{ message: "Unknown option '--nmae'." }] });
  });

  test("prints help into a closed pipe without complaint", async () => {
    const box = await sandbox({ createNamespace: false });
    const { child, done } = box.start(["apply", "--help"]);
    child.stdout.destroy();
    expect(await done).toMatchObject({ code: 0, stderr: "" });
  });

  test("takes the cluster and the stack from variables, but never consent, and --verbose shows no secret", async () => {
    const box = await sandbox();
    box.write({ "k8s/all.yaml": secret("db", { a: "${var.a}", b: "${var.b}" }), "ca.crt": box.cluster.ca });
    const env = {
      ...{ KUBECONFIG: undefined, TFK8S_SERVER: box.cluster.url, TFK8S_CERTIFICATE_AUTHORITY: "ca.crt" },
      ...{ TFK8S_TOKEN: box.cluster.token, TFK8S_NAME: "shop", TFK8S_NAMESPACE: box.namespace },
      ...{ TFK8S_VAR_a: "hunter2-first", TFK8S_VERBOSE: "true", TFK8S_YES: "true" },
    };
    const args = ["-f", "k8s", "--sensitive-var", "b=hunter2-second"];
    const applied = await box.tfk8s(["apply", ...args], { env });
    expect(applied.code).toBe(0);
    expect(applied.stderr).toMatch(new RegExp(`^POST /api/v1/namespaces/${box.namespace}/secrets\\S* 201 `, "m"));

    const asInKubectl = await box.tfk8s(["destroy", ...args, "--yes"], { env });
    expect(asInKubectl).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("would delete the whole stack shop"),
    });

    const refused = await box.tfk8s(["destroy", ...args.slice(2), "--token", box.cluster.token], { env });
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("To go ahead, pass --yes.") });
    expect(await box.api.exists("secret/db")).toBe(true);
    expect(JSON.stringify([applied, refused])).not.toMatch(/hunter2|aHVudGVy/);
    expect(JSON.stringify([applied, refused])).not.toContain(box.cluster.token);
  });

  test("fits a failure into a narrow terminal, and NO_COLOR takes away its colour", async () => {
    const box = await sandbox({ programs: ["zsh"] });
    box.write({ "k8s/all.yaml": [configMap("settings"), deployment("web", { image: "unpullable:1" })] });
    const colour = new RegExp(`${String.fromCharCode(27)}\\[\\d+m`);
    expect(await atTerminal(box, 80, `tfk8s plan ${stack.join(" ")}`)).toMatch(colour);

    const screen = await atTerminal(box, 40, `tfk8s apply ${stack.join(" ")}`, { NO_COLOR: "1" });
    expect(screen).not.toMatch(colour);
    const ending = stripVTControlCharacters(screen.slice(screen.indexOf("Apply failed.")));
    expect(ending).toMatch(/Error: Deployment.*unpullable:1/s);
    expect(ending.split("\n").filter((line) => line.length > 40)).toEqual([]);
  });
});
