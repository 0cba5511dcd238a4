// Two stacks share a namespace and a pool of names with a third party. TFK8S_WALK_SEEDS=1-50 walks further.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { annotated, configMap, namespace, secret, type Json } from "../support/index.ts";
import { killedAfter, nameOf, site, stackIn, type Site } from "./faults-support.ts";

const [FIRST = 1, LAST = FIRST] = (process.env.TFK8S_WALK_SEEDS ?? "1-2").split("-").map(Number);
const STEPS = 20;
const POOL = ["ConfigMap/a", "ConfigMap/b", "ConfigMap/c", "ConfigMap/d", "Secret/e", "Secret/f"];
const KEEP = "tfk8s.io/keep";
const VERBS = { add: 5, edit: 2, remove: 3, forget: 1, destroy: 1, foreignEdit: 1, foreignCreate: 1, foreignDelete: 1 };

const steps = fc.record({
  verb: fc.constantFrom(...Object.entries(VERBS).flatMap(([verb, weight]) => Array<string>(weight).fill(verb))),
  stack: fc.constantFrom("red", "blue"),
  picks: fc.tuple(fc.nat(59), fc.nat(59)),
  keep: fc.nat(7).map((n) => n === 0),
  takeOver: fc.boolean(),
  /** The write after which the run is killed. */
  kill: fc.constantFrom(1, 2, 2, 3, 4, ...Array<number>(7).fill(Infinity)),
  loses: fc.constantFrom("file", "copy", "", ""),
});
type Step = typeof steps extends fc.Arbitrary<infer T> ? T : never;
type Stack = ReturnType<typeof stackIn> & { name: string; manifests: Map<string, Json> };
type World = Map<string, Json>;

const objectFor = (key: string, value: string): Json =>
  (key.startsWith("Secret") ? secret : configMap)(key.split("/")[1]!, { value });
const ownerOf = (object: Json): string | undefined => object?.metadata.labels?.["tfk8s.io/stack"];
const ownedIn = (world: World, { name }: Stack): string[] => POOL.filter((key) => ownerOf(world.get(key)) === name);
const valueOf = ({ kind, data }: Json): string => (kind === "Secret" ? atob(data.value) : data.value);

async function look(box: Site): Promise<World> {
  const objects = await Promise.all(["configmap", "secret"].map((kind) => box.api.list(kind)));
  return new Map(
    objects
      .flat()
      .filter((object) => POOL.includes(nameOf(object)))
      .map((object) => [nameOf(object), object]),
  );
}

async function meddle(box: Site, { verb, picks }: Step, world: World, turn: number): Promise<void> {
  const key = POOL[picks[0] % POOL.length]!;
  if (verb === "foreignDelete") await box.api.delete(key);
  else if (world.has(key)) await box.api.patch(key, { metadata: { annotations: { foreign: `turn ${turn}` } } });
  else if (verb === "foreignCreate") await box.api.create(objectFor(key, "foreign"));
}

/** Changes the stack's manifests as the step says. Gives the run to make, and what that must leave it owning. */
function planRun(box: Site, step: Step, stack: Stack, world: World, turn: number) {
  const { manifests } = stack;
  const owned = ownedIn(world, stack);
  const pick = (keys: string[]): string[] => [...new Set(step.picks.flatMap((n) => keys[n % keys.length] ?? []))];
  if (owned.length > 0 && step.verb === "destroy") {
    manifests.clear();
    return { start: () => stack.begin("destroy", "--yes"), owns: [], taken: [], forgotten: [] };
  }
  if (owned.length > 0 && step.verb === "forget") {
    const forgotten = pick(owned);
    for (const key of forgotten) manifests.delete(key);
    const owns = owned.filter((key) => !forgotten.includes(key));
    return { start: () => stack.begin("forget", ...forgotten), owns, taken: [], forgotten };
  }

  for (const key of pick(step.verb === "add" || manifests.size === 0 ? POOL : [...manifests.keys()])) {
    const object = objectFor(key, `${stack.name} ${turn}`);
    if (step.verb === "remove" && manifests.has(key)) manifests.delete(key);
    else manifests.set(key, step.keep ? annotated(object, { [KEEP]: "true" }) : object);
  }
  const contested = [...manifests.keys()].filter((key) => world.has(key) && !owned.includes(key));
  const taken = step.takeOver ? contested : [];
  const flags = [...taken.flatMap((key) => ["--take-over", key]), ...POOL.flatMap((key) => ["--allow-delete", key])];
  const objects = [namespace(box.namespace, { metadata: { labels: { [stack.name]: "here" } } }), ...manifests.values()];
  const start = () => stack.beginWith("apply", objects, ...flags);
  if (contested.length === taken.length) return { start, owns: [...manifests.keys()].sort(), taken, forgotten: [] };
  for (const key of contested) manifests.delete(key);
  return { start, refused: true, owns: owned, taken, forgotten: [] };
}

