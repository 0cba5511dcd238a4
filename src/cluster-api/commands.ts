import { clusterApiCrds } from "./crds.ts";
import { clusterApiManifests } from "./pod.ts";
import { runController } from "./run.ts";
import { Failure } from "../model/errors.ts";
import { checkedStack } from "../model/stack.ts";
import type { Call } from "../command/definition.ts";
import type { Flags } from "../command/flags.ts";
import { terraformOf } from "../command/inputs.ts";
import { invoke, type Invocation } from "../command/invocation.ts";
import { listenAddress, podSettings } from "../command/operator-flags.ts";
import { logTo, printManifests } from "../report/print.ts";
import { chooseAccess } from "../command/access.ts";

export function crds(call: Call): Promise<number> {
  return invoke("render", call, () => Promise.resolve(printManifests(clusterApiCrds(), "text")));
}

export function run(call: Call): Promise<number> {
  const { flags } = call;
  const work = async (invocation: Invocation): Promise<void> => {
    const options = {
      namespace: namespaceIn(flags),
      installsCrds: flags.installCrds === true,
      listen: listenAddress(flags),
      log: logTo(invocation.clock, flags.verbose === true),
    };
    // Cluster API's CRDs show whether the cluster is the right one.
    const access = await chooseAccess(flags, await terraformOf(invocation), invocation, { inAnyFolder: true });
    await runController(options, access, invocation);
  };
  return invoke("render", call, work, { drains: true });
}

export function manifests(call: Call): Promise<number> {
  const { flags, operands } = call;
  return invoke("render", call, () => {
    const wrong = operands.find((one) => !/^[a-z][a-z0-9-]*$/.test(one));
    if (wrong !== undefined)
      throw new Failure({
        message: `"${wrong}" is not the name of a provider.`,
        next: "Give the first word of its types, such as aws for aws_instance.",
      });
    const pod = {
      namespace: namespaceIn(flags),
      providers: [...new Set(operands)],
      installsCrds: flags.installCrds === true,
    };
    return Promise.resolve(printManifests(clusterApiManifests(pod, podSettings(flags)), "text"));
  });
}

function namespaceIn({ namespace }: Flags): string {
  if (namespace === undefined)
    throw new Failure({ message: "-n is missing.", next: "Name the namespace that holds the Clusters." });
  return checkedStack({ name: "any", namespace }).namespace;
}
