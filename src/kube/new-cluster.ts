import { hasStatus, type ApiError } from "./api-error.ts";
import { Unauthorized } from "./auth/authenticator.ts";
import { ConnectionError } from "./transport.ts";

const GRACE_PERIOD = 120_000;

// Any authenticated user may read discovery, so only a read of objects shows that the user's RBAC rights are in effect.
const OBJECTS = /^\/(api|apis\/[^/]+)\/[^/]+\/[^/]/;

/** The time that a cluster made seconds ago gets to come up. All operations on one connection share it. */
export interface WarmUp {
  /** When it ends, in epoch milliseconds. It starts with the first request. */
  until?: number;
}

/** The time until which a request is retried after an error that `isLag` accepts. */
export function warmUpDeadline(warmUp: WarmUp | undefined, now: number): number {
  return warmUp ? (warmUp.until ??= now + GRACE_PERIOD) : 0;
}

/** Ends the warm-up once the server lets this user read an object, or says that there is none. */
export function noteAnswer(warmUp: WarmUp | undefined, method: string, path: string, answer: ApiError | "ok"): void {
  if (warmUp && method === "GET" && OBJECTS.test(path) && (answer === "ok" || answer.reason === "NotFound"))
    warmUp.until = 0;
}

/**
 * True for an error that a new cluster gives for a while. On EKS, the DNS name, the listener, the IAM mapping and its
 * rights all lag behind the cluster.
 */
export function isLag(error: unknown): boolean {
  return (
    error instanceof Unauthorized ||
    hasStatus(error, 403) ||
    (error instanceof ConnectionError && error.kind === "unreachable")
  );
}
