// Bundles the program with its libraries, split where it imports on demand, so that a run parses only what it uses.
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import Module from "node:module";
import { basename } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build, transform } from "esbuild";
import writeFileAtomic from "write-file-atomic";
import { NOTICES_FILE, noticesOf } from "./notices.js";
import { withSharedShapes } from "./share-shapes.js";
import { trimClientNode } from "./trim-client-node.js";

const { outputFiles, metafile } = await build({
  entryPoints: { tfk8s: "src/main.ts" },
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  splitting: true,
  platform: "node",
  target: "node20.19",
  format: "esm",
  write: false,
  metafile: true,
  plugins: [trimClientNode],
  logLevel: "warning",
  logOverride: { "import-is-undefined": "error" },
});

const files = new Map([[NOTICES_FILE, noticesOf(metafile)]]);
for (const { path, text } of outputFiles) {
  // esbuild splits only ES modules, and Node loads CommonJS faster.
  const options = { format: "cjs", supported: { "dynamic-import": false }, minifyWhitespace: true, minifySyntax: true };
  const { code } = await transform(withPlainExports(text), options);
  const [name, source] = [basename(path), withSharedShapes(code)];
  files.set(name, source);
  // V8 checks only the length of a cache's source. The other files are named after their content.
  if (name !== "tfk8s.cjs") files.set(`${name}.${process.version}-${process.arch}.cache`, codeCacheOf(name, source));
}

/** esbuild would export through getters, which slow the load and every call between chunks. No export is ever assigned again. */
function withPlainExports(chunk) {
  return chunk.replace(/^export \{([^}]*)\};$/m, (_, names) => {
    const properties = names.replace(/(\S+) as ([^\s,]+)/g, "$2: $1");
    return `module.exports = { __esModule: true, ${properties} };`;
  });
}

/** For bin/tfk8s.cjs. It covers every function, where V8 would compile each at its first call. */
function codeCacheOf(filename, source) {
  setFlagsFromString("--no-lazy");
  const script = new Script(Module.wrap(source), { filename });
  // A cache is accepted only under the flags that it was stored with.
  setFlagsFromString("--lazy");
  return script.createCachedData();
}

mkdirSync("dist", { recursive: true });
for (const [name, text] of files) writeFileAtomic.sync(`dist/${name}`, text, { fsync: false });
for (const name of readdirSync("dist")) if (/\.(cjs|cache)$/.test(name) && !files.has(name)) rmSync(`dist/${name}`);
