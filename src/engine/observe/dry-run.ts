// Sends server-side dry runs, and classifies the server's rejections.
import { ApiError, hasStatus, isDenial, isTransient } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { explain, immutableFields, withoutValue } from "../../kube/explain.ts";
import { createObject, patchObject } from "../../kube/objects.ts";
import { objectToCreate } from "../../merge/apply.ts";
import { readLastApplied } from "../../merge/last-applied.ts";
import { sharingWith } from "../../merge/values.ts";
import { mergePatch, wirePatch, withPatchedPlaces } from "../../merge/wire-patch.ts";
import type { Problem } from "../../model/errors.ts";
import type { Json } from "../../model/json.ts";
import { isSecret } from "../../model/kinds.ts";
import { versionOf } from "../../model/object.ts";
import type { DryRunResult, Rejection } from "../../model/observation.ts";
import type { Step } from "../../model/plan.ts";
import type { Stack } from "../../model/stack.ts";
import type { Redactor } from "../../redact/redactor.ts";
import { callsForReplacement, type DryRunRequest } from "../plan/dry-runs.ts";
import { addressesOf, withoutAddresses } from "../plan/node-ports.ts";
import { replaceableProblem } from "../plan/replace.ts";
import { redactorFor, rememberLiveSecrets } from "./live-secrets.ts";

/** Dry-runs a step's write. Returns the object that the server would store, or the server's rejection. */
export async function dryRun(client: Client, stack: Stack, request: DryRunRequest): Promise<DryRunResult> {
  const { step, freed, standIn } = request;
  const { item, live } = step;
  // Even a write that is accepted can draw a warning that quotes the old values.
  if (live) rememberLiveSecrets(live, item.manifest, client.operation.redactor);
  const redactor = (): Redactor => redactorFor(step, client.operation.redactor);
  const desired = withoutAddresses(request.desired, freed);
  // This run may be the one that repairs a webhook that is down, so errors are retried only briefly.
  const options = { dryRun: true, about: standIn === undefined ? item.id : undefined, brief: true, redactor };
  if (step.action === "replace")
    return (
      (await dryRunReplacement(client, stack, step, { brief: true, freed })) ?? { verdict: "accepted", object: desired }
    );
  try {
    if (!live) {
      const object = { ...desired, metadata: { ...desired.metadata, ...(standIn && { namespace: standIn }) } };
      return { verdict: "accepted", object: await createObject(client, item.resource, object, options) };
    }
    const answer = await patchObject(client, item.resource, item.id, wirePatch(live, desired), options);
    // If someone else has written the object since it was read, only the patched fields are taken from the response.
    const isCurrent = versionOf(answer) === versionOf(live);
    return {
      verdict: "accepted",
      object: isCurrent
        ? sharingWith(desired, answer)
        : withPatchedPlaces(live, mergePatch(live, desired) ?? {}, answer),
    };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const rejection = rejectionOf(error, step);
    if (!callsForReplacement(step, rejection)) return withReplaceAdvice(client, stack, step, rejection, freed);
    return { ...rejection, replacement: await dryRunReplacement(client, stack, step, { brief: true, freed }) };
  }
}

/**
 * Advises `--replace` if the server would accept the object as a new one. A rejection for an immutable field already
 * does.
 */
export async function withReplaceAdvice(
  client: Client,
  stack: Stack,
  step: Step,
  rejection: Rejection,
  freed: Json[] = [],
): Promise<Rejection> {
  const flagged = { ...step, item: { ...step.item, replace: true } };
  const isAsked = step.item.replace || step.action === "replace";
  if (isAsked || rejection.fields || !callsForReplacement(flagged, rejection)) return rejection;
  if (await dryRunReplacement(client, stack, step, { brief: true, freed })) return rejection;
  return { ...rejection, problem: replaceableProblem(step, rejection.problem) };
}

/**
 * Dry-runs creating the step's object, and returns the rejection if there is one. AlreadyExists counts as acceptance,
 * because the server checks the name last.
 */
export async function dryRunReplacement(
  client: Client,
  stack: Stack,
  step: Step,
  { brief = false, freed = [] }: { brief?: boolean; freed?: Json[] } = {},
): Promise<Rejection | undefined> {
  const { id, resource, manifest } = step.item;
  const object = withoutAddresses(objectToCreate(manifest, stack), [...addressesOf(step.live), ...freed]);
  try {
    await createObject(client, resource, object, { dryRun: true, about: id, brief });
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.reason === "AlreadyExists" ? undefined : rejectionOf(error, { ...step, action: "create" });
  }
}

/** Classifies the server's rejection of a write or of its dry run. */
export function rejectionOf(error: ApiError, step: Step): Rejection {
  const problem = explainFor(error, step);
  const message = error.serverMessage;
  // The message of a 422 quotes the object's values. They are left out, so that no value is mistaken for the server's
  // wording.
  const causes = error.status === 422 && !isDenial(error) ? error.causes : [];
  const serverText = causes.map((cause) => `${cause.field}: ${withoutValue(cause, true)}`).join(" ") || message;
  const rejection = (verdict: Rejection["verdict"]): Rejection => ({ verdict, problem, serverText });
  if (isDenial(error)) return rejection("denied");
  const fields = step.action === "create" ? [] : immutableFields(error);
  if (fields.length > 0) return { ...rejection("immutable"), fields };
  if (hasStatus(error, 400, 413, 422) && !/does not support dry run/.test(message)) return rejection("invalid");
  if (error.status === 403 && / cannot \w+ resource /.test(message)) return rejection("unauthorized");
  // Binding a Role that does not exist is a 404, except for a user who may bind any Role.
  const lacksRole =
    error.status === 404 && /^(cluster)?role/.test(error.subject.plural) && step.item.id.kind.endsWith("Binding");
  const isForbidden = error.status === 403 && error.reason !== "" && !isTransient(error);
  return rejection(lacksRole || isForbidden ? "forbidden" : "inconclusive");
}

function explainFor(error: ApiError, { item, live }: Step): Problem {
  if (live) rememberLiveSecrets(live, item.manifest, error.redactor);
  const holdsSecrets =
    isSecret(item.id) || item.manifest.sensitive.length > 0 || Boolean(live && readLastApplied(live)?.sensitive.length);
  return explain(error, { object: item.id, source: item.manifest.source, holdsSecrets });
}
