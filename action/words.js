const WORD = /(?:[^\s"']|"[^"]*"|'[^']*')+|["']/g;
const QUOTED = /"([^"]*)"|'([^']*)'/g;

/** Splits an input into arguments. Only quotes are special, so `$`, `;` and a Windows path's `\` stay as they are. */
export function wordsOf(input, text) {
  return (text.match(WORD) ?? []).map((word) => {
    if (word === '"' || word === "'") throw new Error(`The input "${input}" has a quote that is never closed.`);
    return word.replace(QUOTED, "$1$2");
  });
}
