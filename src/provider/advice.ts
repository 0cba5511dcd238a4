import { join } from "shlex";
import { adviceText, type OptionName, type Terms } from "../model/advice.ts";
import { memoized } from "../model/collections.ts";
import type { Problem } from "../model/errors.ts";
import type { Request } from "./request.ts";

const ATTRIBUTES: Partial<Record<OptionName, string>> = {
  "certificate-authority": "cluster_ca_certificate",
  "chart-username": "chart.repository_username",
  context: "config_context",
  kubeconfig: "config_path",
  "no-wait": "wait = false",
  server: "host",
  "skip-crds": "chart.skip_crds",
  var: "vars",
};

const attributeOf = (option: OptionName): string => ATTRIBUTES[option] ?? option.replaceAll("-", "_");

const TERMS: Terms = {
  verb: "set",
  // The line to paste holds the token.
  spell: ({ option, value }) => {
    if (option === "var" && value) return `vars.${value.replace(/=.*/, "")}`;
    return attributeOf(option) + (value && option !== "allow-delete" ? ` = "${value}"` : "");
  },
};

/** Terraform's users give options as HCL in a resource, and strings in a query. */
export function inTerraformWords(
  problems: Problem[],
  { name, namespace }: Partial<Request>,
  form: "resource" | "query",
): Problem[] {
  const uses = problems.flatMap(({ remedy }) =>
    remedy && "option" in remedy && !("choices" in remedy) ? [remedy] : [],
  );
  const lineFor = memoized((wanted: OptionName): string => {
    const values = [...new Set(uses.flatMap(({ option, value }) => (option === wanted && value) || []))];
    const list = form === "resource" ? JSON.stringify(values) : `jsonencode(${JSON.stringify(values)})`;
    return `${attributeOf(wanted)} = ${values.length > 0 ? list : "true"}`;
  });
  return problems.map((problem) => {
    const { remedy } = problem;
    const next = problem.next && adviceText(problem.next, TERMS);
    if (!remedy) return { ...problem, next };
    if ("choices" in remedy)
      return { ...problem, next, commands: remedy.choices.map((one) => `${attributeOf(remedy.option)} = "${one}"`) };
    if ("option" in remedy) return { ...problem, next, commands: [lineFor(remedy.option)] };
    const onStack = name && ["--name", name, "-n", namespace ?? "default"];
    return {
      ...problem,
      next,
      commands: onStack ? [join(["tfk8s", remedy.command, ...remedy.objects, ...onStack])] : [],
    };
  });
}
