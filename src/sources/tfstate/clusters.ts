// Finds the clusters in a state, and chooses one. Several resources and outputs may describe the same cluster.
import { quote } from "shlex";
import { textAt } from "../../kube/auth/kubeconfig.ts";
import {
  hasCredentials,
  redactIdentity,
  toPem,
  toServerUrl,
  withOverrides,
  type Overrides,
} from "../../kube/auth/settings.ts";
import type { Access, Identity } from "../../model/access.ts";
import { advice, option, pass, type Advice } from "../../model/advice.ts";
import { counted } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import type { HostContext } from "../../system/host.ts";
import { tokenExpiry } from "./clouds.ts";
import { getterOf, type ClusterDescription, type TerraformData } from "./data.ts";
import { accessFromEmbedded, kubeconfigIn } from "./embedded.ts";
import { CONVENTIONS, describeOutputs } from "./outputs.ts";
import { PROVIDERS } from "./providers.ts";

/** The access to the only cluster in the data, or to the one that `--cluster` names. */
export async function accessFromTerraform(
  data: TerraformData,
  wanted: string | undefined,
  overrides: Overrides,
  host: HostContext,
): Promise<Access> {
  const source = { file: data.origin };
  const clusters = await findClusters(data, host);
  if (clusters.length === 0) throw noCluster(data);
  const matches = wanted === undefined ? clusters : matching(clusters, wanted);
  const [cluster] = matches;
  if (!cluster || matches.length > 1) {
    const count = counted(matches.length, "cluster");
    throw new Failure({
      source,
      message: cluster
        ? `It holds ${count}${wanted === undefined ? "" : ` named "${wanted}"`}:`
        : `It holds no cluster named "${wanted}", only:`,
      details: (cluster ? matches : clusters).map((each) => choiceLine(each, clusters)).sort(),
      next: advice`Pick one with ${option("cluster")}.`,
    });
  }

  // `--cluster` with a resource's address also selects that candidate's credentials, and with a URL it selects that
  // endpoint.
  const picked = cluster.find((each) => each.address === wanted && isUsable(each));
  const candidate =
    picked ?? cluster.flatMap(endpointsOf).find((each) => isAt(each, wanted) && isUsable(each)) ?? cluster[0];
  if (candidate.failure) throw candidate.failure;
  const lacking = lacks(candidate, overrides);
  if (!candidate.access || lacking.length > 0) {
    throw new Failure({
      source,
      message: `The cluster in ${candidate.address} has no ${lacking.join(" and no ")}.`,
      next: candidate.advice ?? adviceFor(candidate),
    });
  }
  const { access } = candidate;
  // Another candidate's plugin may have more rights, so it is never used when the user picked a candidate by address.
  const pluginSources = picked ? [picked] : [...cluster.filter(({ hasExec }) => hasExec), candidate, ...cluster];
  const plugin = pluginSources.map((each) => each.access?.identity.plugin).find(Boolean);
  return withOverrides(
    { ...access, fromState: !overrides.identity, identity: { ...access.identity, plugin } },
    overrides,
  );
}

function lacks({ access, needsCa }: ClusterCandidate, overrides: Overrides): string[] {
  if (!access) return ["server address", "credentials"];
  // A plain http server, such as `kubectl proxy`, adds the credentials itself.
  if (access.server.startsWith("http:")) return [];
  return [
    ...(needsCa && !overrides.ca && !overrides.insecure ? ["CA certificate"] : []),
    ...(hasCredentials(overrides.identity ?? access.identity) ? [] : ["credentials"]),
  ];
}

function adviceFor({ access, needsCa }: ClusterCandidate): Advice {
  if (access && !needsCa)
    return advice`${pass("token")} or TFK8S_TOKEN, or add an output named token, or two named client_certificate and client_key.`;
  return advice`Finish \`terraform apply\`, or name the cluster with ${option("kubeconfig")}.`;
}

/** By address, else by name, else by server, `for_each` key, module name or resource name. */
function matching(clusters: CandidateGroup[], wanted: string): CandidateGroup[] {
  const tests: ((candidate: ClusterCandidate) => boolean)[] = [
    ({ address }) => address === wanted,
    ({ name }) => name === wanted,
    (candidate) =>
      endpointsOf(candidate).some((each) => isAt(each, wanted)) || partsOf(candidate.address).includes(wanted),
  ];
  const found = tests.map((test) => clusters.filter((cluster) => cluster.some(test)));
  return found.find((each) => each.length > 0) ?? [];
}

function isAt({ access }: ClusterCandidate, server = ""): boolean {
  return access !== undefined && access.server === toServerUrl(server);
}

function partsOf(address: string): string[] {
  return [...address.matchAll(/\["((?:[^"\\]|\\.)*)"\]|([^.[\]]+)/g)].map(([, key, word]) => key ?? word ?? "");
}

function choiceLine(cluster: CandidateGroup, all: CandidateGroup[]): string {
  const [{ address, access }] = cluster;
  const picksIt = (name: string | undefined): boolean => {
    const picked = name ? matching(all, name) : [];
    return picked.length === 1 && picked[0] === cluster;
  };
  const choice = cluster.map(({ name }) => name).find(picksIt) ?? address;
  const facts = [choice === address ? undefined : address, access?.server ?? "no address"];
  return `--cluster ${quote(choice)}  (${facts.filter(Boolean).join(", ")})`;
}

