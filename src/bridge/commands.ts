import { chooseAccess } from "../command/access.ts";
import type { Call } from "../command/definition.ts";
import type { Flags } from "../command/flags.ts";
import { manifestsOf, requiredSources, terraformOf } from "../command/inputs.ts";
import { invoke, type Invocation } from "../command/invocation.ts";
import { listenAddress, podSettings } from "../command/operator-flags.ts";
import { countIn, durationIn } from "../command/options.ts";
import type { Access } from "../model/access.ts";
import { counted, groupBy } from "../model/collections.ts";
import { Failure, type Problem } from "../model/errors.ts";
import { parseJson } from "../model/json.ts";
import { isBridged } from "../model/kinds.ts";
import type { Manifest } from "../model/manifest.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { checkedStack } from "../model/stack.ts";
import { connectOperator } from "../operator/connection.ts";
import { isObjectName, kindOf, providerOf, type BridgedKind, type Namespaces } from "../operator/names.ts";
import { logTo, printKinds, printLines, printManifests } from "../report/print.ts";
import { findClusters } from "../sources/tfstate/clusters.ts";
import type { TerraformData } from "../sources/tfstate/data.ts";
import { dataOf, findState } from "../sources/tfstate/read.ts";
import { adopt as adoptInstance, findInstance } from "./adopt.ts";
import { check as checkManifests } from "./check.ts";
import { readProviderConfig } from "./config.ts";
import { crdOf } from "./crd.ts";
import { runBridge } from "./operator/run.ts";
import { isPattern, providerOfPattern, typesMatching } from "./patterns.ts";
import { installedPrograms, locateProvider, lockedProvider } from "./plugin/locate.ts";
import { startProvider, type Provider } from "./plugin/provider.ts";
import { bridgeManifests } from "./pod.ts";

const SHORTEST_INTERVAL = 1000;

export function types(call: Call): Promise<number> {
  return invoke("render", call, async (invocation) => {
    // Here a name also selects the types that start with it.
    const patterns = call.operands.map((one) => (isPattern(one) ? one : `${one}${one.includes("_") ? "" : "_"}*`));
    const typeNames = await typesIn(patterns, invocation);
    for (const file of patterns.length > 0 ? [] : await installedPrograms(providerPath(call.flags), invocation)) {
      const provider = await startProvider(file, invocation);
      provider.plugin.stop();
      typeNames.push(...provider.typeNames.toSorted());
    }
    printKinds(typeNames.map(kindOf));
  });
}

export function crds(call: Call): Promise<number> {
  return invoke("render", call, async (invocation) => {
    const objects: KubeObject[] = [];
    for (const [name, kinds] of groupBy(await kindsIn(call, invocation), ({ typeName }) => providerOf(typeName)))
      objects.push(
        ...(await withProvider(name, invocation, ({ resourceType }) =>
          kinds.map(({ typeName }) => crdOf(resourceType(typeName))),
        )),
      );
    printManifests(objects, "text");
  });
}

export function check(call: Call): Promise<number> {
  return invoke("render", call, async (invocation) => {
    const all = await manifestsOf(invocation, requiredSources(call.flags), await terraformOf(invocation));
    const bridged = bridgedAmong(all);
    const problems: Problem[] = [];
    for (const [name, manifests] of byProvider(bridged)) {
      const findings = await withProvider(name, invocation, (provider) =>
        checkManifests(manifests, bridged, provider, invocation.redactor),
      );
      for (const warning of findings.warnings) invocation.reporter.emit({ type: "warning", ...warning });
      problems.push(...findings.problems);
    }
    if (problems.length > 0) throw new Failure(problems);
    printLines([`${counted(bridged.length, "bridged object")} checked, and no fault found.`]);
  });
}

export function bridgedAmong(manifests: Manifest[]): Manifest[] {
  const bridged = manifests.filter(({ object }) => isBridged(idOf(object)));
  if (bridged.length > 0) return bridged;
  throw new Failure({
    message: "The manifests hold no bridged object.",
    next: "Check the paths. Its apiVersion is like local.tfk8s.io/v1alpha1.",
  });
}

