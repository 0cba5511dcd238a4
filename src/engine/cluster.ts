// The engine's interface: all that a front end calls.
import { setImmediate } from "node:timers/promises";
import { discover } from "../kube/discovery.ts";
import { openTransport } from "../kube/transport.ts";
import type { Access } from "../model/access.ts";
import type { ClusterView } from "../model/cluster-view.ts";
import type { Derivation } from "../model/inventory.ts";
import type { Discovery } from "../model/resource.ts";
import type { Report } from "../model/result.ts";
import { checkedStack, type Stack } from "../model/stack.ts";
import type { Host } from "../system/host.ts";
import type { ApplyOptions, ApplyReport } from "./apply.ts";
import type { Loaded, LoadOptions, ManifestLoader } from "./cluster-view.ts";
import type { DestroyOptions, DestroyPlanReport } from "./destroy.ts";
import { identifyCluster, type Identification } from "./identify.ts";
import { operate, type Connection, type OperationOptions } from "./operation.ts";
import type { PlanReport, PreviewOptions } from "./plan.ts";
import type { ReadOptions, ReadReport, RefreshReport } from "./refresh.ts";
import type { RollbackOptions } from "./rollback.ts";
import { started, type Observed, type Run } from "./run.ts";
import type { StatusOptions } from "./status.ts";
import { defaultInventoryPath, onlyLocalStack, refuseOtherServer } from "./store/inventory-files.ts";

/** Any number of calls may be under way at once. Each returns plain, masked data, which is partial on failure. */
export interface Cluster {
  stack(location: StackLocation): StackClient;
  /** The one stack that the inventory files hold for this server. Throws if there is not exactly one. */
  onlyStack(filter: { file?: string; namespace?: string }): Stack;
  stacks(scope: { namespace: string; everywhere: boolean }, operation: OperationOptions): Promise<Report>;
  /** What tells this cluster from others. Compare two with `isOtherCluster`. */
  identify(operation: OperationOptions): Promise<Report & Identification>;
  close(): void;
}

export interface StackLocation extends Stack {
  /** By default it is in the cluster alone. With `file: true` it is also under `.tfk8s/`. */
  inventory?: { file?: string | true; inCluster?: boolean };
  /** Set where Terraform's data is read and the name is derived. */
  derivation?: Derivation;
}

export type { ManifestLoader };

export interface StackClient {
  /** Makes a run's first reads ahead of it, for a caller that has something else to wait for. Undefined if they fail. */
  observe(operation: OperationOptions): Promise<Observed | undefined>;
  plan(
    load: ManifestLoader,
    options: PreviewOptions,
    operation: OperationOptions,
  ): Promise<Report & Partial<PlanReport>>;
  apply(
    load: ManifestLoader,
    options: ApplyOptions,
    operation: OperationOptions,
  ): Promise<Report & Partial<ApplyReport>>;
  /** Calls `look` with the view of the cluster that a plan's loader gets, and plans nothing. */
  inspect<T>(
    look: (view: ClusterView) => Promise<T>,
    options: Pick<PreviewOptions, "takeOver" | "secrets" | "rerender" | "observed">,
    operation: OperationOptions,
  ): Promise<Report & { found?: T }>;
  planDestroy(options: DestroyOptions, operation: OperationOptions): Promise<Report & Partial<DestroyPlanReport>>;
  destroy(options: DestroyOptions, operation: OperationOptions): Promise<Report>;
  rollback(options: RollbackOptions, operation: OperationOptions): Promise<Report>;
  /** Lists the revisions, or gives one with its changes. */
  history(revision: number | undefined, operation: OperationOptions): Promise<Report>;
  forget(objects: string[], operation: OperationOptions): Promise<Report>;
  status(options: StatusOptions, operation: OperationOptions): Promise<Report>;
  read(options: ReadOptions, operation: OperationOptions): Promise<Report & Partial<ReadReport>>;
  /** The refreshes on one connection share one discovery, since Terraform applies nothing in a process that refreshes. */
  refresh(options: ReadOptions, operation: OperationOptions): Promise<Report & Partial<RefreshReport>>;
  /** Ends the ownership of a Terraform resource, and touches no object. */
  release(owner: string, operation: OperationOptions): Promise<Report>;
}

export interface ConnectOptions {
  /** For Terraform, which may have made the cluster seconds ago: it gets two minutes for its first answer. */
  mayBeNew?: boolean;
}

/** Sends nothing until the first call. */
export function connect(access: Access, host: Host, { mayBeNew }: ConnectOptions = {}): Cluster {
  const connection: Connection = {
    access,
    host,
    transport: openTransport(access, host),
    warmUp: mayBeNew ? {} : undefined,
  };
  const { server, origin } = access;
  let shared: Promise<Discovery> | undefined;
  // The shared discovery fails if the call that started it ends first. The next call then makes its own.
  const discoverOnce: Discover = (client) => (shared = shared?.catch(() => discover(client)) ?? discover(client));
  return {
    stack: (location) => stackClient(connection, location, discoverOnce),
    onlyStack: (filter) => onlyLocalStack(host.cwd, server, filter),
    stacks: ({ namespace, everywhere }, operation) =>
      operate(connection, operation, async (client) => {
        checkedStack({ name: "any", namespace });
        client.operation.emit({ type: "target", server, origin });
        const { listStacks } = await import("./verbs.ts");
        return { stacks: await listStacks(client, host.cwd, namespace, everywhere) };
      }),
    identify: (operation) => operate(connection, operation, (client) => identifyCluster(client, access)),
    close: () => connection.transport.close(),
  };
}

