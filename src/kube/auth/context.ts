// Turns one context of a kubeconfig into an Access: its server, whom to trust, and its credentials.
import type { Cluster, User } from "@kubernetes/client-node";
import { resolve } from "node:path";
import type { Access, Identity, Plugin } from "../../model/access.ts";
import { advice, option, pass } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { at, entriesOf, isObject, listAt, objectAt, stringsAt } from "../../model/json.ts";
import { nearest } from "../../model/suggest.ts";
import { MEBIBYTE, readText } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import { isSetToTrue, textAt, type KubeconfigEntry, type Kubeconfig, type KubeconfigSource } from "./kubeconfig.ts";
import { checkPlugin } from "./plugin.ts";
import {
  hasCredentials,
  jwtExpiry,
  redactIdentity,
  refuseContentAsPath,
  serverUrl,
  toPem,
  withOverrides,
  type Overrides,
} from "./settings.ts";

/** A setting that `overrides` replaces is not read, so a missing file or a bad value there is no error. */
export async function accessFromContext(
  config: Kubeconfig,
  choice: { context?: string },
  overrides: Overrides,
  host: HostContext,
): Promise<Access> {
  const name = choice.context ?? config.currentContext;
  if (name === "") {
    throw new Failure({
      source: { file: config.origin },
      message: `This kubeconfig has no current context.${config.contexts.length > 0 ? " It has:" : ""}`,
      details: namesOf(config.contexts),
      next: advice`Set its current-context, or pass the file with ${option("kubeconfig")} and name a context with ${option("context")}.`,
    });
  }
  const context = lookUp(config, config.contexts, "context", name);
  const origin = `${context.source.file} (context ${name})`;
  const cluster = lookUp(config, config.clusters, "cluster", context.cluster);
  const user = config.users.find((each) => each.name === context.user);
  const identity =
    overrides.identity ??
    (context.user ? await identityOf(lookUp(config, config.users, "user", context.user), cluster, host) : {});
  const access: Access = {
    server: overrides.server ?? serverUrl(cluster.server, origin),
    origin,
    namespace: context.namespace,
    ca:
      overrides.ca || overrides.insecure
        ? undefined
        : await pemOf(cluster.caData, cluster.caFile, "certificate-authority", cluster.source, host),
    insecure: cluster.skipTLSVerify,
    tlsServerName: cluster.tlsServerName,
    proxyUrl: cluster.proxyUrl,
    identity,
  };
  const result = withOverrides(access, overrides);
  // Impersonation limits what a context may do, so it also applies to an identity from the overrides.
  return { ...result, identity: { ...result.identity, ...(user && impersonationOf(user)) } };
}

function namesOf(entries: { name: string }[]): string[] {
  return [...new Set(entries.map(({ name }) => name))];
}

function lookUp<T extends { name: string }>({ origin }: Kubeconfig, entries: T[], what: string, name: string): T {
  const entry = entries.find((each) => each.name === name);
  if (entry) return entry;
  const known = namesOf(entries);
  const meant = nearest(name, known);
  throw new Failure({
    source: { file: origin },
    message: `This kubeconfig has no ${what} named "${name.trim()}".${known.length > 0 ? " It has:" : ""}`,
    details: known,
    next: meant === undefined ? `Add that ${what}, or choose another context.` : `Did you mean "${meant}"?`,
  });
}

function pathOf(path: string, field: string, { file, folder }: KubeconfigSource): string {
  refuseContentAsPath(path, `The field ${field} in ${file}`, folder);
  return resolve(folder, path);
}

async function pemOf(
  data: string | undefined,
  path: string | undefined,
  field: string,
  source: KubeconfigSource,
  host: HostContext,
): Promise<string | undefined> {
  return data ? toPem(data) : path && readText(pathOf(path, field, source), MEBIBYTE, host);
}

