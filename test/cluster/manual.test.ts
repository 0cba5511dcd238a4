// Follows the tutorial, the chart guide and the recipes as they are written, and compares the output that they show.
import { cpSync, readFileSync } from "node:fs";
import { split } from "shlex";
import { expect, test } from "vitest";
import { onCleanup, sandbox, type Sandbox } from "../support/index.ts";

const blocksOf = (text: string) => [...text.matchAll(/^```\w+\n(.*?)^```/gms)].map(([, block]) => block);

/** The blocks that begin with a file's name, as a comment. */
const filesOf = (text: string) =>
  Object.fromEntries(
    blocksOf(text).flatMap((block) => (block.startsWith("# ") ? [/^# (\S+)\n(.*)/s.exec(block).slice(1)] : [])),
  );

const squeezed = (text: string) => text.replace(/\s+/g, " ").trim();

/** Each line that a page shows must be printed, in that order. "..." stands for any text. */
async function follow(box: Sandbox, text: string) {
  const env = {};
  const sessions = blocksOf(text).filter((block) => block.startsWith("$ "));
  expect(sessions).not.toEqual([]);
  for (const step of sessions.join("").split(/^\$ /m).slice(1)) {
    const [command, ...shown] = step.trimEnd().split("\n");
    const [program, ...args] = split(command);
    if (program === "export") {
      Object.assign(env, Object.fromEntries(args.map((pair) => pair.split("="))));
      continue;
    }
    const { code, stdout, stderr } = await (program === "tfk8s"
      ? box.tfk8s(args, { env })
      : box.run("sh", ["-c", command], { env }));
    const printed = `${command}\n${stderr}${stdout}`;
    expect(code, printed).toBe(shown.some((line) => line.startsWith("Error:")) ? 1 : 0);
    let rest = squeezed(stderr + stdout);
    for (const piece of shown.flatMap((line) => line.split("...")).map(squeezed)) {
      expect(rest, printed).toContain(piece);
      rest = rest.slice(rest.indexOf(piece) + piece.length);
    }
  }
}

test.concurrent("the tutorial runs from an empty folder, and leaves nothing behind", async () => {
  const box = await sandbox({ programs: ["terraform", "kubectl"], createNamespace: false });
  const text = readFileSync("docs/guide/tutorial.md", "utf8").replaceAll("shop", box.namespace);
  box.write(filesOf(text));
  await follow(box, text);
  expect(await box.api.exists(`namespace/${box.namespace}`)).toBe(false);
});

test.concurrent("the chart guide installs, upgrades, rolls back and uninstalls", async () => {
  const box = await sandbox({ programs: ["helm"] });
  cpSync("examples", box.folder, { recursive: true });
  await follow(box, readFileSync("docs/guide/charts.md", "utf8"));
});

const recipes = readFileSync("docs/guide/recipes.md", "utf8");

test("the recipes quote the files in examples/", () => {
  const quoted = Object.entries<string>(filesOf(recipes));
  expect(quoted).not.toEqual([]);
  for (const [name, text] of quoted) expect(readFileSync(`examples/${name}`, "utf8")).toContain(text);
});

/** Installs what EKS would, under names of the test's own. */
async function playCloud(box: Sandbox) {
  for (const file of ["cloud-defaults/aws-node.yaml", "cloud-defaults/gp2.yaml"])
    box.write({ [file]: renamed(box, box.read(file)) });
  const labels = { app: "aws-node" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "aws-node", image: "cni" }] } };
  const spec = { selector: { matchLabels: labels }, template };
  await box.api.create({ apiVersion: "apps/v1", kind: "DaemonSet", metadata: { name: "aws-node" }, spec });
  const gp2 = { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name: box.namespace } };
  await box.api.create({ ...gp2, provisioner: "example.test/disks" });
  onCleanup(() => box.api.delete(gp2));
}

const renamed = (box: Sandbox, text: string) => text.replace(/\bdefault(?=\/)|kube-system|gp2(?!\.)/g, box.namespace);

const runnable = recipes
  .split(/^## /m)
  .filter((text) => text.includes("```console"))
  .map((text) => [text.split("\n")[0], text]);

test.concurrent.each(runnable)("the recipe does what it shows: %s", async (_, text) => {
  const box = await sandbox({ programs: ["kubectl", "helm", "sops", "age-keygen"] });
  cpSync("examples", box.folder, { recursive: true });
  if (text.includes("cloud-defaults/")) await playCloud(box);
  await follow(box, renamed(box, text));
  if (text.includes("sops/")) expect((await box.api.get("secret/payments")).data.API_KEY).toBe(btoa("not-a-real-key"));
});
