import { delimiter } from "node:path";
import { dump } from "js-yaml";
import { beforeEach, describe, expect, test } from "vitest";
import { chooseAccess, type ClusterFlags } from "../../../src/command/access.ts";
import { podAccess } from "../../../src/kube/auth/pod.ts";
import { hostContext } from "../../support/host.ts";
import { base64, fixture, folder, kubeconfig, read, refusal, sample } from "../terraform/support.ts";

const ambient = { ...sample, url: "https://ambient.example.invalid", token: "ambient-token" };
const other = "https://other.example.invalid";
const host = hostContext();
const choose = (flags: ClusterFlags = {}) => chooseAccess(flags, undefined, host);

function useKubeconfigs(...contents: unknown[]) {
  const path = folder({ ...contents });
  host.cwd = path();
  host.env.KUBECONFIG = ["missing", ...contents.keys()].join(delimiter);
}

beforeEach(() => useKubeconfigs(kubeconfig(ambient)));

describe("beside a state", () => {
  test("a flag that names a cluster wins, and gets none of the state's credentials", async () => {
    const data = await read(fixture("v4-eks"));
    expect(await chooseAccess({}, data, host)).toMatchObject({ server: sample.url, ambient: false });
    expect(await chooseAccess({ context: "demo" }, data, host)).toMatchObject({
      server: ambient.url,
      identity: { token: ambient.token },
    });
    expect((await chooseAccess({ server: other }, data, host)).identity).toEqual({});
  });

  test("an empty flag is refused, since it is most likely an unset variable", async () => {
    const data = await read(fixture("v4-eks"));
    for (const flag of ["context", "kubeconfig", "server", "cluster", "token"])
      expect(await refusal(chooseAccess({ [flag]: "" }, data, host))).toContain(`--${flag} is empty.`);
  });

  test("--cluster is refused where it would pick nothing", async () => {
    expect(await refusal(choose({ cluster: "prod" }))).toContain("no state was given");
    expect(
      await refusal(chooseAccess({ cluster: "prod", context: "demo" }, await read(fixture("v4-eks")), host)),
    ).toContain("another flag names the cluster");
  });
});

describe("kubeconfigs", () => {
  test("are merged, and the first to give a name or a current context wins", async () => {
    const second = kubeconfig();
    second.contexts.push({ name: "second", context: { cluster: "demo", user: "second", namespace: "shop" } });
    second.users.push({ name: "second", user: { token: "second-token" } });
    useKubeconfigs("", kubeconfig(ambient), { ...second, "current-context": "second" });
    expect(await choose()).toMatchObject({ server: ambient.url, identity: { token: ambient.token }, ambient: true });
    expect(await choose({ context: "second" })).toMatchObject({
      server: ambient.url,
      namespace: "shop",
      identity: { token: "second-token" },
    });
  });

  test("may have entries that are incomplete or oddly named, as for kubectl", async () => {
    const clusters = `[{name: bare}, {name: "", cluster: {server: "${other}", insecure-skip-tls-verify: yes}}]`;
    const users = "[{name: 1, user: {token: 12345, token-file: missing}}]";
    const contexts = "[{name: 2024-01-01, context: {user: 1}}, {name: bare, context: {cluster: bare}}]";
    useKubeconfigs(`{current-context: 2024-01-01, clusters: ${clusters}, users: ${users}, contexts: ${contexts}}`);
    expect(await choose()).toMatchObject({ server: other, insecure: true, identity: { token: "12345" } });
    expect(await choose({ context: "bare", server: other })).toMatchObject({ server: other });
    expect(await refusal(choose({ context: "bare" }))).toContain("not an http or https URL");
  });

  test("give their CA to a context that has no user", async () => {
    useKubeconfigs({ ...kubeconfig(), contexts: [{ name: "demo", context: { cluster: "demo" } }] });
    expect(await choose()).toMatchObject({ ca: sample.ca });
  });

  test("give no credentials to another --server, unless a context is named", async () => {
    expect((await choose({ server: other })).identity).toEqual({});
    expect((await choose({ server: ambient.url })).identity.token).toBe(ambient.token);
    expect((await choose({ server: other, context: "demo" })).identity.token).toBe(ambient.token);
  });

  test("answer a mistyped context with the nearest", async () => {
    expect(await refusal(choose({ context: "dmeo" }))).toContain('Did you mean "demo"?');
  });

  test("that are absent never mean localhost", async () => {
    useKubeconfigs();
    expect(await refusal(choose())).toContain("No cluster is known");
  });
});

describe("a broken kubeconfig is not quoted", () => {
  const marked = { ...sample, token: "MARKER-7f3a" };
  const text = dump(kubeconfig(marked));
  const long = `eyJ${"MARKER".repeat(40)}`;

  test.each([
    ["not one valid YAML document", text.replace("token: ", 'token: "')],
    ["not one valid YAML document", text.replace("token: ", "token: *")],
    ["not one valid YAML document", text.replace("token: ", "token: !")],
    ["not one valid YAML document", `${text}---\n${text}`],
    ["It is not a kubeconfig", base64(text)],
    ["no current context", text.replace("current-context", "context")],
    ['two users named "demo"', `${text}  - name: demo\n`],
    ["not an http or https URL", text.replace(sample.url, "ftp://user:MARKER@host")],
    ["both a token and a username", kubeconfig(sample, { token: marked.token, username: "admin" })],
    [
      'auth provider "gcp"',
      kubeconfig(sample, { "auth-provider": { name: "gcp", config: { "access-token": "MARKER" } } }),
    ],
    ["The field client-key in", kubeconfig(sample, { "client-key": long })],
    ["The field tokenFile in", kubeconfig(sample, { tokenFile: long })],
  ])("%s", async (cause, content) => {
    useKubeconfigs(content);
    const said = await refusal(choose());
    expect(said).toContain(cause);
    expect(said).not.toContain("MARKER");
  });

  test("nor is a secret that stands in place of its path", async () => {
    const only = (setting: string) => new RegExp(`^${setting} takes the path of a file.*\n.*give its path\\.$`);
    expect(await refusal(choose({ kubeconfig: text }))).toMatch(only("--kubeconfig"));
    expect(await refusal(choose({ clientKey: sample.adminKey }))).toMatch(only("--client-key"));
    for (const content of [text, base64(text), JSON.stringify(kubeconfig(marked))]) {
      host.env.KUBECONFIG = content;
      expect(await refusal(choose())).toMatch(only("KUBECONFIG"));
    }
  });
});

test("a Pod's service account gives the server, the CA, the namespace and a token file", async () => {
  const mount = "var/run/secrets/kubernetes.io/serviceaccount";
  const path = folder({
    [`${mount}/token`]: "projected",
    [`${mount}/ca.crt`]: sample.ca,
    [`${mount}/namespace`]: "shop\n",
  });
  const env = { KUBERNETES_SERVICE_HOST: "fd00::1", KUBERNETES_SERVICE_PORT: "443" };
  expect(await podAccess(hostContext({ env }), path())).toMatchObject({
    server: "https://[fd00::1]",
    ca: sample.ca.trim(),
    namespace: "shop",
    identity: { tokenFile: path(`${mount}/token`) },
  });
  expect(await podAccess(hostContext(), path())).toBeUndefined();
  expect(await podAccess(hostContext({ env }), folder()())).toBeUndefined();
});
