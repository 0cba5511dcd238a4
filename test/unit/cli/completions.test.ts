import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { completionScripts } from "../../../src/cli/completions.ts";
import { DEFINITIONS } from "../../../src/definitions.ts";
import { outputOf } from "../../support/process.ts";
import { program } from "../../support/programs.ts";

test.each(completionScripts(DEFINITIONS))("completions/$file is up to date", ({ file, text }) => {
  expect(readFileSync(`completions/${file}`, "utf8") === text, "Run: npm run completions").toBe(true);
});

const home = mkdtempSync(join(tmpdir(), "tfk8s-completions-"));
afterAll(() => rmSync(home, { recursive: true }));
const cwd = join(home, "project");
mkdirSync(join(cwd, "overlay"), { recursive: true });
for (const file of ["my app.yaml", "over.yaml", "prod.tfstate"]) writeFileSync(join(cwd, file), "");
const env = { PATH: process.env.PATH, HOME: home, TERM: "vt100", COMPLETIONS: resolve("completions") };

// What is typed before Tab, and the last argument that the command then receives.
const CASES = {
  app: "apply",
  di: "diff",
  "--ver": "--version",
  bri: "bridge",
  "bridge cr": "crds",
  "bridge run local_file --sta": "--state-namespace",
  "bridge crds --sta": "--sta",
  "bridge check -f my": "my app.yaml",
  "help des": "destroy",
  "completion z": "zsh",
  "plan --det": "--detailed-exitcode",
  "diff -f plan --det": "--detailed-exitcode",
  "apply -f plan --det": "--det",
  "apply -o j": "json",
  "apply --output=m": "--output=markdown",
  "apply -f a -f my": "my app.yaml",
  "apply -k ov": "overlay",
  "apply --from-tfstate pr": "prod.tfstate",
  "apply --from-tfstate --no-pr": "--no-prune",
  "apply --name pr": "pr",
  "destroy pr": "pr",
  "destroy deploy/web --ye": "--yes",
};

/** Types each case, Tab and Enter into a real interactive shell, at a terminal that zsh provides. */
async function typedInto(shell: string, setup: string): Promise<Record<string, string>> {
  const results = join(mkdtempSync(join(home, "results-")), "arguments");
  const record = `tfk8s() { local last="\${@: -1}"; echo "\${last%/}" >> "$RESULTS"; }`;
  const script = `
    zmodload zsh/zpty
    zpty shell ${shell}
    for line; do
      zpty -w shell "$line"
      zpty -w shell 'echo do""ne'
      zpty -r shell ignored '*done*' || exit 1
    done
    zpty -d shell`;
  const lines = [setup, record, ...Object.keys(CASES).map((line) => `tfk8s ${line}\t`)];
  const options = { cwd, env: { ...env, RESULTS: results }, timeout: 100_000 };
  await outputOf(await program("zsh"), ["-fc", script, "zsh", ...lines], options);
  const received = readFileSync(results, "utf8").split("\n");
  return Object.fromEntries(Object.keys(CASES).map((line, i) => [line, received[i]]));
}

describe.concurrent("commands, flags, values and paths are completed", () => {
  test("in bash", async () => {
    expect(await typedInto("bash --norc -i", 'source "$COMPLETIONS/tfk8s.bash"')).toEqual(CASES);
  });

  test.for([
    ["from fpath", 'fpath=("$COMPLETIONS" $fpath); autoload -U compinit; compinit -uD'],
    ["when sourced", 'autoload -U compinit; compinit -uD; source "$COMPLETIONS/_tfk8s"'],
  ])("in zsh %s", async ([, setup]) => {
    expect(await typedInto(`'${await program("zsh")}' -fi`, setup)).toEqual(CASES);
  });

  test("in fish", async () => {
    const script = `source $COMPLETIONS/tfk8s.fish; for line in $argv; complete -C "tfk8s $line"; echo ===; end`;
    const output = await outputOf(await program("fish"), ["-N", "-c", script, "--", ...Object.keys(CASES)], {
      cwd,
      env,
    });
    const offers = output.split("===\n").map((text) => text.match(/^[^\t\n]+/gm) ?? []);
    const received = Object.keys(CASES).map((line, i) => {
      const word = line.split(" ").at(-1);
      // Fish also lists loose matches, which Tab passes over where one starts with the word.
      const fitting = offers[i].filter((offer) => offer.startsWith(word));
      return [line, fitting.join(" | ").replace(/\/$/, "") || word];
    });
    expect(Object.fromEntries(received)).toEqual(CASES);
  });
});
