import { resolve } from "node:path";
import { expect, test } from "vitest";
import { locateFiles } from "../../../src/engine/plan/unread-files.ts";

/** `cwd: file file`, where a file holds an object of its own name, `file=a,b` those, and `file!` is blank. */
function locate(run: string, entries = new Map(), onDisk: string[] = []) {
  const [cwd = "", ...words] = run.split(/:? /);
  const files = words.map((word) => {
    const [name = "", keys = name.split("/").at(-1)!] = word.replace("!", "=").split("=");
    const path = name === "stdin" ? undefined : resolve(cwd, name);
    return { name, path, blank: word.endsWith("!"), keys: keys.split(",").filter(Boolean) };
  });
  const items = files.flatMap(({ name, keys }) =>
    keys.map((key) => ({ key, manifest: { source: { file: name }, inputs: files } })),
  );
  const located = locateFiles(items as never, entries, { path: cwd, exists: (path) => onDisk.includes(path) });
  return { ...located, entries: new Map(located.items.map(({ key, file }) => [key, { file }])) };
}

const before = "/one: m/a m/db/b";
test.each([
  ["a deleted file", before, "/one: m/a", [], undefined],
  ["a deleted document", "/one: m/a=a,b", "/one: m/a", [], undefined],
  ["a file with only comments left", before, "/one: m/a m/db/b=", [], undefined],
  ["a forgotten -R", before, "/one: m/a", ["/one/m/db/b"], "m/db/b unread"],
  ["the same in another checkout", before, "/two: m/a", ["/two/m/db/b"], "m/db/b unread"],
  ["a file that only the old checkout has", before, "/two: m/a", ["/one/m/db/b"], undefined],
  ["the same from a folder below", before, "/one/m: a", ["/one/m/db/b"], "db/b unread"],
  ["the same from elsewhere", "/x: /one/a /one/db/b", "/y: /two/a", ["/two/db/b"], "../two/db/b unread"],
  ["another folder", "/one: p/b", "/one: q/c", ["/one/p/b"], "p/b unread"],
  ["a blank file", before, "/one: m/a m/db/b!", [], "m/db/b blank"],
  ["a blank file that never held it", before, "/one: m/a m/c!", [], undefined],
  ["a pipe with no object", "/one: a stdin=b", "/one: a stdin=", [], "stdin no-objects"],
  ["a pipe with another object", "/one: a stdin=b", "/one: a stdin=c", [], undefined],
  ["a deleted file beside a pipe with no object", before, "/one: m/a stdin=", [], undefined],
])("an object that is missing after %s", (_, first, second, onDisk: string[], expected) => {
  const { entries } = locate(first);
  const suspect = locate(second, entries, onDisk).suspectInputOf(entries.get("b") as never);
  expect(suspect && `${suspect.name} ${suspect.state}`).toBe(expected);
});

test.each(["/two: m/a m/db/b", "/one/m: a db/b", "/: one/m/a one/m/db/b", "/x: ../one/m/a ../one/m/db/b"])(
  "the inventory stays as it is in %s",
  (run) => {
    const { entries } = locate(before);
    expect(locate(run, entries).entries).toEqual(entries);
  },
);
