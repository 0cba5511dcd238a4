import { setTimeout } from "node:timers/promises";
import { writeOut } from "../report/streams.ts";
import { Failure } from "../model/errors.ts";
import { GRACE, processHost } from "../system/host.ts";
import { formatHandshake } from "../tfplugin/handshake.ts";
import { startServer } from "../tfplugin/server.ts";
import { handlersOf } from "./calls.ts";
import { createProvider } from "./provider.ts";

/** Serves the Terraform that started this process, until that is done or gone. */
export async function serve(): Promise<never> {
  const stopping = new AbortController();
  const stop = (): void =>
    stopping.abort(new Failure({ message: "Interrupted.", next: "Nothing is lost. Run again to finish." }));
  // Ctrl-C reaches the provider too. It has to outlive that, or Terraform would get no state to save.
  process.on("SIGINT", () => undefined);
  for (const name of ["SIGTERM", "SIGHUP"]) process.on(name, stop);

  const provider = createProvider({ ...processHost(), stdin: undefined }, stopping.signal);
  const { endpoint, ended } = await startServer(handlersOf(provider, stop), process.env.PLUGIN_CLIENT_CERT);
  writeOut(formatHandshake({ protocol: 6, ...endpoint }));
  await ended;
  stop();
  await Promise.race([Promise.allSettled(provider.calls), setTimeout(GRACE)]);
  process.exit(0);
}
