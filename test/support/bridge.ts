// A Terraform folder with real providers, the CRDs of some of their types, and bridges to run there.
import { expect } from "vitest";
import { loadAll } from "js-yaml";
import { kindOf, providerOf } from "../../src/operator/names.ts";
import type { Json } from "./api.ts";
import { onCleanup } from "./cleanup.ts";
import { eventually } from "./eventually.ts";
import { namespace } from "./manifests.ts";
import type { RunOptions } from "./process.ts";
import { providerDirectory } from "./programs.ts";
import { sandbox, toYaml } from "./sandbox.ts";

export type BridgeProject = Awaited<ReturnType<typeof bridgeProject>>;

export function bridged(type: string, name: string, args: Json, spec: Json = {}): Json {
  const { apiVersion, kind } = kindOf(type);
  return { apiVersion, kind, metadata: { name }, spec: { arguments: args, ...spec } };
}

/** `plugins` are the folders that hold the providers, where they are not among the usual programs. */
export async function bridgeProject(types: string[], { installsCrds = true, plugins = [] as string[] } = {}) {
  const box = await sandbox({ programs: ["terraform"] });
  const providers = [...new Set(types.map(providerOf))];
  const required = Object.fromEntries(providers.map((name) => [name, { source: `hashicorp/${name}` }]));
  box.write({ "providers.tf.json": { terraform: { required_providers: required } } });
  async function succeed(running: Promise<{ code: number | null; stdout: string; stderr: string }>): Promise<string> {
    const { code, stdout, stderr } = await running;
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }
  const terraform = (args: string[], options?: RunOptions) => succeed(box.run("terraform", args, options));
  const folders =
    plugins.length > 0 ? plugins : await Promise.all(providers.map((name) => providerDirectory(name as never)));
  await terraform(["init", ...folders.map((folder) => `-plugin-dir=${folder}`)]);
  const stateNamespace = `${box.namespace}-state`;
  const namespaces = ["-n", box.namespace, "--state-namespace", stateNamespace];

  /** CRDs have fixed names, so tests share them. */
  async function installCrds(): Promise<void> {
    for (const crd of loadAll(await succeed(box.tfk8s(["bridge", "crds", ...types]))) as Json[]) {
      await box.api.create(crd).catch((error) => expect(error.status, error.message).toBe(409));
      const { group, names } = crd.spec;
      await eventually(() => box.api.list({ apiVersion: `${group}/v1alpha1`, kind: names.kind }));
    }
  }
  if (installsCrds) {
    await box.api.create(namespace(stateNamespace));
    await installCrds();
    // No bridge is left to remove its finalizers.
    onCleanup(async () => {
      for (const type of types)
        for (const object of await box.api.list(kindOf(type)).catch(() => []))
          await box.api.patch(object, { metadata: { finalizers: null } }).catch(() => undefined);
      if (process.env.TFK8S_TEST_CLUSTER) await box.api.delete(`ns/${stateNamespace}`);
    });
  }

  const ready = async (object: Json) => {
    const { status, metadata } = await box.api.get(object);
    return status?.observedGeneration === metadata.generation ? status.conditions[0] : {};
  };
  return {
    ...{ ...box, terraform, succeed, stateNamespace, namespaces, installCrds, ready },
    bridge: (args: string[] = [], options?: RunOptions) =>
      box.start(["bridge", "run", ...types, ...namespaces, ...args], options),
    /** Waits for the Ready condition of the present generation to have this reason, and gives its message. */
    reaches: (object: Json, reason: string): Promise<string> =>
      eventually(async () => {
        const condition = await ready(object);
        expect(condition).toMatchObject({ reason });
        return condition.message;
      }),
    /** `text` is all the output, with its runs of white space joined. */
    async apply(objects: Json[], ...args: string[]) {
      const command = ["apply", "-f", "-", "--name", "shop", "--context", "test", "--timeout", "1m", ...args];
      const { code, stdout, stderr } = await box.tfk8s(command, { stdin: toYaml(objects) });
      return { code, text: `${stdout} ${stderr}`.replace(/\s+/g, " ") };
    },
    records: () => box.api.in(stateNamespace).list("secret"),
    /** Spares the next bridge the wait for a dead one's Lease. */
    dropLease: () => box.api.delete(`lease/${stateNamespace}/tfk8s-bridge.${providers[0]}.${box.namespace}`),
  };
}

export const tokenIn = (text: string): string => /ok-[0-9a-f]{16}/.exec(text)![0];

/** For the result of `apply`. With the text in the pattern, a failure shows it. */
export const SUCCESS = { code: 0, text: expect.not.stringContaining("Error") };
