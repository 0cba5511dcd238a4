import type { Agent, IncomingMessage } from "node:http";
import { get } from "node:https";
import { codeOf, Failure } from "../../model/errors.ts";
import { readStream } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import { proxyFor } from "../../system/proxy.ts";
import { LIMITS } from "./limits.ts";
import { printableUrl } from "./urls.ts";

const REDIRECTS = new Set([301, 302, 303, 307, 308]);

export async function download(address: string, context: HostContext): Promise<string> {
  const file = printableUrl(address);
  const timeout = AbortSignal.timeout(LIMITS.downloadSeconds * 1000);
  try {
    const response = await getFollowingRedirects(address, file, {
      ...context,
      signal: AbortSignal.any([context.signal, timeout]),
    });
    const text = await readStream(response, file, LIMITS.fileBytes).catch((error: unknown) => {
      throw codeOf(response.errored) === "ECONNRESET" ? failure(file, "The download broke off.", CHECK_NETWORK) : error;
    });
    if (!/^\s*<(?:!doctype|html)/i.test(text)) return text;
    throw failure(file, "It is a web page, not a manifest.", "Use the URL of the raw file, and check its credentials.");
  } catch (error) {
    if (timeout.aborted)
      throw failure(file, `The download took longer than ${LIMITS.downloadSeconds} seconds.`, CHECK_NETWORK);
    if (error instanceof Failure) throw error;
    // Only the code is shown, because a message may repeat the URL or the proxy's.
    const code = codeOf(error) ?? "the connection failed";
    const next = /CERT|VERIFY/.test(code) ? "To trust a private authority, set NODE_EXTRA_CA_CERTS." : CHECK_NETWORK;
    throw failure(file, `It cannot be downloaded: ${code}.`, next);
  }
}

const CHECK_NETWORK = "Check the URL, the network and HTTPS_PROXY.";

async function getFollowingRedirects(
  address: string,
  file: string,
  { env, redactor, signal }: HostContext,
): Promise<IncomingMessage> {
  let base: string | undefined;
  for (let redirects = 0; redirects <= LIMITS.redirects; redirects++) {
    const subject = base === undefined ? "It is" : "It redirects to what is";
    if (!URL.canParse(address, base)) throw failure(file, `${subject} not a valid URL.`, "Check the URL.");
    const url = new URL(address, base);
    redactor.add([url.password || url.username, url.search]);
    if (url.protocol !== "https:") {
      const message = `${subject} not an https URL, so anyone on the way could change the manifests.`;
      throw failure(file, message, "Use an https URL, or download the file and give its path.");
    }
    const proxy = proxyFor(url, undefined, env);
    const agent = proxy ? (await import("../../system/proxy-agent.ts")).proxyAgent(proxy, signal) : false;
    const response = await request(url, agent, signal);
    const { statusCode = 0, headers } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (!REDIRECTS.has(statusCode) || headers.location === undefined)
      throw failure(file, `The download failed with HTTP status ${statusCode}.`, "Check the URL and its credentials.");
    base = url.href;
    address = headers.location;
  }
  throw failure(file, `It redirects more than ${LIMITS.redirects} times.`, "Check the URL.");
}

function request(url: URL, agent: Agent | false, signal: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    get(url, { agent, signal, headers: { "user-agent": "tfk8s" } }, resolve).on("error", reject);
    // While a proxy has not answered, the request has no socket and does not notice the signal.
    signal.addEventListener("abort", () => reject(new Error("aborted")), { once: true });
  });
}

function failure(file: string, message: string, next: string): Failure {
  return new Failure({ source: { file }, message, next });
}
