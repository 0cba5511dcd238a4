import { mergePatch } from "../../merge/wire-patch.ts";
import { groupBy } from "../../model/collections.ts";
import type { DesiredObject } from "../../model/desired.ts";
import { slowDigest } from "../../model/digest.ts";
import { Failure } from "../../model/errors.ts";
import { at, isObject, numberAt, stringAt, tryParseJson, type Json } from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, keyOf, uidOf, versionOf, type KubeObject } from "../../model/object.ts";
import type { Plan } from "../../model/plan.ts";
import type { Stack } from "../../model/stack.ts";
import { pinnedIn } from "./policy.ts";

const VERSION = 3;

export interface PlanToSave {
  server: string;
  stack: Stack;
  items: DesiredObject[];
  plan: Plan;
}

/** A saved plan holds no manifest and no value, only digests that are salted and slow to compute. */
export async function formatSavedPlan(planned: PlanToSave, salt: string): Promise<string> {
  const { server, stack } = planned;
  const [manifests, changes] = await Promise.all([manifestsDigest(planned, salt), changesDigest(planned, salt)]);
  return `${JSON.stringify({ version: VERSION, server, stack, salt, manifests, changes }, null, 2)}\n`;
}

export async function checkSavedPlan(text: string, file: string, planned: PlanToSave): Promise<void> {
  const saved = tryParseJson(text);
  const refuse = (message: string): Failure =>
    new Failure({ source: { file }, message, next: "Run tfk8s plan again with --out, and review the new plan." });
  const salt = stringAt(saved, "salt");
  if (salt === undefined || numberAt(saved, "version") !== VERSION)
    throw refuse("It is not a plan that this version of tfk8s saved.");
  const [server, name, namespace] = [
    stringAt(saved, "server"),
    stringAt(saved, "stack", "name"),
    stringAt(saved, "stack", "namespace"),
  ];
  if (server !== planned.server) throw refuse(`The plan was made for the server ${server}, not ${planned.server}.`);
  if (name !== planned.stack.name || namespace !== planned.stack.namespace)
    throw refuse(`The plan was made for the stack ${name} in namespace ${namespace}.`);
  if (stringAt(saved, "manifests") !== (await manifestsDigest(planned, salt)))
    throw refuse("The manifests, or the values in them, have changed since the plan was made.");
  if (stringAt(saved, "changes") !== (await changesDigest(planned, salt)))
    throw refuse("The pending changes differ from the plan's: the cluster has changed since, or the flags have.");
}

/** A chart generates other values for the apply than for the plan, names among them, so those are left out. */
function withoutGenerated({ object, generated }: Manifest): KubeObject {
  if (!generated) return object;
  const copy = structuredClone(object);
  for (const position of generated) {
    const [holder, last = ""] = [at(copy, ...position.slice(0, -1)), position.at(-1)];
    if (Array.isArray(holder)) holder[Number(last)] = null;
    else if (isObject(holder)) delete holder[last];
  }
  return copy;
}

/** A key that is the same in the plan and the apply, even if the chart generates the name. */
function lastingKey(item: DesiredObject): string {
  const { id, manifest } = item;
  const isGenerated = manifest.generated?.some((position) => position.join() === "metadata,name");
  return [
    keyOf({ ...id, name: isGenerated ? manifest.source.file : id.name }),
    ...(item.role === "hook" ? item.events : []),
  ].join(" ");
}

/** Where a chart generates values, the object has to be the very one that was planned on. */
function writeOf({ manifest }: DesiredObject, live: KubeObject, desired: KubeObject): Json[] {
  if (manifest.generated) return [live.metadata.generation ?? versionOf(live)];
  return [mergePatch(live, desired) ?? null, mergePatch(desired, live) ?? null];
}

function manifestsDigest({ items }: PlanToSave, salt: string): Promise<string> {
  const groups = [...groupBy(items, lastingKey)].map(([key, group]): [string, Json] => [
    key,
    group.map(({ manifest }) => withoutGenerated(manifest)),
  ]);
  return slowDigest(Object.fromEntries(groups), salt);
}

function changesDigest({ plan }: PlanToSave, salt: string): Promise<string> {
  const steps = plan.steps
    .filter(({ action }) => action !== "unchanged")
    .map(({ item, action, live, desired, impact }): [string, Json] => [
      lastingKey(item),
      [action, pinnedIn(item.id, impact), live && desired ? [uidOf(live), ...writeOf(item, live, desired)] : null],
    ]);
  const removals = plan.removals
    .filter(({ action }) => action !== "untrack")
    .map(({ key, entry, action, live, impact }): [string, Json] => [
      key,
      [action, uidOf(live ?? {}), pinnedIn(entry.id, impact)],
    ]);
  const hooks = [...plan.hooks.steps, ...plan.hooks.recorded.map((step) => ({ ...step, event: undefined }))].map(
    ({ item, event, live, impact }): [string, Json] => [
      `${event}: ${lastingKey(item)}`,
      [uidOf(live ?? {}), pinnedIn(item.id, impact)],
    ],
  );
  const records = plan.releases.flatMap(({ records }) =>
    records.map((one): [string, Json] => [keyOf(idOf(one)), uidOf(one)]),
  );
  return slowDigest(Object.fromEntries([...steps, ...removals, ...hooks, ...records]), salt);
}
