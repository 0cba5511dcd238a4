import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { configMap, fewControllers, onCleanup, startControlPlane } from "../support/index.ts";
import { announced, moduleBlock, terraformProject, TOOLS } from "../support/terraform.ts";

test.each(TOOLS)("the module in %s applies 2,000 objects whose list outgrows an environment string", async (tool) => {
  const cluster = await startControlPlane({ controllers: fewControllers });
  onCleanup(cluster.stop);
  const project = await terraformProject(tool, { cluster });
  // Names that do not compress.
  const names = Array.from({ length: 2000 }, (_, i) => createHash("sha512").update(String(i)).digest("hex"));
  project.write({ "main.tf": moduleBlock(), "k8s/app.yaml": names.map((name) => configMap(name)) });
  await project.init();

  const applied = await project.apply();
  expect(Object.keys(announced(applied))).toHaveLength(2000);
  expect(applied).toContain("Apply complete: 2000 created.");
  const { resources } = JSON.parse(project.read("terraform.tfstate"));
  expect(resources.find(({ name }) => name === "plan").instances[0].attributes.result.handover.length).toBeGreaterThan(
    128 * 1024,
  );
  await project.expectEmptyPlan();
});
