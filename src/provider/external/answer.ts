import { Failure, type Problem } from "../../model/errors.ts";
import { MEBIBYTE, readText } from "../../system/files.ts";
import { processHost } from "../../system/host.ts";
import { isObject, tryParseJson, type JsonObject } from "../../model/json.ts";
import { harmlessJson } from "../../report/escape.ts";
import { problemText } from "../../report/problems.ts";
import { writeErr, writeOut } from "../../report/streams.ts";

const LARGEST_QUERY = 64 * MEBIBYTE;

/** The external provider's side of its protocol: one JSON object on stdin. */
export async function readQuery(): Promise<JsonObject> {
  const query = process.stdin.isTTY ? undefined : tryParseJson(await readText("-", LARGEST_QUERY, processHost()));
  if (isObject(query)) return query;
  throw new Failure({
    message: "Stdin holds no JSON object.",
    next: 'This command is for Terraform: data "external" "app" { program = ["tfk8s", "external"], query = {...} }.',
  });
}

/** Our side: one flat object of strings on stdout, or an error on stderr. Returns the exit code. */
export function answer(result: Record<string, string>, problems: Problem[]): number {
  if (problems.length > 0) writeErr(`${problemText(problems)}\n`);
  else writeOut(`${harmlessJson(JSON.stringify(result))}\n`);
  return problems.length > 0 ? 1 : 0;
}
