// Gives each request its credential, and gets a new one when that expires or the server rejects it.
import { X509Certificate } from "node:crypto";
import type { Access, Identity } from "../../model/access.ts";
import { advice, option, pass } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { MEBIBYTE, readText } from "../../system/files.ts";
import { unlessAborted, type HostContext } from "../../system/host.ts";
import { runPlugin } from "./plugin.ts";
import { hasCredentials, redactIdentity } from "./settings.ts";

/** The headers and client certificate with which a request authenticates. */
export interface Credential extends Pick<Identity, "clientCertificate" | "clientKey"> {
  headers: Record<string, string | string[]>;
  /** In epoch milliseconds. */
  expiresAt: number;
}

/** The server answered 401, and no newer credential helped. */
export class Unauthorized extends Failure {}

/** The request that needs a credential. A plugin that it starts gets at most `pluginTimeout` milliseconds. */
export interface Requester {
  signal?: AbortSignal;
  pluginTimeout?: number;
}

export interface Authenticator {
  current(requester?: Requester): Credential | Promise<Credential>;
  /** The credential to retry with after a 401. Throws if the retry was rejected too, or no newer one can be had. */
  renew(rejected: Credential, isSecondTry: boolean, requester?: Requester): Promise<Credential>;
}

// A credential is refreshed this long before it expires.
const EXPIRY_MARGIN = 60_000;
const TOKEN_FILE_LIFE = 120_000;
// The pause after a failed refresh, so that thousands of queued requests do not each start the plugin again.
const BACKOFF = 5000;

/** No credential is sent over plain http. The host's signal ends a plugin that is still running. */
export function createAuthenticator(access: Access, host: HostContext): Authenticator {
  redactIdentity(access.identity, host.redactor);
  const identity = access.server.startsWith("https:") ? access.identity : {};
  const { tokenFile, plugin, oidc } = identity;
  if (tokenFile !== undefined) return renewing(access, host, () => withTokenFrom(tokenFile, identity, host));
  if (plugin) return renewing(access, host, (timeout) => runPlugin(plugin, access, timeout, host));
  if (oidc)
    return renewing(access, host, async () => ({
      ...identity,
      ...(await (await import("./oidc.ts")).refreshOidc(oidc, access, host)),
    }));
  const credential = toCredential(identity, access);
  return { current: () => credential, renew: () => Promise.reject(rejection(access, credential, host.clock.now())) };
}

/** Starts with the stored credential, if there is one, and calls `obtain` for a new one, one call at a time. */
function renewing(
  access: Access,
  { clock, redactor }: HostContext,
  obtain: (timeout: number) => Promise<Identity>,
): Authenticator {
  const stored = { ...access.identity, plugin: undefined, oidc: undefined };
  let credential = !stored.tokenFile && hasCredentials(stored) ? toCredential(stored, access) : undefined;
  let refreshAt = (credential?.expiresAt ?? 0) - EXPIRY_MARGIN;
  let attempt: Promise<Credential> | undefined;
  let nextAttemptAt = 0;
  let rejectedUntil = 0;

  function refresh({ pluginTimeout = Infinity }: Requester): Promise<Credential> {
    if (attempt && clock.now() < nextAttemptAt) return attempt;
    nextAttemptAt = Infinity;
    attempt = obtain(pluginTimeout).then((fresh) => {
      const now = clock.now();
      redactIdentity(fresh, redactor);
      credential = toCredential(fresh, access);
      // A new token that seems expired means that a clock is wrong, so it is sent and the server decides.
      if (credential.expiresAt <= now) credential.expiresAt = now + 2 * EXPIRY_MARGIN;
      refreshAt = Math.max(credential.expiresAt - EXPIRY_MARGIN, (now + credential.expiresAt) / 2);
      nextAttemptAt = 0;
      return credential;
    });
    attempt.catch(() => (nextAttemptAt = clock.now() + BACKOFF));
    return attempt;
  }

  /** Waits for a refresh. If that fails, the error begins with `why`: the reason for replacing the credential. */
  async function replace(why: string, requester: Requester): Promise<Credential> {
    const { signal } = requester;
    try {
      return await unlessAborted(refresh(requester), signal);
    } catch (error) {
      if (signal?.aborted || !credential || !(error instanceof Failure)) throw error;
      throw new Failure(error.problems.map((problem) => ({ ...problem, message: `${why} ${problem.message}` })));
    }
  }

  return {
    current(requester = {}) {
      const now = clock.now();
      if (credential && now < refreshAt) return credential;
      if (!credential || now >= credential.expiresAt) return replace("The token has expired.", requester);
      // The token is still valid, so no request waits for a slow plugin. A waiting renewal could lose the lock.
      void refresh(requester);
      return credential;
    },
    async renew(rejected, isSecondTry, requester = {}) {
      if (isSecondTry) rejectedUntil = clock.now() + BACKOFF;
      else if (credential && credential !== rejected) return credential;
      if (clock.now() < rejectedUntil) throw rejection(access, rejected, clock.now());
      return replace(`${access.server} rejected the credentials (401 Unauthorized).`, requester);
    },
  };
}

