// The ID tokens are those of service accounts, so that the real server says whose token it was sent.
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { dump } from "js-yaml";
import { beforeAll, expect, test } from "vitest";
import { chooseAccess } from "../../src/command/access.ts";
import { openTransport } from "../../src/kube/transport.ts";
import type { User } from "../support/cluster.ts";
import { testClock } from "../support/engine.ts";
import { hostContext } from "../support/host.ts";
import { cluster, onCleanup, sandbox, type Json } from "../support/index.ts";
import { listen } from "../support/loopback.ts";
import { base64, folder, kubeconfig, refusal } from "../unit/terraform/support.ts";

const AUDIENCE = "https://kubernetes.default.svc";
const expired = `e30.${Buffer.from('{"exp":1}').toString("base64url")}.e30`;

let user: User;
beforeAll(async () => void (user = await cluster.newUser()));

/** Each refresh token works once. `answer` is laid over a successful answer. */
async function startIssuer({ secretIn = "header", answer = {} } = {}) {
  const issuer = { redeemed: 0, url: "" };
  const server = createServer({ cert: cluster.serverCert, key: cluster.serverKey }, async (request, response) => {
    const send = (status: number, body: Json) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (request.url === "/realm/.well-known/openid-configuration")
      return send(200, { token_endpoint: `${issuer.url}/token` });
    const form = new URLSearchParams(await text(request));
    const secret =
      secretIn === "body"
        ? form.get("client_secret")
        : atob(request.headers.authorization?.slice(6) ?? "").split(":")[1];
    if (secret !== "MARKERsecret") return send(401, { error: "invalid_client" });
    if (form.get("refresh_token") !== `MARKER-${issuer.redeemed}`)
      return send(400, { error: "invalid_grant", error_description: form.get("refresh_token") });
    return send(200, {
      access_token: "unused",
      token_type: "bearer",
      id_token: user.token,
      refresh_token: `MARKER-${++issuer.redeemed}`,
      ...answer,
    });
  });
  const { port, stop } = await listen(server);
  onCleanup(stop);
  return Object.assign(issuer, { url: `https://127.0.0.1:${port}/realm` });
}

function configFor({ url }: { url: string }, changes = {}): Json {
  const config = {
    "idp-issuer-url": url,
    "idp-certificate-authority-data": base64(cluster.ca),
    "client-id": AUDIENCE,
    "client-secret": "MARKERsecret",
    "id-token": expired,
    "refresh-token": "MARKER-0",
    ...changes,
  };
  return kubeconfig(cluster, { "auth-provider": { name: "oidc", config } });
}

async function whoAmI(file: string, host = hostContext()): Promise<string> {
  const transport = openTransport(await chooseAccess({ kubeconfig: file }, undefined, host), host);
  onCleanup(transport.close);
  const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
  const headers = { "content-type": "application/json" };
  const { body } = await transport.send({ method: "POST", path, headers, body: "{}", idleTimeout: 30_000 });
  return JSON.parse(body).status.userInfo.username;
}

test("the binary refreshes an expired token and saves both new ones, which kubectl then uses", async () => {
  const [issuer, box] = await Promise.all([startIssuer(), sandbox()]);
  await user.grant("admin", box.namespace);
  writeFileSync(box.path("config"), `# Keep me.\n${dump(configFor(issuer))}`, { mode: 0o600 });
  const { code, stdout, stderr } = await box.tfk8s([
    "status",
    "-n",
    box.namespace,
    "--kubeconfig",
    "config",
    "--verbose",
  ]);
  expect(code, stderr).toBe(0);
  expect(stdout + stderr).not.toContain("MARKER");
  expect(box.read("config")).toMatch(/^# Keep me\.\n.*refresh-token: "MARKER-1"/s);
  expect([statSync(box.path("config")).mode & 0o777, existsSync(box.path("config.lock"))]).toEqual([0o600, false]);
  expect((await cluster.kubectl(["auth", "whoami", "--kubeconfig", box.path("config")])).stdout).toContain(user.name);
  expect(issuer.redeemed).toBe(1);
});

test("runs that start together redeem the refresh token once", async () => {
  const issuer = await startIssuer();
  const file = folder({ config: configFor(issuer) })("config");
  expect(await Promise.all([whoAmI(file), whoAmI(file), whoAmI(file)])).toEqual([user.name, user.name, user.name]);
  expect(issuer.redeemed).toBe(1);
  expect(JSON.parse(readFileSync(file, "utf8"))).toEqual(
    configFor(issuer, { "id-token": user.token, "refresh-token": "MARKER-1" }),
  );
});

test.for([
  ["is still valid", 0, {}, () => ({ "id-token": user.token })],
  ["is missing", 1, {}, () => ({ "id-token": undefined })],
  ["the server rejects", 1, {}, () => ({ "id-token": "revoked" })],
  ["is for another audience than the client", 1, { answer: { token_type: undefined } }, () => ({ "client-id": "cli" })],
  ["comes from an issuer that wants the secret in the body", 1, { secretIn: "body" }, () => ({})],
] as const)("a token that %s takes %i refreshes", async ([, refreshes, behaviour, changes]) => {
  const issuer = await startIssuer(behaviour);
  expect(await whoAmI(folder({ config: configFor(issuer, changes()) })("config"))).toBe(user.name);
  expect(issuer.redeemed).toBe(refreshes);
});

test.for([
  ["the issuer answered invalid_grant", { secretIn: "body" }, { "refresh-token": "MARKER-spent" }],
  ["the issuer answered invalid_grant", {}, { "refresh-token": "MARKER-spent" }],
  ["has no id_token", { answer: { id_token: undefined } }, {}],
  ["not signed by a trusted authority", {}, { "idp-certificate-authority-data": undefined }],
  ["not an https URL", {}, { "idp-issuer-url": "http://127.0.0.1" }],
  ["They expired at 1970", {}, { "refresh-token": undefined }],
] as const)("a refresh that fails says: %s", async ([cause, behaviour, changes]) => {
  const said = await refusal(whoAmI(folder({ config: configFor(await startIssuer(behaviour), changes) })("config")));
  expect(said).toContain(cause);
  expect(said).not.toContain("MARKER");
});

test("no refresh token is spent while another program has the kubeconfig locked", async () => {
  const issuer = await startIssuer();
  const path = folder({ config: configFor(issuer), "config.lock": "" });
  expect(await refusal(whoAmI(path("config"), hostContext({ clock: testClock(1000) })))).toContain(
    "locked the kubeconfig",
  );
  expect([issuer.redeemed, existsSync(path("config.lock"))]).toEqual([0, true]);
});
