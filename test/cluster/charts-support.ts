// Small charts of our own, and a stack "shop" that is made of one.
import { program, type Json, type Sandbox } from "../support/index.ts";
import { project } from "./stack-support.ts";

export const object = (kind: string, name: string, rest: string, apiVersion = "v1") =>
  `---\napiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: ${name}\n${rest}\n`;

/** A CronJob, since nothing waits for its Pods. */
export const workload = (name: string, annotations: string, env: string) =>
  object(
    "CronJob",
    name,
    `spec:
  schedule: "0 0 1 1 *"
  suspend: true
  jobTemplate:
    spec:
      template:
        metadata:
          annotations: ${annotations}
        spec:
          restartPolicy: Never
          containers: [{ name: app, image: app, env: ${env} }]`,
    "batch/v1",
  );

export const podOf = (cronJob: Json) => cronJob.spec.jobTemplate.spec.template;

export function chartFiles(templates: Record<string, string>, values: Json = {}) {
  return {
    "chart/Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0" },
    "chart/values.yaml": JSON.stringify(values),
    ...Object.fromEntries(Object.entries(templates).map(([name, text]) => [`chart/templates/${name}`, text])),
  };
}

/** Puts helm on the PATH, and returns a function that gives helm's arguments since it was last called. */
export async function noteHelmCalls(
  box: Pick<Sandbox, "write" | "read" | "path" | "run">,
  helm: "helm" | "helm3" = "helm",
) {
  box.write({
    "../bin/script": `#!/bin/sh\necho "$*" >> "${box.path("calls")}"\nexec "${await program(helm)}" "$@"\n`,
    calls: "",
  });
  await box.run("install", ["-m755", "../bin/script", "../bin/helm"]);
  return (): string[] => {
    const lines = box.read("calls").split("\n").filter(Boolean);
    box.write({ calls: "" });
    return lines;
  };
}

export async function chartProject(helm: "helm" | "helm3" = "helm") {
  const box = await project();
  const calls = await noteHelmCalls(box, helm);
  const withChart =
    (command: string) =>
    (...flags: string[]) =>
      box.json([command, "--chart", "chart", "--name", "shop", ...flags]);
  return {
    ...box,
    apply: withChart("apply"),
    plan: withChart("plan"),
    calls,
    async secret(name: string): Promise<Record<string, string>> {
      const { data } = await box.api.get(`secret/${name}`);
      return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, atob(text as string)]));
    },
  };
}
