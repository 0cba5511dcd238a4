// The diff of an object as YAML lines, and the folding that keeps a large diff readable.
import { diffArrays } from "diff";
import type { JsonObject } from "../model/json.ts";
import { yamlLines, type YamlLine } from "./yaml.ts";
import { counted } from "../model/collections.ts";
import { sharedStart } from "../model/text.ts";
import { excerpt, oneLine } from "./escape.ts";

export type Sign = " " | "-" | "+";

export interface DiffLine {
  sign: Sign;
  text: string;
  parent?: DiffLine;
}

// Diffing takes time quadratic in the number of edits. Past this limit, reordered lines show as removed and added.
const MOST_EDITS = 400;

/** Every line of both objects. Removed lines come before the added lines that replace them. */
export function diffLines(before: JsonObject | undefined, after: JsonObject | undefined): DiffLine[] {
  const old = before ? yamlLines(before, "review") : [];
  const next = after ? yamlLines(after, "review") : [];
  const result: DiffLine[] = [];
  const shownAs = new Map<YamlLine | undefined, DiffLine>();
  const add = (sign: Sign, line: YamlLine, twin = line): void => {
    const shown = { sign, text: line.text, parent: shownAs.get(line.parent) };
    shownAs.set(line, shown).set(twin, shown);
    result.push(shown);
  };

  const pairs = before && after ? commonLines(old, next) : [];
  let [i, j] = [0, 0];
  for (const [oldIndex, nextIndex] of [...pairs, [old.length, next.length] satisfies Pair]) {
    for (const line of old.slice(i, oldIndex)) add("-", line);
    for (const line of next.slice(j, nextIndex)) add("+", line);
    const line = next[nextIndex];
    if (line) add(" ", line, old[oldIndex]);
    [i, j] = [oldIndex + 1, nextIndex + 1];
  }
  return result;
}

type Pair = [old: number, next: number];

interface Token {
  id: number;
  index: number;
}

function commonLines(old: YamlLine[], next: YamlLine[]): Pair[] {
  const ids = new Map<string, number>();
  const [allOld, allNext] = [tokensOf(old, ids), tokensOf(next, ids)];
  // A line that only one side has cannot match. Dropping those first keeps the diff of a rewritten file quick.
  const [a, b] = [sharedWith(allNext, allOld), sharedWith(allOld, allNext)];
  const parts =
    diffArrays(a, b, { comparator: (x, y) => x.id === y.id, maxEditLength: MOST_EDITS }) ?? commonEnds(a, b);

  const pairs: Pair[] = [];
  let [i, j] = [0, 0];
  for (const { added, removed, count } of parts) {
    for (let n = 0; n < count; n++) {
      const [x, y] = [added ? undefined : a[i++], removed ? undefined : b[j++]];
      if (x && y) pairs.push([x.index, y.index]);
    }
  }
  return pairs;
}

/**
 * Gives lines the same id only if they are equal and under the same keys, so a new container does not match its
 * neighbour's lines.
 */
function tokensOf(lines: YamlLine[], ids: Map<string, number>): Token[] {
  const idOf = (key: string): number => ids.get(key) ?? ids.set(key, ids.size).size - 1;
  const places = new Map<YamlLine | undefined, number>();
  const parents = new Set(lines.map((line) => line.parent));
  return lines.map((line, index) => {
    const place = places.get(line.parent) ?? "";
    // Children still match if only their parent's chomping indicator changed, or the first field of an unnamed list
    // item.
    const opening = /^ *- (?!name:)/.test(line.text) ? "-" : line.text.replace(/\|[+-]$/, "|");
    if (parents.has(line)) places.set(line, idOf(`${place}>${opening}`));
    return { id: idOf(`${place} ${line.text}`), index };
  });
}

function sharedWith(others: Token[], tokens: Token[]): Token[] {
  const ids = new Set(others.map((token) => token.id));
  return tokens.filter((token) => ids.has(token.id));
}

function commonEnds(a: Token[], b: Token[]): { added?: boolean; removed?: boolean; count: number }[] {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head]?.id === b[head]?.id) head++;
  while (head + tail < most && a.at(-1 - tail)?.id === b.at(-1 - tail)?.id) tail++;
  return [
    { count: head },
    { removed: true, count: a.length - head - tail },
    { added: true, count: b.length - head - tail },
    { count: tail },
  ];
}

/** A printed line of a diff. A `remark` stands for lines that were left out. */
export interface Row {
  sign: Sign;
  text: string;
  remark?: boolean;
}

const CONTEXT = 2;
const LONGEST_RUN = 150;
const KEPT_OF_RUN = 40;
const MOST_ROWS = 500;
const LONGEST_LINE = 240;