export function byProvider(bridged: Manifest[]): Map<string, Manifest[]> {
  return groupBy(bridged, ({ object }) => object.apiVersion.replace(/\..*/, ""));
}

export function run(call: Call): Promise<number> {
  const { flags } = call;
  const work = async (invocation: Invocation): Promise<void> => {
    const { kinds, name } = await ofOneProvider(call, invocation);
    const options = {
      ...namespacesIn(flags),
      ...paceIn(flags),
      kinds,
      installsCrds: flags.installCrds === true,
      listen: listenAddress(flags),
      log: logTo(invocation.clock, flags.verbose === true),
    };
    const file = await locateProvider(name, providerPath(flags), invocation);
    const config = await readProviderConfig([flags.config].flat()[0], name, invocation);
    const access = await accessOf(invocation, await terraformOf(invocation));
    await runBridge({ ...options, provider: { name, file, config } }, access, invocation);
  };
  return invoke("render", call, work, { drains: true });
}

export function adopt(call: Call): Promise<number> {
  return invoke("render", call, async (invocation) => {
    const { flags, operands } = call;
    const [address = "", object, extra] = operands;
    if (object === undefined || extra !== undefined)
      throw new Failure({
        message: "It takes an address and a name.",
        next: "Put both before the flags, as in: tfk8s bridge adopt postgresql_role.shop shop",
      });
    const namespaces = namespacesIn(flags);
    const state = await findState(
      typeof flags.fromTfstate === "string" ? flags.fromTfstate : ".",
      invocation,
      parseJson,
    );
    const terraform = dataOf(state, invocation);
    const found = findInstance(state.document, address, state.origin);
    const { kind, apiVersion } = found.kind;
    const name = object.toLowerCase().startsWith(`${kind.toLowerCase()}/`) ? object.slice(kind.length + 1) : object;
    if (!isObjectName(name))
      throw new Failure({
        message: `"${object}" is not the name of a ${kind}.`,
        next: 'Use lower-case letters, digits, "-" and ".".',
      });
    const access = await accessOf(
      invocation,
      (await findClusters(terraform, invocation)).length > 0 ? terraform : undefined,
    );
    const connection = connectOperator(access, invocation);
    const location = await connection
      .withClient((client) => adoptInstance(client, namespaces, found, name), invocation.signal)
      .finally(() => connection.close());
    printLines([
      `${address} is recorded in the Secret ${location} at ${access.server}.`,
      "Take it out of Terraform, with terraform state rm or a removed block that has destroy = false.",
      `Then apply a ${kind} of ${apiVersion}, named ${name} in ${namespaces.namespace}, with the same arguments.`,
    ]);
  });
}

export function manifests(call: Call): Promise<number> {
  return invoke("render", call, async (invocation) => {
    const { envSecret, configSecret: reference, instance, initImage, interval = "", parallelism = "" } = call.flags;
    const { kinds, name } = await ofOneProvider(call, invocation);
    const namespaces = namespacesIn(call.flags);
    paceIn(call.flags);
    const [, secret = "", key = ""] = /^([^/]+)\/([\w.-]+)$/.exec(reference ?? "") ?? [];
    if ((reference !== undefined && !isObjectName(secret)) || (envSecret !== undefined && !isObjectName(envSecret)))
      throw new Failure({
        message: "A Secret's name is not valid.",
        next: "Write --env-secret postgres, or --config-secret postgres/provider.yaml.",
      });
    if (instance !== undefined && !/^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$/.test(instance))
      throw new Failure({
        message: `"${instance}" is not a valid --instance.`,
        next: 'Use up to 40 lower-case letters, digits and "-".',
      });
    const settings = podSettings(call.flags);
    const locked = await lockedProvider(name, providerPath(call.flags), invocation);
    const typeCount = await withProvider(name, invocation, ({ resourceType, typeNames }) => {
      for (const { typeName } of kinds) resourceType(typeName);
      return typeNames.length;
    });
    const pod = {
      ...{ ...namespaces, kinds, instance, envSecret, initImage },
      provider: { ...locked, name, typeCount },
      installsCrds: call.flags.installCrds === true,
      flags: ["--interval", interval, "--parallelism", parallelism],
      configSecret: reference === undefined ? undefined : { name: secret, key },
    };
    printManifests(bridgeManifests(pod, settings), "text");
  });
}

