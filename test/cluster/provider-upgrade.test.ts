// fixtures/provider-format-1 holds the state, lock file and objects that release 0.2.0 left after applying its main.tf.
import { cpSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { namespace, onCleanup, type Json } from "../support/index.ts";
import { terraformProject, TOOLS } from "../support/terraform.ts";

const FIXTURE = fileURLToPath(new URL("../../fixtures/provider-format-1", import.meta.url));
const HOME = "provider-format-one";

test("stacks that release 0.2.0 applied plan empty with their old lock file, and can be destroyed", async () => {
  const options = { pluginTls: false, createNamespace: false, programs: ["helm" as const] };
  const projects = await Promise.all(TOOLS.map((tool) => terraformProject(tool, options)));
  const api = projects[0]!.api.in(HOME);
  const home = await api.create(namespace(HOME));
  onCleanup(() => api.delete(home));
  const uids = new Map<string, string>();
  for (const object of JSON.parse(readFileSync(`${FIXTURE}/objects.json`, "utf8")) as Json[]) {
    for (const owner of object.metadata.ownerReferences ?? []) owner.uid = uids.get(owner.name);
    const group = object.apiVersion === "v1" ? "api" : "apis";
    const path = `/${group}/${object.apiVersion}/namespaces/${HOME}/${object.kind.toLowerCase()}s?fieldManager=tfk8s`;
    await api.send("POST", path, object);
    uids.set(object.metadata.name, (await api.get(object)).metadata.uid);
  }
  const clusterUid = (await api.get("namespace/kube-system")).metadata.uid;

  for (const project of projects) {
    cpSync(FIXTURE, project.folder, { recursive: true });
    project.write({
      "variables.tf": null,
      "terraform.tfvars.json": null,
      "terraform.d": null,
      "terraform.tfstate": project.read("state.json").replace(/("cluster_uid": ")[^"]+/g, `$1${clusterUid}`),
      ".terraform.lock.hcl": project.read("lock.hcl"),
      kubeconfig: readFileSync(project.kubeconfig),
    });
    await project.tfk8s(["provider", "install"]);
    await project.succeed(["init", "-lockfile=readonly"]);
    expect(await project.expectEmptyPlan()).not.toContain("About the stack");
  }

  await projects[1]!.succeed(["destroy", "-auto-approve"]);
  expect(await api.list("secret")).toEqual([]);
  expect(await api.exists("deployment/web")).toBe(false);
}, 600_000);
