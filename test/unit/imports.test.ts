import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";

const files = readdirSync("src", { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".ts"))
  .map((name) => join("src", name));

/** Imports of types count, and so does `import()`. */
const importsOf = (file: string): string[] =>
  [...readFileSync(file, "utf8").matchAll(/(?: from |import\()"(\.[^"]+\.ts)"/g)].map(([, path]) =>
    join(dirname(file), path!),
  );

test("no file of the source imports itself by way of others", () => {
  const done = new Set<string>();
  const cycles: string[] = [];
  function visit(file: string, trail: string[]): void {
    if (trail.includes(file)) cycles.push([...trail.slice(trail.indexOf(file)), file].join(" -> "));
    else if (!done.has(file)) for (const next of importsOf(file)) visit(next, [...trail, file]);
    done.add(file);
  }
  for (const file of files) visit(file, []);
  expect(cycles).toEqual([]);
});

test("a front end is imported only by itself and by the program's entry", () => {
  const frontEnds = ["cli", "provider", "bridge", "cluster-api"];
  const entry = ["main.ts", "definitions.ts"];
  const topOf = (file: string) => file.split(sep)[1]!;
  const crossings = files
    .filter((file) => !entry.includes(topOf(file)))
    .flatMap((file) =>
      importsOf(file)
        .filter((target) => [...frontEnds, ...entry].includes(topOf(target)) && topOf(target) !== topOf(file))
        .map((target) => `${file} -> ${target}`),
    );
  expect(crossings).toEqual([]);
});
