// What the provider keeps between loads of charts, since one process loads a chart for many stacks.
import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { digestOf } from "../../model/digest.ts";
import type { Json } from "../../model/json.ts";
import type { ProgramResult } from "../../system/programs.ts";
import type { Chart } from "./chart.ts";
import type { Responses } from "./relay.ts";

/** What the loads of one process share. */
export interface HelmCache {
  /** Of `helm version`. */
  version?: Promise<ProgramResult>;
  archives: Map<string, Promise<{ name: string; bytes: Buffer }>>;
  /** By a digest of all that helm was given. Each run is used once, since two renders must differ where a chart generates. */
  runs: Map<string, Set<{ responses: Responses; output: Json }>>;
}

/** The path of the chart's archive in `folder`. Only the first of the loads that name it calls `download`. */
export async function downloadOnce(
  { archives }: HelmCache,
  { ref, version, repository, username, password, caFile, verify, keyring }: Chart,
  folder: string,
  download: () => Promise<string>,
): Promise<string> {
  const key = digestOf({ ref, version, repository, username, password, caFile, verify, keyring });
  const archive =
    archives.get(key) ?? download().then(async (path) => ({ name: basename(path), bytes: await readFile(path) }));
  archives.set(key, archive);
  // The same apply may yet publish the chart.
  archive.catch(() => archives.delete(key));
  const { name, bytes } = await archive;
  await writeFile(join(folder, name), bytes);
  return join(folder, name);
}
