// A template can read any file that Helm loads, so a chart's digest covers them all.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { onDisk, readBytes, stat } from "../manifests/disk.ts";

/** These differ between two checkouts, or between a plan and its apply. */
const OF_TOOLS = /^(\.git|\.tfk8s|\.terraform.*|\.terragrunt-.*|terraform\.d|node_modules|.*\.tfstate(\..*)?)$/;
/** What lies beside a chart in Terraform's folder, if it is no plan or state. */
const OF_A_RUN = /\.(tf|tofu|tfvars|tfplan|log)(\.json)?$|^(tf)?plan(\.|$)/;
/** How a state and a plan start, in JSON or encrypted by OpenTofu. */
const STATE_START = /^\s*\{[^[]*"(terraform_version|key_provider\.[^"]*)"\s*:/;

interface IgnoreRule {
  isNegated: boolean;
  matches: (name: string, isFolder: boolean) => boolean;
}

/** Of a folder or an archive. Terraform's own files count only if a template or `values.yaml` names them. */
export function digestOnDisk(ref: string, cwd: string): string {
  const read = (name: string): Buffer => onDisk(join(ref, name), cwd, (path) => readFileSync(path));
  const hash = createHash("sha256");
  if (!stat(ref, cwd).isDirectory()) return hash.update(readBytes(ref, cwd)).digest("hex");
  const ignoreFile = existsSync(resolve(cwd, ref, ".helmignore")) ? read(".helmignore").toString() : "";
  const names = namesIn(ref, "", ignoreRules(`templates/.?*\n${ignoreFile}`), cwd);
  const textOf = (isWanted: RegExp): string =>
    names.flatMap((name) => (isWanted.test(name) ? [read(name)] : [])).join("\n");
  let named: ((name: string) => boolean) | undefined;
  const isNamed = (name: string): boolean =>
    (named ??= namedIn(textOf(/^templates\//), textOf(/^values\.yaml$/)))(name);
  for (const name of names) {
    const bytes = read(name);
    const isTerraforms =
      !/^(templates|crds|charts|files)\//.test(name) &&
      (isSavedPlan(bytes) || (isOfARun(name, bytes, resolve(cwd, ref), cwd) && !isNamed(name)));
    if (!isTerraforms) hash.update(JSON.stringify([name, bytes.length])).update(bytes);
  }
  return hash.digest("hex");
}

/** A file is named by a whole quoted text, a whole value, or a pattern of `.Files.Glob`. */
function namedIn(templates: string, values: string): (name: string) => boolean {
  const all = `${templates}\n${values}`;
  const plain = new Set([...values.matchAll(/[:-] +(\S+)(?= +#| *$)/gm)].map(([, value]) => value));
  const globs = [...templates.matchAll(/\.Glob\s+["`]([^"`]+)/g)].map(([, glob = ""]) => patternOf(glob));
  return (name) =>
    plain.has(name) ||
    ['"', "'", "`"].some((quote) => all.includes(quote + name + quote)) ||
    globs.some((glob) => glob.test(name));
}

/** It is written after the digest is taken, so it can never count. */
function isSavedPlan(bytes: Buffer): boolean {
  return bytes.toString("latin1", 0, 2) === "PK" && bytes.includes("tfplan");
}

function isOfARun(name: string, bytes: Buffer, chart: string, cwd: string): boolean {
  if (STATE_START.test(bytes.toString("latin1", 0, 256))) return true;
  return [chart, resolve(cwd)].includes(resolve(chart, name, "..")) && OF_A_RUN.test(basename(name));
}

function namesIn(ref: string, folder: string, rules: IgnoreRule[], cwd: string): string[] {
  const entries = onDisk(join(ref, folder), cwd, (path) => readdirSync(path, { withFileTypes: true }));
  entries.sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry) => {
    const name = folder + entry.name;
    if (OF_TOOLS.test(entry.name) || (entry.isSymbolicLink() && !existsSync(resolve(cwd, ref, name)))) return [];
    const stats = entry.isSymbolicLink() ? stat(join(ref, name), cwd) : entry;
    const matching = rules.filter(({ matches }) => matches(name, stats.isDirectory()));
    // Whatever a "!" rule matches is covered, in whichever order Helm weighs the rules.
    if (matching.length > 0 && !matching.some(({ isNegated }) => isNegated)) return [];
    return stats.isDirectory() ? namesIn(ref, `${name}/`, rules, cwd) : stats.isFile() ? name : [];
  });
}

/** https://helm.sh/docs/chart_template_guide/helm_ignore_file/ */
function ignoreRules(text: string): IgnoreRule[] {
  const lines = text.split("\n").map((line) => line.trim());
  return lines
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      const glob = line.replace(/^!|\/$/g, "");
      const pattern = patternOf(glob.replace(/^\//, ""));
      return {
        isNegated: line.startsWith("!"),
        matches: (name, isFolder) =>
          (isFolder || !line.endsWith("/")) && pattern.test(glob.includes("/") ? name : basename(name)),
      };
    });
}

/** As Go's `filepath.Match` reads it. One that is malformed matches nothing, and Helm refuses the chart. */
function patternOf(glob: string): RegExp {
  const source = glob.replace(/\[(?:\\.|[^\]\\])+\]|\\?./gu, (part) => {
    if (part === "*" || part === "?") return part === "*" ? "[^/]*" : "[^/]";
    return /^\[.+\]$/.test(part) ? part : part.replace(/^\\(?=.)/, "").replace(/[^\w\P{ASCII}]/u, "\\$&");
  });
  try {
    return new RegExp(`^${source}$`);
  } catch {
    return /(?!)/;
  }
}
