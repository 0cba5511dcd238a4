import { textAt } from "../../kube/auth/kubeconfig.ts";
import { hasCredentials, redactIdentity, toPem, toServerUrl } from "../../kube/auth/settings.ts";
import type { Access, Identity } from "../../model/access.ts";
import { Failure } from "../../model/errors.ts";
import type { HostContext } from "../../system/host.ts";
import { tokenExpiry } from "./clouds.ts";
import type { Description } from "./description.ts";
import { accessFromEmbedded, kubeconfigIn } from "./embedded.ts";

/** A resource or output that describes a cluster. One cluster often has several. */
export interface Candidate {
  /** A resource's address, or `output.NAME`. */
  address: string;
  name?: string;
  id?: string;
  /** Absent when there is no server address. */
  access?: Access;
  needsCa: boolean;
  /** Its plugin is from a kubeconfig, which may name a role or profile that a derived one lacks. */
  hasExec?: boolean;
  /** Why its kubeconfig cannot be used. */
  failure?: Failure;
  advice?: string;
  /** The same cluster at its other addresses. */
  alternatives: Candidate[];
}

/** The candidate at each of its addresses. */
export function endpointsOf(candidate: Candidate): Candidate[] {
  return [candidate, ...candidate.alternatives];
}

export function isUsable({ access, needsCa }: Candidate): boolean {
  return access !== undefined && !needsCa && hasCredentials(access.identity);
}

export async function candidateOf(
  description: Description,
  address: string,
  file: string,
  host: HostContext,
): Promise<Candidate> {
  const { name, id, advice, tlsServerName, proxyUrl } = description;
  const plugin = typeof description.plugin === "function" ? description.plugin(host.env) : description.plugin;
  const others = (description.alternatives ?? []).filter((other) => other.host);
  const origin = `${file} (${address})`;
  const pem = (text: string | undefined): string | undefined => text && toPem(text);
  const identity: Identity = {
    token: description.token,
    tokenExpiresAt: Date.parse(description.expiresAt ?? "") || tokenExpiry(description.token),
    clientCertificate: pem(description.certificate),
    clientKey: pem(description.key),
    username: description.username,
    password: description.password,
    plugin,
  };
  // DigitalOcean writes the year 1 for a token that does not expire.
  if ((identity.tokenExpiresAt ?? 0) < 0) identity.tokenExpiresAt = undefined;
  redactIdentity(identity, host.redactor);
  const server = toServerUrl(description.host ?? "");
  const ca = pem(description.ca);
  const candidate: Candidate = {
    address,
    name,
    id,
    advice,
    alternatives: await Promise.all(others.map((other) => candidateOf(other, address, file, host))),
    access: server === undefined ? undefined : { server, origin, ca, tlsServerName, proxyUrl, identity },
    needsCa: !ca && !description.publiclySigned,
  };
  const kubeconfig = isUsable(candidate) ? undefined : kubeconfigIn(description.kubeconfig);
  if (!kubeconfig) return candidate;
  try {
    const { access, context } = await accessFromEmbedded(kubeconfig, origin, host);
    const hasExec = access.identity.plugin !== undefined;
    access.identity.plugin ??= plugin;
    return { ...candidate, name: name ?? context, access, needsCa: false, hasExec };
  } catch (failure) {
    if (!(failure instanceof Failure)) throw failure;
    // Reported only if this cluster is chosen and has no better candidate. The server's address groups it with those.
    const named = toServerUrl(textAt(kubeconfig.document, "clusters", 0, "cluster", "server") ?? "");
    return { ...candidate, failure, access: named ? { server: named, origin, identity: {} } : candidate.access };
  }
}
