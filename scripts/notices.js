// The licences of the bundled libraries ask for their texts to travel with the bundle.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const NOTICES_FILE = "THIRD-PARTY-NOTICES.txt";

/** The name, version and licence texts of every library that esbuild's metafile shows in a bundle. */
export function noticesOf(metafile) {
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notices = [...new Set([...folders].map(noticeOf))].sort();
  return ["tfk8s includes the following libraries.\n", ...notices].join(`\n${"=".repeat(80)}\n`);
}

function noticeOf(folder) {
  const read = (file) => readFileSync(join(folder, file), "utf8").trim();
  const { name, version } = JSON.parse(read("package.json"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
  // imurmurhash keeps its licence at the end of its README.
  const text = files.sort().map(read).join("\n\n") || /^#* ?Licen[cs]e\b.*Copyright.*/ms.exec(read("README.md"))?.[0];
  if (!text) throw new Error(`${name} has no licence text, so it cannot be bundled.`);
  return `${name} ${version}\n\n${text}\n`;
}
