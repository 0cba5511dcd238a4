// Helm's users give passwords as ordinary values, and Helm prints none. So a plan hides what a value's key calls secret.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { load } from "js-yaml";
import { at, stringAt, type Json, type Scalar } from "../../model/json.ts";
import type { Position } from "../manifests/yaml.ts";
import { leavesOf } from "../manifests/structure.ts";
import { isLocal, type Chart } from "./chart.ts";

// These match a key's words, in lower case with spaces between them.
const CREDENTIAL =
  /passw(or)?d|passphrase|(secret|token|credential)s?\b|pwd?\b|\b(pass|pin|creds)\b|(secret|api|access|account|private|encryption|license|master|signing) ?keys?\b/;
/** A Secret that exists apart from the chart. All that stands under such a key is names. */
const REFERENCE = /\bexisting .*secret|\b(pull|from|vars|scripts) ?secrets?$|\bsecret (key )?ref$/;
/** The settings of a service that keeps secrets elsewhere. Under such a key, each value goes by its own key. */
const SECRET_SERVICE = /\b(external secrets?|secrets? (manager|provider))$/;
/** A fact about a credential, such as `secretName` or `tokenTTL`, and not the credential itself. */
const ABOUT =
  /^(use|create|enable|max|min)\b|\b(enabled|names?|namespace|kind|type|class|store|version|file|path|dir|mode|policy|length|ttl|seconds|interval|job|prefix|suffix|selector|annotations|labels|password key|token (url|uri|endpoint))$/;

/** `://user:PASSWORD@` or `?password=PASSWORD`, unless a variable or template stands there. A port or a tag is none. */
const PASSWORD_IN_URL =
  /:\/\/[^\s:/@]{0,256}:(?!\$[({]|\{\{|\d+[/?#,;])[^\s@"']{1,256}@(?!sha256:)|[?&;]password=(?!\$[({]|\{\{)[^\s&;"']/i;

/** Where the passwords, tokens and secrets stand among a chart's values. */
export function passwordPositions(values: Json): Position[] {
  return leavesOf(values).filter((position) => isPassword(values, position));
}

/**
 * Those in the `values.yaml` of a chart's folder, which may be the user's own. Most defaults are public and ordinary
 * words, so only a value's own key counts here.
 */
export function defaultPasswords(chart: Chart, cwd: string): Scalar[] {
  if (!isLocal(chart, cwd)) return [];
  try {
    const defaults = load(readFileSync(resolve(cwd, chart.ref, "values.yaml"), "utf8"), { json: true }) as Json;
    return passwordPositions(defaults)
      .filter((position) => CREDENTIAL.test(ownWords(defaults, position)) || hasPasswordInUrl(defaults, position))
      .flatMap((position) => stringAt(defaults, ...position) ?? []);
  } catch {
    // An archive has no such file, and helm says what is wrong with one that cannot be parsed.
    return [];
  }
}

/**
 * It goes by the value's key or its `env` entry's name. For a text, the key of the map that holds it counts too, and so
 * does a password in a URL.
 */
export function isPassword(values: Json, position: Position): boolean {
  const value = at(values, ...position);
  if (typeof value === "boolean" || value === "" || value === "true" || value === "false") return false;
  if (hasPasswordInUrl(values, position)) return true;
  const [own, parent] = [
    ownWords(values, position),
    wordsOf(position.filter((step) => typeof step === "string").at(-2)),
  ];
  if (ABOUT.test(own) || REFERENCE.test(own) || REFERENCE.test(parent)) return false;
  const holdsCredentials = CREDENTIAL.test(parent) && !ABOUT.test(parent) && !SECRET_SERVICE.test(parent);
  return CREDENTIAL.test(own) || (typeof value === "string" && holdsCredentials);
}

function hasPasswordInUrl(values: Json, position: Position): boolean {
  return PASSWORD_IN_URL.test(stringAt(values, ...position) ?? "");
}

function ownWords(values: Json, position: Position): string {
  const entryName = position.at(-1) === "value" ? stringAt(values, ...position.slice(0, -1), "name") : undefined;
  return wordsOf(entryName ?? position.findLast((step) => typeof step === "string"));
}

function wordsOf(key = ""): string {
  return (key.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? []).join(" ").toLowerCase();
}
