// Where each cloud's resources and data sources keep a cluster's address and credentials.
import { textAt } from "../../kube/auth/kubeconfig.ts";
import { aksPlugin, digitalOceanPlugin, eksPlugin, eksRegion, gkePlugin, ociPlugin, tokenExpiry } from "./clouds.ts";
import { standardFields, type AttributeGetter, type ClusterDescription, type StateResource } from "./data.ts";

type ClusterReader = (
  get: AttributeGetter,
  resource: StateResource,
  all: StateResource[],
) => ClusterDescription | undefined;

/** Data sources that hold only a token. */
export const TOKEN_SOURCES = ["aws_eks_cluster_auth", "google_client_config"];

const RANCHER_ADVICE = "Rancher gives a kubeconfig once the cluster has connected: run `terraform apply` again then.";

/** Where each type of resource or data source keeps its cluster. The name is the attribute `name` unless given. */
export const PROVIDERS = new Map<string, ClusterReader>(
  Object.entries<ClusterReader>({
    aws_eks_cluster: (get, resource, all) => ({
      host: get("endpoint"),
      ca: get("certificate_authority.0.data"),
      token: eksToken(resource, all),
      plugin: eksPlugin({
        name: get("name"),
        arn: get("arn"),
        endpoint: get("endpoint"),
        outpostId: get("outpost_config.0.control_plane_instance_type") && get("cluster_id"),
      }),
    }),
    google_container_cluster: gkeCluster,
    azurerm_kubernetes_cluster: aksCluster,
    azurerm_kubernetes_automatic_cluster: aksCluster,
    // Azure's verified AKS module fetches its kubeconfigs with these actions.
    azapi_resource_action: (get) => {
      if (!/^listCluster(User|Admin)Credential/i.test(get("action") ?? "")) return undefined;
      // A state wraps a value of no fixed type; `show -json` does not.
      const places = ["output", "sensitive_output"].flatMap((name) => [`${name}.value`, name]);
      const kubeconfig = places.map((place) => get(`${place}.kubeconfigs.0.value`)).find(Boolean);
      return kubeconfig === undefined ? undefined : { name: get("resource_id")?.split("/").pop(), kubeconfig };
    },
    digitalocean_kubernetes_cluster: (get) => ({
      ...standardFields(get, "kube_config.0."),
      host: get("kube_config.0.host") ?? get("endpoint"),
      expiresAt: get("kube_config.0.expires_at"),
      plugin: digitalOceanPlugin(get("id")),
      kubeconfig: get("kube_config.0.raw_config"),
    }),
    linode_lke_cluster: (get) => ({ name: get("label"), host: get("api_endpoints.0"), kubeconfig: get("kubeconfig") }),
    scaleway_k8s_cluster: (get) => ({
      ...standardFields(get, "kubeconfig.0."),
      host: get("kubeconfig.0.host") ?? get("apiserver_url"),
      kubeconfig: get("kubeconfig.0.config_file"),
    }),
    civo_kubernetes_cluster: (get) => ({
      host: get("api_endpoint"),
      kubeconfig: get("kubeconfig"),
      advice: "Set `write_kubeconfig = true` on the cluster and run `terraform apply`, or pass --kubeconfig.",
    }),
    vultr_kubernetes: (get) => ({ name: get("label"), kubeconfig: get("kube_config") }),
    ovh_cloud_project_kube: (get) => ({
      ...standardFields(get, "kubeconfig_attributes.0."),
      kubeconfig: get("kubeconfig"),
    }),
    exoscale_sks_cluster: (get) => ({
      id: get("id"),
      host: get("endpoint"),
      advice: "Add an exoscale_sks_kubeconfig resource for it and run `terraform apply`, or pass --kubeconfig.",
    }),
    exoscale_sks_kubeconfig: (get) => ({ id: get("cluster_id"), kubeconfig: get("kubeconfig") }),
    oci_containerengine_cluster: (get) => ({
      id: get("id"),
      host: get("endpoints.0.public_endpoint") ?? get("endpoints.0.private_endpoint"),
      plugin: ociPlugin(get("id")),
      advice: "Add an oci_containerengine_cluster_kube_config data source for it and run `terraform apply`.",
    }),
    oci_containerengine_cluster_kube_config: (get) => ({ id: get("cluster_id"), kubeconfig: get("content") }),
    openstack_containerinfra_cluster_v1: (get) => ({
      ...standardFields(get, "kubeconfig."),
      kubeconfig: get("kubeconfig.raw_config"),
    }),
    rancher2_cluster: (get) => ({ id: get("id"), kubeconfig: get("kube_config"), advice: RANCHER_ADVICE }),
    rancher2_cluster_v2: (get) => ({
      id: get("cluster_v1_id"),
      kubeconfig: get("kube_config"),
      advice: RANCHER_ADVICE,
    }),
    rancher2_cluster_sync: (get) => ({ id: get("cluster_id"), kubeconfig: get("kube_config"), advice: RANCHER_ADVICE }),
    rke_cluster: (get) => ({
      name: get("cluster_name"),
      host: get("api_server_url"),
      ca: get("ca_crt"),
      certificate: get("client_cert"),
      key: get("client_key"),
      kubeconfig: get("kube_config_yaml"),
    }),
    kind_cluster: (get) => ({ ...standardFields(get, ""), host: get("endpoint"), kubeconfig: get("kubeconfig") }),
    k3d_cluster: (get) => ({ ...standardFields(get, "credentials.0."), kubeconfig: get("credentials.0.raw") }),
    minikube_cluster: (get) => ({ ...standardFields(get, ""), name: get("cluster_name") }),
    // Its `endpoint` and `client_configuration` are for the Talos API.
    talos_cluster_kubeconfig: (get) => ({
      ...standardFields(get, "kubernetes_client_configuration."),
      name: get("id"),
      ca: get("kubernetes_client_configuration.ca_certificate"),
      kubeconfig: get("kubeconfig_raw"),
    }),
  }),
);

