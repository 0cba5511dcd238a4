// Translates between Terraform's attributes and the engine's options: inputs one way, and advice the other.
import { join } from "shlex";
import { historyOptionsOf } from "../command/options.ts";
import type { ApplyOptions } from "../engine/apply.ts";
import { splitTakeOver } from "../engine/owner.ts";
import type { PreviewOptions } from "../engine/plan.ts";
import { adviceText, type OptionName, type Terms } from "../model/advice.ts";
import { memoized } from "../model/collections.ts";
import { Failure, type Problem } from "../model/errors.ts";
import { SECRETS_CHOICES, type SecretsChoice } from "../model/history.ts";
import {
  at,
  entriesOf,
  isObject,
  objectAt,
  scalarsOf,
  stringAt,
  stringifyJson,
  stringsAt,
  type Json,
  type JsonObject,
} from "../model/json.ts";
import type { Chart, SetText } from "../sources/charts/chart.ts";
import { literalText } from "../sources/charts/set.ts";
import { pathsOf, type Sources } from "../sources/manifests/sources.ts";
import type { TfValue } from "../tfplugin/values.ts";
import { converted } from "./arguments.ts";
import { jsonOf } from "./inputs.ts";
import { CHART } from "./schema.ts";

/** What Terraform asks for, through a resource or the external data source. */
export interface StackRequest {
  name?: string;
  namespace?: string;
  /** Undefined when no manifests are named. */
  sources?: Sources;
  timeout?: string;
  options: PreviewOptions & ApplyOptions;
}

export const NO_MANIFESTS: Problem = {
  message: "No manifests were given.",
  next: "Name them as paths, as inline manifests, with kustomize or as a chart.",
};

/** Turns a stack's attributes into the engine's options. */
export function requestOf(fields: JsonObject): StackRequest {
  const list = (name: string): string[] => stringsAt(fields, name);
  const isOn = (name: string): boolean => at(fields, name) === true;
  return {
    name: stringAt(fields, "name"),
    namespace: stringAt(fields, "namespace"),
    sources: sourcesOf({
      files: list("paths"),
      templates: list("templates"),
      raw: list("raw"),
      enableHelm: isOn("enable_helm"),
      chart: chartOf(fields),
      recursive: isOn("recursive"),
      kustomize: stringAt(fields, "kustomize"),
      inline: list("manifests"),
    }),
    timeout: durationOf(stringAt(fields, "timeout")),
    options: {
      reads: entriesOf(objectAt(fields, "read")).map(([name, text]) => `${name}=${stringAt(text) ?? ""}`),
      ...historyOptionsOf({
        history: scalarsOf(fields.history)[0]?.toString(),
        rollbackOnFailure: isOn("rollback_on_failure"),
      }),
      wait: at(fields, "wait") !== false,
      createNamespace: isOn("create_namespace"),
      prune: true,
      hooks: !isOn("no_hooks"),
      inTerraform: true,
      adopt: isOn("adopt"),
      ...splitTakeOver(list("take_over")),
      replace: list("replace"),
      strict: isOn("strict"),
      assumeComplete: list("assume_complete"),
      allowDelete: list("allow_delete"),
      secrets: secretsChoiceOf(stringAt(fields, "secrets")),
      rerender: stringAt(fields, "rerender"),
    },
  };
}

/** A number without a unit is seconds, as for the `timeout` of `helm_release`. */
export function durationOf(timeout: string | undefined): string | undefined {
  return timeout?.replace(/^\d+(\.\d+)?$/, "$&s");
}

function secretsChoiceOf(text: string | undefined): SecretsChoice | undefined {
  const choice = SECRETS_CHOICES.find((one) => one === text);
  if (choice !== undefined || text === undefined) return choice;
  throw new Failure({ message: `secrets cannot be "${text}".`, next: 'Set it to "keep" or "overwrite".' });
}

function chartOf(fields: JsonObject): Chart | undefined {
  const shown = fields.show_chart_values;
  // The external data source's chart is JSON that nothing has checked yet.
  const chart = jsonOf(converted(fields.chart as TfValue, { type: CHART }, "chart"));
  if (!isObject(chart)) return undefined;
  const text = (key: string, holder: Json = chart): string | undefined => stringAt(holder, key) || undefined;
  const isHidden = (name: string): boolean => shown !== true && !stringsAt(shown).includes(name);
  // Unlike in --set, each entry holds one value, so commas and backslashes are literal, except in a list in braces.
  const literal = (value: string): string => (/^\{[^{}"]*\}$/.test(value) ? value : literalText(value));
  const setIn = (attribute: string, type: SetText["type"]): SetText[] =>
    entriesOf(objectAt(attribute === "set_sensitive" ? fields : chart, attribute)).map(([key, value]) => ({
      text: `${key}=${literal(stringAt(value) ?? stringifyJson(value))}`,
      type,
      name: attribute === "set_sensitive" ? "An entry of set_sensitive" : `chart.${attribute}["${key}"]`,
      sensitive: attribute === "set_sensitive" || isHidden(key),
    }));
  return {
    ref: stringAt(chart, "ref") ?? "",
    version: text("version"),
    repository: text("repository"),
    username: text("repository_username"),
    password: text("repository_password_wo", fields) ?? text("repository_password", fields),
    caFile: text("repository_ca_file"),
    verify: chart.verify === true,
    keyring: text("keyring"),
    dependencyUpdate: chart.dependency_update === true,
    skipCrds: chart.skip_crds === true,
    valuesFiles: stringsAt(chart, "values_files"),
    values: stringsAt(chart, "values").map((text, i) => ({ text, sensitive: isHidden(`values[${i}]`) })),
    set: [...setIn("set", "auto"), ...setIn("set_string", "string"), ...setIn("set_sensitive", "auto")],
  };
}

function sourcesOf(sources: Sources): Sources | undefined {
  const paths = pathsOf(sources);
  const wrong = [...paths, ...(sources.chart?.valuesFiles ?? [])].find((path) => path === "" || path === "-");
  if (wrong !== undefined)
    throw new Failure({
      message: `"${wrong}" is not a path that Terraform can give.`,
      next: "Name a file, a folder or a URL.",
    });
  return paths.length > 0 || sources.inline?.length ? sources : undefined;
}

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
  // The --allow-delete token is left out here, since the suggested line below the message has it.
  spell: ({ option, value }) => {
    if (option === "var" && value) return `vars.${value.replace(/=.*/, "")}`;
    return attributeOf(option) + (value && option !== "allow-delete" ? ` = "${value}"` : "");
  },
};

/**
 * Rewords advice for Terraform: options become attributes, written as HCL for a resource and as strings for a query.
 */
export function inTerraformWords(
  problems: Problem[],
  { name, namespace }: Partial<StackRequest>,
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
    const consent = form === "resource" && remedy.command === "destroy" ? ["--bypass-terraform"] : [];
    const onStack = name && ["--name", name, "-n", namespace ?? "default", ...consent];
    return {
      ...problem,
      next,
      commands: onStack ? [join(["tfk8s", remedy.command, ...remedy.objects, ...onStack])] : [],
    };
  });
}
