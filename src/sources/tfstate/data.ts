import { textAt } from "../../kube/auth/kubeconfig.ts";
import type { Plugin } from "../../model/access.ts";
import type { Derivation } from "../../model/inventory.ts";
import type { Json, JsonObject } from "../../model/json.ts";
import type { Value } from "../../model/values.ts";

/** One current instance of a resource or data source. Deposed instances are left out. */
export interface StateResource {
  /** As Terraform prints it: `module.a[0].data.aws_eks_cluster.this["prod"]`. */
  address: string;
  type: string;
  isData: boolean;
  /** The provider configuration with its alias, where the format records it. */
  provider?: string;
  attributes: JsonObject;
}

export interface StateContents {
  outputs: Map<string, Value>;
  resources: StateResource[];
}

export interface TerraformData extends StateContents {
  /** Where it was read from, fit to print. */
  origin: string;
  workspace: string;
  derivation: Derivation;
}

/** What one resource, or one set of outputs, says about a cluster. Certificates and keys are PEM or its base64. */
export interface ClusterDescription {
  name?: string;
  /** The cluster's ID, which links a resource without credentials to the resource that has them. */
  id?: string;
  host?: string;
  ca?: string;
  /** The server's certificate is publicly signed, so it needs no CA. */
  publiclySigned?: boolean;
  tlsServerName?: string;
  proxyUrl?: string;
  token?: string;
  expiresAt?: string;
  certificate?: string;
  key?: string;
  username?: string;
  password?: string;
  /** A function if the login depends on the environment. */
  plugin?: Plugin | ((env: NodeJS.ProcessEnv) => Plugin);
  /** Further addresses of the same cluster, which are used only when `--cluster` names one. */
  alternatives?: ClusterDescription[];
  /** A kubeconfig, used if the fields above lack an address, a CA or credentials. */
  kubeconfig?: Json;
  /** The next step when something is missing. */
  advice?: string;
}

/** The text at a dotted path such as `kube_config.0.host`, if it is set. */
export type AttributeGetter = (path: string) => string | undefined;

export function getterOf(value: Json | undefined): AttributeGetter {
  return (path) => textAt(value, ...path.split(".").map((step) => (/^\d+$/.test(step) ? Number(step) : step)));
}

/** The fields that most providers name as the kubernetes provider does. */
export function standardFields(get: AttributeGetter, prefix: string): ClusterDescription {
  return {
    host: get(`${prefix}host`),
    ca: get(`${prefix}cluster_ca_certificate`),
    token: get(`${prefix}token`),
    certificate: get(`${prefix}client_certificate`),
    key: get(`${prefix}client_key`),
  };
}
