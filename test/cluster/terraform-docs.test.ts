import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { configMap, deployment, inNamespace, service, startRelay, toYaml } from "../support/index.ts";
import { announced, examplesIn, terraformProject, TOOLS } from "../support/terraform.ts";

const [moduleExample, dataSourceExample] = examplesIn("terraform.md");
const [oldModule, pipedBefore, pipedAfter, echoedBefore, echoedAfter] = examplesIn("migration.md");

describe.each(TOOLS)("the manual's examples in %s", (tool) => {
  const app = [deployment("web", { image: "app:${var.release}" }), service("web")];

  test("the module installs into a new namespace and returns a value", async () => {
    const project = await terraformProject(tool, { createNamespace: false });
    project.write({ "main.tf": moduleExample, "k8s/app.yaml": app });
    await project.init();
    await project.apply();
    expect(project.output("address")).toBe((await project.api.get("service/web")).spec.clusterIP);
  });

  test("the bare data source applies during apply, and not during plan", async () => {
    const project = await terraformProject(tool);
    project.write({ "main.tf": dataSourceExample, "k8s/app.yaml": app });
    await project.init();
    await project.succeed(["plan", "-out=plan"]);
    expect(await project.api.exists("service/web")).toBe(false);
    await project.apply("plan");
    expect(project.output("address")).toBe((await project.api.get("service/web")).spec.clusterIP);
  });

  async function expectSmoothMove(project, after) {
    await project.apply();
    const objects = ["deployment/web", "configmap/settings"];
    const uids = await Promise.all(objects.map(project.uidOf));

    project.write({ "main.tf": after });
    await project.init(["null", "template"]);
    const moved = await project.apply();
    expect(announced(moved)).toEqual({ "ConfigMap/settings": "adopt", "Deployment/web": "adopt" });
    expect(moved).toContain("0 destroyed");
    expect(await Promise.all(objects.map(project.uidOf))).toEqual(uids);
    expect(project.read("terraform.tfstate")).not.toContain("null_resource");

    project.write({ "main.tf": after.replace(/^removed.*?^}/ms, "").replace(/adopt += true/, "") });
    await project.expectEmptyPlan();
  }

  test("a module that pipes YAML into kubectl with a password moves over with no object recreated", async () => {
    const project = await terraformProject(tool, { programs: ["kubectl"] });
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
    await expectSmoothMove(project, pipedAfter);
  });

  test("a template_file echoed into kubectl moves over with no object recreated", async () => {
    const project = await terraformProject(tool, { programs: ["kubectl"] });
    project.write({
      "main.tf": echoedBefore,
      kubeconfig: readFileSync(project.kubeconfig),
      "web.yaml.tpl": toYaml([deployment("web", { image: "app:${release}" }), configMap("settings")]),
    });
    await project.init(["null", "template"]);
    await expectSmoothMove(project, echoedAfter);
  });
});
