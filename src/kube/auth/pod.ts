import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import type { Access } from "../../model/access.ts";
import { stringAt, type Json } from "../../model/json.ts";
import { MEBIBYTE, readText } from "../../system/files.ts";
import type { Host } from "../../system/host.ts";
import { serverUrl } from "./settings.ts";

/** Access through the Pod's service account, or undefined outside a Pod. `root` is a prefix for the mounted files. */
export async function podAccess(host: Host, root = ""): Promise<Access | undefined> {
  const { KUBERNETES_SERVICE_HOST: address, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = host.env;
  if (!address || !port) return undefined;
  const config = new (await import("./client-node.ts")).KubeConfig();
  config.loadFromCluster(root);
  const tokenFile = stringAt(config.getCurrentUser()?.authProvider as Json, "config", "tokenFile") ?? "";
  const caFile = config.getCurrentCluster()?.caFile ?? "";
  if (!existsSync(tokenFile)) return undefined;
  const origin = "the Pod's service account";
  return {
    // client-node would read the address from `process.env`, and choose plain http for some ports.
    server: serverUrl(`https://${isIPv6(address) ? `[${address}]` : address}:${port}`, origin),
    origin,
    namespace: POD_NAMESPACE || config.contexts[0]?.namespace?.trim() || undefined,
    ca: existsSync(caFile) ? (await readText(caFile, MEBIBYTE, host)).trim() : undefined,
    identity: { tokenFile },
  };
}
