import { dump } from "js-yaml";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { adviceText } from "../../../src/model/advice.ts";
import { Failure } from "../../../src/model/errors.ts";
import { accessFromTerraform } from "../../../src/sources/tfstate/clusters.ts";
import { readTerraform } from "../../../src/sources/tfstate/read.ts";
import type { Json } from "../../support/api.ts";
import { onCleanup } from "../../support/cleanup.ts";
import { hostContext } from "../../support/host.ts";

export const base64 = (text: string) => Buffer.from(text).toString("base64");
export const pem = (label: string, body: string) =>
  `-----BEGIN ${label}-----\n${base64(body)}\n-----END ${label}-----\n`;

/** Never dialled: unit tests only look at the access that is chosen. */
export const sample = {
  url: "https://cluster.example.invalid",
  ca: pem("CERTIFICATE", "the authority"),
  adminCert: pem("CERTIFICATE", "the client"),
  adminKey: pem("PRIVATE KEY", "the client's key"),
  token: "stored-token",
};

export function kubeconfig({ url, ca, token } = sample, user: Json = { token }): Json {
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "demo",
    clusters: [{ name: "demo", cluster: { server: url, "certificate-authority-data": base64(ca) } }],
    contexts: [{ name: "demo", context: { cluster: "demo", user: "demo" } }],
    users: [{ name: "demo", user }],
  };
}

export const fixtures = new URL("../../../fixtures/state/", import.meta.url);

/** A file of fixtures/state with its placeholders filled in. */
export function fixture(name: string, cluster = sample): Json {
  const config = dump(kubeconfig(cluster));
  const values: Record<string, string> = {
    URL: cluster.url,
    HOSTPORT: new URL(cluster.url).host,
    TOKEN: cluster.token,
  };
  for (const [key, text] of Object.entries({ CA: cluster.ca, CERT: cluster.adminCert, KEY: cluster.adminKey }))
    Object.assign(values, { [`${key}_PEM`]: text, [`${key}_B64`]: base64(text) });
  Object.assign(values, { KUBECONFIG: config, KUBECONFIG_B64: base64(config) });
  const text = readFileSync(new URL(`${name}.json`, fixtures), "utf8");
  return JSON.parse(text.replace(/@([A-Z0-9_]+)@/g, (_, key) => JSON.stringify(values[key]).slice(1, -1)));
}

export function resource(address: string, attributes: Json, extra: Json = {}): Json {
  const [type, name] = address.split(".").slice(-2);
  return { mode: address.startsWith("data.") ? "data" : "managed", type, name, instances: [{ attributes }], ...extra };
}

export const outputs = (values: Json): Json =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value, sensitive: false }]));

export const state = (resources: Json[], values: Json = {}): Json => ({
  version: 4,
  outputs: outputs(values),
  resources,
});

/** An EKS token that was signed at the given time. */
export function eksToken(signed: Date): string {
  const date = signed.toISOString().replace(/[-:]|\.\d+/g, "");
  return `k8s-aws-v1.${Buffer.from(`https://sts.example.invalid/?X-Amz-Date=${date}`).toString("base64url")}`;
}

/** Writes the files into a fresh folder, objects as JSON, and gives a function for paths within it. */
export function folder(files: Record<string, Json> = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "tfk8s-state-")));
  onCleanup(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(join(root, name), isRaw ? content : JSON.stringify(content, null, 2), { mode: 0o700 });
  }
  return (name = "") => join(root, name);
}

/** Pipes it in, an object as JSON. */
export function read(content: Json, host = hostContext()) {
  const bytes = Buffer.from(
    typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 2),
  );
  return readTerraform("-", { ...host, stdin: () => Readable.from([bytes]) });
}

export const accessIn = async (content: Json, wanted?: string, env = {}) =>
  accessFromTerraform(await read(content), wanted, {}, hostContext({ env }));

export async function pluginIn(content: Json, wanted?: string, env = {}): Promise<string | undefined> {
  const { plugin } = (await accessIn(content, wanted, env)).identity;
  return plugin && [plugin.command, ...plugin.args].join(" ");
}

/** All that a refusal would print. */
export async function refusal(attempt: Promise<unknown>): Promise<string> {
  const error = await attempt.then(
    () => new Error("It was accepted."),
    (error) => error,
  );
  if (!(error instanceof Failure)) throw error;
  return error.problems
    .flatMap(({ source, message, details = [], next }) => [
      source && [source.file, source.line].filter(Boolean).join(":"),
      ...[message, ...details, adviceText(next ?? "")],
    ])
    .filter(Boolean)
    .join("\n");
}
