// Finds clusters among outputs, by a kubeconfig's content or by the output names of well-known modules.
import { toServerUrl } from "../../kube/auth/settings.ts";
import { at, entriesOf, isObject, objectAt, type Json, type JsonObject } from "../../model/json.ts";
import {
  aksPlugin,
  EKS_TOKEN_PREFIX,
  eksName,
  eksPlugin,
  eksRegion,
  gkePlugin,
  GOOGLE_TOKEN_PREFIX,
  ociPlugin,
} from "./clouds.ts";
import {
  getterOf,
  standardFields,
  type AttributeGetter,
  type ClusterDescription,
  type StateResource,
  type TerraformData,
} from "./data.ts";
import { kubeconfigIn } from "./embedded.ts";
import { pluginFromBlock } from "./provider-arguments.ts";

export interface DescribedOutput {
  address: string;
  description: ClusterDescription;
  /** True if the output's name is one that a database's address could have too. */
  generic: boolean;
}

// How deep to search in an output: enough for a map of clusters, each with a list of one block.
const DEEPEST = 3;

/** The clusters in this configuration's outputs, and in those that it reads from other states. */
export function describeOutputs({ outputs, resources }: TerraformData): DescribedOutput[] {
  const own = Object.fromEntries([...outputs].map(([name, { value }]) => [name, value]));
  const remote = resources
    .filter(({ type }) => type === "terraform_remote_state")
    .flatMap(({ address, attributes }) => {
      // A state wraps a value of no fixed type; `show -json` does not.
      const wrapped = at(attributes, "outputs", "type", 0) === "object";
      return describeValue(objectAt(attributes, "outputs", ...(wrapped ? ["value"] : [])), `${address}.outputs`, 0);
    });
  return [...describeValue(own, "output", 0), ...remote].filter(
    ({ description: { host } }) => host === undefined || !isOtherService(host, resources),
  );
}

function describeValue(value: Json, address: string, depth: number): DescribedOutput[] {
  if (kubeconfigIn(value)) return [{ address, description: { kubeconfig: value }, generic: false }];
  if (depth > DEEPEST) return [];
  if (Array.isArray(value)) return value.flatMap((item, i) => describeValue(item, `${address}[${i}]`, depth + 1));
  if (!isObject(value)) return [];
  const within = entriesOf(value).flatMap(([name, item]) => describeValue(item, `${address}.${name}`, depth + 1));
  return [...byConventions(value, address), ...within];
}

function byConventions(outputs: JsonObject, address: string): DescribedOutput[] {
  const get = getterOf(outputs);
  return CONVENTIONS.filter((convention) => outputs[convention.host]).flatMap((convention) => {
    const given = get(convention.host) ?? "";
    const description = convention.read(get, outputs, given);
    const host = description?.host ?? given;
    if (!description || !host) return [];
    return {
      address: `${address}.${convention.host}`,
      description: { ...description, host },
      generic: !!convention.generic,
    };
  });
}

const DATABASE_PORTS = ["1433", "1521", "3306", "5432", "5439", "6379", "6380", "9042", "9092", "25060", "27017"];
const DATABASE_WORDS = /(^|[._-])(db|rds|\w*sql|database|postgres\w*|mariadb|redis|\w*cache|mongo\w*|docdb)([._-]|$)/;

/**
 * True if the address is probably not a cluster's. Outputs beside each other need not belong together, so such an
 * address is skipped.
 */
function isOtherService(host: string, resources: StateResource[]): boolean {
  const url = URL.parse(toServerUrl(host) ?? "");
  // Over plain http, no certificate check would catch a wrong address before manifests were sent.
  if (url?.protocol !== "https:" || DATABASE_PORTS.includes(url.port)) return true;
  // A cluster's host name may contain a word such as "db" too, but a cluster's address is written as a URL.
  if (!host.includes("://") && DATABASE_WORDS.test(url.hostname)) return true;
  return resources.some(
    ({ type, attributes }) => DATABASE_WORDS.test(type) && Object.values(attributes).includes(host),
  );
}

/** How one module, or a common practice, names the outputs that describe a cluster. */
export interface OutputConvention {
  /** The output that holds the address. */
  host: string;
  /** The other outputs that are needed, for error messages. */
  needs: string;
  /** Databases use this name for their address too. */
  generic?: boolean;
  /** Undefined when the other outputs do not show that this is a cluster. */
  read(get: AttributeGetter, outputs: JsonObject, host: string): ClusterDescription | undefined;
}

const NO_CA =
  "Pass the state in place of the outputs, add an output with the cluster's CA, or pass --certificate-authority.";

