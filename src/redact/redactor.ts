import { scalarsOf, type Json } from "../model/json.ts";
import { valuesInFile } from "./file-values.ts";
import { createMatcher, SHORTEST_MATCH, type Matcher, type Span } from "./matcher.ts";
import { isCredentialKey, isWellKnownWord, isWordUnder, standsAsPassword } from "./words.ts";

export const MASK = "(sensitive)";

/**
 * The shortest secret to look for inside a manifest's strings. Shorter ones match ordinary words, and masking those
 * would reveal them.
 */
export const SHORTEST_IN_TEXT = 8;

// Values so common that showing one reveals nothing about a secret that equals it.
const COMMON_VALUE = /^(.{0,2}|true|false|yes|off|null|none)$/is;

// A service account token is a JSON Web Token, whose header and claims both begin with these letters.
const TOKEN_START = /eyJ[\w.-]+/g;
const BASE64 = /[A-Za-z0-9+/]{8,}={0,2}/g;

/** Strings, and a matcher for them that is built on demand, since most runs never look. */
interface StringIndex {
  all: Set<string>;
  add: (text: string) => void;
  matcher: () => Matcher;
}

/** The secrets that one operation knows. It decides only what is shown, never whether an object is written. */
export interface Redactor {
  /** Registers every string and number in a value as a secret. */
  add: (value: Json | undefined) => void;
  /** Registers an object's name. Names are printed anyway, so nothing inside one is masked. */
  addName: (name: string) => void;
  /**
   * Records a secret's key or variable name. Under a key such as `username`, a plain value counts as an ordinary word.
   * Any other value may be a file, whose own values `redactLog` masks.
   */
  addKey: (key: string, value: Json) => void;
  isWord: (text: string) => boolean;
  /** Records that the redactor knows the values that a Secret, given by its `keyOf`, has had since `time`. */
  addKnownSince: (secret: string, time: number) => void;
  /** The earliest such time. Undefined for a Secret that has not been read. */
  knownSince: (secret: string) => number | undefined;
  /** Also masks the secrets of `other`, including those added later, such as a connection's credentials. */
  include: (other: Redactor) => void;
  /** Hides known secrets in text that tfk8s did not write, such as a server's message or a program's errors. */
  redact: (text: string) => string;
  /** As `redact`, for a chart's notes. An ordinary word is masked only where a password would be. */
  redactProse: (text: string) => string;
  /**
   * For what a container prints. Also masks service account tokens, each value within a file that a Secret holds, and
   * base64 that encodes a secret together with other text, as a Basic `Authorization` header does.
   */
  redactLog: (text: string) => string;
  /**
   * Masks copies of secrets in a manifest's string. A short secret or an ordinary word is masked only where a password
   * would be.
   */
  redactCopies: (text: string) => string;
  /** True if the whole value under `key` equals a secret. This also finds secrets that are too short for `redact`. */
  isCopy: (text: string, key: string) => boolean;
  indexes: () => { secrets: StringIndex; files: StringIndex; names: StringIndex; words: Set<string> }[];
}

