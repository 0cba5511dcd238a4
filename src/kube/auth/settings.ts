// Checks and combines the settings of a connection, whether they come from flags, a kubeconfig or Terraform.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Access, Identity } from "../../model/access.ts";
import { Failure } from "../../model/errors.ts";
import { at, tryParseJson } from "../../model/json.ts";
import type { Redactor } from "../../redact/redactor.ts";

/** The address in the form of `Access.server`, or undefined if it is not a URL. A bare host name means https. */
export function toServerUrl(address: string): string | undefined {
  const text = address.trim();
  const url = URL.parse(text.includes("://") ? text : `https://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || /\s/.test(text)) return undefined;
  return url.origin + url.pathname.replace(/\/+$/, "");
}

export function serverUrl(address: string, origin: string): string {
  const server = toServerUrl(address);
  if (server !== undefined) return server;
  throw new Failure({
    message: `The server address from ${origin} is not an http or https URL.`,
    next: "Write it as https://HOST:PORT.",
  });
}

/** Accepts PEM text or its base64, because providers' documentation is often wrong about which of the two they store. */
export function toPem(text: string): string {
  const decoded = Buffer.from(text, "base64").toString();
  return !text.includes("-----BEGIN ") && decoded.includes("-----BEGIN ") ? decoded : text;
}

// The base64 of the smallest kubeconfig, key or signed token is longer than this.
const LONGEST_PATH = 200;

/** Users often paste a secret where the path of its file belongs. A "no such file" error would print that secret. */
export function refuseContentAsPath(path: string, setting: string, folder: string): void {
  const isContent = /\n|^\s*\{/.test(path) || path.length > LONGEST_PATH;
  if (!isContent || existsSync(resolve(folder, path))) return;
  throw new Failure({
    message: `${setting} takes the path of a file, but seems to hold a file's content.`,
    next: "Save the content in a file and give its path.",
  });
}

/** Flags or attributes that override a state or kubeconfig. `identity` replaces all of its credentials. */
export interface Overrides extends Partial<Pick<Access, "server" | "ca" | "insecure" | "tlsServerName" | "proxyUrl">> {
  identity?: Identity;
}

export function withOverrides(access: Access, overrides: Overrides): Access {
  const trust = overrides.ca || overrides.insecure ? overrides : access;
  const result: Access = {
    ...access,
    server: overrides.server ?? access.server,
    ca: trust.ca,
    insecure: trust.insecure,
    // As in kubectl, overriding the server drops the `tls-server-name` that was meant for the original one.
    tlsServerName: overrides.tlsServerName ?? (overrides.server ? undefined : access.tlsServerName),
    proxyUrl: overrides.proxyUrl ?? access.proxyUrl,
    identity: overrides.identity ?? access.identity,
  };
  const { token, tokenFile, username } = result.identity;
  if (result.ca && result.insecure) {
    throw new Failure({
      message: `The settings from ${access.origin} both give a certificate authority and turn verification off.`,
      next: "Keep one of the two.",
    });
  }
  if ((token || tokenFile) && username) {
    throw new Failure({
      message: `The settings from ${access.origin} give both a token and a username.`,
      next: "Keep one of the two.",
    });
  }
  return result;
}

export function hasCredentials(identity: Identity): boolean {
  const { token, tokenFile, clientCertificate, clientKey, username, password, plugin, oidc } = identity;
  return [token, tokenFile, clientCertificate, clientKey, username, password, plugin, oidc].some(Boolean);
}

/** When a JSON Web Token expires, in epoch milliseconds. */
export function jwtExpiry(token = ""): number | undefined {
  const claims = tryParseJson(Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
  return Number(at(claims, "exp")) * 1000 || undefined;
}

const SECRET_NAME = /secret|password|token$|(api|access|private)[-_]?key/i;

/** Adds the identity's secrets to the redactor. */
export function redactIdentity(
  { token, clientKey, username, password, plugin, oidc }: Identity,
  redactor: Redactor,
): void {
  redactor.add([token ?? null, password ?? null, clientKey ?? null]);
  redactor.add([oidc?.clientSecret ?? null, oidc?.tokens.refreshToken ?? null]);
  if (password) redactor.add(Buffer.from(`${username ?? ""}:${password}`).toString("base64"));
  if (!plugin) return;
  // Only variables and flags that are named like secrets: masking a profile or region would garble the plugin's errors.
  for (const [name, value] of Object.entries(plugin.env)) if (SECRET_NAME.test(name)) redactor.add(value);
  plugin.args.forEach((argument, i) => {
    const [, flag = "", value = plugin.args[i + 1]] = /^(-[^=]+)(?:=(.*))?$/s.exec(argument) ?? [];
    if (SECRET_NAME.test(flag)) redactor.add(value);
  });
}
