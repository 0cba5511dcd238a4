// What the tests of stacks, ownership and deletion have in common.
import { expect } from "vitest";
import { sandbox, type Json, type Relay, type Sandbox } from "../support/index.ts";
import type { RunOptions } from "../support/process.ts";
import type { SandboxOptions } from "../support/sandbox.ts";

export interface Outcome {
  code: number | null;
  /** The JSON document. */
  result: Json;
  /** `delete ConfigMap/settings` for each object that is not unchanged, sorted. */
  did: string[];
  /** Stderr on one line, however it was wrapped. */
  said: string;
  /** The command that a refusal offers. */
  command: string;
}

export type Project = Awaited<ReturnType<typeof project>>;

/** A sandbox whose commands work on the stack "shop", from app.yaml, and answer in JSON. */
export async function project(options?: SandboxOptions) {
  const box = await sandbox(options);
  const json = async (args: string[], options?: RunOptions) =>
    outcomeOf(await box.tfk8s([...args, "-o", "json"], options));
  const onShop = (args: string[]) => json(args.includes("--name") ? args : [...args, "--name", "shop"]);
  const withManifests =
    (command: string) =>
    (objects: Json[], ...flags: string[]) => {
      box.write({ "app.yaml": objects });
      return onShop([command, "-f", "app.yaml", ...flags]);
    };
  return {
    ...box,
    json,
    apply: withManifests("apply"),
    plan: withManifests("plan"),
    destroy: (...args: string[]) => onShop(["destroy", ...args, "--yes"]),
    forget: (...args: string[]) => onShop(["forget", ...args]),
    status: (...args: string[]) => onShop(["status", ...args]),
    /** Runs the command that a refusal printed, through a shell. */
    async paste({ command, said }: Outcome, options?: RunOptions): Promise<Outcome> {
      expect(said).toContain(command);
      return outcomeOf(
        await box.run("sh", ["-c", command], { ...options, env: { TFK8S_OUTPUT: "json", ...options?.env } }),
      );
    },
  };
}

function outcomeOf({ code, stdout, stderr }: Awaited<ReturnType<Sandbox["tfk8s"]>>): Outcome {
  const result = stdout === "" ? { changes: [], errors: [] } : JSON.parse(stdout);
  const did = result.changes
    .filter(({ action }) => action !== "unchanged")
    .map(({ action, kind, name }) => `${action} ${kind}/${name}`);
  const command = result.errors.find((error) => error.command)?.command;
  return { code, result, did: did.sort(), said: stderr.replace(/\s+/g, " "), command };
}

export async function succeeds(running: Promise<Outcome>): Promise<Outcome> {
  const outcome = await running;
  expect(outcome.code, outcome.said).toBe(0);
  return outcome;
}

/** It must exit with 1, having changed no object, and say each of these. */
export async function refused(running: Promise<Outcome>, ...texts: string[]): Promise<Outcome> {
  const outcome = await running;
  expect(outcome.code, outcome.said).toBe(1);
  if (outcome.result.command !== "plan") expect(outcome.did).toEqual([]);
  for (const text of texts) expect(outcome.said).toContain(text);
  return outcome;
}

export const noteOn = ({ result }: Outcome, name: string): string =>
  result.changes.find((change) => change.name === name)?.note;

/** Every label and annotation of tfk8s's on an object. */
export const marksOn = ({ metadata }: Json): string[] =>
  Object.keys({ ...metadata.labels, ...metadata.annotations }).filter((key) =>
    /^tfk8s\.io\/(stack|last|patch)/.test(key),
  );

/** `plural/name` of what was created or deleted through a relay, in order, without the inventory's copy. */
export function sent(relay: Relay, method: "POST" | "DELETE"): string[] {
  return relay
    .writes()
    .filter((request) => request.method === method && request.status! < 300)
    .map(({ path, body }) => (method === "POST" ? `${path}/${JSON.parse(body).metadata.name}` : path))
    .map((path) => path.split("/").slice(-2).join("/"))
    .filter((name) => !name.includes("/tfk8s."));
}

export const KEEP = { "tfk8s.io/keep": "true" };

export async function expectStanding({ api }: Project, target: string) {
  expect((await api.get(target)).metadata.deletionTimestamp).toBeUndefined();
}
