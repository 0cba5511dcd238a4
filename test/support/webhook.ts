// An admission webhook on loopback that the real API server calls, for one namespace only.
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import type { Json } from "./api.ts";
import { onCleanup } from "./cleanup.ts";
import { uniqueName, type Cluster } from "./cluster.ts";
import { eventually } from "./eventually.ts";
import { listen } from "./loopback.ts";
import { manifest } from "./manifests.ts";

export interface Verdict {
  /** Refuses the request, with this message. */
  deny?: string;
  /** Further fields of the refusal's Status, such as its code. */
  status?: Json;
  warnings?: string[];
  /** A JSON Patch, for a mutating webhook. */
  patch?: Json[];
}

export interface WebhookOptions {
  /** Is given the AdmissionRequest. Returning nothing allows it. */
  review?: (request: Json) => Verdict | undefined;
  /** By default, Services and Deployments. The inventory is a ConfigMap, so adding those catches it too. */
  resources?: string[];
  /** By default, CREATE and UPDATE. */
  operations?: string[];
  mutating?: boolean;
  /** Begins with nothing listening, so that requests fail until `up()`. */
  late?: boolean;
}

export interface Webhook {
  /** The AdmissionRequests so far. */
  requests: Json[];
  up(): Promise<void>;
  down(): Promise<void>;
}

/** Takes a sandbox whose namespace exists. The webhook is in force when this returns. */
export async function startWebhook(
  { cluster, namespace }: { cluster: Cluster; namespace: string },
  options: WebhookOptions = {},
): Promise<Webhook> {
  const { review, resources = ["services", "deployments"], operations = ["CREATE", "UPDATE"] } = options;
  const requests: Json[] = [];
  const name = uniqueName("webhook");
  let probed = false;

  const server = createServer({ cert: cluster.serverCert, key: cluster.serverKey }, async (incoming, response) => {
    const { apiVersion, kind, request }: Json = await json(incoming);
    const isProbe = request.name === name;
    if (isProbe) probed = true;
    else requests.push(request);
    const verdict = (isProbe ? undefined : review?.(request)) ?? {};
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ apiVersion, kind, response: admissionResponse(request.uid, verdict) }));
  });
  const { port, stop } = await listen(server);
  let down = stop;

  const everyVersion = { apiGroups: ["*"], apiVersions: ["*"], scope: "Namespaced" };
  const webhook = {
    name: `${name}.example.test`,
    clientConfig: { url: `https://127.0.0.1:${port}`, caBundle: Buffer.from(cluster.ca).toString("base64") },
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    rules: [
      { ...everyVersion, resources, operations },
      { ...everyVersion, resources: ["limitranges"], operations: ["CREATE"] },
    ],
    ...{ admissionReviewVersions: ["v1"], sideEffects: "None", failurePolicy: "Fail" },
  };
  const kind = `${options.mutating ? "Mutating" : "Validating"}WebhookConfiguration`;
  const configuration = manifest("admissionregistration.k8s.io/v1", kind, name, { webhooks: [webhook] });
  await cluster.api.create(configuration);
  onCleanup(() => cluster.api.delete(configuration).finally(() => down()));

  // The server takes up a new configuration a moment later. A dry run of a kind that tests leave alone shows when.
  await eventually(async () => {
    await cluster.api.send("POST", `/api/v1/namespaces/${namespace}/limitranges?dryRun=All`, { metadata: { name } });
    return probed;
  });
  if (options.late) await down();

  return {
    requests,
    down: () => down(),
    async up() {
      down = (await listen(server, port)).stop;
    },
  };
}

function admissionResponse(uid: string, { deny, status, warnings, patch }: Verdict): Json {
  if (deny !== undefined) return { uid, warnings, allowed: false, status: { ...status, message: deny } };
  const mutation = patch && { patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(patch)).toString("base64") };
  return { uid, warnings, allowed: true, ...mutation };
}
