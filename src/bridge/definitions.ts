import type { Definition } from "../command/definition.ts";
import {
  CLUSTER,
  INSTALL_CRDS,
  LISTEN,
  POD,
  SOURCES,
  TERRAFORM,
  UNCUT,
  VARIABLES,
  type Flag,
  type FlagGroup,
} from "../command/flags.ts";

const TYPES = { usage: "<TYPE...>", help: "a resource type such as local_file, or a pattern such as aws_s3_*" };
const PROVIDER: Flag = {
  usage: "--provider <PATH>",
  help: "its program, or a folder after terraform init (default: .)",
  path: "file",
};
const NAMESPACES: FlagGroup = {
  title: "Namespaces",
  flags: [
    { usage: "-n, --namespace <NAME>", help: "the one that holds the objects", env: true },
    { usage: "--state-namespace <NAME>", help: "another, which holds their state" },
  ],
};
const PACE: Flag[] = [
  { usage: "--interval <DURATION>", help: "look for drift this often", default: "5m" },
  { usage: "--parallelism <N>", help: "objects at a time", default: "10" },
];
const cluster: FlagGroup = { title: "Cluster", flags: CLUSTER };
const load =
  (name: "types" | "crds" | "check" | "run" | "adopt" | "manifests"): Definition["load"] =>
  async () => ({
    run: (await import("./commands.ts"))[name],
  });

export const BRIDGE_DEFINITIONS: Definition[] = [
  {
    name: "bridge",
    summary: "run a Terraform provider as an operator",
    description: "Runs any Terraform provider as a Kubernetes operator, with no generated code.",
    groups: [],
    examples: [
      "tfk8s bridge crds postgresql_role > crds.yaml",
      "tfk8s bridge run postgresql_role -n shop --state-namespace bridge",
    ],
  },
  {
    name: "bridge types",
    operands: { usage: "[PATTERN...]", help: "such as aws_s3_* (default: all types)" },
    summary: "list the providers' resource types",
    description: "Lists the resource types that can be bridged, with their kinds. It needs no cluster.",
    groups: [{ title: "Provider", flags: [PROVIDER] }],
    examples: ["tfk8s bridge types 'aws_s3_*'"],
    load: load("types"),
  },
  {
    name: "bridge crds",
    operands: TYPES,
    summary: "print the CRDs of resource types",
    description: "Prints a CRD for each resource type, from the provider's schema. It needs no cluster.",
    groups: [{ title: "Provider", flags: [PROVIDER] }],
    examples: ["tfk8s bridge crds postgresql_role postgresql_database > crds.yaml"],
    load: load("crds"),
  },
  {
    name: "bridge check",
    summary: "validate objects with their provider",
    description:
      "Validates the bridged objects among the manifests with their providers. It needs no cluster and no credentials.",
    groups: [
      { title: "Manifests", flags: [...SOURCES, ...VARIABLES] },
      { title: "Terraform", flags: [PROVIDER, ...TERRAFORM] },
      { title: "Output", flags: [UNCUT] },
    ],
    examples: ["tfk8s bridge check -f k8s/"],
    load: load("check"),
  },
  {
    name: "bridge plan",
    summary: "show what would happen to the real resources",
    description:
      "Asks the providers what the bridged objects among the manifests would do to the real resources. It writes nothing.",
    groups: [
      { title: "Manifests", flags: [...SOURCES, ...VARIABLES] },
      {
        title: "Provider",
        flags: [
          PROVIDER,
          {
            usage: "--config <[NAME=]FILE>",
            help: "its arguments; NAME says which provider's",
            many: true,
            path: "file",
          },
        ],
      },
      NAMESPACES,
      cluster,
      { title: "Output", flags: [{ usage: "--detailed-exitcode", help: "exit with 2 if changes are pending" }, UNCUT] },
    ],
    examples: ["tfk8s bridge plan -f k8s/ --config provider.yaml -n shop --state-namespace bridge"],
    load: async () => ({ run: (await import("./plan/command.ts")).plan }),
  },
  {
    name: "bridge run",
    operands: TYPES,
    summary: "keep real resources in step with their objects",
    description:
      "Creates, updates, repairs and deletes the real resources that the objects of one namespace describe, until it is stopped.",
    groups: [
      {
        title: "Provider",
        flags: [PROVIDER, { usage: "--config <FILE>", help: "its arguments, in HCL or YAML", path: "file" }],
      },
      NAMESPACES,
      cluster,
      {
        title: "Run",
        flags: [INSTALL_CRDS, LISTEN, ...PACE, { usage: "--verbose", help: "log each look at an object", env: true }],
      },
    ],
    examples: ["tfk8s bridge run postgresql_role --config provider.yaml -n shop --state-namespace bridge"],
    load: load("run"),
  },
  {
    name: "bridge adopt",
    operands: {
      usage: "<ADDRESS_AND_NAME...>",
      help: "an instance's address in the state, then the object's name or Kind/name",
    },
    summary: "take a resource from a Terraform state",
    description:
      "Copies an instance from a Terraform state, for an object to manage. It changes neither the real resource nor that state.",
    groups: [NAMESPACES, { ...cluster, flags: CLUSTER.filter((flag) => !flag.usage.startsWith("--from-outputs")) }],
    examples: ["tfk8s bridge adopt postgresql_role.shop shop -n shop --state-namespace bridge --from-tfstate"],
    load: load("adopt"),
  },
  {
    name: "bridge manifests",
    operands: TYPES,
    summary: "print what runs a bridge in a Pod",
    description:
      "Prints a Deployment that runs this very program and the provider that terraform init chose, and the least rights for it.",
    groups: [
      {
        title: "Provider",
        flags: [
          { ...PROVIDER, help: "a folder after terraform init (default: .)" },
          { usage: "--env-secret <NAME>", help: "a Secret with its environment variables" },
          { usage: "--config-secret <NAME/KEY>", help: "a Secret's key with its --config" },
        ],
      },
      NAMESPACES,
      {
        title: "Pod",
        flags: [
          ...POD,
          { usage: "--init-image <IMAGE>", help: "one with terraform or tofu, likewise" },
          { usage: "--account-annotation <KEY=VALUE>", help: "for its ServiceAccount, such as a role", many: true },
          { usage: "--pod-label <KEY=VALUE>", help: "a label for the Pod", many: true },
          { usage: "--instance <NAME>", help: "names a second bridge of this provider and namespace" },
          ...PACE,
        ],
      },
    ],
    examples: ["tfk8s bridge manifests postgresql_role -n shop --state-namespace bridge --env-secret postgres"],
    load: load("manifests"),
  },
];
