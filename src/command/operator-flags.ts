// The flags that the commands of both controllers share: `bridge` and `cluster-api`.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Failure } from "../model/errors.ts";
import type { Address } from "../operator/monitor.ts";
import type { PodSettings } from "../operator/pod.ts";
import type { Flags } from "./flags.ts";

const QUANTITY = /^\d+(\.\d+)?([KMGTPE]i|[mkMGTPE])?$/;
const KEY = /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const LABEL_VALUE = /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/;

export function listenAddress({ listen }: Flags): Address | undefined {
  if (listen === undefined) return undefined;
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d+)$/.exec(listen) ?? [];
  if (port !== undefined && Number(port) < 65536)
    return { host: bracketed ?? (plain || undefined), port: Number(port) };
  throw new Failure({
    message: `"${listen}" is not an address to listen on.`,
    next: "Write --listen 127.0.0.1:8080, or --listen :8080 for all addresses.",
  });
}

export function podSettings(flags: Flags): PodSettings {
  const quantities = (flag: string, given: string[] = []): Record<string, string> =>
    pairsIn(
      given.flatMap((list) => list.split(",")),
      `${flag} cpu=500m,memory=1Gi`,
      QUANTITY,
    );
  return {
    image: flags.image,
    requests: quantities("--requests", flags.requests),
    limits: quantities("--limits", flags.limits),
    accountAnnotations: pairsIn(flags.accountAnnotation, "--account-annotation eks.amazonaws.com/role-arn=ARN"),
    podLabels: pairsIn(flags.podLabel, "--pod-label azure.workload.identity/use=true", LABEL_VALUE),
    program: ownProgram(),
  };
}

function pairsIn(pairs: string[] = [], example: string, valuePattern = /^/): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, key = "", value = ""] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
      if (KEY.test(key) && valuePattern.test(value)) return [key, value];
      throw new Failure({ message: `"${pair}" is not a valid name and value.`, next: `Write it as in ${example}.` });
    }),
  );
}

/** The files of the running bundle, by name, for a Pod to run. */
function ownProgram(): Record<string, string> {
  const files = readdirSync(__dirname)
    .filter((file) => file.endsWith(".cjs"))
    .sort();
  if (files.includes("tfk8s.cjs"))
    return Object.fromEntries(files.map((file) => [file, readFileSync(join(__dirname, file), "utf8")]));
  throw new Failure({
    message: "The single executable holds no program that a Pod's Node could run.",
    next: "Run this command from the npm package.",
  });
}
