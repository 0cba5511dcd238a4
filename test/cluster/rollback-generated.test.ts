import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { configMap, deployment, inNamespace, job, namespace, secret, toYaml, type Json } from "../support/index.ts";
import { providerBlock, stackBlock, terraformProject } from "../support/terraform.ts";
import { chartFiles } from "./charts-support.ts";

const release = fc.record({
  type: fc.constantFrom("apply", "apply", "apply", "fail", "fail and undo"),
  tag: fc.constantFrom("2027.01.1", "2027.01.2", "2027.01.3"),
  password: fc.constantFrom("first-password", "second-password", "third-password"),
  host: fc.constantFrom("db-1", "db-2"),
  hasExtras: fc.boolean(),
});
const rollback = fc.record({
  type: fc.constant("rollback"),
  pick: fc.nat(),
  secrets: fc.constantFrom("keep", "overwrite"),
});
const steps = (seed: number, numRuns: number): Json[] =>
  fc.sample(fc.oneof({ arbitrary: release, weight: 2 }, rollback), { seed, numRuns });

/** `refer` writes a reference to a value. Literal values, Secrets in two namespaces and whole objects vary too. */
function objectsOf({ type, host, hasExtras }: Json, number: number, other: string, refer: (name: string) => string) {
  const [tag, password] = [refer("tag"), refer("password")];
  const args = [`--host=${host}`, ...(hasExtras ? ["--verbose"] : []), `--key=${password}`];
  return [
    secret("database", { password, release: tag, ...(hasExtras && { extra: `only-on-${host}` }) }),
    inNamespace(secret("copy", { "app.conf": `upstream ${host} ${password}` }), other),
    configMap("settings", { host }),
    deployment("web", { image: `shop:${tag}`, env: { URL: `db://shop:${password}@${host}` }, container: { args } }),
    ...(hasExtras ? [secret("extra", { token: `token-of-${host}` })] : []),
    ...(type === "apply" ? [] : [job(`bad-${number}`, { image: "job-fails" })]),
  ];
}

describe.concurrent(
  "after any applies, failures and rollbacks, rollback --secrets overwrite restores a revision",
  () => {
    test.for([
      ["files and variables", 1, 9],
      ["a chart", 2, 7],
      ["Terraform", 3, 6],
    ] as const)("with values from %s", async ([source, seed, length]) => {
      const box = await terraformProject("terraform", { programs: ["helm"], pluginTls: false });
      const other = `${box.namespace}-other`;
      await box.api.create(namespace(other));
      const tfk8s = (...args: string[]) =>
        box.tfk8s([...args, "--name", "shop", "--kubeconfig", box.kubeconfig, "-o", "json"]);

      async function apply(step: Json, number: number): Promise<Json> {
        const { tag, password, type } = step;
        const undoes = type === "fail and undo";
        const flags = undoes ? ["--rollback-on-failure"] : [];
        if (source === "a chart") {
          box.write(
            chartFiles({ "all.yaml": toYaml(objectsOf(step, number, other, (name) => `{{ .Values.${name} }}`)) }),
          );
          const values = ["--set", `tag=${tag}`, "--set", "password=${var.password}"];
          return tfk8s("apply", "--chart", "chart", ...values, "--sensitive-var", `password=${password}`, ...flags);
        }
        box.write({ "k8s/app.yaml": objectsOf(step, number, other, (name) => `\${var.${name}}`) });
        if (source === "files and variables")
          return tfk8s(
            "apply",
            "-f",
            "k8s",
            "--var",
            `tag=${tag}`,
            "--sensitive-var",
            `password=${password}`,
            ...flags,
          );
        const inputs = { vars: JSON.stringify({ tag, password }), rollback_on_failure: String(undoes) };
        box.write({ "main.tf": providerBlock() + stackBlock(inputs) });
        if (number === 0) await box.init();
        return box.attempt(["apply", "-auto-approve"]);
      }

      async function liveObjects(): Promise<Json> {
        const lists = [box.namespace, other].flatMap((name) =>
          ["secret", "configmap", "deployment"].map((kind) =>
            box.api.in(name).list(kind, { labelSelector: "tfk8s.io/stack" }),
          ),
        );
        return (await Promise.all(lists))
          .flat()
          .map(({ kind, metadata, data, spec }) => [kind, metadata.name, data, spec]);
      }

      const given = new Map<number, Json>();
      async function rollBackTo(revision: number, secrets: string): Promise<void> {
        const { code, stderr } = await tfk8s(
          "rollback",
          String(revision),
          "--yes",
          "--secrets",
          secrets,
          "--history",
          "30",
        );
        expect(code, stderr).toBe(0);
        if (secrets === "overwrite") expect(await liveObjects()).toEqual(given.get(revision));
      }

      const [first] = fc.sample(release, { seed, numRuns: 1 });
      for (const [number, step] of [{ ...first, type: "apply" }, ...steps(seed, length)].entries()) {
        if (step.type === "rollback") await rollBackTo([...given.keys()][step.pick % given.size], step.secrets);
        else {
          const { code, stderr, text } = await apply(step, number);
          expect(code, stderr ?? text).toBe(step.type === "apply" ? 0 : 1);
        }
        const { revision, outcome } = JSON.parse((await tfk8s("history")).stdout).revisions.at(-1);
        if (outcome === "succeeded" && !given.has(revision)) given.set(revision, await liveObjects());
      }
      expect(given.size).toBeGreaterThan(2);
      for (const revision of given.keys()) await rollBackTo(revision, "overwrite");
    });
  },
);
