import type { Definition } from "../command/definition.ts";
import { CLUSTER, INSTALL_CRDS, LISTEN, POD, type FlagGroup } from "../command/flags.ts";

const NAMESPACE: FlagGroup = {
  title: "Namespace",
  flags: [{ usage: "-n, --namespace <NAME>", help: "the one that holds the Clusters", env: true }],
};
const load =
  (name: "crds" | "run" | "manifests"): Definition["load"] =>
  async () => ({ run: (await import("./commands.ts"))[name] });

export const CLUSTER_API_DEFINITIONS: Definition[] = [
  {
    name: "cluster-api",
    summary: "give Cluster API machines through the bridge",
    description: "An infrastructure provider for Cluster API, on any cloud that has a Terraform provider.",
    groups: [],
    examples: ["tfk8s cluster-api run -n clusters --install-crds"],
  },
  {
    name: "cluster-api crds",
    summary: "print the provider's CRDs",
    description: "Prints the CRDs of BridgeCluster, BridgeMachine and their templates. It needs no cluster.",
    groups: [],
    examples: ["tfk8s cluster-api crds > crds.yaml"],
    load: load("crds"),
  },
  {
    name: "cluster-api run",
    summary: "turn clusters and machines into bridged objects",
    description:
      "Makes bridged objects for the BridgeClusters and BridgeMachines of one namespace, until it is stopped. A bridge must serve their types there.",
    groups: [
      NAMESPACE,
      { title: "Cluster", flags: CLUSTER },
      {
        title: "Run",
        flags: [INSTALL_CRDS, LISTEN, { usage: "--verbose", help: "log each look at an object", env: true }],
      },
    ],
    examples: ["tfk8s cluster-api run -n clusters --install-crds"],
    load: load("run"),
  },
  {
    name: "cluster-api manifests",
    operands: { usage: "<PROVIDER...>", help: "a Terraform provider whose types the clusters use, such as aws" },
    summary: "print what runs the controller in a Pod",
    description: "Prints a Deployment that runs this very program, and the least rights for it.",
    groups: [NAMESPACE, { title: "Pod", flags: POD }],
    examples: ["tfk8s cluster-api manifests aws -n clusters --install-crds"],
    load: load("manifests"),
  },
];
