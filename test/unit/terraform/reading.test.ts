import fc from "fast-check";
import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { Failure } from "../../../src/model/errors.ts";
import { parseDocument, unflatten } from "../../../src/sources/tfstate/formats.ts";
import { readTerraform } from "../../../src/sources/tfstate/read.ts";
import { hostContext } from "../../support/host.ts";
import { accessIn, fixture, folder, kubeconfig, outputs, read, refusal, sample, state } from "./support.ts";

const marker = "MARKER-7f3a";
const text = JSON.stringify(fixture("v4-eks", { ...sample, token: marker }), null, 2);

describe("formats", () => {
  test("outputs may be named version, backend and format_version", async () => {
    const data = await read(outputs({ version: 3, backend: { type: "s3" }, format_version: "1" }));
    expect([...data.outputs.keys()]).toEqual(["version", "backend", "format_version"]);
  });

  test("a large integer stays exact", async () => {
    for (const value of [9007199254740993n, -(10n ** 30n) - 1n]) {
      const printed = `{"id": {"value": ${value}, "sensitive": false}}`;
      for (const content of [printed, `{"version": 4, "outputs": ${printed}}`])
        expect((await read(content)).outputs.get("id")?.value).toBe(value);
    }
  });

  test("a version 3 state gives only the root's outputs", async () => {
    expect([...(await read(fixture("v3-gke"))).outputs.keys()]).toEqual(["cluster_name"]);
  });

  test("flat attributes become lists, sets and maps whose keys hold dots", () => {
    const flat = { "a.#": "1", "a.0.b": "x", "set.#": "1", "set.81723": "y", "tags.%": "1", "tags.k8s.io/role": "z" };
    expect(unflatten(flat)).toEqual({ a: [{ b: "x" }], set: ["y"], tags: { "k8s.io/role": "z" } });
  });

  test("a version 3 state that `state pull` has converted keeps its cluster", async () => {
    const [{ type, primary }] = Object.values(fixture("v3-gke").modules[1].resources) as [ReturnType<typeof fixture>];
    const converted = state([
      { mode: "managed", type, name: "primary", instances: [{ attributes_flat: primary.attributes }] },
    ]);
    expect(await accessIn(converted)).toMatchObject({ server: sample.url, ca: sample.ca });
  });

  test("a deposed instance in `show -json` is left out", async () => {
    const document = fixture("show-state");
    const { resources } = document.values.root_module.child_modules[0];
    resources.unshift({
      ...resources[0],
      deposed_key: "7bc3e295",
      values: { endpoint: "https://old.example.invalid" },
    });
    expect((await accessIn(document)).origin).toContain("(module.local.kind_cluster.this[0])");
  });

  test.each([
    ["a byte order mark and CRLF", Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`)],
    ["PowerShell's UTF-16", Buffer.from(`\ufeff${text}`, "utf16le")],
  ])("%s changes nothing", async (_, bytes) => {
    expect(await accessIn(bytes)).toMatchObject({ server: sample.url, identity: { token: marker } });
  });
});

describe("damaged input", () => {
  test.each([
    ["It is empty", ""],
    ["It is cut short", text.slice(0, text.indexOf(marker) + marker.length)],
    ["It is not valid JSON", text.replace(`"${marker}"`, marker)],
    ["More text follows", text + text],
    ["setup-terraform", `[command]terraform output -json\n${text}\n::debug::${marker}`],
    ["It does not start with JSON", `token = "${marker}"`],
    ["a saved Terraform plan", Buffer.from(`PK\x03\x04\xff${marker}`, "latin1")],
    ["with no output named", JSON.stringify({ token: marker })],
    ["a state of version 5", { version: 5, token: marker }],
    [
      "kubeconfig in .* is not valid YAML at its line",
      outputs({ config: `${dump(kubeconfig())}  token: [${marker}\n}` }),
    ],
  ])("%s, and nothing is quoted", async (cause, content) => {
    const said = await refusal(accessIn(content));
    expect(said).toMatch(new RegExp(cause));
    expect(said).not.toContain("MARKER");
  });

  test("a state cut at any point is called cut short", () => {
    for (let length = 1; length < text.length; length++)
      expect(() => parseDocument(text.slice(0, length), "state")).toThrow("It is cut short");
  });

  test("a state in place of its path is not printed", async () => {
    expect(await refusal(readTerraform(text, hostContext()))).toMatch(/^The option .* takes the path of a file.*\n.*$/);
  });

  test("a value of the wrong type anywhere gives an access or a refusal, never a crash", async () => {
    const names = fc.constantFrom("v4-eks", "v4-gke", "v4-aks", "v4-oci", "v3-gke", "show-plan", "output-eks-module");
    const replaced = (document: unknown, position: number, wrong: unknown) =>
      JSON.stringify(document, (_, value) => (position-- === 0 ? wrong : value));
    const property = fc.asyncProperty(
      names,
      fc.nat(60),
      fc.jsonValue({ maxDepth: 2 }),
      async (name, position, wrong) => {
        const outcome = await accessIn(replaced(fixture(name), position, wrong)).catch((error) => error);
        expect(outcome instanceof Failure || outcome.server.startsWith("https://"), String(outcome.stack)).toBe(true);
      },
    );
    await fc.assert(property, { seed: 4, numRuns: 200 });
  });
});

test("credentials in outputs are sensitive even where Terraform does not say so", async () => {
  const config = dump(kubeconfig({ ...sample, token: "token-in-a-kubeconfig" }));
  const host = hostContext();
  const data = await read(
    outputs({ config, api_token: "unmarked-token", key: sample.adminKey, region: "eu-west-1" }),
    host,
  );
  expect([...data.outputs].filter(([, { sensitive }]) => !sensitive).map(([name]) => name)).toEqual(["region"]);
  expect(host.redactor.redact("token-in-a-kubeconfig unmarked-token eu-west-1")).toBe(
    "(sensitive) (sensitive) eu-west-1",
  );
});

describe("a folder", () => {
  const workspaces = {
    "main.tf": "",
    "terraform.tfstate": state([], { name: "default" }),
    "terraform.tfstate.d/blue/terraform.tfstate": state([], { name: "blue" }),
    "terraform.tfstate.d/green/terraform.tfstate": state([], { name: "green" }),
  };
  async function expectWorkspace(path: string, name: string, env = {}) {
    const data = await readTerraform(path, hostContext({ env }));
    expect([data.workspace, data.outputs.get("name")?.value]).toEqual([name, name]);
  }

  test("means the workspace in TF_WORKSPACE, else the selected one, else the default", async () => {
    await expectWorkspace(folder(workspaces)(), "default");
    const path = folder({ ...workspaces, ".terraform/environment": "blue", "data/environment": "green" });
    await expectWorkspace(path(), "blue");
    await expectWorkspace(path("terraform.tfstate.d/green/terraform.tfstate"), "green");
    await expectWorkspace(path(), "green", { TF_DATA_DIR: "data" });
    await expectWorkspace(path(), "default", { TF_DATA_DIR: "data", TF_WORKSPACE: "default" });
  });

  test("lends its workspace to outputs that were saved from it, so that two workspaces never share a stack", async () => {
    const path = folder({ ...workspaces, ".terraform/environment": "blue", "out.json": outputs({ name: "blue" }) });
    const env = { TF_DATA_DIR: path(".terraform") };
    await expectWorkspace(path("out.json"), "blue", env);
    await expectWorkspace(path("terraform.tfstate"), "default", env);
  });

  test("with a mistyped workspace does not fall back to the default", async () => {
    const host = hostContext({ cwd: folder(workspaces)(), env: { TF_WORKSPACE: "bleu" } });
    expect(await refusal(readTerraform(".", host))).toMatch(/"bleu" has no state.*a workspace "blue"/s);
  });

  test("with a local backend is read at that backend's path", async () => {
    const path = folder({
      "main.tf": 'terraform {\n  backend "local" {\n    path = "kept/state"\n  }\n}\n',
      ".terraform/terraform.tfstate": { version: 3, backend: { type: "local", config: { path: "kept/state" } } },
      "kept/state": state([], { name: "default" }),
      "terraform.tfstate": state([], { name: "stale" }),
    });
    await expectWorkspace(path(), "default");
  });

  test("with a remote backend never gives the local file that was left behind", async () => {
    const host = hostContext({ env: { PATH: folder()() } });
    const path = folder({ ...workspaces, "main.tf": 'terraform {\n  backend "http" {}\n}\n' });
    expect(await refusal(readTerraform(path(), host))).toContain("there is no terraform or tofu on PATH");
  });

  test("does not pull a mistyped workspace, which would create it in the backend", async () => {
    const script = '#!/bin/sh\n[ "$1" = workspace ] && printf "  default\\n* blue\\n"';
    const path = folder({ "main.tf": 'terraform {\n  backend "s3" {}\n}\n', "bin/terraform": script });
    const host = hostContext({ env: { PATH: path("bin"), TF_WORKSPACE: "bleu" } });
    expect(await refusal(readTerraform(path(), host))).toContain("has only these workspaces:\ndefault\nblue");
  });

  describe("that is a Terragrunt unit", () => {
    const unit = { "terragrunt.hcl": "", "main.tf": "", "terraform.tfstate": state([], { name: "stale" }) };

    test("gives the state and workspace that Terragrunt uses, and not a file beside terragrunt.hcl", async () => {
      const terragrunt = `#!/bin/sh
case "$*" in
  "run "*" -- workspace show "*) echo blue ;;
  "run "*" -- state pull "*) echo '${JSON.stringify(state([], { name: "blue" }))}' ;;
  *) exit 1 ;;
esac`;
      const path = folder({ ...unit, "bin/terragrunt": terragrunt });
      await expectWorkspace(path(), "blue", { PATH: path("bin") });
    });

    test("is refused without Terragrunt", async () => {
      const host = hostContext({ env: { PATH: folder()() } });
      expect(await refusal(readTerraform(folder(unit)(), host))).toContain("there is no terragrunt on PATH");
    });

    test("is an ordinary folder in Terragrunt's cache, where hooks run", async () => {
      const copy = { ...unit, ".terragrunt-module-manifest": "", "terraform.tfstate": state([], { name: "default" }) };
      await expectWorkspace(folder(copy)(), "default");
    });
  });

  test.each([
    ["holds no Terraform configuration or state", {}],
    ["Run `terraform apply` first", { "main.tf": "" }],
  ])("with no state says: %s", async (advice, files) => {
    expect(await refusal(readTerraform(folder(files)(), hostContext()))).toContain(advice);
  });
});
