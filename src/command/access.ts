// Chooses the cluster and the credentials from flags, Terraform's state or a kubeconfig.
import { accessFromContext } from "../kube/auth/context.ts";
import { ambientFiles, readKubeconfigs } from "../kube/auth/kubeconfig.ts";
import { podAccess } from "../kube/auth/pod.ts";
import {
  hasCredentials,
  redactIdentity,
  refuseContentAsPath,
  serverUrl,
  toServerUrl,
  withOverrides,
  type Overrides,
} from "../kube/auth/settings.ts";
import type { Access, Identity } from "../model/access.ts";
import { Failure } from "../model/errors.ts";
import { MEBIBYTE, readText } from "../system/files.ts";
import type { HostContext } from "../system/host.ts";
import { accessFromTerraform } from "../sources/tfstate/clusters.ts";
import type { TerraformData } from "../sources/tfstate/data.ts";
import { isTerraformFolder } from "../sources/tfstate/folder.ts";

export interface ClusterFlags {
  cluster?: string;
  kubeconfig?: string;
  context?: string;
  server?: string;
  token?: string;
  certificateAuthority?: string;
  clientCertificate?: string;
  clientKey?: string;
  username?: string;
  password?: string;
  tlsServerName?: string;
  insecureSkipTlsVerify?: boolean;
}

const NAMING_FLAGS = ["kubeconfig", "context", "server"] as const;

/**
 * Decides which cluster a run talks to, and as whom. `ambient` is true if neither a flag nor Terraform's state named
 * the cluster.
 */
export async function chooseAccess(
  flags: ClusterFlags,
  terraform: TerraformData | undefined,
  host: HostContext,
  { inAnyFolder = false } = {},
): Promise<Access & { ambient: boolean }> {
  const named = NAMING_FLAGS.some((flag) => flags[flag] !== undefined);
  checkFlags(flags, named, terraform !== undefined);
  if (!named && !terraform && !inAnyFolder) refuseTerraformFolder(host);
  const overrides = await overridesFrom(flags, host);
  const access =
    terraform && !named
      ? await accessFromTerraform(terraform, flags.cluster, overrides, host)
      : await accessLikeKubectl(flags, overrides, host);
  const identity = overrides.identity && identitySource(flags, host);
  const origin = identity ? `${access.origin} with ${identity}` : access.origin;
  return { ...access, origin, ambient: !terraform && !named };
}

function checkFlags(flags: ClusterFlags, named: boolean, hasTerraform: boolean): void {
  // An unset shell variable must not send the run to whichever cluster is current, or with the stored identity.
  const empty = [...NAMING_FLAGS, ...(["cluster", "token"] as const)].find((flag) => flags[flag]?.trim() === "");
  if (empty) throw new Failure({ message: `--${empty} is empty.`, next: "Give it a value, or leave it out." });
  if (flags.cluster !== undefined && (named || !hasTerraform)) {
    throw new Failure({
      message: `--cluster picks a cluster from Terraform's state, but ${named ? "another flag names the cluster" : "no state was given"}.`,
      next: named ? "Leave out one of the two." : "Add --from-tfstate, or pick from a kubeconfig with --context.",
    });
  }
}

function refuseTerraformFolder(host: HostContext): void {
  if (isTerraformFolder(".", host)) {
    throw new Failure({
      message: "This is a Terraform folder, and its cluster may not be the one that your kubeconfig points at.",
      next: "Pass --from-tfstate for Terraform's cluster, or --context NAME or --kubeconfig FILE for a kubeconfig's.",
    });
  }
}

async function overridesFrom(flags: ClusterFlags, host: HostContext): Promise<Overrides> {
  const file = async (path: string | undefined, flag: string): Promise<string | undefined> => {
    if (!path) return undefined;
    refuseContentAsPath(path, flag, host.cwd);
    return readText(path, MEBIBYTE, host);
  };
  const identity: Identity = {
    token: flags.token,
    clientCertificate: await file(flags.clientCertificate, "--client-certificate"),
    clientKey: await file(flags.clientKey, "--client-key"),
    username: flags.username || undefined,
    password: flags.password || undefined,
  };
  redactIdentity(identity, host.redactor);
  return {
    server: flags.server && serverUrl(flags.server, "--server"),
    ca: await file(flags.certificateAuthority, "--certificate-authority"),
    insecure: flags.insecureSkipTlsVerify,
    tlsServerName: flags.tlsServerName || undefined,
    identity: hasCredentials(identity) ? identity : undefined,
  };
}

function identitySource({ token, clientCertificate, clientKey }: ClusterFlags, host: HostContext): string {
  if (token) return token === host.env.TFK8S_TOKEN ? "TFK8S_TOKEN" : "--token";
  return clientCertificate || clientKey ? "--client-certificate" : "--username";
}

async function accessLikeKubectl(
  { kubeconfig, context }: ClusterFlags,
  overrides: Overrides,
  host: HostContext,
): Promise<Access> {
  if (kubeconfig !== undefined) refuseContentAsPath(kubeconfig, "--kubeconfig", host.cwd);
  const files = kubeconfig === undefined ? ambientFiles(host) : [kubeconfig];
  const config = files.length > 0 ? await readKubeconfigs(files, host) : undefined;
  const { server } = overrides;
  const asked = kubeconfig !== undefined || context !== undefined;
  if (server && context === undefined) {
    // Unlike kubectl, --server alone does not send the current context's credentials to some other server.
    const applies = asked ? config?.currentContext : toServerUrl(config?.getCurrentCluster()?.server ?? "") === server;
    if (!applies) return withOverrides({ server, origin: "--server", identity: {} }, overrides);
  }
  if (!asked && !config?.currentContext) {
    const pod = await podAccess(host);
    if (pod) return withOverrides(pod, overrides);
  }
  if (config) return accessFromContext(config, { context }, overrides, host);
  throw new Failure({
    message: `No cluster is known: there is no kubeconfig at ${host.env.KUBECONFIG || "~/.kube/config"}.`,
    next: "Pass --from-tfstate, --kubeconfig or --server.",
  });
}
