// Writes completions/ anew from the command definitions.
import { writeFileSync } from "node:fs";
import { completionScripts } from "../src/cli/completions.ts";
import { DEFINITIONS } from "../src/definitions.ts";

for (const { file, text } of completionScripts(DEFINITIONS))
  writeFileSync(new URL(`../completions/${file}`, import.meta.url), text);
