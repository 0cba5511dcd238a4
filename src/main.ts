import { MAGIC_COOKIE } from "./tfplugin/handshake.ts";

async function main(): Promise<number> {
  const args = process.argv.slice(2);
  if (args.length === 0 && process.env[MAGIC_COOKIE.name] === MAGIC_COOKIE.value)
    return (await import("./provider/serve.ts")).serve();
  const { DEFINITIONS } = await import("./definitions.ts");
  const parsed = (await import("./cli/parse.ts")).parseCommandLine(DEFINITIONS, args);
  if ("exitCode" in parsed) return parsed.exitCode;
  if ("mistake" in parsed)
    return (await import("./cli/usage-error.ts")).reportMistake(DEFINITIONS, parsed.mistake, parsed.call);
  const command = await parsed.call.definition.load?.();
  return command?.run(parsed.call) ?? 1;
}

void main().then((code) => (process.exitCode = code));
