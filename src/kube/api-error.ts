import { listAt, stringAt, tryParseJson } from "../model/json.ts";
import type { ObjectId } from "../model/object.ts";
import type { Redactor } from "../redact/redactor.ts";

export interface Cause {
  reason: string;
  field: string;
  message: string;
}

/** A refusal by the server, or by something in front of it. Its texts may echo secrets: show them through `explain`. */
export class ApiError extends Error {
  /** Empty when the answer was not a Kubernetes Status, as with a proxy's 404. */
  readonly reason: string;
  /** The plural and name of what the server blames, which for a create can be the Namespace. */
  readonly subject: { plural: string; name: string };
  readonly causes: Cause[];
  readonly serverMessage: string;

  constructor(
    readonly status: number,
    body: string,
    /** The redactor of the operation that sent the request. */
    readonly redactor: Redactor,
  ) {
    super(`The server answered ${status}.`);
    const parsed = tryParseJson(body);
    const answer = stringAt(parsed, "kind") === "Status" ? parsed : undefined;
    this.reason = stringAt(answer, "reason") ?? "";
    this.serverMessage = stringAt(answer, "message") ?? body.trim();
    this.subject = {
      plural: stringAt(answer, "details", "kind") ?? "",
      name: stringAt(answer, "details", "name") ?? "",
    };
    this.causes = listAt(answer, "details", "causes").map((cause) => ({
      reason: stringAt(cause, "reason") ?? "",
      field: stringAt(cause, "field") ?? "",
      message: stringAt(cause, "message") ?? "",
    }));
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** True only when the API server itself says that this very object does not exist. */
export function isNotFound(error: unknown, name: string): boolean {
  return hasStatus(error, 404) && error.reason === "NotFound" && error.subject.name === name && !isDenial(error);
}

/** The object is not as it was read, or exists already. */
export function isConflict(error: unknown): boolean {
  return hasStatus(error, 409) && !isDenial(error);
}

/** A create was refused because its namespace is missing or is being deleted. */
export function isNamespaceGone(error: ApiError): boolean {
  if (error.status === 404) return error.subject.plural === "namespaces";
  return error.causes.some(({ reason }) => reason === "NamespaceTerminating");
}

// Anchored, since a message may go on to quote the user's own text.
const DENIAL =
  /^(admission webhook "[^"]*" denied the request|\S+( "[^"]*")? is forbidden: ValidatingAdmissionPolicy '.*? denied request)/;

/**
 * True if an admission webhook or policy denied the request. It may use any status code, so only the message shows
 * this.
 */
export function isDenial(error: ApiError): boolean {
  return DENIAL.test(error.serverMessage);
}

export interface FailedWebhook {
  /** As in "the webhook NAME". */
  name: string;
  /** Absent if the webhook is called by a URL. */
  service?: ObjectId;
  /** Why the call failed. Not masked. */
  cause: string;
}

/** The admission or conversion webhook that the server could not call, if that is what the error says. */
export function failedWebhookIn({ status, serverMessage }: ApiError): FailedWebhook | undefined {
  const [, admission, conversion, rest = ""] =
    /(?:failed calling webhook "([^"]+)"|conversion webhook (for \S+, Kind=\w+) failed): (.*)/s.exec(serverMessage) ??
    [];
  const name = admission ?? conversion;
  if (name === undefined || status < 500) return undefined;
  const [, service, namespace = ""] = /"https:\/\/([\w-]+)\.([\w-]+)\.svc:/.exec(rest) ?? [];
  return {
    name,
    service: service === undefined ? undefined : { group: "", kind: "Service", namespace, name: service },
    cause: rest.replace(/^(failed to call webhook: )?(Post "[^"]*": )?/, ""),
  };
}

/** etcd's refusal, and that of the server's client for etcd, both come with the status 500. */
export function isTooLarge(error: ApiError): boolean {
  const fromEtcd =
    /^(etcdserver: request is too large|rpc error: code = ResourceExhausted desc = .*message larger than max)/;
  return !isDenial(error) && (error.status === 413 || (error.status === 500 && fromEtcd.test(error.serverMessage)));
}

/** Whether the same request may succeed a little later. */
export function isTransient(error: ApiError): boolean {
  if (isDenial(error) || isTooLarge(error)) return false;
  // A 404 that names nothing comes from a proxy, or from a server that does not serve a new CRD yet.
  if (error.status === 404) return error.subject.name === "";
  // Controllers create the default ServiceAccount and a quota's status shortly after the Namespace or quota itself.
  if (error.status === 403)
    return /serviceaccount "default" not found|status unknown for quota/.test(error.serverMessage);
  return error.status === 408 || error.status === 429 || (error.status >= 500 && error.status !== 501);
}
