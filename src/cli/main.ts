import { parseCommandLine } from "./program.ts";

async function main(): Promise<number> {
  const parsed = parseCommandLine(process.argv.slice(2));
  if ("exitCode" in parsed) return parsed.exitCode;
  if ("mistake" in parsed) return (await import("./mistake.ts")).reportMistake(parsed.mistake, parsed.call);
  const command = await parsed.call.definition.load();
  return command.run(parsed.call);
}

void main().then((code) => (process.exitCode = code));
