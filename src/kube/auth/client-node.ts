// Import this file on demand. It bypasses the package's index, which would load the whole generated API.
export { KubeConfig } from "@kubernetes/client-node/dist/config.js";
export { newClusters, newContexts, newUsers } from "@kubernetes/client-node/dist/config_types.js";
