export const SHORTEST_MATCH = 4;
// Looking for overlaps at every offset of a longer match would be quadratic in text that repeats itself.
const LONGEST_OVERLAP = 256;

export type Span = [start: number, end: number];

/** Finds many strings in a text, in time that does not depend on their number. */
export interface Matcher {
  add: (pattern: string) => void;
  /** The longest match at each offset, in order. */
  find: (text: string) => Span[];
}

/** A node of a radix tree: https://en.wikipedia.org/wiki/Radix_tree */
interface RadixNode {
  label: string;
  isEnd: boolean;
  children?: Map<number, RadixNode>;
}

export function createMatcher(): Matcher {
  const root: RadixNode = { label: "", isEnd: false };
  // Marks the hash of each pattern's first four characters, which rules out most offsets without a lookup.
  let starts: Uint8Array | undefined;
  return {
    add(pattern) {
      if (pattern.length < SHORTEST_MATCH) return;
      (starts ??= new Uint8Array(0x10000))[hashAt(pattern, 0)] = 1;
      insert(root, pattern);
    },
    find(text) {
      const spans: Span[] = [];
      for (let i = 0; starts && i + SHORTEST_MATCH <= text.length; i++) {
        const end = starts[hashAt(text, i)] ? endOfLongest(root, text, i) : i;
        if (end > i) spans.push([i, end]);
        i = Math.max(i, end - LONGEST_OVERLAP);
      }
      return spans;
    },
  };
}

function hashAt(text: string, i: number): number {
  return (
    (((text.charCodeAt(i) * 61 + text.charCodeAt(i + 1)) * 61 + text.charCodeAt(i + 2)) * 61 + text.charCodeAt(i + 3)) &
    0xffff
  );
}

function insert(node: RadixNode, pattern: string): void {
  for (let i = 0; i < pattern.length;) {
    const children = (node.children ??= new Map<number, RadixNode>());
    const child = children.get(pattern.charCodeAt(i));
    if (!child) return void children.set(pattern.charCodeAt(i), { label: pattern.slice(i), isEnd: true });
    const { label } = child;
    let shared = 1;
    while (shared < label.length && label.charCodeAt(shared) === pattern.charCodeAt(i + shared)) shared++;
    if (shared < label.length) {
      child.children = new Map([[label.charCodeAt(shared), { ...child, label: label.slice(shared) }]]);
      child.label = label.slice(0, shared);
      child.isEnd = false;
    }
    node = child;
    i += shared;
  }
  node.isEnd = true;
}

function endOfLongest(node: RadixNode, text: string, start: number): number {
  let end = start;
  for (let i = start; ;) {
    const child = node.children?.get(text.charCodeAt(i));
    if (!child || !text.startsWith(child.label, i)) return end;
    node = child;
    i += child.label.length;
    if (child.isEnd) end = i;
  }
}
