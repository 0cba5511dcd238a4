import { describe, expect, test } from "vitest";
import { configMap, deployment, manifest, namespace, secret, service } from "../support/index.ts";
import { project, refused, succeeds, type Project } from "./stack-support.ts";

const RBAC = "rbac.authorization.k8s.io/v1";

/** The flags of a new user who has this role in the project's namespace, and nothing else. */
async function as(box: Project, role: string): Promise<string[]> {
  const user = await box.cluster.newUser();
  await user.grant(role, box.namespace);
  return ["--kubeconfig", box.cluster.writeKubeconfig({ token: user.token, namespace: box.namespace })];
}

describe.concurrent("few rights are enough", () => {
  test("the admin of one namespace does everything there", async () => {
    const box = await project();
    const admin = await as(box, "admin");
    await box.api.create(configMap("found"));
    const staying = [
      namespace(box.namespace),
      // Only a cluster admin could bind the Role before it exists.
      manifest(RBAC, "RoleBinding", "reader", {
        roleRef: { kind: "Role", name: "reader" },
        subjects: [{ kind: "Group", name: "staff" }],
      }),
      manifest(RBAC, "Role", "reader", { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }),
      secret("login"),
      configMap("found"),
    ];
    await succeeds(box.apply([...staying, service("old"), deployment("web")], ...admin, "--adopt"));

    const next = [...staying, deployment("web", { image: "app:2" })];
    const planned = await succeeds(box.plan(next, ...admin));
    expect(planned.result.changes.filter(({ unverified }) => unverified)).toEqual([]);
    expect((await succeeds(box.apply(next, ...admin))).did).toEqual(["delete Service/old", "update Deployment/web"]);

    box.write({ ".tfk8s": null });
    expect((await succeeds(box.json(["status", ...admin]))).result.stacks).toMatchObject([{ name: "shop" }]);
    expect((await succeeds(box.status(...admin))).result.objects.filter(({ state }) => state !== "ready")).toEqual([]);
    await succeeds(box.forget("cm/found", ...admin));
    expect((await succeeds(box.destroy(...admin))).result.summary.delete).toBe(4);
  });

  test("the view role plans what it can read, marks the rest unverified, and cannot apply", async () => {
    const box = await project();
    const viewer = await as(box, "view");
    const web = deployment("web", {
      container: { resources: { limits: { cpu: 0.5 } }, ports: [{ containerPort: 80 }] },
    });
    await succeeds(
      box.apply([web, configMap("edited"), configMap("dropped"), secret("login"), secret("old")], "--no-wait"),
    );
    box.write({ ".tfk8s": null });

    const next = [web, configMap("edited", { key: "new" }), configMap("added"), secret("login"), secret("unknown")];
    const { result } = await succeeds(box.plan(next, ...viewer));
    const [unread, untried] = ["this user may not read it", "this user may not dry-run it"];
    expect(Object.fromEntries(result.changes.map((change) => [change.name, change]))).toMatchObject({
      web: { action: "unchanged" },
      edited: { action: "update", fields: [{ path: "data.key" }], unverified: untried },
      added: { action: "create", unverified: untried },
      dropped: { action: "delete" },
      login: { action: "unchanged", unverified: unread },
      unknown: { action: "update", unverified: unread },
      old: { action: "delete", unverified: unread },
    });

    const { objects } = (await succeeds(box.status(...viewer))).result;
    expect(objects.find(({ name }) => name === "login")).toMatchObject({ state: "unknown", reason: unread });
    await refused(box.apply(next, ...viewer), "Use credentials that have this right");
  });
});
