// Tells an object that was taken out of the manifests on purpose from one whose file was left out or emptied by mistake.
import { dirname, join, relative, sep } from "node:path";
import { memoized } from "../../model/collections.ts";
import type { DesiredObject } from "../../model/desired.ts";
import type { Entry } from "../../model/inventory.ts";
import type { Input } from "../../model/manifest.ts";
import type { SuspectInput } from "../../model/plan.ts";

export interface WorkingFolder {
  path: string;
  /** Whether there is a file or folder at an absolute path. */
  exists: (path: string) => boolean;
}

export interface LocatedFiles {
  /** Each with the `file` that the inventory is to hold. */
  items: DesiredObject[];
  /** The input that held an object which has left the manifests, if that input may have been missed by mistake. */
  suspectInputOf: (entry: Entry) => SuspectInput | undefined;
}

/**
 * The inventory holds each file as a relative path, and does not name the folder that it is relative to, so that it reads
 * the same in every checkout. This works out that folder from the objects that are in both the inventory and the files.
 */
export function locateFiles(
  items: DesiredObject[],
  entries: Map<string, Entry>,
  { path: cwd, exists }: WorkingFolder,
): LocatedFiles {
  const inputs = [...new Set(items.map(({ manifest }) => manifest.inputs ?? []))].flat();
  const pathByName = new Map(inputs.map(({ name, path }) => [name, path]));
  const pathOf = ({ manifest }: DesiredObject): string | undefined => pathByName.get(manifest.source.file);
  const paths = inputs.flatMap(({ path }) => path ?? []);
  const holdsAll = (folder: string): boolean =>
    paths.every((path) => path === folder || path.startsWith(join(folder, sep)));

  const folderFor = memoized((path: string | undefined) =>
    memoized((file: string | undefined) => folderOf(path, file)),
  );
  const implied = new Set(items.flatMap((item) => folderFor(pathOf(item))(entries.get(item.key)?.file) ?? []));
  let common = dirname(paths[0] ?? cwd);
  while (!holdsAll(common) && common !== dirname(common)) common = dirname(common);
  const folders = [...new Set([...implied, cwd, common])];
  const base = folders.find(holdsAll) ?? common;

  const used = new Set(items.map(({ manifest }) => manifest.source.file));
  const read = new Map(inputs.map((input) => [input.path, input]));
  const emptyPipe = inputs.find(({ name, path }) => path === undefined && !used.has(name));
  // An inventory from before files were recorded cannot say which objects a blank file held.
  const blankFile = [...entries.values()].some(({ file }) => file) ? undefined : inputs.find(({ blank }) => blank);
  const fileOf = memoized((path: string) => relative(base, path).replaceAll(sep, "/") || ".");
  return {
    items: items.map((item) => {
      const path = pathOf(item);
      return path === undefined ? item : { ...item, file: fileOf(path) };
    }),
    suspectInputOf({ file }) {
      if (file === undefined) return emptiness(emptyPipe ?? blankFile);
      const candidates = folders.map((folder) => join(folder, file));
      const path = candidates.find((path) => read.has(path) || exists(path));
      if (path === undefined) return undefined;
      const input = read.get(path);
      return input ? emptiness(input.blank ? input : undefined) : { name: relative(cwd, path) || ".", state: "unread" };
    },
  };
}

/** The folder that `file` is relative to, if `path` is that file. */
function folderOf(path: string | undefined, file: string | undefined): string | undefined {
  if (path === undefined || file === undefined) return undefined;
  const folder = file === "." ? path : join(path, ...file.split("/").map(() => ".."));
  return join(folder, file) === path ? folder : undefined;
}

function emptiness(input: Input | undefined): SuspectInput | undefined {
  return input && { name: input.name, state: input.blank ? "blank" : "no-objects" };
}
