// A handle on a running control plane, whichever process started it.
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createApi, type Api, type Endpoint } from "./api.ts";
import type { Certificates } from "./certificates.ts";
import { eventually } from "./eventually.ts";
import { run, type Finished, type RunOptions } from "./process.ts";
import { program } from "./programs.ts";

/** `token` and `kubeconfig` are an admin's. `folder` holds the logs, and ca.crt, admin.crt and admin.key. */
export interface ClusterFacts extends Endpoint, Certificates {
  port: number;
  folder: string;
  kubeconfig: string;
}

export interface User {
  name: string;
  token: string;
  /** Binds a ClusterRole, in one namespace or everywhere, and waits until the server knows of the binding. */
  grant(clusterRole: string, namespace?: string): Promise<void>;
}

export interface Cluster extends ClusterFacts {
  api: Api;
  kubectl(args: string[], options?: RunOptions): Promise<Finished>;
  /** Writes a new kubeconfig and gives its path. What is not given is as in the admin's. */
  writeKubeconfig(changes?: Partial<Endpoint> & { namespace?: string }): string;
  /** A fresh user with no rights beyond discovery. */
  newUser(): Promise<User>;
}

export const factsFile = "cluster.json";

export const uniqueName = (prefix = "t"): string => `${prefix}-${randomBytes(4).toString("hex")}`;

export function kubeconfigText({ url, ca, token, namespace }: Endpoint & { namespace?: string }): string {
  const cluster = { server: url, "certificate-authority-data": Buffer.from(ca).toString("base64") };
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "test",
    clusters: [{ name: "test", cluster }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace } }],
  });
}

export function connect(folder: string): Cluster {
  const file = join(folder, factsFile);
  if (!existsSync(file)) throw new Error(`No control plane runs in ${folder}. Start one: npm run cluster ${folder}`);
  const facts: ClusterFacts = JSON.parse(readFileSync(file, "utf8"));
  const api = createApi(facts);
  return {
    ...facts,
    api,
    async kubectl(args, options = {}) {
      const env = { HOME: facts.folder, KUBECONFIG: facts.kubeconfig, ...options.env };
      return run(await program("kubectl"), args, { ...options, env });
    },
    writeKubeconfig(changes = {}) {
      const path = join(facts.folder, uniqueName("kubeconfig"));
      writeFileSync(path, kubeconfigText({ ...facts, ...changes }), { mode: 0o600 });
      return path;
    },
    newUser: () => newUser(api),
  };
}

async function newUser(api: Api): Promise<User> {
  const metadata = { name: uniqueName("user"), namespace: "kube-public" };
  const accounts = `/api/v1/namespaces/${metadata.namespace}/serviceaccounts`;
  await api.send("POST", accounts, { metadata });
  const { status } = await api.send("POST", `${accounts}/${metadata.name}/token`, { spec: {} });
  const name = `system:serviceaccount:${metadata.namespace}:${metadata.name}`;

  async function grant(clusterRole: string, namespace?: string): Promise<void> {
    const apiGroup = "rbac.authorization.k8s.io";
    await api.create({
      apiVersion: `${apiGroup}/v1`,
      kind: namespace ? "RoleBinding" : "ClusterRoleBinding",
      metadata: { name: uniqueName(metadata.name), namespace },
      roleRef: { apiGroup, kind: "ClusterRole", name: clusterRole },
      subjects: [{ apiGroup, kind: "User", name }],
    });
    await eventually(async () => {
      const [{ apiGroups, resources, verbs, resourceNames }] = (await api.get(`clusterrole/${clusterRole}`)).rules;
      const [resource, subresource] = resources[0].split("/");
      const action = { namespace, group: apiGroups[0], resource, subresource, verb: verbs[0] };
      const spec = { user: name, resourceAttributes: { ...action, name: resourceNames?.[0] } };
      const review = await api.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec });
      return review.status.allowed;
    });
  }
  return { name, token: status.token, grant };
}
