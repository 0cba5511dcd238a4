// Makes text from manifests, servers and other programs safe to print in a terminal or a CI log.

const UNPRINTABLE = /(?![\t\n])[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029\ufeff\ufffe\uffff]/gu;

// GitHub's runner obeys `::name::` after any leading space. It and Azure's obey `##[name]` anywhere in a line.
const LEADING_COMMAND = /^([\t\p{Zs}\p{Cf}]*):(?=:)/gmu;
const INLINE_COMMAND = /#(?=#(?:vso)?\[)/g;

function escaped(character: string): string {
  return character === "\r" ? "\\r" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Untrusted text as one line, with its control characters escaped. */
export function oneLine(text: string): string {
  return text.replace(UNPRINTABLE, escaped).replaceAll("\n", "\\n");
}

export function linesOf(text: string): string[] {
  return text.trimEnd().split(/\r?\n/).map(oneLine);
}

/**
 * Keeps a CI runner from taking printed text for a workflow command. Call it after wrapping, which decides where lines
 * start.
 */
export function defuse(text: string): string {
  return text.replace(LEADING_COMMAND, "$1:\\").replace(INLINE_COMMAND, "#\\");
}

export function isHarmless(text: string): boolean {
  return [UNPRINTABLE, LEADING_COMMAND, INLINE_COMMAND].every((pattern) => text.search(pattern) === -1);
}

/** JSON text that parses to the same value and is harmless to print. */
export function harmlessJson(json: string): string {
  return json.replace(UNPRINTABLE, escaped).replace(INLINE_COMMAND, escaped);
}

/** A slice that does not cut a character in two. */
export function excerpt(text: string, start: number, end: number): string {
  return text.slice(start, end).replace(/^\p{Cs}|\p{Cs}$/gu, "");
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${excerpt(text, 0, Math.max(length - 3, 0))}...`;
}