export function createRedactor(spell: (secret: string) => string[] = spellingsAndLines): Redactor {
  const own = {
    secrets: createIndex(spell),
    files: createIndex(spellingsOfValuesIn),
    names: createIndex((name) => [name]),
    words: new Set<string>(),
  };
  const knownSince = new Map<string, number>();
  const included = new Set<Redactor>();
  const indexes: Redactor["indexes"] = () => {
    const all = [own];
    for (const other of included) all.push(...other.indexes());
    return all;
  };
  const find = (kind: "secrets" | "files" | "names", text: string): Span[] =>
    indexes().reduce<Span[]>((spans, index) => spans.concat(index[kind].matcher().find(text)), []);
  const has = (kind: "secrets" | "names", text: string): boolean =>
    indexes().some((index) => index[kind].all.has(text));
  const isWord = (text: string): boolean => isWellKnownWord(text) || indexes().some(({ words }) => words.has(text));
  const redact = (text: string, counts: (span: Span) => boolean): string => {
    const secrets = text.length < SHORTEST_MATCH ? [] : find("secrets", text).filter(counts);
    return secrets.length === 0 ? text : masked(text, merged(secrets), merged(find("names", text)));
  };
  const findInLog = (text: string): Span[] => [
    ...find("secrets", text),
    ...find("files", text).filter(
      ([start, end]) => !isWord(text.slice(start, end)) || standsAsPassword(text, start, end),
    ),
    ...tokensIn(text),
  ];
  return {
    add(value) {
      for (const scalar of scalarsOf(value)) if (typeof scalar !== "boolean") own.secrets.add(String(scalar));
    },
    addName: own.names.add,
    include: (other) => void included.add(other),
    addKey(key, value) {
      if (typeof value !== "string") return;
      if (isWordUnder(key, value)) own.words.add(value);
      else own.files.add(value);
    },
    isWord,
    addKnownSince: (secret, time) => void knownSince.set(secret, Math.min(time, knownSince.get(secret) ?? time)),
    knownSince: (secret) => knownSince.get(secret),
    redact: (text) => redact(text, () => true),
    redactLog(text) {
      const encoded = [...text.matchAll(BASE64)]
        .filter(([base64]) => findInLog(Buffer.from(base64, "base64").toString()).length > 0)
        .map(spanOf);
      return masked(text, merged([...findInLog(text), ...encoded]), merged(find("names", text)));
    },
    redactProse: (text) =>
      redact(text, ([start, end]) => {
        const found = text.slice(start, end);
        return !COMMON_VALUE.test(found) && (!isWord(found) || standsAsPassword(text, start, end));
      }),
    redactCopies: (text) =>
      redact(text, ([start, end]) => {
        const found = text.slice(start, end);
        if (found.length >= SHORTEST_IN_TEXT && !isWord(found)) return true;
        return !COMMON_VALUE.test(found) && standsAsPassword(text, start, end);
      }),
    isCopy: (text, key) =>
      has("secrets", text) &&
      !COMMON_VALUE.test(text) &&
      !has("names", text) &&
      (!isWord(text) || isCredentialKey(key)),
    indexes,
  };
}

function createIndex(spell: (text: string) => string[]): StringIndex {
  const [all, pending, matcher] = [new Set<string>(), [] as string[], createMatcher()];
  return {
    all,
    add(text) {
      if (!all.has(text)) pending.push(text);
      all.add(text);
    },
    matcher() {
      for (const text of pending.splice(0)) new Set(spell(text)).forEach(matcher.add);
      return matcher;
    },
  };
}

function merged(spans: Span[]): Span[] {
  const result: Span[] = [];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    const last = result.at(-1);
    if (last && start < last[1]) last[1] = Math.max(last[1], end);
    else result.push([start, end]);
  }
  return result;
}

function masked(text: string, secrets: Span[], names: Span[]): string {
  let [result, copied, next] = ["", 0, 0];
  for (const [start, end] of secrets) {
    while ((names[next]?.[1] ?? Infinity) < end) next++;
    if ((names[next]?.[0] ?? Infinity) <= start) continue;
    result += text.slice(copied, start) + MASK;
    copied = end;
  }
  return result + text.slice(copied);
}

/** The ways in which programs quote and encode a whole secret. */
export function spellings(secret: string): string[] {
  if (secret.length < SHORTEST_MATCH) return [];
  const base64 = Buffer.from(secret).toString("base64");
  if (/^[\w.-]*$/.test(secret)) return [secret, base64];
  const quoted = JSON.stringify(secret).slice(1, -1);
  const quotedByGo = quoted.replace(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`);
  // A program that fails to connect tends to name the parts of its connection string.
  const passwords = [...secret.matchAll(/:\/\/[^\s:/@]*:([^\s/@]{8,})@/g)].map(([, password = ""]) => password);
  return [
    secret,
    secret.trim(),
    quoted,
    quotedByGo,
    JSON.stringify(quoted).slice(1, -1),
    JSON.stringify(quotedByGo).slice(1, -1),
    encodeURIComponent(Buffer.from(secret).toString()),
    base64,
    ...passwords,
  ];
}

function tokensIn(text: string): Span[] {
  return [...text.matchAll(TOKEN_START)].filter(([token]) => token.includes(".eyJ")).map(spanOf);
}

function spanOf({ 0: match, index }: RegExpExecArray): Span {
  return [index, index + match.length];
}

function spellingsOfValuesIn(file: string): string[] {
  return [...new Set(valuesInFile(file))].filter((value) => !COMMON_VALUE.test(value)).flatMap(spellings);
}

function spellingsAndLines(secret: string): string[] {
  const lines = secret.split("\n").map((line) => line.trim());
  return [...spellings(secret), ...lines.filter((line) => line.length >= SHORTEST_IN_TEXT)];
}
