// Credential plugins: https://kubernetes.io/docs/reference/access-authn-authz/authentication/#client-go-credential-plugins
import { CORE_SCHEMA, load } from "js-yaml";
import { basename } from "node:path";
import type { Access, Identity, Plugin } from "../../model/access.ts";
import { advice, option, type Advice } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { stringAt, stringifyJson, tryParseJson, type Json } from "../../model/json.ts";
import { MEBIBYTE } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import { runProgram, stderrTail, terminalStreams } from "../../system/programs.ts";
import { redactIdentity } from "./settings.ts";

export const PLUGIN_V1BETA1 = "client.authentication.k8s.io/v1beta1";
const PLUGIN_V1 = "client.authentication.k8s.io/v1";

const TIMEOUT = 60_000;
const TIMEOUT_AT_A_TERMINAL = 300_000;

const INSTALL = new Map([
  ["aws", "Install the AWS CLI and sign in."],
  ["gke-gcloud-auth-plugin", "Install it with `gcloud components install gke-gcloud-auth-plugin`."],
  ["kubelogin", "Install it with `az aks install-cli`, and sign in with `az login`."],
  ["doctl", "Install doctl and sign in with `doctl auth init`."],
  ["oci", "Install the OCI CLI and set it up with `oci setup config`."],
  ["rancher", "Install the Rancher CLI."],
]);

export function checkPlugin({ command, apiVersion }: Plugin, origin: string): void {
  const subject = `The credential plugin in ${origin}`;
  if (command === "") throw new Failure({ message: `${subject} has no command.`, next: "Add the command to run." });
  if (apiVersion === PLUGIN_V1 || apiVersion === PLUGIN_V1BETA1) return;
  throw new Failure({
    message: `${subject} does not ask for a supported API version.`,
    next: `Use ${PLUGIN_V1BETA1} or ${PLUGIN_V1}.`,
  });
}

/** Runs a credential plugin once. What it prints on standard output is never shown. */
export async function runPlugin(plugin: Plugin, access: Access, timeout: number, host: HostContext): Promise<Identity> {
  const { redactor } = host;
  const terminal = terminalStreams(host);
  // As in kubectl, `interactiveMode` decides only whether the plugin gets stdin. Someone who is present always sees
  // its stderr, which may hold a sign-in code. In CI, stderr is captured and masked, and shown if the plugin fails.
  const interactive = plugin.interactiveMode !== "Never" && terminal.stdin;
  const isAttended = terminal.stdin || terminal.stderr;
  const refuse = (cause: string, next: Advice, details?: string[]): never => {
    const message = `The credential plugin ${redactor.redact(plugin.command)}, needed for ${access.origin}, ${cause}.`;
    throw new Failure({ message, details, next });
  };
  if (plugin.interactiveMode === "Always" && !interactive)
    refuse("needs a terminal", advice`Run at a terminal, or pass a token with ${option("token")} or TFK8S_TOKEN.`);

  const result = await runProgram(
    plugin.command,
    plugin.args,
    {
      env: { ...plugin.env, KUBERNETES_EXEC_INFO: execInfo(plugin, access, interactive) },
      shares: { stdin: interactive, stderr: isAttended },
      timeout: isAttended ? TIMEOUT_AT_A_TERMINAL : Math.min(TIMEOUT, timeout),
      limit: MEBIBYTE,
    },
    host,
  );
  const printed = result.stdout.toString();
  const answer = tryParseJson(printed.trim()) ?? tryParseYaml(printed);
  const status = (name: string): string | undefined => stringAt(answer, "status", name) || undefined;
  const identity: Identity = {
    token: status("token"),
    tokenExpiresAt: Date.parse(status("expirationTimestamp") ?? "") || undefined,
    clientCertificate: status("clientCertificateData"),
    clientKey: status("clientKeyData"),
  };
  redactIdentity(identity, redactor);
  const isCredential = stringAt(answer, "kind") === "ExecCredential";
  // The output may be a bare token, which stderr could repeat.
  if (!isCredential) redactor.add(printed);

  if (result.status === "not found") {
    const hint = plugin.installHint ?? INSTALL.get(basename(plugin.command)) ?? "Install it and put it on PATH.";
    refuse(
      result.cause,
      advice`${redactor.redact(hint.trim())} Or pass a token with ${option("token")} or TFK8S_TOKEN.`,
    );
  }
  const tryIt = advice`Check that it is signed in and works by itself, or pass a token with ${option("token")} or TFK8S_TOKEN.`;
  if (result.status !== "succeeded") refuse(result.cause, tryIt, stderrTail(result, redactor));
  if (!isCredential) refuse("did not print an ExecCredential as JSON or YAML", tryIt, stderrTail(result, redactor));
  if (stringAt(answer, "apiVersion") !== plugin.apiVersion)
    refuse(`did not answer in ${plugin.apiVersion}`, "Upgrade the plugin, or ask for the API version that it speaks.");
  if (!identity.token && !identity.clientCertificate)
    refuse("gave neither a token nor a client certificate", tryIt, stderrTail(result, redactor));
  return identity;
}

function tryParseYaml(text: string): Json | undefined {
  try {
    // This schema gives only JSON's types, so `expirationTimestamp` stays a string.
    return load(text, { schema: CORE_SCHEMA, json: true }) as Json | undefined;
  } catch {
    return undefined;
  }
}

/** The value of KUBERNETES_EXEC_INFO. */
function execInfo(plugin: Plugin, access: Access, interactive: boolean): string {
  const cluster = {
    server: access.server,
    "tls-server-name": access.tlsServerName,
    "insecure-skip-tls-verify": access.insecure || undefined,
    "certificate-authority-data": access.ca && Buffer.from(access.ca).toString("base64"),
    "proxy-url": access.proxyUrl,
    config: plugin.clusterConfig ?? null,
  };
  const spec = { cluster: plugin.provideClusterInfo ? cluster : undefined, interactive };
  return stringifyJson({ kind: "ExecCredential", apiVersion: plugin.apiVersion, spec });
}
