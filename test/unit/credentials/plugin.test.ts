import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { createAuthenticator } from "../../../src/kube/auth/authenticator.ts";
import type { Identity } from "../../../src/model/access.ts";
import { systemClock } from "../../../src/system/host.ts";
import { hostContext } from "../../support/host.ts";
import { base64, folder, refusal, sample } from "../terraform/support.ts";
import { fakePlugin } from "./plugin.ts";

let now = Date.now();
const host = () => hostContext({ env: { PATH: process.env.PATH }, clock: { ...systemClock, now: () => now } });

const MINUTE = 60_000;
const ending = (token: string, minutes: number) => ({
  token,
  expirationTimestamp: new Date(now + minutes * MINUTE),
});
const newPlugin = (statuses: object[], options?: object) => fakePlugin(folder()("login"), statuses, options);

function signIn(identity: Identity, timeout = Infinity, closing = new AbortController().signal) {
  const authenticator = createAuthenticator(
    { server: sample.url, ca: sample.ca, origin: "the test", identity },
    { ...host(), signal: closing },
  );
  return async () => (await authenticator.current({ pluginTimeout: timeout })).headers.authorization;
}

function minutesPass(minutes: number) {
  now += minutes * MINUTE;
}

test("a plugin is told its API version, and the cluster only if it asks", async () => {
  const { plugin, runs } = newPlugin([{ token: "first" }], { version: "v1" });
  await signIn({ plugin })();
  await signIn({ plugin: { ...plugin, provideClusterInfo: true } })();
  const [plain, told] = runs();
  expect(plain!.info).toEqual({
    kind: "ExecCredential",
    apiVersion: "client.authentication.k8s.io/v1",
    spec: { interactive: false },
  });
  expect(told!.info.spec.cluster).toMatchObject({
    server: sample.url,
    "certificate-authority-data": base64(sample.ca),
  });
});

test("a plugin may answer in YAML, as it may to kubectl", async () => {
  const status = `{ token: first, expirationTimestamp: ${new Date(now + 15 * MINUTE).toISOString()} }`;
  const yaml = `apiVersion: client.authentication.k8s.io/v1beta1\nkind: ExecCredential\nstatus: ${status}`;
  const { plugin, runs } = newPlugin([], { before: `echo '${yaml}'; exit` });
  const header = signIn({ plugin });
  expect(await header()).toBe("Bearer first");
  minutesPass(16);
  await header();
  expect(runs()).toHaveLength(2);
});

test("a plugin is not run a third time for a request whose two rejections both come after another's first", async () => {
  const { plugin, runs } = newPlugin([{ token: "unknown" }]);
  const access = { server: sample.url, ca: sample.ca, origin: "the test", identity: { plugin } };
  const authenticator = createAuthenticator(access, host());
  const first = await authenticator.current();
  const second = await authenticator.renew(first, false);
  expect(await authenticator.renew(first, false)).toBe(second);
  expect(await refusal(authenticator.renew(second, true))).toContain("401 Unauthorized");
  expect(runs()).toHaveLength(2);
});

describe("a token near its end", () => {
  test("is replaced by one run, while requests go on with it", async () => {
    const { plugin, runs } = newPlugin([ending("first", 15), ending("second", 30)]);
    const header = signIn({ plugin });
    expect(await header()).toBe("Bearer first");
    minutesPass(13);
    expect([await header(), runs().length]).toEqual(["Bearer first", 1]);
    minutesPass(1.5);
    expect(await Promise.all([header(), header()])).toEqual(["Bearer first", "Bearer first"]);
    await expect.poll(header, { timeout: 20_000 }).toBe("Bearer second");
    expect(runs()).toHaveLength(2);
  });

  test("serves to its end when the plugin fails, and then the failure is told", async () => {
    const { plugin } = newPlugin([], { before: "exit 3" });
    const header = signIn({ token: "stored", tokenExpiresAt: now + MINUTE / 2, plugin });
    expect(await header()).toBe("Bearer stored");
    minutesPass(1);
    expect(await refusal(header())).toMatch(/^The token has expired\. The credential plugin .* failed with status 3/);
  });

  test("in a file is read again", async () => {
    const path = folder({ token: "first\n" });
    const header = signIn({ tokenFile: path("token") });
    expect(await header()).toBe("Bearer first");
    writeFileSync(path("token"), "second\n");
    minutesPass(3);
    expect(await header()).toBe("Bearer second");
  });
});

test("a token that a wrong clock shows as expired does not start the plugin for every request", async () => {
  const { plugin, runs } = newPlugin([ending("first", -5)]);
  const header = signIn({ plugin });
  expect([await header(), await header(), runs().length]).toEqual(["Bearer first", "Bearer first", 1]);
});

describe("a plugin that does not work", () => {
  test.each([
    ["failed with status 1.\nnot signed in", "echo MARKER-token; echo 'not signed in' >&2; exit 1"],
    ["did not print an ExecCredential as JSON", "echo MARKER-token; echo MARKER-token >&2; exit"],
    [
      "did not answer in client.authentication.k8s.io/v1beta1",
      `echo '{"kind": "ExecCredential", "status": {"token": "MARKER"}}'; exit`,
    ],
    ["did not print an ExecCredential as JSON or YAML", "echo 'token: MARKER'; echo 'token: MARKER' >&2; exit"],
    ["gave neither a token nor a client certificate", ""],
    ["printed more than the limit of 1 MiB", "exec yes MARKER"],
  ])("%s, and what it printed is not shown", async (cause, before) => {
    const said = await refusal(signIn({ plugin: newPlugin([{}], { before }).plugin })());
    expect(said).toContain(cause);
    expect(said).not.toContain("MARKER");
  });

  test("is given up on when time runs out", async () => {
    const { plugin } = newPlugin([], { before: "exec sleep 600" });
    expect(await refusal(signIn({ plugin }, 200)())).toContain("did not finish within 0.2 s");
  });

  test("is ended with the run", async () => {
    const { plugin, runs } = newPlugin([], { before: "exec sleep 600" });
    const closing = new AbortController();
    const waiting = signIn({ plugin }, Infinity, closing.signal)();
    await expect.poll(runs, { timeout: 20_000 }).toHaveLength(1);
    closing.abort(new Error("The run is over."));
    await expect(waiting).rejects.toThrow("The run is over.");
  });

  test("says what to install, in the kubeconfig's words if it has any", async () => {
    const plugin = { ...newPlugin([]).plugin, command: folder()("gke-gcloud-auth-plugin") };
    expect(await refusal(signIn({ plugin })())).toMatch(/was not found\.\n.*gcloud components install/);
    expect(await refusal(signIn({ plugin: { ...plugin, installHint: "See the wiki." } })())).toContain("See the wiki.");
  });

  test("without a terminal is not started, if it needs one", async () => {
    const { plugin, runs } = newPlugin([{ token: "first" }]);
    const needy = { ...plugin, interactiveMode: "Always" };
    expect(await refusal(signIn({ plugin: needy })())).toContain("needs a terminal");
    expect(runs()).toEqual([]);
  });
});
