// A stack has one owner, and neither a destroy nor `values` claims more than is true. Each Terraform run costs seconds,
// so each test tells one long story.
import { describe, expect, test, vi } from "vitest";
import { claim, configMap, startRelay } from "../support/index.ts";
import { block, CONNECTION, providerBlock, stackBlock, terraformProject } from "../support/terraform.ts";

vi.setConfig({ testTimeout: 600_000 });

const APPLY = ["apply", "-auto-approve"];
const DESTROY = ["destroy", "-auto-approve"];
const SHOP = ["--name", "shop", "--context", "test"];

async function shopProject(tool: "terraform" | "tofu") {
  const project = await terraformProject(tool, { pluginTls: false });
  async function cli(code: number, ...args: string[]): Promise<string> {
    const result = await project.tfk8s([...args, ...SHOP]);
    expect(result.code, result.stderr).toBe(code);
    return result.stderr.replace(/\s+/g, " ");
  }
  return { ...project, cli };
}

describe.concurrent("in Terraform", () => {
  test("a stack changes hands between the command line and two states only with consent", async () => {
    const project = await shopProject("terraform");
    const { cli } = project;
    const main = (inputs = {}) => project.write({ "main.tf": providerBlock() + stackBlock(inputs) });
    main();
    project.write({ "k8s/a.yaml": configMap("a"), "k8s/b.yaml": configMap("b") });
    await project.init();
    await cli(0, "apply", "-f", "k8s");
    expect(await project.fail(["plan"])).toMatch(/was applied from the command line.*adopt = true/);
    main({ adopt: "true" });
    expect(await project.apply()).toContain("This resource takes it, as adopt is set");

    project.write({ "k8s/b.yaml": null });
    expect(await cli(0, "plan", "-f", "k8s")).toContain("is managed by Terraform");
    expect(await cli(1, "apply", "-f", "k8s", "--adopt", "--yes")).toMatch(/by Terraform.*--bypass-terraform/);
    expect(await cli(1, "destroy", "--yes")).toContain("--bypass-terraform");
    expect(await project.api.exists("cm/b")).toBe(true);
    await cli(0, "apply", "-f", "k8s", "--bypass-terraform");
    expect(await cli(0, "rollback", "--yes")).toContain("Its next apply will undo this rollback");
    expect(await project.api.exists("cm/b")).toBe(true);

    // Both states have adopt = true, and then the same take_over.
    const refused = await project.fail([...APPLY, "-state=other.tfstate"]);
    expect(refused).toContain("belongs to another Terraform resource");
    main({ adopt: "true", take_over: /take_over = (\["tfk8s_stack\/\w+"\])/.exec(refused)![1] });
    await project.apply("-state=other.tfstate");
    expect(await project.fail(["plan"])).toContain("belongs to another Terraform resource");

    const [, owner] = /--take-over (\S+)\./.exec(await cli(1, "apply", "-f", "k8s"))!;
    await cli(0, "apply", "-f", "k8s", "--take-over", owner!);
    expect(await project.fail([...DESTROY, "-refresh=false", "-state=other.tfstate"])).toContain(
      "is now applied from the command line",
    );
    await cli(0, "destroy", "--yes");
  });

  test("a destroy deletes what its plan showed, or fails", async () => {
    const project = await shopProject("tofu");
    const output = 'output "key" { value = "is-${tfk8s_stack.shop.values.key}" }';
    const stack = stackBlock({ read: '{ key = "cm/a:{.data.key}" }', wait: "false" });
    project.write({
      "main.tf": providerBlock() + stack + output,
      "k8s/a.yaml": configMap("a"),
      "data.yaml": claim("data"),
    });
    await project.init();
    await project.apply();

    await project.api.delete("cm/tfk8s.shop");
    expect(await project.fail(DESTROY)).toMatch(/has lost its inventory.*ConfigMap\/\S+\/a Apply the stack once/);
    await project.apply();
    await project.succeed(["plan", "-destroy", "-out=saved"]);
    await project.cli(0, "apply", "-f", "k8s", "-f", "data.yaml", "--no-wait", "--bypass-terraform");
    expect(await project.fail(["apply", "saved"])).toMatch(/its plan did not show: PersistentVolumeClaim\/\S+\/data/);
    expect(await project.api.exists("cm/a")).toBe(true);

    // The plan keeps the claim, which then loses its mark.
    const mark = (keep: string | null) =>
      project.api.patch("pvc/data", { metadata: { annotations: { "tfk8s.io/keep": keep } } });
    await mark("true");
    expect(await project.succeed(["plan", "-destroy", "-out=saved"])).toContain("keep PersistentVolumeClaim");
    await mark(null);
    expect(await project.fail(["apply", "saved"])).toMatch(/its plan did not show: PersistentVolumeClaim\/\S+\/data/);
    expect(await project.api.exists("pvc/data")).toBe(true);

    project.write({ "terraform.tfstate": null });
    await project.succeed(["import", "tfk8s_stack.shop", `${project.namespace}/shop`]);
    await project.apply("-refresh-only");
    expect(await project.succeed([...DESTROY, "-refresh=false"])).toMatch(/deletes the data in: PersistentVolumeClaim/);
    expect([await project.api.exists("cm/a"), await project.api.exists("pvc/data")]).toEqual([false, false]);
  });

  test("a saved plan that has gone stale says what it did not do", async () => {
    const project = await shopProject("terraform");
    const stack = stackBlock({ expect_digest: "data.tfk8s_files.shop.digest" });
    project.write({
      "main.tf": `${providerBlock()}${stack}data "tfk8s_files" "shop" { paths = ["k8s"] }`,
      "k8s/a.yaml": configMap("a"),
    });
    await project.init();
    await project.apply();

    project.write({ "k8s/b.yaml": configMap("b") });
    await project.succeed(["plan", "-out=saved"]);
    project.write({ "k8s/b.yaml": null });
    const refused = await project.fail(["apply", "saved"]);
    expect(refused).toContain("Nothing was changed. Plan again.");
    expect(refused).not.toContain("terraform destroy");

    await project.succeed(["plan", "-destroy", "-out=saved"]);
    await project.api.patch("cm/a", { metadata: { annotations: { "tfk8s.io/keep": "true" } } });
    expect(await project.apply("saved")).toMatch(/has left this in place: ConfigMap\/\S+\/a: marked tfk8s.io\/keep/);
  });

  test("values are true after each apply, or a warning says why not", async () => {
    const project = await shopProject("terraform");
    // The relay stands in for a cloud, whose tokens expire.
    let token = "ya29.first";
    const relay = await startRelay(project, ({ headers }) => {
      if (headers.authorization !== `Bearer ${token}`) return { answer: { status: 401 } };
      headers.authorization = `Bearer ${project.cluster.token}`;
    });
    const read = '{ key = "cm/other:{.data.key}", own = "cm/a:{.data.key}" }';
    const main = (inputs = {}) =>
      project.write({
        "main.tf": `${stackBlock({ cluster: block("", CONNECTION), read, ...inputs })}
          output "values" { value = [tfk8s_stack.shop.values.key, tfk8s_stack.shop.values.own] }`,
      });
    const setOther = (key: string | null) => project.api.patch("cm/other", { data: { key } });
    main();
    project.set({ host: relay.url, token });
    project.write({ "k8s/a.yaml": configMap("a") });
    await project.api.create(configMap("other", { key: "one" }));
    await project.init();
    await project.apply();

    // The apply heals drift, and a controller meanwhile changes an object that the stack does not hold.
    await project.api.patch("cm/a", { data: { key: "drifted" } });
    await project.succeed(["plan", "-out=saved"]);
    await setOther("two");
    await project.apply("saved");
    expect(project.output("values")).toEqual(["two", "value"]);

    main({ timeout: '"4m"' });
    expect(await project.succeed(["plan", "-out=saved"])).not.toContain("Changes to Outputs");
    await setOther("three");
    expect(await project.apply("saved")).toContain("values.key has changed since the plan");

    await setOther(null);
    expect(await project.apply("-refresh-only")).toContain("The cluster has no value for key");

    await setOther("four");
    await project.apply("-refresh-only");
    await setOther("five");
    project.set({ token: (token = "ya29.second") });
    await project.apply();
    expect(project.output("values")).toEqual(["five", "value"]);

    project.set({ token: (token = "ya29.third") });
    const refused = await project.fail(DESTROY);
    expect(refused).toContain("put a fresh token into the environment variable TFK8S_TOKEN");
    expect(refused).not.toContain("renews those in a state");
    await project.succeed(DESTROY, { env: { TFK8S_TOKEN: token } });
    expect(await project.api.exists("cm/a")).toBe(false);
  });
});