function noCluster({ origin, outputs, resources }: TerraformData): Failure {
  if (resources.length + outputs.size === 0) {
    const next = "Run `terraform apply` first, and check the folder and workspace.";
    return new Failure({ source: { file: origin }, message: "It holds no resources and no outputs.", next });
  }
  const held = `${counted(resources.length, "resource")} and ${counted(outputs.size, "output")}`;
  return new Failure({
    source: { file: origin },
    message: `There is no Kubernetes cluster among its ${held}. These were looked for:`,
    details: [
      `resources and data sources: ${[...PROVIDERS.keys()].join(", ")}`,
      "an output that holds a kubeconfig",
      ...CONVENTIONS.map(({ host, needs }) => `the output ${host}, with ${needs}`),
    ],
    next: advice`Pass the whole state, add such outputs, or name the cluster with ${option("context")}, ${option("kubeconfig")} or ${option("server")}.`,
  });
}

/** The candidates for one cluster, the best first. */
export type CandidateGroup = [ClusterCandidate, ...ClusterCandidate[]];

export async function findClusters(data: TerraformData, host: HostContext): Promise<CandidateGroup[]> {
  const { resources, origin } = data;
  const candidates: ClusterCandidate[] = [];
  for (const resource of resources.toSorted((a, b) => Number(a.isData) - Number(b.isData))) {
    const get = getterOf(resource.attributes);
    const description = PROVIDERS.get(resource.type)?.(get, resource, resources);
    if (description)
      candidates.push(await candidateOf({ name: get("name"), ...description }, resource.address, origin, host));
  }

  // An output with a generic name, or with no CA, may be another service's address. It is dropped if a better candidate
  // has the same CA at another address, or if it lacks a CA or credentials that another candidate has.
  const doubtful: ClusterCandidate[] = [];
  for (const { address, description, generic } of describeOutputs(data)) {
    const candidate = await candidateOf(description, address, origin, host);
    ((generic || candidate.needsCa) && !candidate.failure ? doubtful : candidates).push(candidate);
  }
  const certain = [...candidates];
  for (const candidate of doubtful) {
    const superseded = candidate.needsCa
      ? certain.length > 0 || doubtful.some((other) => !other.needsCa)
      : certain.some((other) => sharesCa(other, candidate) || !isUsable(candidate));
    if (!superseded || certain.some((other) => sameServer(other, candidate))) candidates.push(candidate);
  }

  const clusters: CandidateGroup[] = [];
  for (const candidate of candidates.toSorted((a, b) => rank(a) - rank(b))) {
    const same = clusters.find((cluster) => cluster.some((seen) => sameCluster(seen, candidate)));
    if (same) same.push(candidate);
    else clusters.push([candidate]);
  }
  return clusters;
}

function rank(candidate: ClusterCandidate): number {
  if (!isUsable(candidate)) return candidate.failure ? 3 : candidate.access && !candidate.needsCa ? 4 : 5;
  return hasCredentials({ ...candidate.access?.identity, plugin: undefined }) ? 0 : candidate.hasExec ? 1 : 2;
}

function sameCluster(seen: ClusterCandidate, next: ClusterCandidate): boolean {
  return sameServer(seen, next) || (!isUsable(next) && next.id !== undefined && next.id === seen.id);
}

function sameServer(a: ClusterCandidate, b: ClusterCandidate): boolean {
  return endpointsOf(a).some((one) => endpointsOf(b).some((other) => sameEndpoint(one, other)));
}

// Private clusters in different networks may have the same address, but not the same CA.
function sameEndpoint(a: ClusterCandidate, b: ClusterCandidate): boolean {
  if (!a.access || a.access.server !== b.access?.server) return false;
  return !a.access.ca || !b.access.ca || sharesCa(a, b);
}

function sharesCa(a: ClusterCandidate, b: ClusterCandidate): boolean {
  const [first, second] = [a, b].map(({ access }) => access?.ca?.replace(/\s/g, ""));
  return !!first && !!second && (first.includes(second) || second.includes(first));
}

/** A resource or output that describes a cluster. One cluster often has several. */
export interface ClusterCandidate {
  /** A resource's address, or `output.NAME`. */
  address: string;
  name?: string;
  id?: string;
  /** Absent when there is no server address. */
  access?: Access;
  needsCa: boolean;
  /**
   * True if the plugin comes from a kubeconfig, which may name a role or profile that a plugin derived from attributes
   * lacks.
   */
  hasExec?: boolean;
  /** Why its kubeconfig cannot be used. */
  failure?: Failure;
  advice?: string;
  /** The same cluster at its other addresses. */
  alternatives: ClusterCandidate[];
}

/** The candidate at each of its addresses. */
export function endpointsOf(candidate: ClusterCandidate): ClusterCandidate[] {
  return [candidate, ...candidate.alternatives];
}

export function isUsable({ access, needsCa }: ClusterCandidate): boolean {
  return access !== undefined && !needsCa && hasCredentials(access.identity);
}

export async function candidateOf(
  description: ClusterDescription,
  address: string,
  file: string,
  host: HostContext,
): Promise<ClusterCandidate> {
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
  const candidate: ClusterCandidate = {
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
    // The failure is reported only if this cluster is chosen and has no better candidate. The server's address groups
    // this candidate with the others.
    const named = toServerUrl(textAt(kubeconfig.document, "clusters", 0, "cluster", "server") ?? "");
    return { ...candidate, failure, access: named ? { server: named, origin, identity: {} } : candidate.access };
  }
}
