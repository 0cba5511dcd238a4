// States that real Terraform and OpenTofu wrote.
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { cluster, configMap, eventually, onCleanup, sandbox, type Sandbox } from "../support/index.ts";
import { listen } from "../support/loopback.ts";

const OUTPUTS = `
output "host" { value = "${cluster.url}" }
output "cluster_ca_certificate" { value = ${JSON.stringify(cluster.ca)} }
output "token" {
  value     = "${cluster.token}"
  sensitive = true
}
output "place" { value = terraform.workspace }
`;

const ENCRYPTION = `
key_provider "pbkdf2" "main" {
  passphrase = "a passphrase for this test"
  iterations = 200000
}
method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
state { method = method.aes_gcm.main }
`;

async function project(program: "terraform" | "tofu", settings = "") {
  const box = await sandbox({ programs: ["terraform", "tofu"] });
  box.write({
    "main.tf": `terraform {\n${settings}\n}\n${OUTPUTS}`,
    "k8s/app.yaml": configMap("app", { place: "${output.place}" }),
  });
  async function run(command: string, env = {}): Promise<string> {
    const { code, stdout, stderr } = await box.run(program, command.split(" "), { env });
    expect(code, stderr).toBe(0);
    return stdout;
  }
  return { box, run };
}

const apply = (box: Sandbox, path: string[] = [], options = {}) =>
  box.tfk8s(["apply", "-f", "k8s", "-n", box.namespace, "--from-tfstate", ...path], options);

async function httpBackend() {
  const backend = { state: "", refuses: false, block: "" };
  const server = createServer(async (request, response) => {
    if (request.method === "POST") backend.state = await text(request);
    response.writeHead(backend.refuses ? 401 : backend.state ? 200 : 404).end(backend.refuses ? "" : backend.state);
  });
  const { port, stop } = await listen(server);
  onCleanup(stop);
  return Object.assign(backend, { block: `backend "http" { address = "http://127.0.0.1:${port}/state" }` });
}

describe.concurrent("a remote backend", () => {
  test.for(["terraform", "tofu"] as const)("that %s wrote to is read, not the file left beside it", async (program) => {
    const backend = await httpBackend();
    const { box, run } = await project(program, backend.block);
    await run("init");
    await run("apply -auto-approve");
    box.write({ "terraform.tfstate": backend.state.replace('"default"', '"stale"') });
    // With only this program to be found.
    box.write({ [`../bin/${program === "tofu" ? "terraform" : "tofu"}`]: null });
    const { stderr } = await apply(box, [], { env: { PATH: box.path("../bin") } });
    expect(stderr).toContain(`Credentials: ${program} state pull in . (output.host)`);
    expect((await box.api.get("cm/app")).data).toEqual({ place: "default" });
  });

  test("that is not initialised, is empty or refuses gives the cause", async () => {
    const backend = await httpBackend();
    const { box, run } = await project("terraform", backend.block);
    expect((await apply(box)).stderr).toMatch(/`terraform state pull` failed.*Backend initialization required/s);
    await run("init");
    expect((await apply(box)).stderr).toContain('The backend holds no state for the workspace "default"');
    backend.refuses = true;
    expect(await apply(box)).toMatchObject({ code: 1, stderr: expect.stringContaining("requires auth") });
    expect(await box.api.exists("cm/app")).toBe(false);
  });
});

describe.concurrent("OpenTofu's encrypted state", () => {
  test("is read from a folder with the key in TF_ENCRYPTION, and not without", async () => {
    const { box, run } = await project("tofu");
    const env = { TF_ENCRYPTION: ENCRYPTION };
    await run("apply -auto-approve", env);
    expect(box.read("terraform.tfstate")).not.toContain(cluster.token);
    expect(await apply(box)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/`tofu state pull` failed.*encrypt/s),
    });
    expect(await apply(box, [], { env })).toMatchObject({ code: 0 });
  });

  test("is read from a backend with the key in the configuration", async () => {
    const backend = await httpBackend();
    const { box, run } = await project("tofu", `${backend.block}\nencryption {${ENCRYPTION}}`);
    await run("init");
    await run("apply -auto-approve");
    expect(backend.state).toContain("encrypted_data");
    expect(await apply(box)).toMatchObject({ code: 0, stderr: expect.stringContaining("tofu state pull in .") });
  });
});

describe.concurrent("a local state", () => {
  test("is the selected workspace's, and its outputs and `show -json` can be piped in", async () => {
    const { box, run } = await project("terraform");
    await run("workspace new blue");
    await run("apply -auto-approve");
    expect((await apply(box)).stderr).toContain("Credentials: terraform.tfstate.d/blue/terraform.tfstate");
    expect((await box.api.get("cm/app")).data).toEqual({ place: "blue" });

    for (const command of ["output -json", "show -json"]) {
      const status = await box.tfk8s(["status", "-n", box.namespace, "--from-outputs", "-"], {
        stdin: await run(command),
      });
      expect(status).toMatchObject({ code: 0, stdout: expect.stringContaining("k8s-") });
    }
  });

  test("is refused while Terraform is applying, and read once it has finished", async () => {
    const { box, run } = await project("terraform");
    await run("apply -auto-approve");
    const command = "touch started; while [ -e started ]; do sleep 0.05; done";
    box.write({
      "slow.tf": `resource "terraform_data" "slow" {\n  provisioner "local-exec" { command = "${command}" }\n}\n`,
    });
    const applying = run("apply -auto-approve");
    await eventually(() => existsSync(box.path("started")));
    const meanwhile = await apply(box);
    box.write({ started: null });
    await applying;
    expect(meanwhile).toMatchObject({ code: 1, stderr: expect.stringContaining("Terraform has locked this state") });
    expect(await box.api.exists("cm/app")).toBe(false);
    expect(await apply(box)).toMatchObject({ code: 0 });
  });
});
