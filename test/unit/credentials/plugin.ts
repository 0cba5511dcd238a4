import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";

/**
 * Writes a credential plugin as a shell script. Its nth run prints the nth status, and further runs the last.
 * `before` is shell code that runs first.
 */
export function fakePlugin(path: string, statuses: object[], { before = "", version = "v1beta1" } = {}) {
  const apiVersion = `client.authentication.k8s.io/${version}`;
  const answers = statuses.map((status) => JSON.stringify({ kind: "ExecCredential", apiVersion, status }));
  writeFileSync(`${path}.answers`, `${answers.join("\n")}\n`);
  const lines = [
    "#!/bin/sh",
    `printf '%s\\t%s\\n' "$*" "$KUBERNETES_EXEC_INFO" >> "$0.runs"`,
    before,
    `head -n "$(wc -l < "$0.runs")" "$0.answers" | tail -n 1`,
  ];
  writeFileSync(path, `${lines.join("\n")}\n`);
  chmodSync(path, 0o700);
  return {
    plugin: { command: path, args: [], env: {}, apiVersion },
    runs: () =>
      (existsSync(`${path}.runs`) ? readFileSync(`${path}.runs`, "utf8").trimEnd().split("\n") : [])
        .map((line) => line.split("\t"))
        .map(([args, info]) => ({ args, info: JSON.parse(info!) })),
  };
}
