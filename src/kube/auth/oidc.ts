// Refreshes the tokens of a kubeconfig's `auth-provider: oidc`, and saves the new ones in that kubeconfig.
//
// As in kubectl, only the API server validates the new ID token. An OIDC library would validate it too, after the
// refresh token has been used up. A skewed clock or an issuer's alias would then lose the new refresh token.
import { realpath, rm, stat, writeFile } from "node:fs/promises";
import writeFileAtomic from "write-file-atomic";
import type { Access, Identity, OidcProvider, OidcTokens } from "../../model/access.ts";
import { advice, option } from "../../model/advice.ts";
import { codeOf, Failure, messageOf } from "../../model/errors.ts";
import { at, listAt, stringAt, tryParseJson, type Json } from "../../model/json.ts";
import { readText } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import { openChannel } from "../http/channel.ts";
import { KUBECONFIG_LIMIT, parseKubeconfig, textAt } from "./kubeconfig.ts";
import { jwtExpiry } from "./settings.ts";

const LOCK_WAIT = 30_000;
const TIMEOUT = 15_000;
const NEXT = advice`Sign in again to get a new refresh-token, or pass a token with ${option("token")} or TFK8S_TOKEN.`;

/** Gets a new ID token. It updates `provider.tokens` in place, because a refresh token may work only once. */
export async function refreshOidc(provider: OidcProvider, { origin }: Access, host: HostContext): Promise<Identity> {
  await withStoredTokens(provider, host, async (stored) => {
    host.redactor.add([stored.idToken ?? null, stored.refreshToken]);
    const isNewer = stored.idToken !== provider.tokens.idToken && (jwtExpiry(stored.idToken) ?? 0) > host.clock.now();
    provider.tokens = isNewer ? stored : await redeem(provider, stored.refreshToken, origin, host);
    host.redactor.add([provider.tokens.idToken ?? null, provider.tokens.refreshToken]);
    return provider.tokens;
  });
  return { token: provider.tokens.idToken, tokenExpiresAt: jwtExpiry(provider.tokens.idToken) };
}