function gkeCluster(get: AttributeGetter, resource: StateResource, all: StateResource[]): ClusterDescription {
  const dns = (name: string): string | undefined =>
    get(`control_plane_endpoints_config.0.dns_endpoint_config.0.${name}`);
  const login = { token: gkeToken(resource, all), plugin: gkePlugin };
  const fields = standardFields(get, "master_auth.0.");
  const byName = { host: dns("endpoint"), publiclySigned: true, ...login };
  // Leave out GKE's legacy client certificate if there is a token: it has no rights by default, and the server would
  // prefer it.
  const byAddress = (host?: string): ClusterDescription => ({
    ...(login.token ? { ca: fields.ca } : fields),
    host,
    ...login,
  });
  const addresses = ["endpoint", "private_cluster_config.0.private_endpoint"]
    .map(get)
    .filter((host) => host !== byName.host);
  const isPrivate = get("private_cluster_config.0.enable_private_endpoint") === "true";
  const prefersName =
    byName.host && (byName.host === get("endpoint") || (isPrivate && dns("allow_external_traffic") === "true"));
  return {
    ...(prefersName ? byName : byAddress(get("endpoint"))),
    alternatives: [byName, ...addresses.map(byAddress)],
  };
}

function aksCluster(get: AttributeGetter): ClusterDescription {
  const block = get("kube_admin_config.0.host") ? "kube_admin_config.0." : "kube_config.0.";
  const entra = !get("kube_config.0.client_key") && !get("kube_config.0.password");
  return {
    ...standardFields(get, block),
    token: get(`${block}password`),
    plugin: entra ? aksPlugin : undefined,
    kubeconfig: get("kube_admin_config_raw") ?? get("kube_config_raw"),
  };
}

const attributeText = (resource: StateResource, name: string): string | undefined => textAt(resource.attributes, name);

/** The newest token that can only be this cluster's. Clusters in two regions or accounts may share a name. */
export function eksToken(cluster: StateResource, all: StateResource[]): string | undefined {
  const fits = (auth: StateResource, candidate: StateResource): boolean => {
    const region = eksRegion({ arn: attributeText(candidate, "arn") });
    return (
      attributeText(auth, "name") === attributeText(candidate, "name") &&
      (attributeText(auth, "region") ?? region) === region
    );
  };
  const others = all.filter(
    (other) => other.type === cluster.type && attributeText(other, "endpoint") !== attributeText(cluster, "endpoint"),
  );
  const belongs = (auth: StateResource): boolean =>
    fits(auth, cluster) &&
    others.every(
      (other) => !fits(auth, other) || (auth.provider === cluster.provider && auth.provider !== other.provider),
    );
  return all
    .filter((auth) => auth.type === "aws_eks_cluster_auth" && belongs(auth))
    .map((auth) => attributeText(auth, "token"))
    .sort((a, b) => (tokenExpiry(b) ?? 0) - (tokenExpiry(a) ?? 0))[0];
}

/**
 * Google's token belongs to an account and not to a cluster, so this takes the one from the cluster's own provider
 * block.
 */
export function gkeToken(cluster: StateResource, all: StateResource[]): string | undefined {
  // The google and google-beta providers are configured alike, and modules mix them.
  const block = ({ provider }: StateResource): string | undefined => provider?.replace("google-beta", "google");
  const configs = all.filter((other) => other.type === "google_client_config" && block(other) === block(cluster));
  const projects = new Set(configs.map((config) => attributeText(config, "project")));
  const config = configs.find(
    (each) => projects.size === 1 || attributeText(each, "project") === attributeText(cluster, "project"),
  );
  return config && attributeText(config, "access_token");
}
