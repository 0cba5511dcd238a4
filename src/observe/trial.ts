import { ApiError, hasStatus, isDenial } from "../kube/api-error.ts";
import type { Client } from "../kube/client.ts";
import { explain, immutableFields } from "../kube/explain.ts";
import { createObject, patchObject } from "../kube/objects.ts";
import { objectToCreate } from "../merge/apply.ts";
import { readRecord } from "../merge/record.ts";
import { rememberLiveSecrets } from "../merge/view.ts";
import { mergePatch } from "../merge/wire-patch.ts";
import type { Problem } from "../model/errors.ts";
import { at, listAt, stringsAt } from "../model/json.ts";
import { isSecret } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import type { Trial } from "../model/observation.ts";
import type { Step } from "../model/plan.ts";
import type { Stack } from "../model/stack.ts";
import { BRIEF_PATIENCE } from "./sight.ts";

/** Asks the server what it would make of a step's write. */
export async function dryRun(client: Client, stack: Stack, step: Step, wanted: KubeObject): Promise<Trial> {
  const { item, live } = step;
  // A webhook that is down may be the very thing that this run repairs, so it is not waited for.
  const options = { dryRun: true, about: item.id, retryUntil: Math.min(Date.now() + BRIEF_PATIENCE, client.deadline) };
  try {
    const object = live
      ? await patchObject(client, item.resource, item.id, mergePatch(live, wanted) ?? {}, options)
      : await createObject(client, item.resource, wanted, options);
    return { verdict: "accepted", object };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const refusal = refusalOf(error, step);
    if (refusal.verdict !== "immutable" || !live || step.shared) return refusal;
    const replacement = await createObject(client, item.resource, objectToCreate(item.manifest, stack), options).then(
      () => undefined,
      (error: unknown) => whyNotReplaceable(error, step, live),
    );
    return { ...refusal, replacement };
  }
}

/** Sorts the server's refusal of a write, real or dry. */
export function refusalOf(error: ApiError, step: Step): Exclude<Trial, { verdict: "accepted" }> {
  const problem = explainFor(error, step);
  if (isDenial(error)) return { verdict: "denied", problem };
  const fields = step.live ? immutableFields(error) : [];
  if (fields.length > 0) return { verdict: "immutable", fields, problem };
  if (hasStatus(error, 400, 413, 422) && !/does not support dry run/.test(error.serverMessage))
    return { verdict: "invalid", problem };
  return { verdict: error.status === 403 ? "forbidden" : "inconclusive", problem };
}

function explainFor(error: ApiError, { item, live }: Step): Problem {
  if (live) rememberLiveSecrets(live, item.manifest);
  const secretive =
    isSecret(item.id) || item.manifest.sensitive.length > 0 || Boolean(live && readRecord(live)?.sensitive.length);
  return explain(error, { object: item.id, source: item.manifest.source, secretive });
}

/** The name is taken, and so are the old Service's own address and node ports. Any other objection stands. */
function whyNotReplaceable(error: unknown, step: Step, live: KubeObject): Problem | undefined {
  if (!(error instanceof ApiError)) throw error;
  if (error.reason === "AlreadyExists") return undefined;
  const held = [
    ...stringsAt(live, "spec", "clusterIPs"),
    ...listAt(live, "spec", "ports").map((port) => at(port, "nodePort")),
  ];
  const isOwn = (message: string): boolean =>
    message.includes("already allocated") &&
    message.split(/[^\d.]+/).some((word) => held.includes(word) || held.includes(Number(word)));
  return error.causes.length > 0 && error.causes.every(({ message }) => isOwn(message))
    ? undefined
    : explainFor(error, step);
}
