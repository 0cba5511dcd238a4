// The script behind action.yml. It imports no library, because with the input `command` none is installed.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, closeSync, existsSync, mkdtempSync, openSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { wordsOf } from "./words.js";

const { INPUT_ACTION, INPUT_ARGS = "", INPUT_COMMAND = "", GITHUB_OUTPUT, GITHUB_STEP_SUMMARY } = process.env;

try {
  process.exitCode = await main();
} catch (error) {
  console.log(`::error title=tfk8s::${error.message.replace(/[%\r\n]/g, encodeURIComponent)}`);
  process.exitCode = 1;
}

async function main() {
  if (!["plan", "apply", "history", "rollback"].includes(INPUT_ACTION))
    throw new Error('The input "action" must be plan, apply, history or rollback.');
  const given = wordsOf("command", INPUT_COMMAND);
  const command =
    given.length > 0 ? given : [process.execPath, fileURLToPath(new URL("../bin/tfk8s.cjs", import.meta.url))];
  const folder = mkdtempSync(join(process.env.RUNNER_TEMP ?? tmpdir(), "tfk8s-"));
  const files = { "json-file": join(folder, "result.json"), "markdown-file": join(folder, "result.md") };
  const flags = [...wordsOf("args", INPUT_ARGS), "-o", "json", "--markdown-file", files["markdown-file"]];

  for (const name of ["CHART_USERNAME", "CHART_PASSWORD"])
    if (process.env[`INPUT_${name}`]) process.env[`TFK8S_${name}`] = process.env[`INPUT_${name}`];

  const code = await run([...command, INPUT_ACTION, ...flags], files["json-file"]);
  setOutputs({ "exit-code": code });
  if (!existsSync(files["markdown-file"])) {
    appendFileSync(GITHUB_STEP_SUMMARY, `### tfk8s ${INPUT_ACTION}\n\nThere is no result. The step's log says why.\n`);
    throw new Error(`tfk8s ended with code ${code} and no result. Its message is above.`);
  }

  appendFileSync(GITHUB_STEP_SUMMARY, `${readFileSync(files["markdown-file"], "utf8")}\n`);
  const { changed, changes, summary } = resultOf(files["json-file"]);
  const drift = changes.some(({ cause }) => cause === "drift" || cause === "both");
  setOutputs({ ...summary, changed, drift, ...files });
  const counts = Object.entries(summary).map(([action, count]) => `${action} ${count}`);
  console.log(`${counts.join(", ")}. The job summary has the details.`);
  return code;
}

// The result goes to a file and never to the log, since it holds the values of --read.
async function run([program, ...args], resultFile) {
  const result = openSync(resultFile, "w", 0o600);
  const child = spawn(program, args, { stdio: ["ignore", result, "inherit"] });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
  try {
    const [code] = await once(child, "exit");
    return code ?? 1;
  } catch (error) {
    throw new Error(`${program} could not be started (${error.code}). Check the input "command".`, { cause: error });
  } finally {
    closeSync(result);
  }
}

function resultOf(file) {
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch {
    // The parser's own message would quote the text.
    throw new Error('The output is not one JSON document. The input "command" must print nothing of its own.');
  }
}

function setOutputs(outputs) {
  for (const [name, value] of Object.entries(outputs)) appendFileSync(GITHUB_OUTPUT, `${name}=${value}\n`);
}
