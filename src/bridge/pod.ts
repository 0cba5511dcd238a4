// What a bridge needs in its Pod: its provider, its rights and its command line.
import { basename } from "node:path";
import { digestOf } from "../model/digest.ts";
import { crdId, CRDS } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { bridgeName, type BridgedKind, type Namespaces } from "../operator/names.ts";
import { controllerManifests, rule, type Controller, type Grant, type PodSettings } from "../operator/pod.ts";
import { LOCK_FILE } from "../sources/tfstate/folder.ts";
import type { LockedProvider } from "./plugin/locate.ts";

// A lock file's checksums are those of one registry, which one of the two programs uses by default.
const IMAGES = { terraform: "hashicorp/terraform:1.15.5", tofu: "ghcr.io/opentofu/opentofu:1.11.5" };
const AN_HOUR = 3600;
// A provider builds the schemas of all its types as it starts. Those of aws, azurerm and google have over a thousand.
const TYPES_OF_A_LARGE_PROVIDER = 500;

export interface BridgePod extends Namespaces {
  kinds: BridgedKind[];
  provider: LockedProvider & { name: string; typeCount: number };
  /** Tells apart two bridges for one provider and namespace. */
  instance?: string;
  installsCrds: boolean;
  /** More flags for `bridge run`. */
  flags: string[];
  envSecret?: string;
  configSecret?: { name: string; key: string };
  initImage?: string;
}

export function bridgeManifests(pod: BridgePod, settings: PodSettings): KubeObject[] {
  const { kinds, provider, namespace, stateNamespace, instance, configSecret } = pod;
  const name = [bridgeName(provider.name, namespace), instance ?? []].flat().join(".");
  const args = [
    ...["bridge", "run", ...kinds.map(({ typeName }) => typeName)],
    ...["-n", namespace, "--state-namespace", stateNamespace],
    ...(configSecret ? ["--config", `/config/${configSecret.key}`] : []),
    ...(pod.installsCrds ? ["--install-crds"] : []),
    ...pod.flags,
  ];
  const controller = {
    name,
    namespace: stateNamespace,
    app: "tfk8s-bridge",
    instance: `${provider.name.slice(0, 40)}-${digestOf(name).slice(0, 8)}`,
    args,
    grants: grantsFor(pod),
    requests: { cpu: "50m", memory: provider.typeCount > TYPES_OF_A_LARGE_PROVIDER ? "768Mi" : "256Mi" },
    // A create that is cut short stalls its object.
    secondsToStop: AN_HOUR,
    setup: providerSetup(pod),
    envSecret: pod.envSecret,
    configSecret: configSecret?.name,
  };
  return controllerManifests(controller, settings);
}

function grantsFor({ kinds, provider, namespace, stateNamespace, installsCrds }: BridgePod): Grant[] {
  const [group, plurals] = [kinds[0]?.group ?? "", kinds.map(({ plural }) => plural)];
  const crds = kinds.map((kind) => crdId(kind).name);
  const statuses = plurals.map((plural) => `${plural}/status`);
  return [
    { rules: [rule(CRDS.group, [CRDS.plural], installsCrds ? "get create patch" : "get", crds)] },
    {
      namespace,
      rules: [
        rule(group, plurals, "get list watch patch"),
        rule(group, statuses, "patch"),
        rule("", ["secrets"], "get list watch create update delete"),
        rule("", ["events"], "create"),
      ],
    },
    // Bridges that share a state namespace follow references to each other's objects.
    { namespace, rules: [rule(group, plurals, "get list watch")], isForNeighbours: true },
    {
      namespace: stateNamespace,
      rules: [
        rule("", ["secrets"], "get create update delete"),
        rule("coordination.k8s.io", ["leases"], "create"),
        rule("coordination.k8s.io", ["leases"], "get update", [bridgeName(provider.name, namespace)]),
      ],
    },
  ];
}

function providerSetup({ provider, initImage }: BridgePod): Controller["setup"] {
  const tool = provider.address.startsWith("registry.opentofu.org/") ? "tofu" : "terraform";
  const required = { [basename(provider.address)]: { source: provider.address, version: provider.version } };
  // For an unpacked mirror or a plugin cache, init only links to a folder that the bridge's container does not have.
  const script = `rm -rf .terraform
cp /files/main.tf.json /files/${LOCK_FILE} .
${tool} init -input=false -no-color -lockfile=readonly
for link in $(find .terraform -type l); do
  cp -RL "$link" "$link.copy"
  rm "$link"
  mv "$link.copy" "$link"
done`;
  return {
    name: "provider",
    image: initImage ?? IMAGES[tool],
    command: ["sh", "-ec", script],
    files: {
      "main.tf.json": JSON.stringify({ terraform: { required_providers: required } }),
      [LOCK_FILE]: `${provider.text}\n`,
    },
  };
}
