import { describe, expect, test } from "vitest";
import type { Json } from "../../../src/model/json.ts";
import type { Chart, SetText } from "../../../src/sources/charts/chart.ts";
import { withDocumentMarkers } from "../../../src/sources/charts/output.ts";
import { defaultPasswords, passwordPositions } from "../../../src/sources/charts/passwords.ts";
import { asYaml } from "../../../src/sources/charts/set.ts";
import { argumentsFor, mergeValues, readValuesFiles } from "../../../src/sources/charts/values.ts";
import { startParsing } from "../../../src/sources/manifests/parse.ts";
import { hostContext } from "../../support/host.ts";
import { run } from "../../support/process.ts";
import { program } from "../../support/programs.ts";
import { folder, hidden, problemOf, scope } from "../manifests/support.ts";

const FLAGS = { auto: "--set", string: "--set-string", file: "--set-file" };
const set = (text: string, type: SetText["type"] = "auto", sensitive = false): SetText => ({
  ...{ text, type, sensitive },
  name: "--set number 1",
});

async function merged(chart: Partial<Chart>, cwd = process.cwd(), vars = {}) {
  const [whole, host] = [{ ref: "chart", valuesFiles: [], set: [], ...chart }, hostContext({ cwd })];
  return mergeValues(whole, await readValuesFiles(whole, host), startParsing(scope(vars), host));
}

describe.for(["helm", "helm3"] as const)("a chart gets the values and types that %s gives it", (helm) => {
  async function expectSame(chart: Pick<Chart, "valuesFiles" | "set">, files = {}) {
    const cwd = folder({
      "chart/Chart.yaml": "{ apiVersion: v2, name: echo, version: 1.0.0 }",
      // Go's own syntax shows each value's type, and every byte of a text.
      "chart/templates/a.yaml": `{{ define "typed" }}{{ if kindIs "map" . }}({{ range $k, $v := . }}{{ $k }}:{{ include "typed" $v }} {{ end }}){{ else if kindIs "slice" . }}[{{ range . }}{{ include "typed" . }} {{ end }}]{{ else }}{{ printf "%T %#v" . . }}{{ end }}{{ end }}values: {{ include "typed" .Values | quote }}`,
      ...files,
    })();
    const template = async (args: string[], stdin?: string) =>
      run(await program(helm), ["template", "chart", ...args], { cwd, stdin });
    const values = await merged(chart, cwd);
    const [ours, helms] = await Promise.all([
      template(argumentsFor(values), asYaml(values.tree)),
      template([
        ...chart.valuesFiles.map((name) => `--values=${name}`),
        ...chart.set.map(({ type, text }) => `${FLAGS[type]}=${text}`),
      ]),
    ]);
    expect(helms.stdout, helms.stderr).toContain("values:");
    expect(ours.stdout, ours.stderr).toBe(helms.stdout);
  }

  test("from --set and --set-string", async () => {
    const values =
      String.raw`0 -0 +5 -05 007 1.5 1e3 0x10 9223372036854775807 9223372036854775808 -9223372036854775808 TRUE
      Null no ~ {} {,} {--a,,--b} {1,true,null,+2} {a\,b,c\}} \{a} a} a\,b a=b a\\b a\ "q" 'q' #c é😀 $HOME`.split(
        /\s+/,
      );
    const all = (name: string) =>
      [...values, "", " a ", "a\nb\r\u0085\u2028"].map((value, i) => `${name}${i}=${value}`);
    const keys = String.raw`k.a\.b=1 k.c\[0]=2 k.d\=e=3 l[2]=1 m[0][1]=2 n[1].a=1,n[1].b=x o={a},p={b}q=1, r]=1 s[0]={1,2}`;
    const texts = [...all("a"), ...keys.split(" "), "", "t=1,t=x", "u=x,u=1"];
    await expectSame({
      valuesFiles: [],
      set: [...texts.map((text) => set(text)), ...all("b").map((text) => set(text, "string"))],
    });
  });

  test("from --set-file, byte for byte", async () => {
    const files = { text: "\uFEFFa: ${var.x}\r\n\0", "bin,ary": Buffer.from([0xff, 0xfe, 0, 0x80]), empty: "" };
    await expectSame({ valuesFiles: [], set: [set(String.raw`a=text,b[1]=bin\,ary,c={empty,text}`, "file")] }, files);
  });

  test("from a file with merge keys", async () => {
    const text = `a: &a { x: 1, y: 1, 80: 1 }
b: &b { x: 2, z: 2 }
twice: &twice
  <<: *a
  <<: *b
after: { x: 3, <<: *a }
between:
  x: 3
  <<: *a
  80: 3
  y:
  <<: { z: 4 }
list: { x: 3, <<: [*b, *a] }
nested:
  - <<: *twice
    z: 5
quoted: { "<<": text }
big: 1000680000`;
    await expectSame({ valuesFiles: ["values.yaml"], set: [] }, { "values.yaml": text });
  });
});

