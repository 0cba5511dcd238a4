import type { Definition } from "../command/definition.ts";

export const PROVIDER_DEFINITIONS: Definition[] = [
  {
    name: "external",
    summary: "answer Terraform's external data source",
    description: "Reads the query of Terraform's external data source on stdin, and prints its result.",
    groups: [],
    examples: ['data "external" "app" { program = ["tfk8s", "external"] ... }'],
    load: () => import("./external.ts"),
  },
  {
    name: "provider",
    operands: { usage: "<ACTION>", help: "install", choices: ["install"] },
    summary: "set tfk8s up as a Terraform provider",
    description:
      "Writes the provider's launcher into terraform.d/plugins, where terraform init finds it with no registry, and prints the block that requires it.",
    groups: [
      {
        title: "Setup",
        flags: [
          { usage: "--write", help: "add tfk8s to this folder's required_providers" },
          { usage: "--standalone", help: "also pack tfk8s with Node, for runners that lack them" },
          { usage: "--global", help: "write to the home folder, for all projects" },
        ],
      },
    ],
    examples: ["tfk8s provider install --write"],
    load: () => import("./install.ts"),
  },
];