type Verbs = typeof import("./verbs.ts");
type Discover = typeof discover;

/** What a run may take from earlier calls. */
interface Earlier {
  observed?: Observed;
  discover?: Discover;
}

function stackClient(
  connection: Connection,
  { name, namespace, inventory = {}, derivation }: StackLocation,
  discoverOnce: Discover,
): StackClient {
  const { access, host } = connection;
  const { server, origin } = access;
  const stack = checkedStack({ name, namespace });
  if (access.ambient) refuseOtherServer(host.cwd, stack, access);
  const { file, inCluster = true } = inventory;
  const path = file === true ? defaultInventoryPath(server, stack) : file;

  async function withRun<T extends Partial<Report>>(
    operation: OperationOptions,
    earlier: Earlier,
    work: (verbs: Verbs, run: Run) => Promise<T>,
  ): Promise<Report & Partial<T>> {
    const report = await operate(connection, operation, async (client) => {
      const { approve, askAboutSecrets } = operation;
      const { observed } = earlier;
      const discovery = observed?.discovery ?? started((earlier.discover ?? discover)(client));
      if (observed && observed.redactor !== operation.redactor) operation.redactor.include(observed.redactor);
      // Loading blocks the event loop. These two turns open the socket and start the TLS handshake first.
      await setImmediate();
      await setImmediate();
      const verbs = await import("./verbs.ts");
      return work(verbs, {
        operation: client.operation,
        client,
        waiter: verbs.createWaiter(client, stack),
        host,
        approve,
        askAboutSecrets,
        stack,
        path,
        inCluster,
        derivation,
        discovery,
        prefetch: observed?.prefetch,
      });
    });
    return { ...report, stack };
  }

  const announce = (run: Run): void => run.operation.emit({ type: "target", server, origin, stack });

  function call<T extends Partial<Report>>(
    operation: OperationOptions,
    work: (verbs: Verbs, run: Run) => Promise<T>,
    earlier: Earlier = {},
  ): Promise<Report & Partial<T>> {
    return withRun(operation, earlier, (verbs, run) => {
      announce(run);
      return work(verbs, run);
    });
  }

  /** Like `call`, but loads the manifests first, while the stack's objects are being read. */
  function callWithManifests<T extends Partial<Report>>(
    operation: OperationOptions,
    load: ManifestLoader,
    options: LoadOptions & Earlier,
    work: (verbs: Verbs, run: Run, loaded: Loaded) => Promise<T>,
  ): Promise<Report & Partial<T>> {
    return withRun(operation, options, async (verbs, bare) => {
      const run = options.observed ? bare : verbs.withPrefetch(bare);
      const loaded = await verbs.loadWith(run, load, options);
      announce(run);
      return work(verbs, run, loaded);
    });
  }

  return {
    async observe(operation) {
      const report = await withRun(
        { ...operation, onEvent: undefined },
        {},
        async ({ observe, withPrefetch }, run) => ({ problems: [], observed: await observe(withPrefetch(run)) }),
      );
      return report.observed;
    },
    plan: (load, options, operation) =>
      callWithManifests(operation, load, { ...options, purpose: "read" }, ({ plan }, run, loaded) =>
        plan(run, loaded, options),
      ),
    apply: (load, options, operation) =>
      callWithManifests(operation, load, { ...options, purpose: "write" }, ({ apply }, run, loaded) =>
        apply(run, loaded, options),
      ),
    inspect: (look, options, operation) =>
      call(
        operation,
        async ({ readOnlyView }, run) => ({ problems: [], found: await look(readOnlyView(run, options)) }),
        options,
      ),
    planDestroy: (options, operation) => call(operation, ({ planDestroy }, run) => planDestroy(run, options), options),
    destroy: (options, operation) => call(operation, ({ destroy }, run) => destroy(run, options), options),
    rollback: (options, operation) =>
      call(operation, async (_, run) => (await import("./rollback.ts")).rollback(run, options)),
    history: (revision, operation) => call(operation, ({ history }, run) => history(run, revision)),
    forget: (objects, operation) => call(operation, ({ forget }, run) => forget(run, objects)),
    status: (options, operation) => call(operation, ({ stackStatus }, run) => stackStatus(run, options)),
    read: (options, operation) => call(operation, ({ readValues }, run) => readValues(run, options)),
    refresh: (options, operation) =>
      call(operation, ({ refresh, withPrefetch }, run) => refresh(withPrefetch(run), options), {
        discover: discoverOnce,
      }),
    release: (owner, operation) => call(operation, ({ releaseOwnership }, run) => releaseOwnership(run, owner)),
  };
}
