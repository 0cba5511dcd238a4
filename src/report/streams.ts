import { codeOf, messageOf } from "../model/errors.ts";

export function writeOut(text: string): void {
  write(process.stdout, text);
}

export function writeErr(text: string): void {
  write(process.stderr, text);
}

export function terminalWidth(): number {
  return widthOf(process.stdout) ?? widthOf(process.stderr) ?? 80;
}

/** Files and pipes have no width, and some pseudo-terminals say that theirs is 0. */
export function widthOf(stream: NodeJS.WriteStream): number | undefined {
  return stream.isTTY && stream.columns > 0 ? stream.columns : undefined;
}

const states = new Map<NodeJS.WriteStream, "open" | "broken">();

function write(stream: NodeJS.WriteStream, text: string): void {
  if (!states.has(stream)) {
    states.set(stream, "open");
    stream.on("error", (error) => giveUp(stream, error));
  }
  if (text !== "" && states.get(stream) === "open") stream.write(text);
}

// A closed pipe (`| head`) must not stop an apply. Any other failure to write the result, such as a full disk, sets
// exit code 1.
function giveUp(stream: NodeJS.WriteStream, error: unknown): void {
  if (states.get(stream) === "broken") return;
  states.set(stream, "broken");
  if (stream !== process.stdout || ["EPIPE", "ECONNRESET", "EOF"].includes(codeOf(error) ?? "")) return;
  writeErr(`Error: The result could not be written: ${messageOf(error)}\n`);
  process.once("exit", () => (process.exitCode = 1));
}
