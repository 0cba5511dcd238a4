import type { JsonObject } from "../model/json.ts";
import { aksPlugin, EKS_TOKEN_PREFIX, eksName, eksPlugin, gkePlugin, ociPlugin } from "./clouds.ts";
import { standardFields, type Description, type Getter } from "./description.ts";
import { pluginFromBlock } from "./provider-arguments.ts";

/** How one module, or habit, names the outputs that describe a cluster. */
export interface Naming {
  /** The output that holds the address. */
  host: string;
  /** What must stand beside it, for messages. */
  needs: string;
  /** Databases use this name for their address too. */
  generic?: boolean;
  /** Everything but the address, or undefined when the other outputs do not show that this is a cluster. */
  read(get: Getter, outputs: JsonObject): Description | undefined;
}

const NO_CA =
  "Pass the state in place of the outputs, add an output with the cluster's CA, or pass --certificate-authority.";

export const NAMINGS: Naming[] = [
  // Azure/aks repeats the provider's names for its administrator.
  { host: "admin_host", needs: "admin_cluster_ca_certificate", read: (get, all) => providerNames(get, all, "admin_") },
  { host: "host", needs: "cluster_ca_certificate", generic: true, read: (get, all) => providerNames(get, all, "") },
  { host: "endpoint", needs: "cluster_ca_certificate", generic: true, read: (get, all) => providerNames(get, all, "") },
  // terraform-aws-modules/eks, and HashiCorp's tutorial, which has no CA.
  { host: "cluster_endpoint", needs: "cluster_certificate_authority_data", read: (get, all) => eks(get, all, "") },
  // cloudposse/eks-cluster
  {
    host: "eks_cluster_endpoint",
    needs: "eks_cluster_certificate_authority_data",
    read: (get, all) => eks(get, all, "eks_"),
  },
  // terraform-google-modules/kubernetes-engine
  {
    host: "endpoint",
    needs: "ca_certificate and a GKE cluster_id",
    generic: true,
    read: (get) => {
      const isGke = /^projects\/.+\/clusters\//.test(get("cluster_id") ?? "") || get("master_version");
      return isGke && get("ca_certificate") ? gke(get, "endpoint", get("name")) : undefined;
    },
  },
  // That module's examples.
  {
    host: "kubernetes_endpoint",
    needs: "ca_certificate",
    read: (get) => ({
      ...gke(get, "kubernetes_endpoint", get("cluster_name")),
      token: Buffer.from(get("client_token") ?? "", "base64").toString() || undefined,
    }),
  },
  // HashiCorp's GKE tutorial, which has no CA.
  {
    host: "kubernetes_cluster_host",
    needs: "ca_certificate",
    read: (get) =>
      get("project_id") ? gke(get, "kubernetes_cluster_host", get("kubernetes_cluster_name")) : undefined,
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

function providerNames(get: Getter, outputs: JsonObject, prefix: string): Description | undefined {
  const fields = standardFields(get, prefix);
  if (fields.ca === undefined) return undefined;
  const [username, password] = [get(`${prefix}username`), get(`${prefix}password`)];
  const plugin = pluginFromBlock(outputs.exec);
  const name = get("aks_name") ?? get("cluster_name");
  const common = {
    ...fields,
    host: undefined,
    name,
    tlsServerName: get("tls_server_name"),
    proxyUrl: get("proxy_url"),
  };
  // What AKS calls a password is a bearer token. With Entra ID it stores neither that nor a key.
  if (/^cluster(User|Admin)_/.test(username ?? ""))
    return { ...common, token: password, plugin: plugin ?? (password || fields.key ? undefined : aksPlugin()) };
  // Beside another identity, a password is more likely a database's.
  if (fields.token || fields.key || plugin) return { ...common, plugin };
  return get("aks_name") ? { ...common, plugin: aksPlugin() } : { ...common, ...(password && { username, password }) };
}

function eks(get: Getter, outputs: JsonObject, prefix: string): Description | undefined {
  const endpoint = get(`${prefix}cluster_endpoint`);
  const ca = get(`${prefix}cluster_certificate_authority_data`);
  // Any cloud's cluster may be exported as cluster_endpoint with the provider's names for the rest.
  if (!ca && get("cluster_ca_certificate")) {
    const description = providerNames(get, outputs, "");
    const plugin = endpoint?.includes(".eks.amazonaws.com") && eksPlugin({ name: get("cluster_name"), endpoint });
    return { ...description, plugin: description?.plugin ?? (plugin || undefined) };
  }
  // An Aurora cluster has outputs of the same names, but no URL.
  if (!endpoint?.startsWith("https://")) return undefined;
  const name = get(`${prefix}cluster_name`) ?? get(`${prefix}cluster_id`);
  const cluster = { name, endpoint, arn: get(`${prefix}cluster_arn`), region: get("region") };
  // A bare `token` may be for anything, unless it is plainly one for EKS.
  const token =
    get(`${prefix}cluster_token`) ?? (get("token")?.startsWith(EKS_TOKEN_PREFIX) ? get("token") : undefined);
  return { name: eksName(cluster), ca, token, plugin: eksPlugin(cluster), advice: ca ? undefined : NO_CA };
}

function gke(get: Getter, host: string, name: string | undefined): Description {
  const publiclySigned = get(host) === get("endpoint_dns") || /\.gke\.goog\/?$/.test(get(host) ?? "");
  const ca = publiclySigned ? undefined : get("ca_certificate");
  return { name, ca, publiclySigned, plugin: gkePlugin(), advice: NO_CA };
}
