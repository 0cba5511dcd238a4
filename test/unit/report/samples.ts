import fc from "fast-check";
import type { Change } from "../../../src/model/change.ts";
import type { Result } from "../../../src/model/result.ts";
import { plainStyle } from "../../../src/report/style.ts";
import { resultLines } from "../../../src/report/text.ts";

export const id = (name: string, kind = "ConfigMap") => ({ group: "", kind, namespace: "shop", name });

export const change = (action: Change["action"], name: string, more: Partial<Change> = {}): Change => ({
  ...{ action, id: id(name), apiVersion: "v1", reasons: [] },
  ...more,
});

/** The reasons of a change whose note is this text. */
export const noted = (text: string): Change["reasons"] => [{ type: "stored", text }];

export const result = (more: Partial<Result>): Result => ({
  ...{ command: "plan", changes: [], values: {}, problems: [] },
  ...more,
});

export const textOf = (more: Partial<Result>, style = {}): string =>
  resultLines(result(more), { ...plainStyle(), ...style }).join("\n");

const pieces = [
  ...[
    "\n",
    "\n",
    "\n\n",
    "\r",
    "\r\n",
    " ",
    "   ",
    "\t",
    "\u00a0",
    "\u200b",
    "a",
    "é",
    "😀",
    "\\",
    '"',
    "'",
    ": ",
    " #",
  ],
  ...["\u001b[2J", "\u001b]0;x\u0007", "\u009b", "\u0085", "\u007f", "\0", "\u202e", "\u2066", "\u2028", "\ufeff"],
  ...["::", "::error::x", "##[error]", "##vso[x]", "#", "---", "...", "- ", "|", ">", "*", "_", "&amp;"],
  ...["```", "````", "`".repeat(300), "~~~", "`", "</details>", "</code>", "</summary>", "<img src=x>", "<!--"],
  ...["[x](y)", "![x](y)", "@team", "http://example.test"],
];

/** Text made of what terminals, CI runners, YAML and markdown give a meaning to. */
export const hostileText = fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((parts) => parts.join(""));

/** A result with such text in every place that outside text can reach. */
export const hostileResult = fc
  .tuple(fc.constantFrom("plan", "apply", "status"), fc.array(hostileText, { minLength: 5, maxLength: 5 }))
  .map(([command, [a, b, c, d, e]]) => {
    const [object, source] = [id(a, b), { file: c }];
    const fields = [true, false].map((drift) => ({ path: d, drift }));
    const sides = { before: { data: { [a]: b, c: [c] } }, after: { [e]: d, data: { [a]: e, c: [c, d] } } };
    return result({
      ...{ command, server: a, stack: { name: b, namespace: c }, values: { [d]: e } },
      changes: [
        change("update", a, {
          id: object,
          source,
          cause: "both",
          fields,
          reasons: noted(d),
          unverified: { type: "version-not-served", apiVersion: e },
          ...sides,
        }),
        change("keep", b, { reasons: noted(c) }),
      ],
      problems: [{ message: a, object, source, details: [b, c], next: d, commands: [e] }, { message: `x${e}` }],
      ...(command === "status" && { objects: [{ id: object, apiVersion: a, state: "failed", reason: d, drift: [e] }] }),
    });
  });

export const DANGEROUS = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069\u2028\u2029]|^[\s\u200b]*::|##(vso)?\[/mu;
