import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { digestOf } from "../model/digest.ts";
import { Failure, messageOf } from "../model/errors.ts";
import { MEBIBYTE, readText } from "../model/input.ts";
import type { Stack } from "../model/stack.ts";
import { parseInventory, type StoredInventory } from "./format.ts";

const FOLDER = ".tfk8s";
export const LARGEST_INVENTORY = 64 * MEBIBYTE;

export interface InventoryFile {
  path: string;
  /** Absent when there is no such file. */
  text?: string;
  inventory?: StoredInventory;
  damaged?: boolean;
}

export function defaultInventoryPath(server: string, stack: Stack): string {
  return join(FOLDER, `${stack.name}.${stack.namespace}.${digestOf(server).slice(0, 8)}.json`);
}

export async function readInventoryFile(path: string): Promise<InventoryFile> {
  if (!existsSync(path)) return { path };
  // Bytes that are not text are one more way of being damaged.
  const text = await readText(path, LARGEST_INVENTORY).catch(() => "");
  const inventory = parseInventory(text, path);
  return { path, text, inventory, damaged: !inventory };
}

/** The inventory files of this folder, or only those of stacks with one name. */
export async function localInventories(name?: string): Promise<InventoryFile[]> {
  const files = existsSync(FOLDER) ? await readdir(FOLDER) : [];
  const wanted = files.filter((file) => file.endsWith(".json") && (name === undefined || file.startsWith(`${name}.`)));
  return Promise.all(wanted.sort().map((file) => readInventoryFile(join(FOLDER, file))));
}

/** Replaces the file's text, or with no text removes the file. A damaged file is set aside, never overwritten. */
export async function writeInventoryFile(file: InventoryFile, text: string | undefined): Promise<void> {
  if (text === file.text) return;
  try {
    if (file.damaged) await rename(file.path, `${file.path}.damaged`);
    if (text === undefined) await rm(file.path, { force: true });
    else {
      await mkdir(dirname(file.path), { recursive: true });
      writeFileAtomic.sync(file.path, text);
    }
    Object.assign(file, { text, damaged: false });
  } catch (error) {
    throw new Failure({
      source: { file: file.path },
      message: `The inventory cannot be written: ${messageOf(error)}.`,
      next: "Run in a folder that can be written to, or pass --inventory FILE.",
    });
  }
}
