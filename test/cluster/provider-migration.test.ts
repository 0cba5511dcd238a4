import { cpSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test, vi } from "vitest";
import {
  configMap,
  deployment,
  inNamespace,
  namespace,
  onCleanup,
  secret,
  service,
  startRelay,
  toYaml,
} from "../support/index.ts";
import {
  block,
  CONNECTION,
  examplesIn,
  providerBlock,
  stackBlock,
  terraformProject,
  TOOLS,
} from "../support/terraform.ts";

vi.setConfig({ testTimeout: 600_000 });

const [providerExample] = examplesIn("guide/terraform.md");
const [, moduleExample, dataSourceExample] = examplesIn("terraform.md");
const [manifestsBefore, manifestsAfter, echoedBefore, echoedAfter, oldModule, pipedBefore, pipedAfter] =
  examplesIn("guide/migration.md");

describe("the manual's examples", () => {
  const app = [deployment("web", { image: "app:${var.release}" }), service("web")];

  test.each([
    ["provider", "terraform", providerExample],
    ["module", "tofu", moduleExample],
  ] as const)("the %s installs into a new namespace and returns a value", async (_, tool, example) => {
    const project = await terraformProject(tool, { pluginTls: false, createNamespace: false });
    project.write({ "main.tf": example, "k8s/app.yaml": app });
    await project.init();
    expect(await project.apply()).toContain('= "app:1.2.0"');
    expect(project.output("address")).toBe((await project.api.get("service/web")).spec.clusterIP);
    await project.expectEmptyPlan();
  });

  test.each(TOOLS)("the bare data source applies during the apply of %s, and not during plan", async (tool) => {
    const project = await terraformProject(tool, { pluginTls: false });
    project.write({ "main.tf": dataSourceExample, "providers.tf": null, "k8s/app.yaml": app });
    await project.init(["external"]);
    await project.succeed(["plan", "-out=plan"]);
    expect(await project.api.exists("service/web")).toBe(false);
    await project.apply("plan");
    expect(project.output("address")).toBe((await project.api.get("service/web")).spec.clusterIP);
  });

  async function expectSmoothMove(project, after, providers) {
    await project.apply();
    const objects = ["deployment/web", "configmap/settings"];
    const uids = await project.uidsOf(...objects);

    project.write({ "main.tf": after });
    await project.init(providers);
    const moved = await project.apply();
    const ns = project.namespace;
    expect(moved).toContain(`all of this: adopt ConfigMap/${ns}/settings adopt Deployment/${ns}/web `);
    expect(moved).not.toContain(" -> ");
    expect(moved).toContain("1 added, 0 changed, 0 destroyed");
    expect(await project.uidsOf(...objects)).toEqual(uids);
    expect(JSON.parse(project.read("terraform.tfstate")).resources.map(({ type }) => type)).toEqual(["tfk8s_stack"]);
  }

  test("a module that pipes YAML into kubectl with a password moves over with no object recreated", async () => {
    const project = await terraformProject("terraform", { pluginTls: false, programs: ["kubectl"] });
    // The API server takes no passwords, so the relay stands in for a proxy that does.
    const relay = await startRelay(project, ({ headers }) => {
      if (headers.authorization !== `Basic ${btoa("deployer:open-sesame")}`) return { answer: { status: 401 } };
      headers.authorization = `Bearer ${project.cluster.token}`;
    });
    project.env.KUBECONFIG = project.path("none");
    project.set({ host: relay.url, username: "deployer", password: "open-sesame" });
    project.write({
      "modules/kubectl/main.tf": oldModule,
      "main.tf": pipedBefore,
      "ca.crt": project.cluster.ca,
      "web.yaml": [deployment("web"), configMap("settings")].map((object) => inNamespace(object, project.namespace)),
    });
    await project.init(["null"]);
    await expectSmoothMove(project, pipedAfter, ["null"]);
  });

  test("a template_file echoed into kubectl moves over with no object recreated", async () => {
    const project = await terraformProject("tofu", { pluginTls: false, programs: ["kubectl"] });
    project.write({
      "main.tf": echoedBefore,
      kubeconfig: readFileSync(project.kubeconfig),
      "web.yaml.tpl": toYaml([deployment("web", { image: "app:${release}" }), configMap("settings")]),
    });
    await project.init(["null", "template"]);
    await expectSmoothMove(project, echoedAfter, ["null", "template"]);
  });

  test.each(TOOLS)(
    "kubectl_manifest and kubernetes_manifest move over in %s with no object recreated",
    async (tool) => {
      const project = await terraformProject(tool, { pluginTls: false });
      project.write({
        "providers.tf":
          project.read("providers.tf").replace("tfk8s =", 'kubectl = { source = "hashicorp/kubectl" }\ntfk8s =') +
          providerBlock() +
          block('provider "kubernetes"', CONNECTION) +
          block('provider "kubectl"', { ...CONNECTION, load_config_file: "false" }),
        "main.tf": manifestsBefore,
        "k8s/web.yaml": deployment("web"),
      });
      await project.init(["kubectl", "kubernetes"]);
      await expectSmoothMove(project, manifestsAfter, ["kubectl", "kubernetes"]);
    },
  );
});

