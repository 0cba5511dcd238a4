// Installs one pinned conda-forge package into the ignored cache folder.
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { fetchMicromamba } from "./micromamba.ts";
import { run } from "./process.ts";

export interface Pin {
  package: string;
  version: string;
  /** Packages that it needs and does not declare. */
  extras?: string[];
}

const cache = fileURLToPath(new URL("../../.cache/programs", import.meta.url));
const installers = ["micromamba", "mamba", "conda"];

const linkOf = (pin: Pin): string => join(cache, `${pin.package}-${pin.version}`);

/** The prefix of a finished install. */
export function installed(pin: Pin): string | undefined {
  return existsSync(linkOf(pin)) ? realpathSync(linkOf(pin)) : undefined;
}

/**
 * Each caller fills a prefix of its own, and the first to finish publishes it with a link. So processes need no lock,
 * and an interrupted install is never mistaken for a whole one. A rename would not do: packages embed their prefix.
 */
export async function install(pin: Pin, problem: string, finish?: (prefix: string) => void): Promise<string> {
  const link = linkOf(pin);
  if (existsSync(link)) return realpathSync(link);

  mkdirSync(cache, { recursive: true });
  const prefix = `${link}.${randomBytes(4).toString("hex")}`;
  try {
    await createPrefix(prefix, `${pin.package}=${pin.version}`, pin.extras ?? [], problem);
    finish?.(prefix);
    symlinkSync(basename(prefix), link, "junction");
  } catch (error) {
    rmSync(prefix, { recursive: true, force: true });
    if (!existsSync(link)) throw error;
  }
  return realpathSync(link);
}

async function findInstaller(): Promise<string> {
  for (const installer of installers) {
    const probe = await run(installer, ["--version"]).catch(() => undefined);
    if (probe?.code === 0) return installer;
  }
  return fetchMicromamba(dirname(cache));
}

async function createPrefix(prefix: string, spec: string, extras: string[], problem: string): Promise<void> {
  const installer = await findInstaller().catch((error: Error) =>
    Promise.reject(new Error(`${problem}\n${error.message}`)),
  );
  console.error(`Installing ${spec} from conda-forge into .cache/ with ${basename(installer)}`);
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge", spec];
  // A fetched micromamba keeps its packages in the cache too.
  const root = installers.includes(installer) ? {} : { MAMBA_ROOT_PREFIX: join(dirname(cache), "mamba") };
  const { code, stdout, stderr } = await run(installer, [...args, ...extras], { env: { ...process.env, ...root } });
  if (code !== 0) throw new Error(`${problem}\n${basename(installer)} could not install ${spec}:\n${stdout}${stderr}`);
}