/** The changed lines, with the lines around them and their parent keys. With `fold`, long changes are cut short. */
export function foldDiff(lines: DiffLine[], fold: boolean): Row[] {
  const runs = runsOf(lines);
  if (runs.every((run) => run[0].sign === " ")) return [];
  const wanted = withContext(lines);
  const rows = runs.flatMap((run, i) => {
    const { sign } = run[0];
    if (sign === " ") return unchangedRows(run, wanted);
    const facing = runs[sign === "-" ? i + 1 : i - 1];
    return changedRows(run, facing?.[0].sign === " " ? undefined : facing, fold);
  });
  if (!fold || rows.length <= MOST_ROWS) return rows;
  return [...rows.slice(0, MOST_ROWS), { sign: " ", text: "... more changes (--verbose shows them)", remark: true }];
}

type LinesWithOneSign = [DiffLine, ...DiffLine[]];

function runsOf(lines: DiffLine[]): LinesWithOneSign[] {
  const runs: LinesWithOneSign[] = [];
  for (const line of lines) {
    const last = runs.at(-1);
    if (last?.[0].sign === line.sign) last.push(line);
    else runs.push([line]);
  }
  return runs;
}

function withContext(lines: DiffLine[]): Set<DiffLine> {
  const wanted = new Set<DiffLine>();
  const want = (line: DiffLine | undefined): void => {
    for (; line && !wanted.has(line); line = line.parent) wanted.add(line);
  };
  const changed = lines.filter((line) => line.sign !== " ");
  changed.forEach(want);
  // Context is limited to scalar siblings. The end of another field, or a key without its content, would not help the
  // reader.
  const parents = new Set(lines.map((line) => line.parent));
  for (const [i, { sign, parent }] of lines.entries()) {
    if (sign === " ") continue;
    for (const near of lines.slice(Math.max(i - CONTEXT, 0), i + CONTEXT + 1))
      if (near.parent === parent && !parents.has(near)) want(near);
  }
  return wanted;
}

function unchangedRows(run: LinesWithOneSign, wanted: Set<DiffLine>): Row[] {
  const rows: Row[] = [];
  let gap: DiffLine[] = [];
  const show = (line: DiffLine): number => rows.push({ sign: " ", text: foldLine(line.text, "") });
  const closeGap = (): void => {
    if (gap.length > 1) rows.push(remark(gap, counted(gap.length, "unchanged line")));
    else gap.forEach(show);
    gap = [];
  };
  for (const line of run) {
    if (wanted.has(line)) {
      closeGap();
      show(line);
    } else gap.push(line);
  }
  closeGap();
  return rows;
}

function changedRows(run: LinesWithOneSign, facing: LinesWithOneSign | undefined, fold: boolean): Row[] {
  if (!fold) return run.map(({ sign, text }) => ({ sign, text: oneLine(text) }));
  const shown = run.length > LONGEST_RUN ? run.slice(0, KEPT_OF_RUN) : run;
  const rows = shown.map(({ sign, text }): Row => ({ sign, text: foldLine(text, mostSimilar(text, facing)) }));
  const rest = run.slice(shown.length);
  return rest.length === 0 ? rows : [...rows, remark(rest, `${rest.length} more lines (--verbose shows them)`)];
}

function remark(lines: DiffLine[], text: string): Row {
  // Indented like the outermost hidden line, so that the remark does not seem to belong to the line above.
  const indent = lines.reduce((least, line) => (line.text ? Math.min(least, line.text.search(/[^ ]|$/)) : least), 40);
  return { sign: lines[0]?.sign ?? " ", text: `${" ".repeat(indent)}... ${text}`, remark: true };
}

function mostSimilar(text: string, facing: DiffLine[] = []): string {
  if (text.length <= LONGEST_LINE) return "";
  const texts = facing.slice(0, LONGEST_RUN).map((line) => line.text);
  return texts.reduce((best, other) => (sharedStart(text, other) > sharedStart(text, best) ? other : best), "");
}

/**
 * Shortens a long line to its key and the part where it first differs from `other`, the line opposite it in the diff.
 */
function foldLine(text: string, other: string): string {
  if (text.length <= LONGEST_LINE) return oneLine(text);
  const difference = sharedStart(text, other);
  const start = difference < 100 ? 0 : difference - 20;
  const end = start === 0 ? 120 : start + 80;
  const skipped = (count: number): string => `[... ${counted(count, "character")}]`;
  const head = start === 0 ? "" : excerpt(text, 0, 40) + skipped(start - 40);
  return oneLine(head + excerpt(text, start, end) + (end < text.length ? skipped(text.length - end) : ""));
}
