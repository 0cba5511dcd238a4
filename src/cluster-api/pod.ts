// What the controller needs in its Pod. It runs no provider, and gets no credentials for any cloud.
import { CORE_GROUP } from "../model/cluster-api.ts";
import { BRIDGE_DOMAIN, CRDS } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { controllerManifests, rule, type PodSettings } from "../operator/pod.ts";
import { clusterApiCrds } from "./crds.ts";
import { BRIDGE_CLUSTERS, BRIDGE_MACHINES, CLUSTERS, CONTROLLER, GROUP, MACHINES } from "./names.ts";

export interface ControllerPod {
  /** The one that it serves, and runs in. */
  namespace: string;
  /** The providers whose bridged objects it may make, such as `aws`. */
  providers: string[];
  installsCrds: boolean;
}

export function clusterApiManifests(
  { namespace, providers, installsCrds }: ControllerPod,
  settings: PodSettings,
): KubeObject[] {
  const own = [BRIDGE_CLUSTERS.plural, BRIDGE_MACHINES.plural];
  const ownCrds = clusterApiCrds().map(({ metadata }) => metadata.name);
  const clusterWide = [
    // To tell a type that no bridge serves from a right that is missing.
    rule(CRDS.group, [CRDS.plural], "get"),
    ...(installsCrds ? [rule(CRDS.group, [CRDS.plural], "create patch", ownCrds)] : []),
  ];
  const rules = [
    rule(CORE_GROUP, [CLUSTERS.plural, MACHINES.plural], "get list watch"),
    rule(GROUP, own, "get list watch patch"),
    rule(
      GROUP,
      own.map((plural) => `${plural}/status`),
      "patch",
    ),
    ...providers.map((provider) =>
      rule(`${provider}.${BRIDGE_DOMAIN}`, ["*"], "get list watch create update patch delete"),
    ),
    // With the admission plugin OwnerReferencesPermissionEnforcement, changing an object's owner needs delete.
    rule("", ["secrets"], "get create update delete"),
    rule("", ["events"], "create"),
    rule("coordination.k8s.io", ["leases"], "create"),
    rule("coordination.k8s.io", ["leases"], "get update", [CONTROLLER]),
  ];
  const controller = {
    name: `${CONTROLLER}.${namespace}`,
    namespace,
    app: CONTROLLER,
    instance: "controller",
    args: ["cluster-api", "run", "-n", namespace, ...(installsCrds ? ["--install-crds"] : [])],
    grants: [{ rules: clusterWide }, { namespace, rules }],
    requests: { cpu: "20m", memory: "128Mi" },
    secondsToStop: 60,
  };
  return controllerManifests(controller, settings);
}
