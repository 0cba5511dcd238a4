import { createClient, type Client } from "../kube/client.ts";
import { startOperation } from "../kube/operation.ts";
import { openTransport, type Transport } from "../kube/transport.ts";
import type { Access } from "../model/access.ts";
import { createRedactor } from "../redact/redactor.ts";
import type { HostContext } from "../system/host.ts";

const TIMEOUT = 30_000;
const REQUESTS_AT_A_TIME = 4;
// A transport remembers every credential that it has used, and a Pod's token changes by the hour.
const TRANSPORT_LIFETIME = 24 * 60 * 60_000;

/** A connection for a process that runs for months. The secrets that its redactors learn are dropped again. */
export interface OperatorConnection {
  /** The client and its redactor end with the work. Without a signal nothing interrupts it. */
  withClient<T>(work: (client: Client) => Promise<T>, signal?: AbortSignal): Promise<T>;
  close(): void;
}

export function connectOperator(access: Access, host: HostContext): OperatorConnection {
  const { clock } = host;
  const open = (): { transport: Transport; since: number; users: number } => ({
    transport: openTransport(access, host),
    since: clock.now(),
    users: 0,
  });
  let current = open();
  return {
    async withClient(work, signal = new AbortController().signal) {
      if (clock.now() - current.since > TRANSPORT_LIFETIME) {
        if (current.users === 0) current.transport.close();
        current = open();
      }
      const used = current;
      const redactor = createRedactor();
      redactor.include(host.redactor);
      redactor.include(used.transport.redactor);
      const operation = startOperation({ signal, clock, redactor, timeout: TIMEOUT, emit: () => undefined });
      const client = createClient(used.transport, operation, {
        server: access.server,
        concurrency: REQUESTS_AT_A_TIME,
      });
      used.users++;
      try {
        return await work(client);
      } finally {
        operation.abort();
        if (--used.users === 0 && used !== current) used.transport.close();
      }
    },
    close: () => current.transport.close(),
  };
}
