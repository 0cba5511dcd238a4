import { Failure, type Problem } from "../model/errors.ts";
import { truncated } from "../model/text.ts";
import { MASK } from "../redact/redactor.ts";
import { ApiError, isConflict, isDenial, isNamespaceGone, isTooLarge, isTransient, type Cause } from "./api-error.ts";

export interface RefusedObject extends Pick<Problem, "object" | "source"> {
  /** The object holds secrets, so no value that the server quotes may be shown. */
  holdsSecrets?: boolean;
}

const IMMUTABLE =
  /is immutable|may not change once set|updates to .* are forbidden|cannot change roleRef|can not be less than|pod updates may not|may not be changed/;
const LONGEST_VALUE = 80;
const LONGEST_MESSAGE = 1500;

/** The fields that the server will not change on an existing object. */
export function immutableFields(error: ApiError): string[] {
  if (error.status !== 422) return [];
  // Drop the quoted value first. It is the user's text, and could contain the phrases that `IMMUTABLE` looks for.
  const causes = error.causes.filter((cause) => IMMUTABLE.test(withoutValue(cause, true)));
  return [...new Set(causes.map((cause) => error.redactor.redact(cause.field)))];
}

/** Puts a refusal by the server into words that are safe to print. */
export function explain(error: ApiError, { holdsSecrets = false, ...subject }: RefusedObject = {}): Problem {
  if (error.status === 422 && error.causes.length > 0 && !isDenial(error)) {
    const details = error.causes.map((cause) => {
      const field = cause.field === "patch" || cause.field === "<nil>" ? "" : `${cause.field}: `;
      return safe(field + withoutValue(cause, holdsSecrets), error);
    });
    return { ...subject, message: "The server finds it invalid:", details, next: "Correct the manifest." };
  }
  const said =
    error.reason === "" && error.serverMessage.startsWith("<") ? "a web page" : safe(error.serverMessage, error);
  if (isDenial(error))
    return {
      ...subject,
      message: `An admission check refused it: ${said}`,
      next: "Change the manifest, or ask the owner of that check.",
    };
  if (isConflict(error) && error.reason !== "AlreadyExists") {
    const next = "Find what else writes to it. To leave a field to that, name the field in tfk8s.io/ignore.";
    return { ...subject, message: "Something else keeps changing it, so the write never got through.", next };
  }
  if (isTooLarge(error))
    return {
      ...subject,
      message: `It is too large for the cluster to store: ${said}`,
      next: "Split it, or move its data to a volume or an image. etcd takes 1.5 MiB an object by default, annotations and managed fields included.",
    };
  const message = `The server answered ${error.status}: ${said}`;
  if (isTransient(error))
    return { ...subject, message, next: "Run again once the server, or the webhook it calls, has recovered." };
  if (error.status === 404 && isNamespaceGone(error))
    return { ...subject, message, next: "Create the namespace and run again." };
  if (error.status === 403 && / cannot \w+ /.test(said))
    return { ...subject, message, next: "Use credentials that have this right." };
  return {
    ...subject,
    message,
    next: error.status === 400 ? "Correct the manifest." : "Remove the cause and run again.",
  };
}

/** The problems of an ApiError or a Failure. Any other error is rethrown. */
export function problemsOf(error: unknown, subject?: RefusedObject): Problem[] {
  if (error instanceof ApiError) return [explain(error, subject)];
  if (error instanceof Failure) return error.problems;
  throw error;
}

function safe(text: string, { redactor }: ApiError): string {
  // Redacted first: a secret that was cut in half would no longer be recognised.
  return truncated(redactor.redact(text), LONGEST_MESSAGE);
}

/**
 * A cause's message without the rejected value, if that is long or secret. For a patch, the value is the whole object,
 * including live Secret data.
 */
export function withoutValue({ field, message }: Cause, holdsSecrets: boolean): string {
  // Further lines are a diff of the old and the new object.
  const [line = ""] = message.split("\n");
  const lead = /^(Invalid value|Unsupported value|Duplicate value|Not found): /.exec(line)?.[0];
  if (lead === undefined) return line;
  const length = valueLength(line.slice(lead.length));
  const rest = line.slice(lead.length + length);
  if (field === "patch" || length > LONGEST_VALUE) return rest.replace(/^: /, "") || lead.slice(0, -2);
  return holdsSecrets ? `${lead}${MASK}${rest}` : line;
}

/** The value ends at the first colon that stands outside quotes and brackets. */
function valueLength(text: string): number {
  let depth = 0;
  let quoted = false;
  for (let i = 0; i < text.length; i++) {
    const sign = text.charAt(i);
    if (sign === '"') quoted = !quoted;
    else if (quoted) i += sign === "\\" ? 1 : 0;
    else if ("{[(".includes(sign)) depth++;
    else if ("}])".includes(sign)) depth--;
    else if (depth === 0 && text.startsWith(": ", i)) return i;
  }
  return text.length;
}
