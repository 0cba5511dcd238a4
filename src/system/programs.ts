import { devNull } from "node:os";
import { resolve as resolvePath } from "node:path";
import { isatty } from "node:tty";
import type { Redactor } from "../redact/redactor.ts";
import { MEBIBYTE } from "./files.ts";
import type { Host, HostContext } from "./host.ts";

export interface ProgramOptions {
  /** Added to the host's variables. */
  env?: NodeJS.ProcessEnv;
  /** Relative to the host's working directory. */
  cwd?: string;
  input?: string;
  /** Which of this process's streams the program shares, for its prompts. Shared standard error is not captured. */
  shares?: { stdin: boolean; stderr: boolean };
  /** In milliseconds. With none, only the host's signal ends the program. */
  timeout?: number;
  /** The most bytes of output to take. */
  limit: number;
}

export interface ProgramResult {
  status: "succeeded" | "failed" | "not found" | "timed out" | "too much output";
  /** How it ended, to follow the program's name in a sentence. */
  cause: string;
  /** Holds secrets: never show it. */
  stdout: Buffer;
  stderr: string;
}

/** Which of this process's streams are a terminal. A provider has none. */
export function terminalStreams(host: Host): { stdin: boolean; stderr: boolean } {
  const hasStreams = host.stdin !== undefined;
  return { stdin: hasStreams && isatty(0), stderr: hasStreams && isatty(2) };
}

/** The variables that a program starts with. */
export function environmentFor(host: Host, added?: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  // The wrappers of setup-terraform and setup-opentofu copy their stdout, a whole state, into the file that
  // GITHUB_OUTPUT names. Without the variable they add it to stdout as a workflow command instead.
  // https://github.com/hashicorp/setup-terraform#outputs
  return { ...host.env, ...added, GITHUB_OUTPUT: devNull };
}

/** Runs one of the user's programs with no shell. Rejects only when aborted. */
export async function runProgram(
  command: string,
  args: string[],
  options: ProgramOptions,
  host: HostContext,
): Promise<ProgramResult> {
  const { default: spawn } = await import("cross-spawn");
  const { input, shares, timeout, limit } = options;
  const { signal } = host;
  const env = environmentFor(host, options.env);
  const cwd = resolvePath(host.cwd, options.cwd ?? ".");
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const stdin = input !== undefined ? "pipe" : shares?.stdin ? "inherit" : "ignore";
    const child = spawn(command, args, {
      env,
      cwd,
      stdio: [stdin, "pipe", shares?.stderr ? "inherit" : "pipe"],
      windowsHide: true,
    });
    const chunks: Buffer[] = [];
    let size = 0;
    let stderr = "";

    const release = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
      child.kill();
      // Neither a program that ignores the signal nor its children may keep this process alive.
      for (const stream of child.stdio) stream?.destroy();
      child.unref();
    };
    const end = (status: ProgramResult["status"], cause: string): void => {
      release();
      resolve({ status, cause, stdout: Buffer.concat(chunks.splice(0)), stderr });
    };
    const abort = (): void => {
      release();
      reject(signal.reason as Error);
    };
    const timer = timeout && setTimeout(() => end("timed out", `did not finish within ${timeout / 1000} s`), timeout);

    signal.addEventListener("abort", abort);
    // A program may end without reading its input. Its exit status tells how it went.
    child.stdin?.on("error", () => undefined).end(input);
    child.stdout?.on("data", (chunk: Buffer) => {
      if ((size += chunk.length) > limit)
        end("too much output", `printed more than the limit of ${limit / MEBIBYTE} MiB`);
      else chunks.push(chunk);
    });
    child.stderr?.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-MEBIBYTE)));
    child.on("error", ({ code }: NodeJS.ErrnoException) => {
      if (code === "ENOENT") end("not found", "was not found");
      else end("failed", `could not be started (${code})`);
    });
    child.on("close", (status, killedBy) => {
      end(
        status === 0 ? "succeeded" : "failed",
        killedBy ? `was ended by ${killedBy}` : `failed with status ${status}`,
      );
    });
  });
}

/** The last lines of a program's stderr, with secrets masked. */
export function stderrTail({ stderr }: ProgramResult, redactor: Redactor): string[] {
  const lines = redactor.redact(stderr).split(/\r?\n/);
  return lines.filter((line) => line.trim() !== "").slice(-20);
}
