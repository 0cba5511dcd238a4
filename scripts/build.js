// Bundles the program with its libraries into one file: Node loads that several times faster than a module tree.
import { build } from "esbuild";
import writeFileAtomic from "write-file-atomic";
import { mkdirSync } from "node:fs";
import { NOTICES_FILE, noticesOf } from "./notices.js";

const { outputFiles, metafile } = await build({
  entryPoints: ["src/cli/main.ts"],
  outfile: "dist/tfk8s.cjs",
  bundle: true,
  platform: "node",
  target: "node20.19",
  format: "cjs",
  write: false,
  metafile: true,
  logLevel: "warning",
  logOverride: { "import-is-undefined": "error" },
});

mkdirSync("dist", { recursive: true });
for (const { path, contents } of outputFiles) writeFileAtomic.sync(path, Buffer.from(contents));
writeFileAtomic.sync(`dist/${NOTICES_FILE}`, noticesOf(metafile));