async function withProvider<T>(
  name: string,
  invocation: Invocation,
  use: (provider: Provider) => T | Promise<T>,
): Promise<T> {
  const provider = await startProvider(
    await locateProvider(name, providerPath(invocation.flags), invocation),
    invocation,
  );
  try {
    return await use(provider);
  } finally {
    provider.plugin.stop();
  }
}

export function providerPath({ provider = "." }: Flags): string {
  if (provider === "")
    throw new Failure({ message: "--provider is empty.", next: "Give it a value, or leave it out." });
  return provider;
}

/** The operands, with each pattern replaced by the types that it matches. */
async function typesIn(operands: string[], invocation: Invocation): Promise<string[]> {
  const offered = new Map<string, string[]>();
  for (const name of new Set(operands.filter(isPattern).map(providerOfPattern)))
    offered.set(name, await withProvider(name, invocation, ({ typeNames }) => typeNames));
  const expand = (operand: string): string[] =>
    isPattern(operand) ? typesMatching(operand, offered.get(providerOf(operand)) ?? []) : [operand];
  return [...new Set(operands.flatMap(expand))];
}

async function kindsIn(call: Call, invocation: Invocation): Promise<BridgedKind[]> {
  const kinds = (await typesIn(call.operands, invocation)).map(kindOf);
  const clash = [...groupBy(kinds, ({ plural }) => plural).values()].find((alike) => alike.length > 1);
  if (!clash) return kinds;
  throw new Failure({
    message: `${clash.map(({ typeName }) => typeName).join(" and ")} would have one CRD.`,
    next: "Bridge only one of them.",
  });
}

async function ofOneProvider(call: Call, invocation: Invocation): Promise<{ kinds: BridgedKind[]; name: string }> {
  const kinds = await kindsIn(call, invocation);
  const [name = "", other] = new Set(kinds.map(({ typeName }) => providerOf(typeName)));
  if (other === undefined) return { kinds, name };
  throw new Failure({
    message: `The types are of more than one provider: ${name} and ${other}.`,
    next: "Run a bridge for each provider.",
  });
}

export function namespacesIn({ namespace, stateNamespace }: Flags): Namespaces {
  if (namespace === undefined || stateNamespace === undefined)
    throw new Failure({
      message: `${namespace === undefined ? "-n" : "--state-namespace"} is missing.`,
      next: "Name the objects' namespace with -n, and another one for their state with --state-namespace.",
    });
  for (const one of [namespace, stateNamespace]) checkedStack({ name: "any", namespace: one });
  if (namespace !== stateNamespace) return { namespace, stateNamespace };
  throw new Failure({
    message:
      "The state cannot be in the objects' own namespace: they could read all of it, and it would be deleted with them.",
    next: "Give --state-namespace one that only the bridge uses.",
  });
}

function paceIn({ interval = "", parallelism = "" }: Flags): { interval: number; concurrency: number } {
  const milliseconds = durationIn(interval, "interval", "--interval");
  if (milliseconds < SHORTEST_INTERVAL)
    throw new Failure({ message: "The interval is too short.", next: "Give --interval 1s or more." });
  return { interval: milliseconds, concurrency: countIn(parallelism, "parallelism", "--parallelism") };
}

/** The bridge runs in a Terraform folder to find its provider, so the current context is used there too. */
export function accessOf(invocation: Invocation, terraform: TerraformData | undefined): Promise<Access> {
  return chooseAccess(invocation.flags, terraform, invocation, { inAnyFolder: true });
}
