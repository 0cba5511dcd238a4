// `tfk8s external`: the program of a data "external" block.
import { chooseAccess } from "../../command/access.ts";
import { problemsWhile } from "../../command/lifetime.ts";
import type { Access } from "../../model/access.ts";
import { isPending } from "../../model/change.ts";
import { Failure } from "../../model/errors.ts";
import { objectAt, stringAt, type JsonObject } from "../../model/json.ts";
import type { Report } from "../../model/result.ts";
import { summaryText, tally } from "../../report/changes.ts";
import { readTerraform } from "../../sources/tfstate/read.ts";
import { accessOf } from "../access.ts";
import { inTerraformWords } from "../advice.ts";
import { requestOf, type Request } from "../request.ts";
import { answer, readQuery } from "./answer.ts";
import { CONNECTION_KEYS, fieldsOf, variablesIn } from "./query.ts";
import { manifestsOf, openStack, succeeded, type Session } from "./session.ts";

type Action = (session: Session, access: Access) => Promise<Report>;

const RECENT = 5 * 60 * 1000;

export async function run(): Promise<number> {
  let result: Record<string, string> = {};
  let request: Partial<Request> = {};
  const problems = await problemsWhile(async (lifetime) => {
    const fields = fieldsOf(await readQuery());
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

const planning: Action = async (session, access) => {
  const { stack, operation } = await openStack(session, access);
  return stack.plan((cluster) => manifestsOf(session, cluster), session.request.options, operation);
};

const applying: Action = async (session, access) => {
  const { stack, operation } = await openStack(session, access);
  return stack.apply((cluster) => manifestsOf(session, cluster), session.request.options, operation);
};

const reading: Action = async (session, access) => {
  const { name, sources, options } = session.request;
  if (options.reads.length === 0)
    throw new Failure({
      message: "There is nothing to read.",
      next: 'Add read = jsonencode({ address = "service/web:{.spec.clusterIP}" }).',
    });
  // A stack only helps to find objects outside the namespace, so reading does without one.
  const request = { ...session.request, name: name ?? (sources ? undefined : "none") };
  const { stack, operation } = await openStack({ ...session, request }, access);
  return stack.read(options, operation);
};

function actionOf(fields: JsonObject): Action {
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

/** As on the command line, a state supplies the cluster unless the query names one, and a token alone replaces the identity. */
function accessFor(session: Session, fields: JsonObject): Promise<Access> {
  const { terraform } = session;
  const named = Object.keys(CONNECTION_KEYS).some((key) => key !== "token" && fields[key] !== undefined);
  if (named || !terraform) return accessOf(session, fields, "the query");
  return chooseAccess(
    { cluster: stringAt(fields, "cluster"), token: session.env.TFK8S_TOKEN || stringAt(fields, "token") },
    terraform,
    session,
  );
}
