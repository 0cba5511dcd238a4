import { keyOf, median, remarks, results } from "./measure.ts";

type Cell = [work: string, tool: string];

const ours = (work: string): Cell => [work, "tfk8s"];
const versus = (work: string, tool: string): [Cell, Cell] => [
  work.startsWith("terraform") ? [work, "provider"] : ours(work),
  [work, tool],
];
const versusKubectlManifest = (size: string, bounds: number[]): [Cell, Cell, number][] =>
  ["create", "plan, no change", "change 10", "destroy"].map((work, i) => [
    ...versus(`terraform ${work}, ${size}`, "kubectl_manifest"),
    bounds[i]!,
  ]);

/** Each bounds the time of its first cell divided by that of its second. */
const TARGETS: [Cell, Cell, bound: number][] = [
  [...versus("create 1,000", "kubectl"), 1 / 8],
  [...versus("no change, 1,000", "kubectl"), 1 / 30],
  [...versus("create 1,000", "floor"), 1.2],
  [...versus("no change, 1,000", "floor"), 1.8],
  [...versus("no change, 10,000", "floor"), 3],
  [ours("change all 1,000"), ours("create 1,000"), 2],
  [ours("destroy 1,000"), ours("create 1,000"), 1.5],
  [...versus("no change, kube-prometheus", "kubectl"), 1 / 4],
  [ours("create 10,000"), ours("create 1,000"), 12],
  ...versusKubectlManifest("20", [1.25, 1.15, 1.5, 2]),
  ...versusKubectlManifest("1,000", [1 / 15, 1 / 12, 1 / 7, 1 / 25]),
  [...versus("terraform plan, no change, 30 charts", "helm_release"), 1 / 2],
  [ours("chart, no change"), ["helm template", "helm"], 1.5],
  [...versus("chart, install", "helm"), 1 / 5],
  [...versus("chart, upgrade", "helm"), 1 / 5],
  [ours("--version"), ["node -e 0", "floor"], 2],
  [ours("--help"), ["node -e 0", "floor"], 2],
];
const LINKS = ["30 ms", "loopback"];

function seconds([work, tool]: Cell, link: string): number | undefined {
  const times = results.get(keyOf(work, link, tool))?.seconds;
  return times?.length ? median(times) : undefined;
}

function table(head: string[], rows: string[][]): string {
  const widths = head.map((_, i) => Math.max(...[head, ...rows].map((row) => row[i]!.length)));
  const line = (row: string[]): string => `| ${row.map((cell, i) => cell.padEnd(widths[i]!)).join(" | ")} |`;
  return [head, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}

export function report(): string {
  const cells = new Map(
    [...results.keys()].map((key) => key.split("|")).map(([work, , tool]) => [`${work}|${tool}`, [work, tool] as Cell]),
  );
  const works = [...new Set([...cells.values()].map(([work]) => work))];
  const figures = [...cells.values()]
    .sort(([a], [b]) => works.indexOf(a) - works.indexOf(b))
    .map((cell) => {
      const { requests, megabytes } = results.get(keyOf(cell[0], "counted", cell[1])) ?? {};
      return [
        ...cell,
        ...LINKS.map((link) => seconds(cell, link)?.toPrecision(3) ?? ""),
        String(requests ?? ""),
        megabytes?.toFixed(0) ?? "",
      ];
    });

  const ratios = TARGETS.flatMap(([first, second, bound]) => {
    const shown = (ratio: number): string =>
      bound < 1 ? `${(1 / ratio).toFixed(1)} times as fast` : `${ratio.toFixed(2)} times the time`;
    const measured = LINKS.map((link) => {
      const ratio = seconds(first, link)! / seconds(second, link)!;
      return Number.isNaN(ratio) ? "" : shown(ratio);
    });
    const against = second[1] === "tfk8s" || second[0] !== first[0] ? second[0] : second[1];
    return measured.some(Boolean)
      ? [[first[0], against, `at ${bound < 1 ? "least" : "most"} ${shown(bound)}`, ...measured]]
      : [];
  });
  return `${table(["Work", "Tool", "Seconds, 30 ms", "Seconds, loopback", "Requests", "Peak MB"], figures)}

${table(["tfk8s", "Against", "Target", ...LINKS], ratios)}

${remarks.join("\n")}`;
}
