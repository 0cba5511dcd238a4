// A Secret often holds a whole configuration file, and a program prints one value from it. The file's format is not
// known, so these patterns find what stands where YAML, JSON, TOML, INI, XML, .env and .pgpass files put a value.
import { stringAt, tryParseJson } from "../model/json.ts";

/** Under any other key than a credential's, a shorter value would match ordinary words. */
const SHORTEST_VALUE = 8;

const COMMENT = /^(#|;|\/\/|--\s)/;
const QUOTED = /("(?:[^"\\]|\\.)*"|'[^']*')(\s*:)?/g;
/** A line's key, with what may stand before it and the sign after it. */
const KEY = /^(- |export )?[^\s:=]+(\s*[:=]\s*|\s+)/;
const AFTER_SIGN = /[:=>] ?([^\s:=,;&@<>"']+)/g;
const AFTER_CREDENTIAL_KEY =
  /(?:pass|pwd|secret|token|credential|key)\w{0,20}["']?(?: ?[:=>] ?| )["']?([^\s"'<;&,]+)/gi;

/** The values within a file or a connection string. */
export function valuesInFile(text: string): string[] {
  if (text.includes("\0")) return [];
  const lines = text.split("\n").map((line) => line.trim());
  return lines.filter((line) => !COMMENT.test(line)).flatMap(valuesInLine);
}

function valuesInLine(line: string): string[] {
  const captured = (pattern: RegExp): string[] => [...line.matchAll(pattern)].map(([, value = ""]) => value);
  const quoted = [...line.matchAll(QUOTED)].flatMap(([, text = "", colon]) => (colon ? [] : unquoted(text)));
  const afterKey = line.replace(KEY, "");
  const values = [...quoted, afterKey, afterKey.split(" #")[0] ?? "", line.replace(/^- /, ""), ...captured(AFTER_SIGN)];
  return [...values.filter((value) => value.length >= SHORTEST_VALUE), ...captured(AFTER_CREDENTIAL_KEY)];
}

function unquoted(text: string): string {
  return stringAt(tryParseJson(text)) ?? text.slice(1, -1);
}
