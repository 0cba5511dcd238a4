import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { chartRepository } from "./chart-repository.ts";
import { chartFiles, chartProject, object } from "./charts-support.ts";
import { succeeds } from "./stack-support.ts";

const SIGNED = resolve("fixtures/signed-chart/shop-1.0.0.tgz");
const VERIFY = ["--verify", "--keyring", resolve("fixtures/signed-chart/keyring.gpg")];

async function rendering(helm?: "helm" | "helm3") {
  const box = await chartProject(helm);
  box.write({ "../tmp/.keep": "" });
  const render = (flags: string[], env = {}) =>
    box.tfk8s(["render", "--name", "web", "-n", "prod", "--chart", ...flags], { env });
  return {
    ...box,
    async renders(flags: string[], env = {}) {
      const { stdout, stderr } = await render(flags, env);
      expect(stdout, stderr).toContain("name: web-prod");
    },
    refusal: async (flags: string[], env = {}) => (await render(flags, env)).stderr.replace(/\s+/g, " "),
  };
}

describe.concurrent("a chart", () => {
  test("comes from an archive, a repository or a registry, and renders with no cluster", async () => {
    const box = await rendering();
    const { host } = await chartRepository(box, SIGNED);
    await box.run("helm", ["repo", "add", "ours", `http://${host}`]);
    await box.renders([SIGNED]);
    await box.renders(["ours/shop"]);
    await box.renders(["shop", "--chart-repo", `http://${host}`], { TFK8S_CHART_PASSWORD: "for another chart" });
    await box.renders([`oci://${host}/shop`, "--chart-version", "1.0.0"]);
    await box.renders(["shop", "--chart-repo", `oci://${host}/charts/`]);

    expect(await box.refusal(["ours/shop", "--chart-version", "2.0.0"])).toContain(
      "To download the chart, helm failed",
    );
    expect(await box.refusal(["./absent"])).toContain("There is no such file or folder");
    expect(await box.refusal(["charts/absent"])).toContain("No folder or archive has this path");
    expect(await box.refusal(["shop", "--chart-repo", `http://me:hunter2@${host}`])).toContain("holds credentials");
    expect(await box.refusal([SIGNED], { PATH: box.home })).toContain("A chart needs helm");
    box.write(chartFiles({ "a.yaml": "" }));
    expect((await box.tfk8s(["render", "-f", "chart"])).stderr).toContain("Give it with --chart");
  });

  test.for(["helm", "helm3"] as const)(
    "comes from a private repository, with no password in %s's arguments",
    async (helm) => {
      const box = await rendering(helm);
      const { host, caFile } = await chartRepository(box, SIGNED, /^me:swordfish$/);
      const env = { TFK8S_CHART_PASSWORD: "swordfish", TMPDIR: box.path("../tmp"), NODE_NO_WARNINGS: "1" };
      const login = ["--chart-username", "me", "--chart-ca-file", caFile];
      const named = ["shop", "--chart-repo", `https://${host}`, ...login];
      await box.renders([...named, ...VERIFY], env);
      await box.renders([`https://${host}/shop-1.0.0.tgz`, ...login], env);
      await box.renders([`oci://${host}/shop`, ...login], env);
      expect(box.calls().join()).not.toContain("swordfish");
      expect(readdirSync(box.path("../tmp"))).toEqual([".keep"]);

      const wrong = await box.refusal(named, { TFK8S_CHART_PASSWORD: "marlinspike" });
      expect(wrong).toMatch(/401 Unauthorized.*check the user name, password and CA/);
      expect(await box.refusal(named)).toContain("has a user name, but no password. Set TFK8S_CHART_PASSWORD.");
    },
  );

  test("is refused with --verify unless its signature fits", async () => {
    const box = await rendering();
    await box.renders([SIGNED, ...VERIFY]);
    box.write(chartFiles({ "a.yaml": object("ConfigMap", "other", "") }));
    await box.run("sh", ["-c", `helm package chart && cp "${SIGNED}.prov" .`]);
    const { host } = await chartRepository(box, box.path("shop-1.0.0.tgz"));
    for (const chart of ["shop-1.0.0.tgz", `http://${host}/shop-1.0.0.tgz`])
      expect(await box.refusal([chart, ...VERIFY])).toContain("sha256 sum does not match");
    // A render that was stored without --verify does not excuse the chart from it.
    const apply = (...flags: string[]) => box.json(["apply", "--chart", "shop-1.0.0.tgz", "--name", "shop", ...flags]);
    await succeeds(apply());
    expect((await apply(...VERIFY)).said).toContain("sha256 sum does not match");
    expect(await box.refusal(["chart", ...VERIFY])).toContain("Only an archive with its .prov file");
  });

  test("gets its dependencies with --dependency-update, which leaves its folder alone", async () => {
    const box = await rendering();
    const { host } = await chartRepository(box, SIGNED);
    const dependencies = [
      { name: "shop", version: "1.0.0", repository: `http://${host}` },
      { name: "common", version: "1.0.0", repository: "file://../common" },
    ];
    box.write({
      "chart/Chart.yaml": { apiVersion: "v2", name: "all", version: "1.0.0", dependencies },
      "common/Chart.yaml": { apiVersion: "v2", name: "common", version: "1.0.0" },
      "common/templates/a.yaml": object("ConfigMap", "common", "data: { a: first }"),
    });
    expect((await box.apply()).said).toContain("missing in charts/ directory");
    expect((await succeeds(box.apply("--dependency-update"))).did).toHaveLength(2);
    expect(readdirSync(box.path("chart"))).toEqual(["Chart.yaml"]);
    box.write({ "common/templates/a.yaml": object("ConfigMap", "common", "data: { a: second }") });
    expect((await succeeds(box.plan("--dependency-update"))).did).toEqual(["update ConfigMap/common"]);
  });
});
