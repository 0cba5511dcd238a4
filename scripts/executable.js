// Builds one file that runs without Node: a copy of the Node that runs this, with the program inside.
//   npm run executable [-- FOLDER]
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, join, resolve } from "node:path";
import { build } from "esbuild";
import { inject } from "postject";
import { NOTICES_FILE, noticesOf } from "./notices.js";
import { withSharedShapes } from "./share-shapes.js";
import { trimClientNode } from "./trim-client-node.js";

if (process.config.variables.node_shared) {
  console.error("This Node keeps its code in a shared library, so a copy of it cannot stand alone.");
  console.error("Run this with an official build of Node.");
  process.exit(1);
}

const name = process.platform === "win32" ? "tfk8s.exe" : "tfk8s";
const folder = resolve(process.argv[2] ?? "dist/executable");
mkdirSync(folder, { recursive: true });
const work = mkdtempSync(join(folder, ".work-"));
const [main, config, output, executable] = ["tfk8s.cjs", "sea.json", "sea.blob", name].map((file) => join(work, file));
const codesign = (...args) => process.platform === "darwin" && execFileSync("codesign", [...args, executable]);

try {
  const { metafile } = await build({
    entryPoints: ["src/main.ts"],
    outfile: main,
    bundle: true,
    platform: "node",
    target: "node20.19",
    format: "cjs",
    // Code from the cache cannot use import().
    supported: { "dynamic-import": false },
    metafile: true,
    plugins: [trimClientNode],
    logLevel: "warning",
  });
  writeFileSync(main, withSharedShapes(readFileSync(main, "utf8")));
  // The path of the main file is stored in the executable, so it must not name this machine's folders.
  const settings = { main: basename(main), output, useCodeCache: true, disableExperimentalSEAWarning: true };
  writeFileSync(config, JSON.stringify(settings));
  execFileSync(process.execPath, ["--experimental-sea-config", config], { cwd: work, stdio: "pipe" });

  copyFileSync(process.execPath, executable);
  chmodSync(executable, 0o755);
  codesign("--remove-signature");
  await inject(executable, "NODE_SEA_BLOB", readFileSync(output), {
    sentinelFuse: "NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2",
    machoSegmentName: "NODE_SEA",
  });
  codesign("--sign", "-");

  renameSync(executable, join(folder, name));
  writeFileSync(join(folder, NOTICES_FILE), noticesOf(metafile));
  console.log(join(folder, name));
} finally {
  rmSync(work, { recursive: true });
}
