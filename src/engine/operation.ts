import { createClient, type Client } from "../kube/client.ts";
import { problemsOf } from "../kube/explain.ts";
import type { WarmUp } from "../kube/new-cluster.ts";
import { startOperation } from "../kube/operation.ts";
import type { Transport } from "../kube/transport.ts";
import type { Access } from "../model/access.ts";
import type { Change } from "../model/change.ts";
import type { Problem } from "../model/errors.ts";
import type { Emit } from "../model/events.ts";
import type { SecretsChoice } from "../model/history.ts";
import type { Report } from "../model/result.ts";
import type { Redactor } from "../redact/redactor.ts";
import type { Host } from "../system/host.ts";

/** What belongs to one call of the engine, and ends with it. */
export interface OperationOptions {
  /** Its reason, a Failure, becomes the call's problem. */
  signal: AbortSignal;
  /** The one that the loaders of this call's input have fed. */
  redactor: Redactor;
  /** In milliseconds. */
  timeout: number;
  /** Requests at a time. */
  concurrency: number;
  onEvent?: Emit;
  /**
   * Asked before the first write, with the timeout stopped. True consents to the confirmations, which otherwise refuse
   * the call. A thrown Failure refuses it too.
   */
  approve?: (review: Review) => boolean | Promise<boolean>;
  /** Asked when a run would change hidden values and no option says what to do. With no answer, the call is refused. */
  askAboutSecrets?: (question: SecretsQuestion) => Promise<SecretsChoice | undefined>;
}

/** A plan that is about to be carried out. */
export interface Review {
  /** Worked out on demand, since most callers ask nobody. */
  changes: (options?: { diffs: boolean }) => Change[];
  confirmations: Problem[];
  /** The claims and volumes whose data will go, by name. */
  dataLost: string[];
}

export interface SecretsQuestion {
  /** Names the fields. It refuses the run if nobody answers. */
  problem: Problem;
  choices: readonly SecretsChoice[];
  /** The plan with its diffs, as far as it is known. */
  changes: () => Change[];
}

/** What the operations on one cluster share. */
export interface Connection {
  access: Access;
  host: Host;
  transport: Transport;
  warmUp?: WarmUp;
}

/** Gives the work a client of its own. What the work throws comes back as problems, unless it is a fault in tfk8s. */
export async function operate<T extends Partial<Report>>(
  { access, host, transport, warmUp }: Connection,
  options: OperationOptions,
  work: (client: Client) => Promise<T>,
): Promise<Report & Partial<T>> {
  const { signal, onEvent: emit = () => undefined, concurrency } = options;
  options.redactor.include(transport.redactor);
  const operation = startOperation({ ...options, clock: host.clock, emit });
  const client = createClient(transport, operation, { server: access.server, concurrency, warmUp });
  const report: Report = { server: access.server, changes: [], values: {}, problems: [] };
  try {
    return { ...report, ...(await work(client)) };
  } catch (error) {
    return { ...report, problems: problemsOf(signal.aborted ? signal.reason : error) } as Report & Partial<T>;
  } finally {
    operation.abort();
  }
}
