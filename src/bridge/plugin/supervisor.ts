// Keeps one configured provider process at hand, and starts a new one when that has crashed or has grown old.
import { statSync } from "node:fs";
import { Failure } from "../../model/errors.ts";
import type { Log } from "../../operator/log.ts";
import type { HostContext } from "../../system/host.ts";
import { configure, startProvider, type Provider, type ProviderConfig } from "./provider.ts";

const PAUSE_AFTER_FAILURE = 1000;
// Providers are written for one short run, and were seen to grow by some 25 kB a call. One cause is that the plugin
// framework keeps every call's context until StopProvider:
// https://github.com/hashicorp/terraform-plugin-framework/blob/70b8de0d6d5bc9b3e1232ca05f2c7376f8f67a38/internal/proto5server/serve.go
const USES_OF_A_PROCESS = 1000;
// Many providers log in once, when they are configured. Vault's login lasts 20 minutes, and one with AWS STS at least 15.
const LIFETIME = 10 * 60_000;

export interface Supervisor {
  /**
   * Lends a configured provider to `work`. With `startedSince`, the process is one that was started at that time or
   * later, so its login is fresh. A process that has been replaced is stopped when its last borrower is done.
   */
  use<T>(work: (provider: Provider) => T | Promise<T>, startedSince?: number): Promise<T>;
  stop(): Promise<void>;
}

interface SupervisedProvider {
  starting: Promise<Provider>;
  startedAt: number;
  /** Why the process can no longer be used, if it cannot. */
  failure: () => "crash" | "failedStart" | undefined;
  uses: number;
  borrowers: number;
}

export function supervise(file: string, config: ProviderConfig, host: HostContext, log: Log): Supervisor {
  const { clock } = host;
  const stampOf = (): string => String(statSync(file, { throwIfNoEntry: false })?.mtimeMs);
  const stamp = stampOf();
  let lastWarnings: string[] = [];
  let current: SupervisedProvider | undefined;

  async function start(cause: "crash" | "failedStart" | undefined): Promise<Provider> {
    if (cause) await clock.sleep(PAUSE_AFTER_FAILURE);
    // Another release may have other schemas, and would upgrade states unasked.
    if (stampOf() !== stamp)
      throw new Failure({
        message: "The provider's program has changed since the bridge started.",
        next: "Restart the bridge.",
      });
    const provider = await startProvider(file, host);
    const warnings = await configure(provider, config, host.redactor).catch((error: unknown) => {
      provider.plugin.stop();
      throw error;
    });
    for (const message of warnings) if (!lastWarnings.includes(message)) log({ reason: "ProviderWarning", message });
    lastWarnings = warnings;
    if (cause === "crash")
      log({ reason: "ProviderRestarted", message: "The provider had crashed, and was started again." });
    else log({ reason: "ProviderStarted", message: "A new process of the provider has logged in.", isRoutine: true });
    return provider;
  }

  const end = async (process: SupervisedProvider | undefined): Promise<void> =>
    (await process?.starting.catch(() => undefined))?.plugin.stop();

  function replace(old: SupervisedProvider | undefined): SupervisedProvider {
    const starting = start(old?.failure());
    const next: SupervisedProvider = {
      starting,
      startedAt: clock.now(),
      failure: () => undefined,
      uses: 0,
      borrowers: 0,
    };
    starting.then(
      ({ plugin }) => (next.failure = () => (plugin.isRunning() ? undefined : "crash")),
      () => (next.failure = () => "failedStart"),
    );
    if (old?.borrowers === 0) void end(old);
    return next;
  }

  return {
    async use(work, startedSince = 0) {
      const oldest = Math.max(startedSince, clock.now() - LIFETIME);
      if (!current || current.failure() || current.uses >= USES_OF_A_PROCESS || current.startedAt < oldest)
        current = replace(current);
      const used = current;
      used.uses++;
      used.borrowers++;
      try {
        return await work(await used.starting);
      } finally {
        if (--used.borrowers === 0 && used !== current) await end(used);
      }
    },
    stop: () => end(current),
  };
}
