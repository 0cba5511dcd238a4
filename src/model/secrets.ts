import { entriesOf, isObject, type Json } from "./json.ts";

export const MASK = "(sensitive)";

// Shorter values occur in any text by chance. They are hidden by position instead: see sensitive.ts.
const SHORTEST = 4;
const SHORTEST_LINE = 8;

// One list for the whole process, so that no code path can be handed an incomplete one.
const unindexed = new Set<string>();
const byPrefix = new Map<string, Set<string>>();

/** Notes every text within a value, so that `redact` hides it from now on. */
export function rememberSecret(value: Json | undefined): void {
  if (Array.isArray(value)) value.forEach(rememberSecret);
  else if (isObject(value)) for (const [, item] of entriesOf(value)) rememberSecret(item);
  else if (value !== undefined && value !== null && typeof value !== "boolean") unindexed.add(String(value));
}

/** Hides known secrets in text that tfk8s did not write: server messages, logs, a program's errors. */
export function redact(text: string, shortest: number = SHORTEST): string {
  indexSecrets();
  let result = "";
  let hiddenUntil = -1;
  for (let i = 0; i < text.length; i++) {
    const wasHidden = i <= hiddenUntil;
    for (const secret of byPrefix.get(text.slice(i, i + SHORTEST)) ?? []) {
      if (secret.length >= shortest && text.startsWith(secret, i))
        hiddenUntil = Math.max(hiddenUntil, i + secret.length - 1);
    }
    if (i > hiddenUntil) result += text.charAt(i);
    else if (!wasHidden) result += MASK;
  }
  return result;
}

function indexSecrets(): void {
  for (const secret of unindexed) {
    for (const spelling of spellings(secret)) {
      if (spelling.length < SHORTEST) continue;
      const prefix = spelling.slice(0, SHORTEST);
      byPrefix.set(prefix, (byPrefix.get(prefix) ?? new Set<string>()).add(spelling));
    }
  }
  unindexed.clear();
}

function spellings(secret: string): string[] {
  if (secret.length < SHORTEST) return [];
  const quoted = JSON.stringify(secret).slice(1, -1);
  const quotedByGo = quoted.replace(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`);
  const lines = secret.split("\n").map((line) => line.trim());
  return [
    secret,
    secret.trim(),
    quoted,
    quotedByGo,
    JSON.stringify(quotedByGo).slice(1, -1),
    Buffer.from(secret).toString("base64"),
    ...lines.filter((line) => line.length >= SHORTEST_LINE),
  ];
}
