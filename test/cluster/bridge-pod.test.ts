// What `bridge manifests` prints, and what a bridge does for its Pod: CRDs, probes and metrics.
import { loadAll } from "js-yaml";
import { describe, expect, test } from "vitest";
import { bridged, bridgeProject } from "../support/bridge.ts";
import { eventually, type Json } from "../support/index.ts";
import { namespace } from "../support/manifests.ts";
import type { Running } from "../support/process.ts";

async function monitorOf(bridge: Running) {
  const port = await eventually(() => /are on port (\d+)/.exec(bridge.output.stderr)![1]);
  return async (path: string) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`);
    return { status: response.status, text: await response.text() };
  };
}

describe.concurrent("a bridge's Pod", { timeout: 200_000 }, () => {
  test("installs just its own CRDs, takes no field from one, and reports to probes and Prometheus", async () => {
    const box = await bridgeProject(["random_uuid7"], { installsCrds: false });
    const crd = "customresourcedefinition/randomuuid7s.random.tfk8s.io";
    await box.api.create(namespace(box.stateNamespace));
    await box.api.delete(crd);
    await box.api.gone(crd);
    const flags = ["random_u*7", ...box.namespaces, "--install-crds"];
    const objects: Json[] = loadAll(await box.succeed(box.tfk8s(["bridge", "manifests", ...flags])));
    const rights = objects.filter(({ kind }) => /Account|Role/.test(kind));
    for (const object of rights) await box.api.create(object);
    const account = `/api/v1/namespaces/${box.stateNamespace}/serviceaccounts/${rights[0].metadata.name}`;
    const { token } = (await box.api.send("POST", `${account}/token`, { spec: {} })).status;
    const env = { KUBECONFIG: box.cluster.writeKubeconfig({ token }) };
    const start = (...more: string[]) =>
      box.start(["bridge", "run", ...more, ...flags, "--listen", "127.0.0.1:0"], { env });

    const first = start();
    const ask = await monitorOf(first);
    await eventually(() => first.output.stderr.includes("Leading"));
    await box.api.create(bridged("random_uuid7", "good", {}));
    await box.api.create(
      bridged("random_uuid7", "bad", {}, { argumentsFrom: [{ path: "!", secretKeyRef: { name: "s", key: "k" } }] }),
    );
    await box.api.create({ apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { k: "v" } });
    await eventually(async () => {
      const { text } = await ask("/metrics");
      expect(text).toContain('tfk8s_objects{kind="RandomUuid7",state="ready"} 1');
      expect(text).toContain('tfk8s_objects{kind="RandomUuid7",state="stalled"} 1');
      expect(text).toMatch(/^tfk8s_reconciles_total\{kind="RandomUuid7",result="ready"\} [1-9]/m);
      expect(text).toContain("\ntfk8s_leader 1");
    });

    // Another release of the provider has added an argument, which objects elsewhere may use.
    const field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/arguments/properties/newer";
    await box.api.patch(crd, [{ op: "add", path: field, value: { type: "string" } }], { type: "json" });
    const second = start();
    const askSecond = await monitorOf(second);
    await eventually(() => second.output.stderr.includes("Waiting"));
    expect(second.output.stderr).toContain("It is not updated, since its objects would lose spec.arguments.newer.");
    expect(JSON.stringify((await box.api.get(crd)).spec)).toContain('"newer"');
    expect(await askSecond("/readyz")).toMatchObject({ status: 200 });
    expect((await askSecond("/metrics")).text).toContain("\ntfk8s_leader 0");

    expect(await start("random_uuid4").done).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/"randomuuid4s.random.tfk8s.io" is forbidden/),
    });
    for (const object of rights) await box.api.delete(object);
    await box.api.delete(`ns/${box.stateNamespace}`);
  });

  test("is alive but not ready while its provider has not started", async () => {
    const box = await bridgeProject(["random_pet"], { installsCrds: false });
    box.write({ provider: "#!/bin/sh\nexec sleep 50\n" });
    await box.run("chmod", ["+x", "provider"]);
    const ask = await monitorOf(box.bridge(["--provider", "provider", "--listen", "127.0.0.1:0"]));
    expect([(await ask("/healthz")).status, (await ask("/readyz")).status]).toEqual([200, 503]);
  });

  test("takes annotations, labels and resources, and gets its own copy of an unpacked mirror's provider", async () => {
    const box = await bridgeProject(["random_pet"], { installsCrds: false });
    const print = (...flags: string[]) => box.tfk8s(["bridge", "manifests", "random_pet", ...box.namespaces, ...flags]);
    const flags =
      "--account-annotation example.test/role=a=b --pod-label team=x --limits memory=200Mi --requests cpu=1";
    const objects: Json[] = loadAll(await box.succeed(print(...flags.split(" "))));
    expect(objects[0].metadata.annotations).toEqual({ "example.test/role": "a=b" });
    const { metadata, spec } = objects.at(-1).spec.template;
    expect(metadata.labels.team).toBe("x");
    for (const { resources } of [...spec.initContainers, ...spec.containers])
      expect(resources).toEqual({ requests: { cpu: "1" }, limits: { memory: "200Mi" } });
    expect((await print("--limits", "memory=1GB")).stderr).toContain('"memory=1GB" is not a valid name and value.');

    const { data } = objects.find((object) => object.data);
    for (const name in data) box.write({ [`files/${name}`]: data[name] });
    box.write({
      "work/.keep": "",
      terraformrc: `provider_installation {\n filesystem_mirror { path = "${box.path(".terraform/providers")}" }\n}`,
    });
    const script = spec.initContainers[0].command[2].replaceAll("/files", box.path("files"));
    const env = { TF_CLI_CONFIG_FILE: box.path("terraformrc") };
    await box.succeed(box.run("sh", ["-ec", script], { cwd: "work", env }));
    box.write({ ".terraform": null });
    expect(await box.succeed(box.tfk8s(["bridge", "types", "random_pe"], { cwd: "work" }))).toBe(
      "TYPE        KIND       APIVERSION\nrandom_pet  RandomPet  random.tfk8s.io/v1alpha1\n",
    );
  });
});