export const CONVENTIONS: OutputConvention[] = [
  // The Azure/aks module uses the kubernetes provider's argument names, with the prefix admin_.
  {
    host: "admin_host",
    needs: "admin_cluster_ca_certificate",
    read: (get, all, host) => providerNames(get, all, host, "admin_"),
  },
  { host: "host", needs: "cluster_ca_certificate", generic: true, read: providerNames },
  { host: "endpoint", needs: "cluster_ca_certificate", generic: true, read: providerNames },
  // terraform-aws-modules/eks, and HashiCorp's tutorial, which has no CA.
  {
    host: "cluster_endpoint",
    needs: "cluster_certificate_authority_data or cluster_ca_certificate",
    // Any cloud's cluster may be exported under this name, with the provider's names for the rest.
    read: (get, all, host) =>
      (get("cluster_certificate_authority_data") ? undefined : providerNames(get, all, host)) ?? eks(get, host, ""),
  },
  // cloudposse/eks-cluster
  {
    host: "eks_cluster_endpoint",
    needs: "eks_cluster_certificate_authority_data",
    read: (get, _, host) => eks(get, host, "eks_"),
  },
  // terraform-google-modules/kubernetes-engine
  {
    host: "endpoint",
    needs: "ca_certificate and a GKE cluster_id",
    generic: true,
    read: (get, _, host) => {
      const isGke = /^projects\/.+\/clusters\//.test(get("cluster_id") ?? "") || get("master_version");
      return isGke && get("ca_certificate") ? gke(get, host, get("name")) : undefined;
    },
  },
  // That module's examples.
  {
    host: "kubernetes_endpoint",
    needs: "ca_certificate and client_token",
    read: (get, all, host) => {
      const stored = get("client_token");
      // Without evidence of GKE, do not use Google's plugin: its token could go to another cloud's server.
      if (!stored && !get("project_id")) return providerNames(get, all, host);
      const token = stored?.includes(".") === false ? Buffer.from(stored, "base64").toString() : stored;
      return gke(get, host, get("cluster_name"), token);
    },
  },
  // HashiCorp's GKE tutorial, which has no CA.
  {
    host: "kubernetes_cluster_host",
    needs: "ca_certificate",
    read: (get, _, host) => (get("project_id") ? gke(get, host, get("kubernetes_cluster_name")) : undefined),
  },
  // oracle-terraform-modules/oke
  {
    host: "cluster_endpoints",
    needs: "cluster_ca_cert",
    read: (get) => ({
      host: get("cluster_endpoints.public_endpoint") ?? get("cluster_endpoints.private_endpoint"),
      id: get("cluster_id"),
      ca: get("cluster_ca_cert"),
      plugin: ociPlugin(get("cluster_id")),
      advice: NO_CA,
    }),
  },
];

function providerNames(
  get: AttributeGetter,
  outputs: JsonObject,
  host: string,
  prefix = "",
): ClusterDescription | undefined {
  const fields = standardFields(get, prefix);
  if (fields.ca === undefined) return undefined;
  const [username, password] = [get(`${prefix}username`), get(`${prefix}password`)];
  const name = get("aks_name") ?? get("cluster_name");
  const exec = pluginFromBlock(outputs.exec);
  const plugin = exec?.command ? exec : cloudPlugin(get, host, fields.token);
  const common = { ...fields, host, name, plugin, tlsServerName: get("tls_server_name"), proxyUrl: get("proxy_url") };
  // AKS's `password` is a bearer token. With Entra ID, the state has neither a password nor a client key.
  if (get("aks_name") || /^cluster(User|Admin)_/.test(username ?? "")) {
    const token = fields.token ?? (username?.startsWith("cluster") ? password : undefined);
    return { ...common, token, plugin: plugin ?? (token || fields.key ? undefined : aksPlugin) };
  }
  // If there are other credentials, a password output is more likely a database's.
  return fields.token || fields.key || plugin || !password ? common : { ...common, username, password };
}

/**
 * Picks a cloud's plugin from the cluster's address or token, since the kubernetes provider's argument names do not
 * identify the cloud.
 */
function cloudPlugin(get: AttributeGetter, endpoint: string, token = ""): ClusterDescription["plugin"] {
  if (token.startsWith(EKS_TOKEN_PREFIX) || eksRegion({ endpoint }))
    return eksPlugin({ name: get("cluster_name"), arn: get("cluster_arn"), endpoint, region: get("region") });
  return token.startsWith(GOOGLE_TOKEN_PREFIX) ? gkePlugin : undefined;
}

function eks(get: AttributeGetter, endpoint: string, prefix: string): ClusterDescription | undefined {
  const ca = get(`${prefix}cluster_certificate_authority_data`);
  // An Aurora cluster has outputs of the same names, but no URL.
  if (!endpoint.startsWith("https://")) return undefined;
  const name = get(`${prefix}cluster_name`) ?? get(`${prefix}cluster_id`);
  const cluster = { name, endpoint, arn: get(`${prefix}cluster_arn`), region: get("region") };
  // A bare `token` may be for anything, unless it is plainly one for EKS.
  const token =
    get(`${prefix}cluster_token`) ?? (get("token")?.startsWith(EKS_TOKEN_PREFIX) ? get("token") : undefined);
  return { name: eksName(cluster), ca, token, plugin: eksPlugin(cluster), advice: ca ? undefined : NO_CA };
}

function gke(get: AttributeGetter, host: string, name: string | undefined, token?: string): ClusterDescription {
  const publiclySigned = host === get("endpoint_dns") || /\.gke\.goog\/?$/.test(host);
  const ca = publiclySigned ? undefined : get("ca_certificate");
  const login = { name, token, plugin: gkePlugin };
  const alternatives = [{ ...login, host: get("endpoint_dns"), publiclySigned: true }];
  return { ...login, ca, publiclySigned, alternatives, advice: NO_CA };
}
