// A loopback TCP relay that adds a round-trip time, to stand in for the way to a cloud's API server.
import { connect, createServer, type Socket } from "node:net";
import { onCleanup } from "./cleanup.ts";
import { listen, type Listening } from "./loopback.ts";

/** TLS passes through untouched, so `cluster.writeKubeconfig({ url })` is all that a client needs. */
export async function startDelay(targetPort: number, roundTripMs: number): Promise<Listening & { url: string }> {
  const later = (action: () => unknown): unknown => setTimeout(action, roundTripMs / 2);

  function forward(from: Socket, to: Socket): void {
    from.on("data", (chunk) => later(() => to.write(chunk)));
    from.on("end", () => later(() => to.end()));
    from.on("close", () => later(() => to.destroySoon()));
    from.on("error", () => to.destroy());
  }

  const options = { allowHalfOpen: true, noDelay: true };
  const server = createServer(options, (client) => {
    const upstream = connect({ ...options, host: "127.0.0.1", port: targetPort });
    forward(client, upstream);
    forward(upstream, client);
  });
  const listening = await listen(server);
  onCleanup(listening.stop);
  return { ...listening, url: `https://127.0.0.1:${listening.port}` };
}
