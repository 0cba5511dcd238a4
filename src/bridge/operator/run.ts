// Serves the objects of some kinds in one namespace, until it is told to stop.
import { listPage } from "../../kube/objects.ts";
import type { Access } from "../../model/access.ts";
import { SECRETS } from "../../model/kinds.ts";
import type { HostContext } from "../../system/host.ts";
import { startMonitor, type Address } from "../../operator/monitor.ts";
import { installCrdsOf, requireCrd } from "../installed.ts";
import { bridgeName, type Namespaces } from "../../operator/names.ts";
import type { ProviderConfig } from "../plugin/provider.ts";
import { supervise } from "../plugin/supervisor.ts";
import { connectOperator } from "../../operator/connection.ts";
import { whileLeading } from "../../operator/lease.ts";
import type { Log } from "../../operator/log.ts";
import { serve, type Schedule } from "./serve.ts";

export interface BridgeOptions extends Namespaces, Schedule {
  /** The provider's name, its program and its configuration. */
  provider: { name: string; file: string; config: ProviderConfig };
  installsCrds: boolean;
  /** Where probes and metrics are served, if anywhere. */
  listen?: Address;
  log: Log;
}

/** When the host's signal aborts, it starts nothing more, records the changes under way and returns. */
export async function runBridge(options: BridgeOptions, access: Access, host: HostContext): Promise<void> {
  const { kinds, provider, namespace, stateNamespace, log } = options;
  const monitor = await startMonitor(options.listen, log);
  const supervisor = supervise(provider.file, provider.config, host, log);
  const connection = connectOperator(access, host);
  try {
    const types = await supervisor.use(({ resourceType }) => kinds.map(({ typeName }) => resourceType(typeName)));
    // A missing CRD or permission ends the process now. Later it would only be retried in the background.
    await connection.withClient(async (client) => {
      if (options.installsCrds) await installCrdsOf(client, types, log);
      else for (const kind of kinds) await requireCrd(client, kind);
      for (const resource of [...kinds, SECRETS])
        await listPage(client, resource, namespace, { query: { limit: "1" }, metadataOnly: true });
    }, host.signal);
    log({
      reason: "Started",
      message: `Serving ${kinds.map(({ kind }) => kind).join(", ")} in ${namespace} at ${access.server}.`,
    });
    monitor.markReady();
    const place = { namespace: stateNamespace, name: bridgeName(provider.name, namespace) };
    const serves = kinds.map(({ typeName }) => typeName);
    await whileLeading({ connection, place, serves, clock: host.clock, stop: host.signal, log }, (term) =>
      monitor.leading(() => serve(options, connection, { namespace, stateNamespace, supervisor, term, log }, monitor)),
    );
  } finally {
    monitor.close();
    connection.close();
    await supervisor.stop();
  }
}