/** The kubelet rotates a Pod's token in its file, so the token is given an expiry that makes us read the file again. */
async function withTokenFrom(file: string, identity: Identity, host: HostContext): Promise<Identity> {
  return {
    ...identity,
    token: await readText(file, MEBIBYTE, host),
    tokenExpiresAt: host.clock.now() + TOKEN_FILE_LIFE,
  };
}

function toCredential(identity: Identity, { origin, identity: configured }: Access): Credential {
  const { clientCertificate, clientKey, username, password, tokenExpiresAt } = identity;
  const headers: Credential["headers"] = { ...configured.impersonation };
  const token = identity.token?.trim();
  if (token && /[^\x20-\x7e]/.test(token)) {
    throw new Failure({
      message: `The token from ${origin} holds a line break or another character that a token cannot have.`,
      next: "Give the token alone, on one line.",
    });
  }
  if (
    Object.values(headers)
      .flat()
      .some((value) => /[^\t\x20-\x7e\x80-\xff]/.test(value))
  ) {
    throw new Failure({
      message: `A user or group to impersonate from ${origin} holds a line break or another control character.`,
      next: "Write each name on one line.",
    });
  }
  if (token) headers.authorization = `Bearer ${token}`;
  else if (username || password)
    headers.authorization = `Basic ${Buffer.from(`${username ?? ""}:${password ?? ""}`).toString("base64")}`;
  return {
    headers,
    clientCertificate,
    clientKey,
    expiresAt: tokenExpiresAt ?? Infinity,
  };
}

/** The error for a 401 when no other credential is left to try. */
function rejection({ server, origin, identity, fromState }: Access, credential: Credential, now: number): Failure {
  const { headers, clientCertificate } = credential;
  if (!server.startsWith("https:")) {
    return new Failure({
      message: `${server} asks for credentials (401), and those from ${origin} are never sent over plain http.`,
      next: "Use the server's https address.",
    });
  }
  if (!headers.authorization && !clientCertificate) {
    return new Failure({
      message: `${server} asks for credentials (401), and ${origin} gave none.`,
      next: advice`${pass("token")}, or ${option("client-certificate")} and ${option("client-key")}.`,
    });
  }
  const expiry = Math.min(credential.expiresAt, clientCertificate ? certificateExpiry(clientCertificate) : Infinity);
  const expired = expiry < now ? ` They expired at ${new Date(expiry).toISOString()}.` : "";
  const refresh = fromState ? " `terraform apply -refresh-only` renews those in a state." : "";
  return new Failure({
    message: `${server} rejected the credentials from ${origin} (401 Unauthorized).${expired}`,
    next: identity.plugin
      ? `Check that ${identity.plugin.command} is signed in as an account that this cluster knows.`
      : `Check that they are for this cluster, and have not expired.${refresh}`,
  });
}

/** In epoch milliseconds. */
function certificateExpiry(pem: string): number {
  return Date.parse(new X509Certificate(pem).validTo);
}
