// `tfk8s bridge plan`: its flags, its providers and its exit code.
import { check } from "../check.ts";
import { readProviderConfig } from "../config.ts";
import { locateProvider } from "../plugin/locate.ts";
import { configure, startProvider, type Provider } from "../plugin/provider.ts";
import { preview } from "./preview.ts";
import { counted } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import { BRIDGE_DOMAIN, isBridged } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf } from "../../model/object.ts";
import { connectOperator } from "../../operator/connection.ts";
import type { Call } from "../../command/definition.ts";
import { manifestsOf, requiredSources, terraformOf } from "../../command/inputs.ts";
import { invoke, type Invocation } from "../../command/invocation.ts";
import { printPreviews } from "./print.ts";
import { accessOf, bridgedAmong, byProvider, namespacesIn, providerPath } from "../commands.ts";

export async function plan(call: Call): Promise<number> {
  const { flags } = call;
  let isPending = false;
  const code = await invoke("render", call, async (invocation) => {
    const namespaces = namespacesIn(flags);
    const terraform = await terraformOf(invocation);
    const all = await manifestsOf(invocation, requiredSources(flags), terraform);
    const manifests = inNamespace(all, namespaces.namespace, invocation);
    const access = await accessOf(invocation, terraform);
    const connection = connectOperator(access, invocation);
    const providers = new Map<string, Provider>();
    try {
      await startProviders(bridgedAmong(manifests), providers, invocation);
      const { previews, problems, warnings } = await connection.withClient(
        (client) => preview(client, namespaces, manifests, providers),
        invocation.signal,
      );
      for (const warning of warnings) invocation.reporter.emit({ type: "warning", ...warning });
      printPreviews(previews, problems.length > 0);
      if (problems.length > 0) throw new Failure(problems);
      isPending = previews.some(({ action, isImported }) => action !== "none" || isImported);
    } finally {
      connection.close();
      for (const provider of providers.values()) provider.plugin.stop();
    }
  });
  return code === 0 && isPending && flags.detailedExitcode ? 2 : code;
}

/** The manifests of the bridge's namespace. One that names no namespace is taken to be there. */
function inNamespace(manifests: Manifest[], namespace: string, { reporter }: Invocation): Manifest[] {
  const isHere = ({ object }: Manifest): boolean => ["", namespace].includes(idOf(object).namespace);
  const elsewhere = bridgedAmong(manifests).filter((manifest) => !isHere(manifest));
  const text = `The manifests hold ${counted(elsewhere.length, "bridged object")} outside the namespace ${namespace}`;
  if (!manifests.some((manifest) => isHere(manifest) && isBridged(idOf(manifest.object))))
    throw new Failure({ message: `${text}, and none in it.`, next: "Name their namespace with -n." });
  if (elsewhere.length > 0) reporter.emit({ type: "warning", text: `${text}, which this plan leaves out.` });
  return manifests.filter(isHere).map((manifest) => {
    const { object } = manifest;
    return { ...manifest, object: { ...object, metadata: { ...object.metadata, namespace } } };
  });
}

/** Adds each provider to `providers` as it starts, so that the caller can stop it. The manifests are checked before it is configured. */
async function startProviders(
  bridged: Manifest[],
  providers: Map<string, Provider>,
  invocation: Invocation,
): Promise<void> {
  const { flags, redactor, reporter } = invocation;
  const groups = byProvider(bridged);
  const configs = configFiles([flags.config ?? []].flat(), [...groups.keys()]);
  for (const [name, manifests] of groups) {
    const provider = await startProvider(await locateProvider(name, providerPath(flags), invocation), invocation);
    providers.set(`${name}.${BRIDGE_DOMAIN}`, provider);
    const { problems } = await check(manifests, bridged, provider, redactor);
    if (problems.length > 0) throw new Failure(problems);
    const config = await readProviderConfig(configs.get(name), name, invocation);
    for (const text of await configure(provider, config, redactor)) reporter.emit({ type: "warning", text });
  }
}

/** The file of each provider that has one. */
function configFiles(values: string[], providers: string[]): Map<string, string> {
  const files = new Map<string, string>();
  for (const value of values) {
    const [, named, file = value] = /^([a-z][a-z0-9-]*)=(.*)$/s.exec(value) ?? [];
    const name = named ?? (providers.length === 1 ? providers[0] : undefined);
    if (name === undefined || !providers.includes(name) || files.has(name))
      throw new Failure({
        message: `--config ${value} is not for exactly one of the manifests' providers: ${providers.join(", ")}.`,
        next: `Give each provider at most one file, as in --config ${providers[0]}=${file}.`,
      });
    files.set(name, file);
  }
  return files;
}
