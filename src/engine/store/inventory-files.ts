import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { Access } from "../../model/access.ts";
import { digestOf } from "../../model/digest.ts";
import { codeOf, Failure, messageOf } from "../../model/errors.ts";
import type { Entry } from "../../model/inventory.ts";
import type { Stack } from "../../model/stack.ts";
import { decodeText, MEBIBYTE, unreadable } from "../../system/files.ts";
import { formatInventory, parseInventory, type StoredInventory } from "./inventory-format.ts";

export const FOLDER = ".tfk8s";
export const LARGEST_INVENTORY = 64 * MEBIBYTE;

export interface InventoryFile {
  path: string;
  /** Absent when there is no such file, or it is damaged. */
  inventory?: StoredInventory;
  text?: string;
  damaged?: boolean;
}

/** If the file has the same text as `known`, as it usually does, it is not parsed again. */
export function readInventoryFile(
  cwd: string,
  path: string,
  known?: Pick<InventoryFile, "text" | "inventory">,
): InventoryFile {
  if (!existsSync(resolve(cwd, path))) return { path };
  const text = textIn(cwd, path);
  const inventory = text === known?.text ? known.inventory : parseInventory(text, path);
  if (inventory) return { path, text, inventory };
  if (resolve(cwd, dirname(path)) === resolve(cwd, FOLDER)) return { path, damaged: true };
  // Outside .tfk8s/ it may be another file of the user's, named by mistake, so it must not be overwritten.
  throw new Failure({
    source: { file: path },
    message: "It is not an inventory, or it is damaged.",
    next: "Check --inventory. If it is the right file, restore it, or delete it: it is made again from the copy in the cluster.",
  });
}

/** Empty for a file that is too large, or is not text. */
function textIn(cwd: string, path: string): string {
  const absolute = resolve(cwd, path);
  try {
    return statSync(absolute).size > LARGEST_INVENTORY ? "" : decodeText(readFileSync(absolute), path);
  } catch (error) {
    if (error instanceof Failure) return "";
    throw unreadable(path, error);
  }
}

/**
 * Gives the function by which one run stores its inventory, already formatted. No lock guards the file, so entries that
 * another run has added since it was read are kept. An empty inventory has no file, and a damaged file is set aside.
 */
export function inventoryWriter(cwd: string, file: InventoryFile): (inventory: StoredInventory, text: string) => void {
  const { path } = file;
  const absolute = resolve(cwd, path);
  const known = new Set(file.inventory?.entries.keys());
  let latest = file;
  return (inventory, ownText) => {
    const { inventory: current, text: currentText, damaged } = readInventoryFile(cwd, path, latest);
    for (const key of inventory.entries.keys()) known.add(key);
    const added: [string, Entry][] = [];
    for (const [key, entry] of current?.entries ?? []) if (!known.has(key)) added.push([key, entry]);
    const entries = added.length === 0 ? inventory.entries : new Map([...added, ...inventory.entries]);
    const text = added.length === 0 ? ownText : formatInventory({ ...inventory, entries });
    latest = { path, text, inventory: { ...inventory, entries } };
    try {
      if (damaged) renameSync(absolute, `${absolute}.damaged`);
      if (entries.size === 0) rmSync(absolute, { force: true });
      else if (text !== currentText) {
        mkdirSync(dirname(absolute), { recursive: true });
        writeFileAtomic.sync(absolute, text);
      }
    } catch (error) {
      throw new Failure({
        source: { file: path },
        message: `The inventory cannot be written (${codeOf(error) ?? messageOf(error)}).`,
        next: "Run in a folder that can be written to, or pass --inventory FILE.",
      });
    }
  };
}

// What the inventory files of a folder tell about its stacks.

export function defaultInventoryPath(server: string, stack: Stack): string {
  return join(FOLDER, `${stack.name}.${stack.namespace}.${digestOf(server).slice(0, 8)}.json`);
}

/** The inventory files under `cwd`, or only those of stacks with one name. */
export function localInventories(cwd: string, name?: string): InventoryFile[] {
  let files: string[];
  try {
    files = existsSync(resolve(cwd, FOLDER)) ? readdirSync(resolve(cwd, FOLDER)) : [];
  } catch (error) {
    throw unreadable(FOLDER, error);
  }
  const wanted = files.filter((file) => file.endsWith(".json") && (name === undefined || file.startsWith(`${name}.`)));
  return wanted.sort().map((file) => readInventoryFile(cwd, join(FOLDER, file)));
}

/** Refuses a current context that points at another server than before, which is how most runs reach the wrong cluster. */
export function refuseOtherServer(cwd: string, { name }: Stack, { server, origin }: Access): void {
  const servers = new Set(localInventories(cwd, name).flatMap(({ inventory }) => inventory?.server ?? []));
  if (servers.size === 0 || servers.has(server)) return;
  throw new Failure({
    message: `The stack ${name} was applied to ${[...servers].join(" and ")}, but ${origin} now points at ${server}.`,
    next: "Name the cluster that you mean: --from-tfstate for Terraform's, or --context NAME or --kubeconfig FILE for a kubeconfig's.",
  });
}

export function onlyLocalStack(cwd: string, server: string, filter: { file?: string; namespace?: string }): Stack {
  const { file, namespace } = filter;
  const files = file === undefined ? localInventories(cwd) : [readInventoryFile(cwd, file)];
  const fits = (found: StoredInventory): boolean =>
    found.server === server && (namespace ?? found.stack.namespace) === found.stack.namespace;
  const stacks = files.flatMap(({ inventory }) => (inventory && fits(inventory) ? [inventory.stack] : []));
  // A file that cannot be read may be the stack that was meant.
  const damaged = files.filter((one) => one.damaged).map(({ path }) => `${path} is damaged`);
  if (stacks[0] && stacks.length === 1 && damaged.length === 0) return stacks[0];
  const held = stacks.length === 0 ? "no stack" : "more than one stack";
  throw new Failure({
    message: `No stack is named, and ${file ?? ".tfk8s/"} ${damaged.length > 0 ? "does not tell which is meant" : `holds ${held} for ${server}`}.`,
    details: [...stacks.map((stack) => `--name ${stack.name} -n ${stack.namespace}`), ...damaged],
    next: "Pass --name, or the -f that it was applied with. tfk8s status lists the stacks.",
  });
}