async function redeem(
  provider: OidcProvider,
  refreshToken: string,
  origin: string,
  host: HostContext,
): Promise<OidcTokens> {
  const { issuer, clientId, clientSecret } = provider;
  const failure = (cause: string): Failure =>
    new Failure({
      message: `The OIDC token from ${origin} cannot be refreshed: ${host.redactor.redact(cause).replace(/\.$/, "")}.`,
      next: NEXT,
    });
  const ask = (url: URL, form?: Record<string, string>, authorization?: string): Promise<OidcResponse> =>
    send(url, form, authorization, { origin, ca: provider.ca }, host).catch((error: unknown) =>
      Promise.reject(failure(messageOf(error))),
    );

  const url = URL.parse(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
  if (url?.protocol !== "https:") throw failure("its idp-issuer-url is not an https URL");
  const discovery = await ask(url);
  if (discovery.error) throw failure(`the issuer answered ${discovery.error}`);
  const endpoint = URL.parse(stringAt(discovery.body, "token_endpoint") ?? "");
  if (endpoint?.protocol !== "https:") throw failure("the issuer names no https token_endpoint");

  // Issuers differ in where they want the client secret. Like kubectl, try the header first and then the body.
  // https://pkg.go.dev/golang.org/x/oauth2#AuthStyleAutoDetect
  const grant = { grant_type: "refresh_token", refresh_token: refreshToken };
  const basic = clientSecret && `Basic ${btoa([clientId, clientSecret].map(encodeURIComponent).join(":"))}`;
  let answer = basic ? await ask(endpoint, grant, basic) : await ask(endpoint, { ...grant, client_id: clientId });
  if (clientSecret && answer.error && answer.error !== "invalid_grant")
    answer = await ask(endpoint, { ...grant, client_id: clientId, client_secret: clientSecret });
  if (answer.error) throw failure(`the issuer answered ${answer.error}`);
  const idToken = stringAt(answer.body, "id_token");
  if (!idToken) throw failure("the issuer's answer has no id_token");
  return { idToken, refreshToken: stringAt(answer.body, "refresh_token") || refreshToken };
}

interface OidcResponse {
  body?: Json;
  /** OAuth's error code, or else the status. The description is left out, since it may quote a token. */
  error?: string;
}

/** One request to the issuer. Ctrl-C does not abort it, because a new refresh token in the answer would be lost. */
async function send(
  { origin: server, pathname, search }: URL,
  form: Record<string, string> | undefined,
  authorization: string | undefined,
  trust: Pick<Access, "origin" | "ca">,
  host: HostContext,
): Promise<OidcResponse> {
  const done = new AbortController();
  try {
    const channel = await openChannel({ server, ...trust, identity: {} }, {}, { ...host, signal: done.signal });
    const headers = {
      accept: "application/json",
      ...(form && { "content-type": "application/x-www-form-urlencoded" }),
      ...(authorization && { authorization }),
    };
    const text = form && new URLSearchParams(form).toString();
    const wire = { method: form ? "POST" : "GET", path: pathname + search, headers, body: text, idleTimeout: TIMEOUT };
    const { status, body: received } = await (await channel.request(wire)).read();
    const body = tryParseJson(received);
    return { body, error: status === 200 ? undefined : stringAt(body, "error")?.replace(/\W/g, "") || String(status) };
  } finally {
    done.abort();
  }
}

/**
 * Gives `refresh` the newest tokens, which another process may have saved, and saves its result in the kubeconfig as
 * kubectl does. A kubeconfig from a pipe or a state has no file, so its tokens are kept in memory alone.
 */
async function withStoredTokens(
  { path, user, tokens }: OidcProvider,
  host: HostContext,
  refresh: (stored: OidcTokens) => Promise<OidcTokens>,
): Promise<void> {
  const file = await realpath(path ?? "").catch(() => undefined);
  if (file === undefined || !(await stat(file)).isFile()) return void (await refresh(tokens));
  const unlock = await lock(`${file}.lock`, host);
  try {
    const text = await readText(file, KUBECONFIG_LIMIT, host);
    const entry = listAt(parseKubeconfig(text, file), "users").find((each) => (textAt(each, "name") ?? "") === user);
    const config = at(entry, "user", "auth-provider", "config");
    const stored = {
      idToken: textAt(config, "id-token"),
      refreshToken: textAt(config, "refresh-token") ?? tokens.refreshToken,
    };
    const fresh = await refresh(stored);
    const updated = replaceValue(
      replaceValue(text, "id-token", stored.idToken, fresh.idToken),
      "refresh-token",
      stored.refreshToken,
      fresh.refreshToken,
    );
    const cause =
      updated === text
        ? undefined
        : await writeFileAtomic(file, updated).catch((error: unknown) => codeOf(error) ?? "unknown cause");
    if (fresh.refreshToken === stored.refreshToken || (!cause && updated.includes(JSON.stringify(fresh.refreshToken))))
      return;
    throw new Failure({
      source: { file },
      message: `The issuer replaced the refresh-token, and the new one cannot be saved here${cause ? ` (${cause})` : ""}.`,
      next: "Make this kubeconfig and its folder writable, and sign in again.",
    });
  } finally {
    await unlock();
  }
}

/** Replaces a value in the kubeconfig's text, so that comments and layout stay. It works on YAML and on JSON. */
function replaceValue(text: string, key: string, old: string | undefined, fresh: string | undefined): string {
  if (old === undefined || old === fresh) return text;
  const value = old.replace(/[^\w]/g, "\\$&");
  const setting = new RegExp(`(${key}["']?\\s*:\\s*(?:&\\S+\\s+)?)(?:[>|]-\\s+)?(["']?)${value}\\2(?![^\\s,}])`, "g");
  return text.replace(setting, (_, lead: string) => lead + JSON.stringify(fresh));
}

/** Takes kubectl's lock on a kubeconfig, so that two runs cannot both use one refresh token. Returns the unlock. */
async function lock(file: string, { clock, signal }: HostContext): Promise<() => Promise<void>> {
  for (const deadline = clock.now() + LOCK_WAIT; clock.now() < deadline; await clock.sleep(100, signal)) {
    const refused = await writeFile(file, "", { flag: "wx" }).catch(codeOf);
    if (!refused) return () => rm(file, { force: true });
    // The folder is read-only, so no other run can save tokens in it either.
    if (refused !== "EEXIST") return () => Promise.resolve();
  }
  throw new Failure({
    source: { file },
    message: "Another program has locked the kubeconfig.",
    next: "If none is running, delete this file.",
  });
}
