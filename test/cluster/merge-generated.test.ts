import fc from "fast-check";
import { expect, it } from "vitest";
import { eventually, merged, type Json } from "../support/index.ts";
import { addForeign, deployments, services, tamper } from "../unit/merge/generate.ts";
import { comparable, drifted, mergeBox, pending, type MergeBox } from "./merge-support.ts";

// Set MERGE_SEED to look further afield.
const seed = Number(process.env.MERGE_SEED ?? 1);

const generation = (n: number): Json[] =>
  [
    ...fc.sample(deployments, { seed: seed * 10 + n, numRuns: 20, unbiased: true }),
    ...fc.sample(services, { seed: seed * 10 + n, numRuns: 10, unbiased: true }),
  ].map((object, i) => merged(object, { metadata: { name: `web-${i}` } }));

const interfere = (box: MergeBox, objects: Json[], n: number) =>
  Promise.all(
    objects.map((object, i) =>
      // The controller's own writes may come between the read and ours.
      eventually(async () => {
        const live = await box.api.get(object);
        if ((i + n) % 2 === 0) tamper(live);
        if ((i + n) % 3 !== 0) addForeign(live, i);
        return box.api.replace(live);
      }),
    ),
  );

const liveIn = async ({ api }: MergeBox) => [...(await api.list("deployment")), ...(await api.list("service"))];

it("leaves generated Deployments and Services as kubectl does, through changes and others' edits", async () => {
  const [ours, theirs] = [await mergeBox(), await mergeBox()];
  for (const n of [0, 1, 2]) {
    const objects = generation(n);
    if (n > 0) await Promise.all([interfere(ours, objects, n), interfere(theirs, objects, n)]);
    await Promise.all([ours.apply(objects), theirs.kubectlApply(objects)]);
    const [found, expected] = [await liveIn(ours), await liveIn(theirs)];
    expect(found).toHaveLength(objects.length);
    found.forEach((object, i) => expect(comparable(object), `round ${n}`).toEqual(comparable(expected[i])));
  }
  const [plan, status] = await Promise.all([ours.plan(), ours.status()]);
  expect(pending(plan)).toEqual([]);
  expect(drifted(status)).toEqual({});
});
