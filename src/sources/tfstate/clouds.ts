// The credential plugins of the clouds, with the arguments that match each Terraform provider's login.
import { PLUGIN_V1BETA1 } from "../../kube/auth/plugin.ts";
import type { Plugin } from "../../model/access.ts";

function plugin(command: string, ...args: string[]): Plugin {
  return { command, args, env: {}, apiVersion: PLUGIN_V1BETA1 };
}

export interface EksCluster {
  name?: string;
  arn?: string;
  endpoint?: string;
  region?: string;
  /** A local cluster on Outposts is addressed by its ID. */
  outpostId?: string;
}

// Dual-stack clusters have the last two endings.
const EKS_HOST =
  /\.([a-z0-9-]+)\.(?:eks\.amazonaws\.com(?:\.cn)?|api\.aws|api\.amazonwebservices\.com\.cn)(?::443)?\/?$/;

export function eksRegion({ arn, endpoint, region }: EksCluster): string | undefined {
  const inArn = /^arn:[^:]+:eks:([^:]+):/.exec(arn ?? "")?.[1];
  return inArn ?? EKS_HOST.exec(endpoint ?? "")?.[1] ?? region;
}

export function eksName({ arn, name }: EksCluster): string | undefined {
  return /^arn:[^:]+:eks:.*:cluster\/(.+)$/.exec(arn ?? "")?.[1] ?? name;
}

export function eksPlugin(cluster: EksCluster): Plugin | undefined {
  const name = eksName(cluster);
  const region = eksRegion(cluster);
  if (name === undefined) return undefined;
  const which = cluster.outpostId ? ["--cluster-id", cluster.outpostId] : ["--cluster-name", name];
  // Without --output, the AWS CLI uses the format that the user has configured.
  return plugin("aws", ...(region ? ["--region", region] : []), "eks", "get-token", ...which, "--output", "json");
}

export const EKS_TOKEN_PREFIX = "k8s-aws-v1.";
const EKS_TOKEN_LIFE = 15 * 60_000;

/** When an EKS token expires, from the signing time in its URL. Undefined for any other token. */
export function tokenExpiry(token: string | undefined): number | undefined {
  if (!token?.startsWith(EKS_TOKEN_PREFIX)) return undefined;
  const url = URL.parse(Buffer.from(token.slice(EKS_TOKEN_PREFIX.length), "base64url").toString());
  const signed = url?.searchParams.get("X-Amz-Date") ?? "";
  return Date.parse(signed.replace(/^(\d{4})(..)(..T..)(..)(..Z)$/, "$1-$2-$3:$4:$5")) + EKS_TOKEN_LIFE || undefined;
}

export const GOOGLE_TOKEN_PREFIX = "ya29.";

/** Signs in as the google provider does: with the key file that its variables name, or application default credentials. */
export function gkePlugin(env: NodeJS.ProcessEnv): Plugin {
  const key = env.GOOGLE_CREDENTIALS || env.GOOGLE_CLOUD_KEYFILE_JSON || env.GCLOUD_KEYFILE_JSON;
  const isInline = key?.trimStart().startsWith("{");
  // The plugin cannot take a key's content, only its path, so it falls back to gcloud's account.
  if (isInline && !env.GOOGLE_APPLICATION_CREDENTIALS) return plugin("gke-gcloud-auth-plugin");
  const login = plugin("gke-gcloud-auth-plugin", "--use_application_default_credentials");
  return key && !isInline ? { ...login, env: { GOOGLE_APPLICATION_CREDENTIALS: key } } : login;
}

// The application ID of the AKS server, the same in every Azure environment.
const AKS_SERVER_ID = "6dae42f8-4368-4678-94ff-3960e28e3630";
const AZURE_CLOUDS = new Map([
  ["usgovernment", "AzureUSGovernmentCloud"],
  ["china", "AzureChinaCloud"],
]);

/**
 * Signs in as the azurerm provider does with these variables, and else as the Azure CLI.
 * https://github.com/Azure/kubelogin/blob/main/pkg/internal/token/options.go
 */
export function aksPlugin(env: NodeJS.ProcessEnv, serverId: string = AKS_SERVER_ID): Plugin {
  const login = (method: string, variables: NodeJS.ProcessEnv, ...flags: string[]): Plugin => ({
    ...plugin("kubelogin", "get-token", "--login", method, "--server-id", serverId, ...flags),
    env: Object.fromEntries(Object.entries(variables).flatMap(([name, value]) => (value ? [[name, value]] : []))),
  });
  const isOn = (name: string): boolean => /^(true|t|1)$/i.test(env[name] ?? "");
  const cloud = AZURE_CLOUDS.get(env.ARM_ENVIRONMENT?.toLowerCase() ?? "");
  const where = cloud ? ["--environment", cloud] : [];
  const { ARM_CLIENT_ID, ARM_TENANT_ID, ARM_CLIENT_SECRET, ARM_CLIENT_CERTIFICATE_PASSWORD } = env;
  const hasIds = ARM_CLIENT_ID && ARM_TENANT_ID;
  // The secrets are repeated in the plugin's `env`, so that they are added to the redactor.
  if (hasIds && (ARM_CLIENT_SECRET || env.ARM_CLIENT_CERTIFICATE_PATH))
    return login("spn", { ARM_CLIENT_SECRET, ARM_CLIENT_CERTIFICATE_PASSWORD }, "--use-azurerm-env-vars", ...where);
  const tokenFile = env.ARM_OIDC_TOKEN_FILE_PATH || env.AZURE_FEDERATED_TOKEN_FILE;
  const hasToken = tokenFile || env.ACTIONS_ID_TOKEN_REQUEST_URL;
  const ids = { AZURE_CLIENT_ID: ARM_CLIENT_ID, AZURE_TENANT_ID: ARM_TENANT_ID };
  if (isOn("ARM_USE_AKS_WORKLOAD_IDENTITY") || (hasIds && hasToken && isOn("ARM_USE_OIDC")))
    return login("workloadidentity", { ...ids, AZURE_FEDERATED_TOKEN_FILE: tokenFile }, ...where);
  return isOn("ARM_USE_MSI") ? login("msi", ids) : login("azurecli", {});
}

export function digitalOceanPlugin(id: string | undefined): Plugin | undefined {
  if (id === undefined) return undefined;
  return plugin("doctl", "kubernetes", "cluster", "kubeconfig", "exec-credential", "--version=v1beta1", id);
}

export function ociPlugin(id: string | undefined): Plugin | undefined {
  if (!id?.startsWith("ocid1.cluster.")) return undefined;
  // Older regions appear in an OCID by a short code. For those, the CLI's own setting applies.
  const region = id.split(".")[3] ?? "";
  const where = region.includes("-") ? ["--region", region] : [];
  return plugin("oci", "ce", "cluster", "generate-token", "--cluster-id", id, ...where);
}