async function takeStep(box: Site, step: Step, stack: Stack, turn: number): Promise<void> {
  const before = await look(box);
  if (step.verb.startsWith("foreign")) return meddle(box, step, before, turn);

  // Every step ends with both inventories complete, so either one may go.
  if (step.loses === "file") stack.loseFile();
  if (step.loses === "copy") await box.api.delete(stack.copy);
  const { start, refused, owns, taken, forgotten } = planRun(box, step, stack, before, turn);
  let killed = false;
  if (refused)
    expect(await start().done).toMatchObject({ code: 1, stderr: expect.stringMatching(/--adopt|--take-over/) });
  else killed = await killedAfter(box.relay, step.kill, start);
  await stack.ageLock();

  const after = await look(box);
  for (const [key, object] of before) {
    const ours = ownerOf(object) === stack.name;
    if (refused || (!ours && !taken.includes(key))) expect(after.get(key), `${key} is untouched`).toEqual(object);
    const survives = owns.includes(key) || forgotten.includes(key) || object.metadata.annotations?.[KEEP];
    if (survives) expect(after.get(key)?.metadata.uid, `${key} survives`).toBe(object.metadata.uid);
    else if (ours && !killed) expect(after.has(key), `${key} is deleted`).toBe(false);
    if (after.has(key)) expect(after.get(key).metadata.annotations?.foreign).toBe(object.metadata.annotations?.foreign);
  }
  const owned = ownedIn(after, stack);
  if (!killed) expect(owned).toEqual(owns);
  const [inFile, inCopy] = [stack.inFile(), await stack.inCopy()];
  // A refused run writes nothing, so it does not bring back an inventory that was lost.
  if (!(refused && !stack.inventoryPath())) expect(inFile).toEqual(expect.arrayContaining(owned));
  if (!(refused && inCopy.length === 0)) expect(inCopy).toEqual(expect.arrayContaining(owned));
  expect([...inFile, ...inCopy]).toEqual(expect.arrayContaining(owned));
  if (!killed && !refused && step.verb !== "forget")
    for (const key of owns)
      expect(valueOf(after.get(key))).toBe(
        `${(stack.manifests.get(key).data ?? stack.manifests.get(key).stringData).value}`,
      );
}

describe.concurrent("a random walk of two stacks in one namespace", () => {
  const seeds = Array.from({ length: LAST - FIRST + 1 }, (_, i) => FIRST + i);

  test.for(seeds)(
    "loses nothing foreign and leaves nothing untracked, with seed %i",
    { timeout: 600_000 },
    async (seed) => {
      const box = await site();
      const stackNamed = (name: string): Stack => ({
        ...stackIn(box, box.relay.kubeconfig, name),
        name,
        manifests: new Map(),
      });
      const stacks = { red: stackNamed("red"), blue: stackNamed("blue") };
      for (const [turn, drawn] of fc.sample(steps, { seed, numRuns: STEPS, unbiased: true }).entries()) {
        const stack = stacks[drawn.stack];
        const hasBoth = stack.inventoryPath() !== undefined && (await box.api.exists(stack.copy));
        const step = { ...drawn, loses: hasBoth ? drawn.loses : "" } as Step;
        await takeStep(box, step, stack, turn).catch((error) => {
          error.message = `Step ${turn}, ${JSON.stringify(step)}: ${error.message}`;
          throw error;
        });
      }

      for (const stack of Object.values(stacks)) {
        if (stack.inventoryPath() || (await box.api.exists(stack.copy)))
          expect(await stack.destroy()).toMatchObject({ code: 0 });
        expect([await stack.owned(), await box.api.exists(stack.copy)]).toEqual([[], false]);
      }
      const { metadata } = await box.api.get(`namespace/${box.namespace}`);
      expect([metadata.labels, metadata.annotations, metadata.deletionTimestamp]).toEqual([
        { "kubernetes.io/metadata.name": box.namespace },
        undefined,
        undefined,
      ]);
    },
  );
});
