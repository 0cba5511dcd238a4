// Reads Terraform's configuration files as text, for the two jobs in which Terraform passes on none of it: installing
// the provider, and `terraform import`.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { unreadable } from "../system/files.ts";

const COMMENTS_AND_HEREDOCS = /"(?:[^"\\\n]|\\.)*"|#.*|\/\/.*|\/\*[^]*?\*\/|<<-?(\w+)\r?\n[^]*?^\s*\1\b/gm;

/** The configuration files of a folder. `code` is the text with its comments and heredocs turned into spaces. */
export function configurationIn(folder: string): { name: string; text: string; code: string }[] {
  const names = readdirSync(folder).filter((name) => /^[^.].*\.(tf|tofu)(\.json)?$/.test(name));
  return names.sort().map((name) => {
    const text = readBytesAsText(join(folder, name));
    const blanked = (part: string): string => (part.startsWith('"') ? part : part.replace(/[^\r\n]/g, " "));
    return { name, text, code: text.replace(COMMENTS_AND_HEREDOCS, blanked) };
  });
}

/** One character for each byte, so that a file in any encoding is written back unchanged. */
export function readBytesAsText(file: string): string {
  try {
    return readFileSync(file, "latin1");
  } catch (error) {
    throw unreadable(basename(file), error);
  }
}
