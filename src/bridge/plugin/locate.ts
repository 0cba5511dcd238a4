// Finds the provider that `terraform init` installed. Nothing is downloaded.
import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { Failure } from "../../model/errors.ts";
import { stat } from "../../sources/manifests/disk.ts";
import { dataFolderOf, LOCK_FILE } from "../../sources/tfstate/folder.ts";
import { MEBIBYTE, readText } from "../../system/files.ts";
import type { Host } from "../../system/host.ts";

export interface LockedProvider {
  /** `registry.terraform.io/hashicorp/local` */
  address: string;
  version: string;
  /** Its block in the lock file. */
  text: string;
}

/** The program of the provider for types that start with `name`. `path` is that program, or a Terraform folder. */
export async function locateProvider(name: string, path: string, host: Host): Promise<string> {
  if (!stat(path, host.cwd).isDirectory()) return resolve(host.cwd, path);
  return programOf(await lockedProvider(name, path, host), path, host);
}

/** The programs of all providers in a Terraform folder, or the one that `path` is. */
export async function installedPrograms(path: string, host: Host): Promise<string[]> {
  if (!stat(path, host.cwd).isDirectory()) return [resolve(host.cwd, path)];
  const all = await lockedProviders(path, host);
  if (all.length > 0) return all.map((provider) => programOf(provider, path, host));
  throw new Failure({
    source: { file: resolve(host.cwd, path) },
    message: "terraform init has installed no provider here.",
    next: "Name one in required_providers and run terraform init, or give its program with --provider PATH.",
  });
}

function programOf({ address, version }: LockedProvider, path: string, host: Host): string {
  const folder = resolve(host.cwd, dataFolderOf(path, host), "providers", address, version);
  const platform = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;
  const files = existsSync(join(folder, platform)) ? readdirSync(join(folder, platform)) : [];
  const program = files
    .filter((file) => file.startsWith(`terraform-provider-${basename(address)}`))
    .map((file) => join(folder, platform, file))
    .find((file) => statSync(file).isFile());
  if (program) return program;
  throw new Failure({
    source: { file: join(path, LOCK_FILE) },
    message: `${address} ${version} is not installed for ${platform}.`,
    next: "Run terraform init in that folder.",
  });
}

async function lockedProviders(folder: string, host: Host): Promise<LockedProvider[]> {
  const file = join(folder, LOCK_FILE);
  const lock = existsSync(resolve(host.cwd, file)) ? await readText(file, 16 * MEBIBYTE, host) : "";
  return [...lock.matchAll(/^provider "([^"]+)" \{\s*version\s*= "([^"]+)"[^}]*\}/gm)].map(
    ([text, address = "", version = ""]) => ({ address, version, text }),
  );
}

export async function lockedProvider(name: string, folder: string, host: Host): Promise<LockedProvider> {
  const all = await lockedProviders(folder, host);
  // The types of google-beta start with google.
  const exact = all.filter(({ address }) => basename(address) === name);
  const [found, other] =
    exact.length > 0 ? exact : all.filter(({ address }) => basename(address).startsWith(`${name}-`));
  if (found && !other) return found;
  throw new Failure({
    source: { file: resolve(host.cwd, folder) },
    message: `terraform init has installed ${found ? "more than one" : "no"} provider named ${name} here.`,
    details: all.map(({ address }) => `It has installed ${address}.`),
    next: `${found ? "Keep one" : "Name it"} in required_providers and run terraform init, or give its program with --provider PATH.`,
  });
}