describe.each(TOOLS)("a stack that exists moves into %s with no object touched", (tool) => {
  const versionsIn = async (api) =>
    [...(await api.list("cm")), ...(await api.list("secret"))]
      .filter(({ metadata }) => metadata.labels?.["tfk8s.io/stack"])
      .map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);

  // The fixture holds the state and the objects that the module of release 0.1.0 left when each tool applied its main.tf.
  test("from the module of release 0.1.0", async () => {
    const project = await terraformProject(tool, { pluginTls: false, createNamespace: false });
    cpSync(fileURLToPath(new URL("../../fixtures/module-format-1", import.meta.url)), project.folder, {
      recursive: true,
    });
    const api = project.api.in(`recorded-by-${tool}`);
    const home = await api.create(namespace(`recorded-by-${tool}`));
    onCleanup(() => api.delete(home));
    for (const object of JSON.parse(project.read(`${tool}-objects.json`))) {
      const path = `/api/v1/namespaces/${home.metadata.name}/${object.kind.toLowerCase()}s?fieldManager=tfk8s`;
      await api.send("POST", path, object);
    }
    const versions = await versionsIn(api);
    project.write({
      "variables.tf": null,
      "terraform.tfvars.json": { namespace: home.metadata.name },
      "terraform.tfstate": project.read(`${tool}-state.json`),
      kubeconfig: readFileSync(project.kubeconfig),
    });
    await project.init(["external"]);

    const moved = await project.apply();
    expect(moved).toContain("0 added, 1 changed, 0 destroyed");
    expect(moved).not.toMatch(/objects += \{|About the stack|marker-/);
    expect(await versionsIn(api)).toEqual(versions);
    expect(versions).toHaveLength(4);
    await project.expectEmptyPlan();
    project.write({ "main.tf": 'variable "namespace" {}' });
    await project.apply();
    expect(await versionsIn(api)).toEqual([]);
  });

  test("from the command line, by import", async () => {
    const project = await terraformProject(tool, { pluginTls: false });
    const imported = block("import", { to: "tfk8s_stack.shop", id: `"${project.namespace}/shop"` });
    project.write({
      "main.tf": providerBlock() + imported + stackBlock(),
      "k8s/a.yaml": [configMap("a"), secret("b")],
    });
    await project.init();
    expect(await project.fail(["plan"])).toContain("Cannot import non-existent remote object");
    await project.tfk8s(["apply", "-f", "k8s", "--name", "shop", "--context", "test"]);
    const versions = await versionsIn(project.api);

    const taken = await project.apply();
    expect(taken).toContain("1 imported, 0 added, 1 changed, 0 destroyed");
    expect(taken).not.toContain("~ objects");
    expect(await versionsIn(project.api)).toEqual(versions);
    await project.expectEmptyPlan();
  });
});
