// Import this on demand: few runs use a proxy, and these libraries are large.
import { setMaxListeners } from "node:events";
import type { Agent, AgentOptions } from "node:http";
import { HttpsProxyAgent } from "https-proxy-agent";
import { SocksProxyAgent } from "socks-proxy-agent";

export function proxyAgent(proxy: URL, signal: AbortSignal, pool: AgentOptions = {}): Agent {
  // kubectl lets a SOCKS proxy resolve the host name, which this library calls socks5h.
  if (proxy.protocol.startsWith("socks")) return new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), pool);
  // The signal ends tunnels that are still being set up, which the pool does not know yet.
  setMaxListeners(0, signal);
  return new HttpsProxyAgent(proxy, { ...pool, signal });
}
