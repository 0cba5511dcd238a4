import { describe, expect, test } from "vitest";
import { annotated, claim, configMap, crd, customResource, inNamespace, manifest } from "../support/index.ts";
import { namespace, startRelay, statefulSet, uniqueName } from "../support/index.ts";
import { project, refused, succeeds } from "./stack-support.ts";

const maps = (...names: string[]) => names.map((name) => configMap(name));
const tokenIn = ({ command }) => /--allow-delete (\w+)$/.exec(command)![1]!;

describe.concurrent("a guarded deletion", () => {
  test("of a Namespace, CRD, claim or volume refuses the whole run, --yes or not, until its token is given", async () => {
    const box = await project();
    const relay = await startRelay(box);
    const flags = ["--kubeconfig", relay.kubeconfig, "--no-wait"];
    const [name, definition] = [uniqueName(), crd(box.group)];
    const spec = {
      capacity: { storage: "1Mi" },
      accessModes: ["ReadOnlyMany"],
      storageClassName: name,
      hostPath: { path: "/data" },
    };
    const staying = maps("a", "b", "c", "d", "e");
    const holders = [
      namespace(name),
      definition,
      claim("data"),
      statefulSet("db", {}, { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } } }),
      manifest("v1", "PersistentVolume", name, { spec }),
    ];
    await succeeds(box.apply([...staying, ...holders], ...flags));
    await box.api.in(name).create(configMap("theirs"));
    relay.requests.length = 0;

    const next = [...staying, configMap("new")];
    const lost = [
      `Namespace/${name} with ConfigMap/${name}/theirs`,
      `CustomResourceDefinition/${definition.metadata.name}`,
      `PersistentVolumeClaim/${box.namespace}/data`,
      `PersistentVolume/${name}`,
      `StatefulSet/${box.namespace}/db`,
    ];
    const planned = await refused(box.plan(next, ...flags), ...lost);
    const refusal = await refused(box.apply(next, ...flags, "--yes"), "Deleting 5 objects needs your consent", ...lost);
    expect(tokenIn(refusal)).toBe(tokenIn(planned));
    expect(relay.writes()).toEqual([]);

    expect((await succeeds(box.paste(refusal))).result.summary).toMatchObject({ create: 1, delete: 5 });
  });

  test("of most of the stack has a token that stands for exactly that set", async () => {
    const box = await project();
    await succeeds(box.apply(maps("a", "b", "c", "d", "e")));
    const token = tokenIn(await refused(box.apply(maps("a", "b")), "3 of the stack's 5 objects"));

    const larger = await refused(
      box.apply(maps("a"), "--allow-delete", token),
      "4 of the stack's 5",
      "stands for another set",
    );
    expect(tokenIn(larger)).not.toBe(token);
    await refused(
      box.apply(maps("a", "b"), "--allow-delete", "*", "--allow-delete", "cm/*", "--allow-delete", "cm/c"),
      "Deleting 2 objects",
    );
    expect((await succeeds(box.apply(maps("a", "b"), "--allow-delete", token))).result.summary.delete).toBe(3);
  });

  test("is caught when the stack leaves one namespace for another, also if it patches something there", async () => {
    const [box, other] = await Promise.all([project(), project()]);
    await Promise.all([box, other].map(({ api }) => api.create(configMap("shared"))));
    const objects = [configMap("a"), annotated(configMap("shared", { ours: "x" }), { "tfk8s.io/mode": "patch" })];
    const within = (name) => objects.map((object) => inNamespace(object, name));
    await succeeds(box.apply(within(box.namespace)));

    const refusal = await refused(
      box.apply(within(other.namespace)),
      `leaves namespace ${box.namespace} for ${other.namespace}`,
      "a second environment needs its own --name or -n",
      `ConfigMap/${box.namespace}/a`,
    );
    await succeeds(box.paste(refusal));
    expect([await box.api.exists("cm/a"), await other.api.exists("cm/a")]).toEqual([false, true]);
  });

  test("of a CRD that holds others' objects stops destroy, with a token that lapses when they change", async () => {
    const box = await project();
    const definition = crd(box.group);
    await succeeds(box.apply([definition, customResource(definition, "ours"), configMap("a")]));
    await box.api.create(customResource(definition, "theirs"));

    const first = await refused(box.json(["destroy"]), "pass --yes", `with Widget/${box.namespace}/theirs`);
    await box.api.create(customResource(definition, "later"));
    const second = await refused(box.paste(first), `with Widget/${box.namespace}/later`);
    expect(second.said).not.toContain("/ours");
    expect(await box.api.exists("cm/a")).toBe(true);

    expect((await succeeds(box.paste(second))).result.summary.delete).toBe(3);
    expect(await box.api.exists(definition)).toBe(false);
  });
});

describe.concurrent("at a terminal", () => {
  /** Runs a command that takes its three streams for a terminal, and types the answer. */
  async function answering(box, answer: string, ...args: string[]) {
    box.write({ "terminal.cjs": "process.stdin.isTTY = process.stderr.isTTY = true;" });
    const env = { NODE_OPTIONS: "--require ./terminal.cjs", NO_COLOR: "1" };
    return box.json([...args, "--name", "shop"], { stdin: answer, env });
  }

  test("apply asks only where a guard holds it back, and only a yes goes ahead", async () => {
    const box = await project();
    const apply = (answer, ...flags) => answering(box, answer, "apply", "-f", "app.yaml", "--no-wait", ...flags);
    box.write({ "app.yaml": [claim("data")] });
    expect((await succeeds(apply(""))).said).not.toContain("[y/N]");

    await box.api.create(configMap("found"));
    box.write({ "app.yaml": maps("found") });
    await refused(
      apply("\n"),
      "already exists",
      `delete PersistentVolumeClaim/${box.namespace}/data`,
      "[y/N]",
      "Cancelled",
    );
    expect((await refused(apply("y\n", "--yes"), "--allow-delete")).said).not.toContain("[y/N]");
    expect((await succeeds(apply("y\n"))).did).toEqual(["adopt ConfigMap/found", "delete PersistentVolumeClaim/data"]);
  });

  test("destroy always asks, and a yes that is piped in counts for nothing", async () => {
    const box = await project();
    await succeeds(box.apply(maps("a")));
    await refused(box.json(["destroy"], { stdin: "y\n" }), "no terminal");
    await refused(answering(box, "", "destroy"), `Destroy this on ${box.cluster.url}? [y/N]`, "Cancelled");
    expect((await succeeds(answering(box, "yes\n", "destroy"))).did).toEqual(["delete ConfigMap/a"]);
  });
});
