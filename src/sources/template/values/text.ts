import { UncatchableError } from "../errors.ts";
import { MAX_ACCENTS, spend } from "../limits.ts";

const TOO_MANY_ACCENTS = new RegExp(`(?<!\\p{M})\\p{M}{${MAX_ACCENTS + 1}}`, "u");

/** Terraform holds every string in Unicode's form NFC. Sorting a run of accents for it takes quadratic time. */
export function normalForm(text: string): string {
  if (!/[\u0300-\uffff]/.test(text)) return text;
  if (!TOO_MANY_ACCENTS.test(text)) return text.normalize();
  throw new UncatchableError(
    `A letter has more than the limit of ${MAX_ACCENTS} accents.`,
    "Check that the text is not damaged.",
  );
}

/** By code point, as Terraform sorts. JavaScript's own order differs for characters beyond U+FFFF. */
export function compareText(a: string, b: string): number {
  let i = 0;
  while (i < a.length && a.charCodeAt(i) === b.charCodeAt(i)) i++;
  spend(i / 32);
  return (a.codePointAt(i) ?? -1) - (b.codePointAt(i) ?? -1);
}

export function isSpace(character: string): boolean {
  return /\p{White_Space}/u.test(character);
}

export function trimStart(text: string, isCut: (character: string) => boolean = isSpace): string {
  let start = 0;
  for (const character of text) {
    if (!isCut(character)) break;
    start += character.length;
  }
  spend(start / 4);
  return text.slice(start);
}

export function trimEnd(text: string, isCut: (character: string) => boolean = isSpace): string {
  let end = text.length;
  while (end > 0) {
    const width = (text.codePointAt(end - 2) ?? 0) > 0xffff ? 2 : 1;
    if (!isCut(text.slice(end - width, end))) break;
    end -= width;
  }
  spend((text.length - end) / 4);
  return text.slice(0, end);
}

let segmenter: Intl.Segmenter | undefined;
const WINDOW = 256;

/** What Terraform counts as characters. Plain ASCII comes back as the string itself, which slices the same way. */
export function graphemes(text: string): string | string[] {
  if (!/[\r\u0080-\uffff]/.test(text)) return text;
  segmenter ??= new Intl.Segmenter("en");
  const found: string[] = [];
  // The segmenter copies its whole input for each segment, so it is fed a little at a time.
  for (let start = 0, width = WINDOW; start < text.length;) {
    const end = start + width + ((text.codePointAt(start + width - 1) ?? 0) > 0xffff ? 1 : 0);
    const window = text.slice(start, end);
    spend(window.length * (4 + window.length / WINDOW));
    const segments = Array.from(segmenter.segment(window), ({ segment }) => segment);
    if (end < text.length) segments.pop();
    width = segments.length === 0 ? width * 2 : WINDOW;
    for (const segment of segments) {
      found.push(segment);
      start += segment.length;
    }
  }
  return found;
}

export function sliceGraphemes(characters: string | string[], start: number, end?: number): string {
  return typeof characters === "string" ? characters.slice(start, end) : characters.slice(start, end).join("");
}
