import { quote } from "shlex";
import { hasCredentials, toServerUrl, withOverrides, type Overrides } from "../../kube/auth/settings.ts";
import type { Access } from "../../model/access.ts";
import { advice, option, pass, type Advice } from "../../model/advice.ts";
import { counted } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import type { HostContext } from "../../system/host.ts";
import { endpointsOf, isUsable, type Candidate } from "./candidates.ts";
import { findClusters, type Cluster } from "./clusters.ts";
import { CONVENTIONS } from "./conventions.ts";
import type { TerraformData } from "./data.ts";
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

  // An address also picks among the identities for one cluster, and a server among its endpoints.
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
  // Another candidate's plugin may sign in with more rights, so it never stands in for an identity that was picked.
  const pluginSources = picked ? [picked] : [...cluster.filter(({ hasExec }) => hasExec), candidate, ...cluster];
  const plugin = pluginSources.map((each) => each.access?.identity.plugin).find(Boolean);
  return withOverrides(
    { ...access, fromState: !overrides.identity, identity: { ...access.identity, plugin } },
    overrides,
  );
}

function lacks({ access, needsCa }: Candidate, overrides: Overrides): string[] {
  if (!access) return ["server address", "credentials"];
  // `kubectl proxy` and its like sign requests themselves.
  if (access.server.startsWith("http:")) return [];
  return [
    ...(needsCa && !overrides.ca && !overrides.insecure ? ["CA certificate"] : []),
    ...(hasCredentials(overrides.identity ?? access.identity) ? [] : ["credentials"]),
  ];
}

function adviceFor({ access, needsCa }: Candidate): Advice {
  if (access && !needsCa)
    return advice`${pass("token")} or TFK8S_TOKEN, or add an output named token, or two named client_certificate and client_key.`;
  return advice`Finish \`terraform apply\`, or name the cluster with ${option("kubeconfig")}.`;
}

/** By address, else by name, else by server, `for_each` key, module name or resource name. */
function matching(clusters: Cluster[], wanted: string): Cluster[] {
  const tests: ((candidate: Candidate) => boolean)[] = [
    ({ address }) => address === wanted,
    ({ name }) => name === wanted,
    (candidate) =>
      endpointsOf(candidate).some((each) => isAt(each, wanted)) || partsOf(candidate.address).includes(wanted),
  ];
  const found = tests.map((test) => clusters.filter((cluster) => cluster.some(test)));
  return found.find((each) => each.length > 0) ?? [];
}

function isAt({ access }: Candidate, server = ""): boolean {
  return access !== undefined && access.server === toServerUrl(server);
}

function partsOf(address: string): string[] {
  return [...address.matchAll(/\["((?:[^"\\]|\\.)*)"\]|([^.[\]]+)/g)].map(([, key, word]) => key ?? word ?? "");
}

function choiceLine(cluster: Cluster, all: Cluster[]): string {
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
