import { setMaxListeners } from "node:events";
import type { Access } from "../model/access.ts";
import { Failure } from "../model/errors.ts";
import { createRedactor, type Redactor } from "../redact/redactor.ts";
import type { Host } from "../system/host.ts";
import { createAuthenticator, Unauthorized, type Credential } from "./auth/authenticator.ts";
import { openChannel, type Channel, type ChannelResponse } from "./http/channel.ts";
import type { WireRequest, WireResponse } from "./http/exchange.ts";

export { ConnectionError } from "./http/connection-error.ts";
export type { WireRequest, WireResponse };

/**
 * Authenticated HTTP to one server. It follows no redirect, and repeats a request only if the server did not process
 * it: after a 401, or a refused HTTP/2 stream. It serves many operations, and does not keep the process alive while idle.
 */
export interface Transport {
  /** Holds every credential that has been used. Each operation's redactor includes it. */
  redactor: Redactor;
  send(request: WireRequest): Promise<WireResponse>;
  /** For watches: `idleTimeout` applies only until the response's headers have arrived. */
  stream(request: WireRequest): Promise<{ status: number; lines: AsyncIterable<string> }>;
  close(): void;
}

export function openTransport(access: Access, host: Host): Transport {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const context = { ...host, redactor: createRedactor(), signal: closing.signal };
  const authenticator = createAuthenticator(access, context);
  // A client certificate belongs to a connection, so each one that a plugin hands out needs connections of its own.
  const channels = new Map<string | undefined, Promise<Channel>>();

  function channelFor(credential: Credential): Promise<Channel> {
    const channel = channels.get(credential.clientCertificate) ?? openChannel(access, credential, context);
    channels.set(credential.clientCertificate, channel);
    return channel;
  }

  async function authenticated(request: WireRequest, headers: Record<string, string>): Promise<ChannelResponse> {
    let credential = await authenticator.current(request);
    for (let isSecondTry = false; ; isSecondTry = true) {
      const channel = await channelFor(credential);
      const allHeaders = { ...headers, ...request.headers, ...credential.headers };
      const response = await channel.request({ ...request, headers: allHeaders });
      if (response.status !== 401) return response;
      response.discard();
      credential = await authenticator.renew(credential, isSecondTry, request).catch((error: unknown) => {
        throw error instanceof Failure && !request.signal?.aborted ? new Unauthorized(error.problems) : error;
      });
    }
  }

  return {
    redactor: context.redactor,
    send: async (request) => (await authenticated(request, { "accept-encoding": "gzip" })).read(),
    async stream(request) {
      const response = await authenticated(request, {});
      return { status: response.status, lines: response.lines() };
    },
    close: () => closing.abort(),
  };
}
