// npm run bench -- [--runs N] [--only SCENARIOS] [--tools TOOLS] [--links LINKS]: see docs/performance.md.
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { cleanUp } from "../test/support/cleanup.ts";
import { benchBridge } from "./bridge.ts";
import { benchMachines } from "./machines.ts";
import { report } from "./report.ts";
import { SCENARIOS } from "./scenarios.ts";
import { TOOLS, type Link, type Tool } from "./site.ts";

const LINKS: Link[] = ["counted", "loopback", "30 ms"];
/** Each runs once, on loopback, and gives its own report. */
const OPERATORS = { bridge: benchBridge, machines: benchMachines };

function chosen<T extends string>(given: string | undefined, known: readonly T[]): T[] {
  const wanted = given?.split(",") ?? known;
  const unknown = wanted.find((name) => !known.includes(name as T));
  if (unknown !== undefined) throw new Error(`"${unknown}" is none of ${known.join(", ")}.`);
  return wanted as T[];
}

try {
  const text = { type: "string" } as const;
  const { values } = parseArgs({ options: { runs: text, only: text, tools: text, links: text } });
  const runs = Number(values.runs ?? 3);
  const tools: Tool[] = chosen(values.tools, TOOLS);
  const names = chosen(values.only, [...Object.keys(SCENARIOS), ...Object.keys(OPERATORS)]);
  const timed = names.filter((name) => name in SCENARIOS);
  for (const name of timed) {
    for (const link of chosen(values.links, LINKS)) {
      for (let run = 1; run <= (link === "counted" ? 1 : runs); run++) {
        console.error(`${name}, ${link}, run ${run}`);
        // Each run starts with another tool, so that none always meets the emptiest server.
        await SCENARIOS[name]!(
          link,
          tools.map((_, i) => tools[(i + run - 1) % tools.length]!),
        );
      }
    }
  }
  if (timed.length > 0)
    console.log(`Medians of ${runs} on ${availableParallelism()} cores, Node ${process.versions.node}.\n\n${report()}`);
  for (const [name, bench] of Object.entries(OPERATORS)) {
    if (names.includes(name)) console.log(await bench());
    await cleanUp();
  }
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  await cleanUp();
}
