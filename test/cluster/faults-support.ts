// What the tests of crashes, faults and locks share: a stack behind a relay, and a direct view of what it stored.
import { readdirSync, rmSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect } from "vitest";
import { configMap, sandbox, startRelay, type Json, type Relayed, type Sandbox } from "../support/index.ts";
import type { SandboxOptions } from "../support/sandbox.ts";

export const LOCK = "tfk8s.io/lock";
const COPY_KEY = "inventory.json.gz";

export const maps = (...names: string[]): Json[] => names.map((name) => configMap(name));
export const isCopy = ({ path, body }: Relayed): boolean =>
  /\/(configmaps|secrets)\/tfk8s\./.test(path) || /"tfk8s\.io\/(inventory|history)"/.test(body);
/** A write to one of the stack's objects, as opposed to its inventory. */
export const isObjectWrite = (request: Relayed): boolean => request.write && !isCopy(request);

export type Site = Awaited<ReturnType<typeof site>>;

export async function site(options?: SandboxOptions) {
  const box = await sandbox(options);
  const relay = await startRelay(box);
  return { ...box, relay, ...stackIn(box, relay.kubeconfig, "shop") };
}

export function stackIn(box: Sandbox, kubeconfig: string, name: string) {
  const copy = `configmap/tfk8s.${name}`;
  const place = ["--name", name, "--kubeconfig", kubeconfig];
  const begin = (command: string, ...args: string[]) => box.start([command, ...place, ...args]);
  let files = 0;

  /** Each run gets a checkout of its own, so that runs can overlap. */
  function fileOf(objects: Json[]): string {
    const file = `../checkout-${files++}/${name}.yaml`;
    box.write({ [file]: objects });
    return file;
  }
  const beginWith = (command: string, objects: Json[], ...args: string[]) =>
    begin(command, "-f", fileOf(objects), ...args);

  function inventoryPath(): string | undefined {
    const names = readdirSync(box.folder).includes(".tfk8s") ? readdirSync(box.path(".tfk8s")) : [];
    const found = names.find((file) => file.startsWith(`${name}.`) && file.endsWith(".json"));
    return found && `.tfk8s/${found}`;
  }

  async function copyText(): Promise<string | undefined> {
    const found = await box.api.find(copy);
    return found && gunzipSync(Buffer.from(found.binaryData[COPY_KEY], "base64")).toString();
  }

  const namesIn = (text: string | undefined): string[] =>
    text === undefined ? [] : JSON.parse(text).objects.map(nameOf).sort();

  return {
    ...{ copy, begin, beginWith, inventoryPath, copyText },
    apply: (objects: Json[], ...args: string[]) => box.tfk8s(["apply", ...place, "-f", fileOf(objects), ...args]),
    destroy: (...args: string[]) => box.tfk8s(["destroy", ...place, "--yes", ...args]),
    inFile: () => namesIn(inventoryPath() && box.read(inventoryPath()!)),
    inCopy: async () => namesIn(await copyText()),
    writeCopy: (text: string) => box.api.patch(copy, { binaryData: { [COPY_KEY]: gzipSync(text).toString("base64") } }),
    loseFile: () => inventoryPath() && rmSync(box.path(inventoryPath()!)),
    lock: async (): Promise<string | undefined> => (await box.api.find(copy))?.metadata.annotations?.[LOCK],

    /** Spares a test the wait for a dead run's lock to expire. */
    async ageLock(renewed = new Date("2020-01-01")): Promise<void> {
      const lock = await this.lock();
      if (lock === undefined) return;
      const aged = JSON.stringify({ ...JSON.parse(lock), renewed });
      await box.api.patch(copy, { metadata: { annotations: { [LOCK]: aged } } }).catch((error) => {
        if (error.status !== 404) throw error;
      });
    },

    /** What carries the stack's label in its home namespace. */
    async owned(kinds = ["configmap", "secret", "service", "deployment"]): Promise<string[]> {
      const lists = kinds.map((kind) => box.api.list(kind, { labelSelector: `tfk8s.io/stack=${name}` }));
      return (await Promise.all(lists)).flat().map(nameOf).sort();
    },
  };
}

export const nameOf = (object: Json): string => `${object.kind}/${object.metadata?.name ?? object.name}`;

export async function succeeds<T extends { code: number | null; stderr: string }>(running: Promise<T>): Promise<T> {
  const result = await running;
  expect(result.code, result.stderr).toBe(0);
  return result;
}

/** Messages as they would be on an endless line. */
export const unwrapped = (text: string): string => text.replace(/\s+/g, " ");

/** Kills a run once the server has taken its Nth write, before the run hears of it. False if it made fewer writes. */
export async function killedAfter(
  relay: Site["relay"],
  count: number,
  start: () => ReturnType<Site["begin"]>,
): Promise<boolean> {
  const forwarded: Promise<void>[] = [];
  const running = start();
  relay.rule = ({ write }) => {
    if (!write) return;
    if (forwarded.length === count) return { fault: "hang" };
    let landed: () => void;
    const position = forwarded.push(new Promise((resolve) => (landed = resolve)));
    return {
      async after() {
        landed();
        if (position < count) return;
        running.child.kill("SIGKILL");
        await running.done;
      },
    };
  };
  const { signal, code, stderr } = await running.done;
  await Promise.all(forwarded);
  relay.rule = undefined;
  if (signal === null) expect(code, stderr).toBe(0);
  return signal !== null;
}
