import type { Json } from "./json.ts";

/** A credential plugin, as in a kubeconfig's `exec`. */
export interface Plugin {
  command: string;
  args: string[];
  env: Record<string, string>;
  apiVersion: string;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: string;
  /** The cluster's `client.authentication.k8s.io/exec` extension. */
  clusterConfig?: Json;
}

export interface OidcTokens {
  idToken?: string;
  refreshToken: string;
}

/** A kubeconfig's `auth-provider` named `oidc`. */
export interface OidcProvider {
  issuer: string;
  ca?: string;
  clientId: string;
  clientSecret?: string;
  tokens: OidcTokens;
  /** The user and the kubeconfig that new tokens are saved in. */
  user: string;
  path?: string;
}

/** Certificates and keys are PEM text. A stored token goes first; the plugin steps in when it is stale or rejected. */
export interface Identity {
  token?: string;
  tokenExpiresAt?: number;
  tokenFile?: string;
  clientCertificate?: string;
  clientKey?: string;
  username?: string;
  password?: string;
  plugin?: Plugin;
  oidc?: OidcProvider;
  /** `Impersonate-*` headers. */
  impersonation?: Record<string, string[]>;
}

/** Everything needed to reach one cluster. */
export interface Access {
  /** A URL with no trailing slash and no credentials. */
  server: string;
  /** Where this came from, fit to print: `terraform.tfstate (aws_eks_cluster.main)`. */
  origin: string;
  /** Nothing named this cluster: it is whichever the kubeconfig's current context points at. */
  ambient?: boolean;
  /** The credentials were read from a Terraform state or its outputs. */
  fromState?: boolean;
  /** The context's namespace. */
  namespace?: string;
  ca?: string;
  insecure?: boolean;
  tlsServerName?: string;
  proxyUrl?: string;
  identity: Identity;
}