test.each(["a", "a=1,b", "a={b", "a[x]=1", "a.=1", "a[65537]=1"])("--set %s is refused", async (text) => {
  expect((await problemOf(merged({ set: [set(text)] }))).message).toMatch(
    /^--set number 1 (is not KEY=VALUE|has a key)/,
  );
});

test("a hidden number keeps its type, but a hidden password of digits is text and stays out of the arguments", async () => {
  const values = await merged(
    {
      values: [{ text: "uid: ${var.number}\ntoken: ${var.number}\ncode: ${var.text}" }],
      set: [set("port=8080,db.password=73915528", "auto", true), set("gid=${var.number},pin=${var.number}")],
    },
    undefined,
    { number: hidden(1000680000), text: { ...hidden("12345678"), untyped: true } },
  );
  expect(values.tree).toMatchObject({ uid: 1000680000, token: "1000680000", code: "12345678", pin: "1000680000" });
  expect(argumentsFor(values)).toEqual(["--values=-", "--set=gid=1000680000", "--set=port=8080"]);
});

describe("by its key, a value is", () => {
  const isHidden = (path: string) =>
    passwordPositions(path.split(".").reduceRight((value, key) => ({ [key]: value }), "text" as Json)).length > 0;
  test.each(
    `auth.password adminPassword rootpassword smtp_auth_password githubSecret users.secretKey AWS_SECRET_ACCESS_KEY
    authorization.token headers.api-key credentials.secretContents.cloud secrets.db DB_PASS bindPW secret_key_base
    externalSecrets.token existingDatabase.password tls.privateKey`.split(/\s+/),
  )("hidden: %s", (path) => expect(isHidden(path)).toBe(true));
  test.each(
    `existingSecret existingSecret.key secretName secret.name secretKeyRef.key imagePullSecrets imagePullSecrets.name
    extraEnvVarsSecret adminPasswordKey passwordFile tokenTTL token_url secretStore.provider sealed-secrets.image.tag bypass tokenizer
    tlsSecretPerReplica.prefix secretFieldSelector externalSecrets.region secretsManager.region`.split(/\s+/),
  )("shown: %s", (path) => expect(isHidden(path)).toBe(false));
});

test.for([
  ["postgres://shop:xk7@db/orders", true],
  ["redis://:a/b+c==@cache:6379", true],
  ["amqp://me:1234@queue", true],
  ["[db]\nurl = mysql://me:xk7@db\n", true],
  ["jdbc:postgresql://db/orders?user=me&password=xk7", true],
  ["postgres://shop:$(PASSWORD)@db", false],
  ["postgres://shop:{{.Values.password}}@db", false],
  ["https://example.com:8443/users/me@example.com", false],
  ["ssh://git@example.com:22/shop.git", false],
  ["docker://nginx:1.27@sha256:0a1b", false],
] as const)("whatever its key, %j is hidden: %s", ([url, isHidden]) => {
  expect(passwordPositions({ url })).toEqual(isHidden ? [["url"]] : []);
});

test("a chart's default is a secret only if its own key says so", () => {
  const cwd = folder({
    "chart/Chart.yaml": "{ apiVersion: v2, name: shop, version: 1.0.0 }",
    "chart/values.yaml": "{ adminPassword: changeme-now, secretRotation: { component: prometheus } }",
  })();
  expect(defaultPasswords({ ref: "chart", valuesFiles: [], set: [] }, cwd)).toEqual(["changeme-now"]);
});

test("the files that Helm 3's show crds joins are told apart", () => {
  expect(withDocumentMarkers('a: 1\nb:\n  a: 1\nb: 2\na: 2\n---\na: 3\n{\n"a": 4}\na: 5\n')).toBe(
    'a: 1\nb:\n  a: 1\n---\nb: 2\na: 2\n---\na: 3\n---\n{\n"a": 4}\n---\na: 5\n',
  );
});
