import { accessFromContext } from "../../kube/auth/context.ts";
import { homeOf, isSetToTrue, readKubeconfigs, textAt } from "../../kube/auth/kubeconfig.ts";
import { checkPlugin, PLUGIN_V1BETA1 } from "../../kube/auth/plugin.ts";
import {
  hasCredentials,
  redactIdentity,
  refuseContentAsPath,
  serverUrl,
  toPem,
  withOverrides,
  type Overrides,
} from "../../kube/auth/settings.ts";
import type { Access, Identity, Plugin } from "../../model/access.ts";
import { Failure } from "../../model/errors.ts";
import { entriesOf, listAt, objectAt, type Json, type JsonObject } from "../../model/json.ts";
import type { HostContext } from "../../system/host.ts";
import { tokenExpiry } from "./clouds.ts";

/** Access from the kubernetes provider's own arguments. Null and "" mean not set. No ambient kubeconfig is read. */
export async function accessFromProviderArguments(
  args: JsonObject,
  origin: string,
  host: HostContext,
): Promise<Access> {
  const text = (name: string): string | undefined => textAt(args, name);
  const pem = (name: string): string | undefined => toPem(text(name) ?? "") || undefined;
  const identity: Identity = {
    token: text("token"),
    tokenExpiresAt: tokenExpiry(text("token")),
    clientCertificate: pem("client_certificate"),
    clientKey: pem("client_key"),
    username: text("username"),
    password: text("password"),
    plugin: pluginFromBlock(args.exec),
  };
  redactIdentity(identity, host.redactor);
  if (identity.plugin) checkPlugin(identity.plugin, origin);
  const address = text("host");
  const overrides: Overrides = {
    server: address && serverUrl(address, origin),
    ca: pem("cluster_ca_certificate"),
    insecure: isSetToTrue(args, "insecure"),
    tlsServerName: text("tls_server_name"),
    proxyUrl: text("proxy_url"),
    identity: hasCredentials(identity) ? identity : undefined,
  };
  const [context, path] = [text("config_context"), text("config_path")];
  if (path !== undefined) {
    refuseContentAsPath(path, "config_path", host.cwd);
    const config = await readKubeconfigs([path.replace(/^~(?=[\\/])/, () => homeOf(host))], host);
    return accessFromContext(config, { context }, overrides, host);
  }
  if (overrides.server && context === undefined)
    return withOverrides({ server: overrides.server, origin, identity: {} }, overrides);
  throw new Failure({
    message:
      context === undefined
        ? `No cluster is named in ${origin}, and an ambient kubeconfig is never used.`
        : `There is a config_context but no config_path in ${origin}, and an ambient kubeconfig is never used.`,
    next: "Set host with cluster_ca_certificate and token, client_certificate and client_key, or exec; or set config_path.",
  });
}

/** The plugin of an `exec` block, which Terraform may show as a list of one. */
export function pluginFromBlock(block: Json | undefined): Plugin | undefined {
  const exec = Array.isArray(block) ? block[0] : block;
  if (exec === undefined || exec === null || exec === "") return undefined;
  return {
    command: textAt(exec, "command") ?? "",
    args: listAt(exec, "args").map((argument) => textAt(argument) ?? ""),
    env: Object.fromEntries(entriesOf(objectAt(exec, "env")).map(([name, value]) => [name, textAt(value) ?? ""])),
    apiVersion: textAt(exec, "api_version") ?? PLUGIN_V1BETA1,
  };
}
