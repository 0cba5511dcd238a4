// What cluster tests import. Unit tests and scripts import single files instead, since this one needs the cluster.
export type { Api, Json } from "./api.ts";
export { onCleanup } from "./cleanup.ts";
export { uniqueName, type Cluster } from "./cluster.ts";
export { fewControllers, startControlPlane } from "./control-plane.ts";
export { eventually } from "./eventually.ts";
export * from "./manifests.ts";
export { program, providerDirectory } from "./programs.ts";
export { launcher, sandbox, toYaml, type Sandbox } from "./sandbox.ts";
export { api, cluster, kubectl } from "./shared-cluster.ts";
export { startDelay } from "./delay.ts";
export { firstTimes, startRelay, type Relay, type Relayed, type Rule } from "./relay.ts";
export { startWebhook } from "./webhook.ts";
