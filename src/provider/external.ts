// `tfk8s external`: the program of a data "external" block.
import { chooseAccess } from "../command/access.ts";
import { problemsWhile, type Lifetime } from "../command/lifetime.ts";
import { connectFor, operationOf } from "../command/options.ts";
import type { StackClient } from "../engine/cluster.ts";
import type { OperationOptions } from "../engine/operation.ts";
import type { Access } from "../model/access.ts";
import { isPending } from "../model/change.ts";
import type { ClusterView } from "../model/cluster-view.ts";
import { Failure } from "../model/errors.ts";
import { objectAt, stringAt, type JsonObject } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import type { Report } from "../model/result.ts";
import type { Value } from "../model/values.ts";
import { summaryText, tally } from "../report/changes.ts";
import { loadManifests } from "../sources/manifests/load.ts";
import type { Sources } from "../sources/manifests/sources.ts";
import { defaultStackName } from "../sources/manifests/stack-name.ts";
import type { TerraformData } from "../sources/tfstate/data.ts";
import { readTerraform } from "../sources/tfstate/read.ts";
import { accessOf } from "./connection.ts";
import { answer, CONNECTION_KEYS, queryFields, readQuery, variablesIn } from "./external-query.ts";
import { scopeOf } from "./inputs.ts";
import { inTerraformWords, NO_MANIFESTS, requestOf, type StackRequest } from "./request.ts";

type ExternalAction = (session: ExternalSession, access: Access) => Promise<Report>;

const RECENT = 5 * 60 * 1000;

export async function run(): Promise<number> {
  let result: Record<string, string> = {};
  let request: Partial<StackRequest> = {};
  const problems = await problemsWhile(async (lifetime) => {
    const fields = queryFields(await readQuery());
    const action = actionOf(fields);
    const names = readNames(fields);
    const state = stringAt(fields, "from_tfstate");
    if (state === "")
      throw new Failure({ message: "The query's from_tfstate is empty.", next: "Give it a path, or leave it out." });
    const terraform = state === undefined ? undefined : await readTerraform(state, lifetime);
    const session = {
      ...lifetime,
      request: requestOf({ ...fields, show_chart_values: true }),
      vars: variablesIn(fields, lifetime.redactor),
      terraform,
    };
    request = session.request;

    const { changes, values, notes } = await succeeded(action(session, await accessFor(session, fields)));
    const summary = action === applying && changes.some(isPending) ? tally(changes, "past") : summaryText(changes);
    result = {
      changed: String(changes.some(isPending)),
      summary,
      ...(session.request.sources?.chart && { notes: notes ?? "" }),
      ...Object.fromEntries(names.map((name) => [name, ""])),
      ...values,
    };
  });
  return answer(result, inTerraformWords(problems, request, "query"));
}

const planning: ExternalAction = async (session, access) => {
  const { stack, operation } = await openStack(session, access);
  return stack.plan((cluster) => loadQueryManifests(session, cluster), session.request.options, operation);
};

const applying: ExternalAction = async (session, access) => {
  const { stack, operation } = await openStack(session, access);
  return stack.apply((cluster) => loadQueryManifests(session, cluster), session.request.options, operation);
};

const reading: ExternalAction = async (session, access) => {
  const { name, sources, options } = session.request;
  if (options.reads.length === 0)
    throw new Failure({
      message: "There is nothing to read.",
      next: 'Add read = jsonencode({ address = "service/web:{.spec.clusterIP}" }).',
    });
  // A stack name only helps to find objects in other namespaces, so a read works without one.
  const request = { ...session.request, name: name ?? (sources ? undefined : "none") };
  const { stack, operation } = await openStack({ ...session, request }, access);
  return stack.read(options, operation);
};

function actionOf(fields: JsonObject): ExternalAction {
  const name = stringAt(fields, "action") ?? "plan";
  if (name === "plan") return planning;
  if (name === "read") return reading;
  if (name !== "apply")
    throw new Failure({
      message: `There is no action "${name}".`,
      next: "Use plan, read or apply. To destroy with Terraform, use the provider.",
    });
  if (Math.abs(Date.now() - Date.parse(stringAt(fields, "at") ?? "")) <= RECENT) return applying;
  throw new Failure({
    message: 'Terraform reads data sources during plan, so action = "apply" would change the cluster in a plan.',
    next: "Write at = timestamp() in the query itself, which puts the read off until apply. The time must be within 5 minutes of now.",
  });
}

function readNames(fields: JsonObject): string[] {
  const names = Object.keys(objectAt(fields, "read"));
  const taken = names.find((name) => name === "changed" || name === "summary");
  if (taken)
    throw new Failure({
      message: `The result has its own "${taken}", so read cannot use that name.`,
      next: "Rename it.",
    });
  return names;
}

/**
 * As on the command line, Terraform's state supplies the cluster unless the query names one. A token alone replaces
 * only the credentials.
 */
function accessFor(session: ExternalSession, fields: JsonObject): Promise<Access> {
  const { terraform } = session;
  const named = Object.keys(CONNECTION_KEYS).some((key) => key !== "token" && fields[key] !== undefined);
  if (named || !terraform) return accessOf(session, fields, "the query");
  return chooseAccess(
    { cluster: stringAt(fields, "cluster"), token: session.env.TFK8S_TOKEN || stringAt(fields, "token") },
    terraform,
    session,
  );
}

/** The context of one running query. */
export interface ExternalSession extends Lifetime {
  request: StackRequest;
  vars: Map<string, Value>;
  terraform?: TerraformData;
}

/** Opens the stack with no inventory file, since Terraform's runners keep no files between runs. */
export async function openStack(
  session: ExternalSession,
  access: Access,
): Promise<{ stack: StackClient; operation: OperationOptions }> {
  const { request, terraform } = session;
  const name =
    request.name ?? (await defaultStackName(querySources(request), terraform?.workspace ?? "default", session.cwd));
  const stack = connectFor(session, access, { mayBeNew: true }).stack({
    name,
    derivation: request.name === undefined ? terraform?.derivation : undefined,
    namespace: request.namespace ?? access.namespace ?? "default",
  });
  return { stack, operation: operationOf(session, request, () => undefined) };
}

/** Throws the problems of a report that has any. */
export async function succeeded<T extends Report>(reporting: Promise<T>): Promise<T> {
  const report = await reporting;
  if (report.problems.length > 0) throw new Failure(report.problems);
  return report;
}

function querySources({ sources }: StackRequest): Sources {
  if (sources) return sources;
  throw new Failure(NO_MANIFESTS);
}

export async function loadQueryManifests(session: ExternalSession, cluster: ClusterView): Promise<Manifest[]> {
  const { request, terraform } = session;
  const scope = await scopeOf(session.vars, session, terraform?.outputs);
  return loadManifests(querySources(request), scope, session, cluster);
}