async function identityOf(
  user: KubeconfigEntry<User>,
  cluster: KubeconfigEntry<Cluster>,
  host: HostContext,
): Promise<Identity> {
  const { token, username, password, fields, source } = user;
  const tokenFile = textAt(fields, "tokenFile");
  const identity: Identity = {
    token,
    ...(token ? {} : await fromAuthProvider(user, host)),
    tokenFile: tokenFile && pathOf(tokenFile, "tokenFile", source),
    clientCertificate: await pemOf(user.certData, user.certFile, "client-certificate", source, host),
    clientKey: await pemOf(user.keyData, user.keyFile, "client-key", source, host),
    username,
    password,
  };
  // As in kubectl, the `exec` plugin is ignored if the user also has a token, a certificate or a password.
  if (isObject(fields.exec) && !hasCredentials(identity)) identity.plugin = pluginOf(user, cluster);
  redactIdentity(identity, host.redactor);
  return identity;
}

async function fromAuthProvider(
  { name: user, fields, source }: KubeconfigEntry<User>,
  host: HostContext,
): Promise<Identity> {
  const provider = textAt(fields, "auth-provider", "name");
  if (provider === undefined) return {};
  const setting = (name: string): string | undefined => textAt(fields, "auth-provider", "config", name);
  const [idToken, refreshToken, issuer, clientId] = ["id-token", "refresh-token", "idp-issuer-url", "client-id"].map(
    setting,
  );
  const stored = { token: idToken, tokenExpiresAt: jwtExpiry(idToken) };
  if (provider === "oidc" && refreshToken && issuer && clientId) {
    const field = "idp-certificate-authority";
    const ca = await pemOf(setting(`${field}-data`), setting(field), field, source, host);
    const tokens = { idToken, refreshToken };
    return {
      ...stored,
      oidc: { issuer, clientId, clientSecret: setting("client-secret"), ca, tokens, user, path: source.path },
    };
  }
  if (provider === "oidc" && idToken) return stored;
  const cause =
    provider === "oidc"
      ? "but has no id-token, nor a refresh-token with idp-issuer-url and client-id"
      : "which is not supported";
  throw new Failure({
    source: { file: source.file },
    message: `This kubeconfig signs in through the auth provider "${provider}", ${cause}.`,
    next: advice`Fetch a kubeconfig that names a credential plugin, or ${pass("token")}.`,
  });
}

function pluginOf(
  { fields, source: { file, folder } }: KubeconfigEntry<User>,
  cluster: KubeconfigEntry<Cluster>,
): Plugin {
  const exec = objectAt(fields, "exec");
  const command = textAt(exec, "command") ?? "";
  const extension = listAt(cluster.fields, "extensions").find(
    (item) => textAt(item, "name") === "client.authentication.k8s.io/exec",
  );
  const variables = listAt(exec, "env").map(
    (item) => [textAt(item, "name") ?? "", textAt(item, "value") ?? ""] as const,
  );
  const plugin: Plugin = {
    command: /[\\/]/.test(command) ? resolve(folder, command) : command,
    args: listAt(exec, "args").map((argument) => textAt(argument) ?? ""),
    env: Object.fromEntries(variables),
    apiVersion: textAt(exec, "apiVersion") ?? "",
    installHint: textAt(exec, "installHint"),
    provideClusterInfo: isSetToTrue(exec, "provideClusterInfo"),
    interactiveMode: textAt(exec, "interactiveMode"),
    clusterConfig: at(extension, "extension"),
  };
  checkPlugin(plugin, file);
  return plugin;
}

function impersonationOf({ impersonateUser, fields }: KubeconfigEntry<User>): Identity {
  const headers: [string, string[]][] = [
    ["impersonate-user", [impersonateUser ?? []].flat()],
    ["impersonate-uid", [textAt(fields, "as-uid") ?? []].flat()],
    ["impersonate-group", stringsAt(fields, "as-groups")],
    ...entriesOf(objectAt(fields, "as-user-extra")).map(([key, values]): [string, string[]] => [
      `impersonate-extra-${encodeURIComponent(key)}`,
      stringsAt(values),
    ]),
  ];
  const given = headers.filter(([, values]) => values.length > 0);
  // Node writes a header's characters as single bytes, and the server reads UTF-8.
  const asBytes = (value: string): string => Buffer.from(value).toString("latin1");
  if (given.length === 0) return {};
  return { impersonation: Object.fromEntries(given.map(([name, values]) => [name, values.map(asBytes)])) };
}
