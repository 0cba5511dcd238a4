import { advice, option, type Advice } from "../../model/advice.ts";
import { codeOf, Failure, messageOf } from "../../model/errors.ts";

export class ConnectionError extends Failure {
  constructor(
    /**
     * `unreachable`: no connection was made. `tls`: the handshake failed, and no retry can help.
     * `dropped` and `silent`: the connection broke or timed out, and the server may have carried out the request.
     */
    readonly kind: "unreachable" | "tls" | "dropped" | "silent",
    message: string,
    next: Advice,
  ) {
    super({ message, next });
  }
}

const CAUSES: Record<string, string> = {
  ECONNREFUSED: "the connection was refused",
  ECONNRESET: "the connection was closed",
  EPIPE: "the connection was closed",
  ENOTFOUND: "the name was not found",
  EAI_AGAIN: "the name could not be looked up",
  EHOSTUNREACH: "there is no route to it",
  ENETUNREACH: "there is no route to it",
  ETIMEDOUT: "the connection timed out",
};

export function connectionCauseOf(error: unknown): string {
  return CAUSES[codeOf(error) ?? ""] ?? messageOf(error).trim().replace(/\.$/, "");
}

export function unreachable(server: string, proxy: string | undefined, cause: string): ConnectionError {
  const route = proxy === undefined ? server : `${server} through the proxy ${proxy}`;
  const next =
    proxy === undefined
      ? "Check the address, that the cluster is up, and any VPN or firewall on the way."
      : "Check the proxy's address and credentials, or exempt the server with NO_PROXY.";
  return new ConnectionError("unreachable", `Cannot reach ${route}: ${cause}.`, next);
}

export function dropped(server: string, error: unknown): ConnectionError {
  const message = `The answer from ${server} broke off: ${connectionCauseOf(error)}.`;
  return new ConnectionError("dropped", message, "Check the network and the cluster's health, then run again.");
}

export function idleTimedOut(server: string, milliseconds: number): ConnectionError {
  const message = `${server} sent nothing for ${Math.round(milliseconds / 100) / 10} s.`;
  return new ConnectionError("silent", message, "Check the cluster's health and its webhooks, then run again.");
}

/** The error for a TLS failure that no retry can fix. Undefined for any other failure. */
export function tlsError(server: string, error: unknown, unverified: boolean): ConnectionError | undefined {
  const failure = (cause: string, next: Advice): ConnectionError =>
    new ConnectionError("tls", `Cannot connect securely to ${server}: ${cause}.`, next);
  const code = codeOf(error) ?? "";
  if (code === "ERR_TLS_CERT_ALTNAME_INVALID") {
    const names = connectionCauseOf(error).split("altnames: ").slice(1).join("altnames: ");
    return failure(
      `its certificate is for another name (${names})`,
      advice`Check the address, or give a name from the certificate with ${option("tls-server-name")}.`,
    );
  }
  if (code === "CERT_HAS_EXPIRED" || code === "CERT_NOT_YET_VALID")
    return failure(
      "its certificate is not valid at this time",
      "Check this machine's clock, or renew the certificate.",
    );
  if (unverified) {
    return failure(
      `its certificate is not signed by a trusted authority (${connectionCauseOf(error)})`,
      advice`If the cluster was made anew, refresh the state or kubeconfig. Otherwise give its CA with ${option("certificate-authority")}.`,
    );
  }
  if (/wrong version number|packet length too long/.test(messageOf(error)))
    return failure("it does not speak TLS", "Check the scheme and port of the address.");
  if (/alert (unknown ca|(\w+ )?certificate)/.test(messageOf(error)))
    return failure("it did not accept the client certificate", "Give a client certificate that this server trusts.");
  return undefined;
}
