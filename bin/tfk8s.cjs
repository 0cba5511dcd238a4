#!/usr/bin/env node
// Runs the bundle with the code cache that the build made for this release of Node, if it made one. Compiling would
// take a fifth of a short run: https://nodejs.org/api/vm.html#scriptcreatecacheddata
const { existsSync, readFileSync } = require("node:fs");
const { wrap } = require("node:module");
const { join } = require("node:path");
const { setFlagsFromString } = require("node:v8");
const { Script } = require("node:vm");

// V8's defaults suit a server that runs for days. Each flag here has its default, and then our value.
// V8 complains of a flag that it does not know, and later releases drop some.
const FLAGS_OF_NODE_20 = [
  // Nearly all that a run allocates stays in use, so a young generation that grows by steps only copies it more often.
  ["semi-space-growth-factor", 2, 32],
  // A third of a short run's CPU would go to optimising code.
  ["interrupt-budget", 66 * 1024, 250_000],
];
const V8_FLAGS = [
  // The heap would grow to four times what is in use.
  ["heap-growing-percent", 0, 100],
  ...(process.versions.v8.startsWith("11.") ? FLAGS_OF_NODE_20 : []),
];

const dist = join(__dirname, "../dist");
const modules = new Map();
let depth = 0;

/** V8 accepts a code cache, ours or Node's own, only under its default flags. So ours hold between loads. */
function load(name) {
  if (modules.has(name)) return modules.get(name).exports;
  if (depth++ === 0) for (const [flag, usual] of V8_FLAGS) setFlagsFromString(`--${flag}=${usual}`);
  try {
    return name.startsWith("./") ? evaluate(name).exports : require(name);
  } finally {
    if (--depth === 0) for (const [flag, , ours] of V8_FLAGS) setFlagsFromString(`--${flag}=${ours}`);
  }
}

function evaluate(name) {
  const filename = join(dist, name);
  const cache = `${filename}.${process.version}-${process.arch}.cache`;
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const module = { exports: {} };
  modules.set(name, module);
  const run = new Script(wrap(readFileSync(filename, "utf8")), { filename, cachedData }).runInThisContext();
  run(module.exports, load, module, filename, dist);
  return module;
}

load("./tfk8s.cjs");
