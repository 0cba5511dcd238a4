// Terraform's side of the plugin protocol, for the bridge: starts a provider and calls it.
import { spawn, type ChildProcess } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { connect } from "node:http2";
import { createConnection } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve as resolvePath } from "node:path";
import { codeOf, Failure } from "../model/errors.ts";
import type { Host } from "../system/host.ts";
import { environmentFor } from "../system/programs.ts";
import { CallError, makeCall, openCall, SESSION_OPTIONS, WINDOW } from "./grpc.ts";
import { MAGIC_COOKIE, parseHandshake, type Handshake } from "./handshake.ts";
import { CALLS, decodeMessage, encodeMessage, pathOf } from "./messages.ts";
import type { CallName, RequestOf, ResponseOf } from "./messages.ts";

export interface PluginClient {
  /** Rejects with a CallError. The call is cancelled after `timeout` milliseconds, or when `signal` aborts. */
  call<Call extends CallName>(
    name: Call,
    request: RequestOf<Call>,
    timeout?: number,
    signal?: AbortSignal,
  ): Promise<ResponseOf<Call>>;
  isRunning(): boolean;
  /** Ends the process, whatever it is doing. */
  stop(): void;
}

const TIME_TO_START = 60_000;
// The path of a Unix socket is limited to about 100 bytes.
const LONGEST_FOLDER = 60;
// A provider's log is never read, since providers write secrets there. Writing it would cost more than their real work.
const QUIET = {
  TF_LOG_SDK: "off",
  TF_LOG_SDK_PROTO: "off",
  TF_LOG_SDK_FRAMEWORK: "off",
  TF_LOG_SDK_HELPER_SCHEMA: "off",
};

/** The plugin listens on a socket in a private folder, and does not outlive this process. */
export async function startPlugin(file: string, host: Host & { signal?: AbortSignal }): Promise<PluginClient> {
  const folder = mkdtempSync(join(tmpdir().length > LONGEST_FOLDER ? "/tmp" : tmpdir(), "tfk8s-"));
  const own = Object.keys(host.env).filter((name) => /^(TFK8S|PLUGIN)_/.test(name));
  const env = environmentFor(host, {
    ...Object.fromEntries(own.map((name) => [name, undefined])),
    ...QUIET,
    [MAGIC_COOKIE.name]: MAGIC_COOKIE.value,
    PLUGIN_PROTOCOL_VERSIONS: "5,6",
    PLUGIN_UNIX_SOCKET_DIR: folder,
    TMPDIR: host.env.TMPDIR && host.env.TMPDIR.length <= LONGEST_FOLDER ? host.env.TMPDIR : undefined,
  });
  // Detached, so that a signal to the whole group does not end it in the middle of a change.
  const child = spawn(resolvePath(host.cwd, file), {
    env,
    cwd: host.cwd,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const reaper = reaperOf(child, folder);
  let running = true;
  const stop = (): void => {
    running = false;
    reaper?.kill("SIGKILL");
    child.kill("SIGKILL");
    child.stdout.destroy();
    rmSync(folder, { recursive: true, force: true });
  };
  child.once("exit", stop);

  const { protocol, address } = await handshakeOf(child, host.signal).catch((cause: Error) => {
    stop();
    const next = "Check that it is a Terraform provider for this system, of protocol 5 or 6.";
    throw new Failure({ source: { file }, message: `The provider ${cause.message}.`, next });
  });
  const session = connect("http://localhost", {
    ...SESSION_OPTIONS,
    createConnection: () => createConnection(address),
  });
  session.on("error", stop).on("close", stop);
  session.on("connect", () => session.setLocalWindowSize(WINDOW));
  // go-plugin sends the provider's stdout and stderr to this stream. If nobody reads it, the provider blocks.
  openCall(session, "/plugin.GRPCStdio/StreamStdio", new Uint8Array()).resume();
  const isRunning = (): boolean => running && !session.closed && !session.destroyed;

  return {
    async call(name, request, timeout, signal) {
      if (!isRunning()) throw new CallError(undefined, "it has crashed");
      const [asked, answered] = CALLS[name];
      const bytes = await makeCall(session, pathOf(name, protocol), encodeMessage(asked, request), timeout, signal);
      return decodeMessage(answered, bytes, protocol);
    },
    isRunning,
    stop,
  };
}

/** A provider outlives a parent that is killed. This shell kills the provider when the parent's pipe to it closes. */
function reaperOf({ pid }: ChildProcess, folder: string): ChildProcess | undefined {
  if (pid === undefined) return undefined;
  const args = ["-c", 'read -r _; kill -9 "$1"; rm -rf "$2"', "sh", String(pid), folder];
  return spawn("/bin/sh", args, { detached: true, stdio: ["pipe", "ignore", "ignore"] }).on("error", () => undefined);
}

function handshakeOf(child: ChildProcess, signal: AbortSignal | undefined): Promise<Handshake> {
  const done = new AbortController();
  return new Promise<Handshake>((resolve, reject) => {
    const fail = (cause: string): void => reject(new Error(cause));
    let text = "";
    setTimeout(fail, TIME_TO_START, "did not start within a minute").unref();
    signal?.addEventListener("abort", () => fail("was interrupted"), { signal: done.signal });
    child.on("error", (error) => fail(`could not be started (${codeOf(error)})`));
    child.on("exit", (status, killedBy) => fail(`ended with ${killedBy ?? `status ${status}`} as it started`));
    child.stdout?.setEncoding("utf8").on("data", (more: string) => {
      if (done.signal.aborted || (!(text += more).includes("\n") && text.length < 4096)) return;
      const handshake = parseHandshake(text);
      if (handshake?.network === "unix") resolve(handshake);
      // A TCP port is refused: without TLS, any local user could call it and so use the provider's credentials.
      else
        fail(
          handshake
            ? "listens on a port, as on Windows, where the bridge does not run"
            : "did not answer as a plugin does",
        );
    });
  }).finally(() => done.abort());
}
