import { SEVERITY, type Message } from "../tfplugin/messages.ts";
import { Dynamic, isTfObject, isUnknown, type TfObject, type TfValue } from "../tfplugin/values.ts";

/** What the schema's types cannot say about a stack's inputs. */
export function mistakesIn(config: TfObject, takesWriteOnly: boolean): Message<"Diagnostic">[] {
  const mistakes: [summary: string, detail: string][] = [];
  for (const name of ["vars", "sensitive_vars", "vars_wo"]) {
    if (!passes(config[name], isTfObject)) mistakes.push([`${name} is not a map`, `Write ${name} = { NAME = VALUE }.`]);
  }
  const isFlag = (value: TfValue): boolean => passes(value, (one) => typeof one === "boolean");
  if (!passes(config.show_manifests, (value) => (Array.isArray(value) ? value.every(isFlag) : isFlag(value))))
    mistakes.push(["show_manifests is not a bool", "Give true, or a list with one bool for each of manifests."]);
  if (!passes(config.show_chart_values, (value) => Array.isArray(value) || typeof value === "boolean"))
    mistakes.push(["show_chart_values is not a bool", 'Give true, or a list of "values[0]" and keys of set.']);
  if (!takesWriteOnly && (config.vars_wo ?? null) !== null)
    mistakes.push(["vars_wo needs Terraform or OpenTofu 1.11 or later", "Upgrade, or use sensitive_vars."]);
  if (!takesWriteOnly && isTfObject(config.chart) && (config.chart.repository_password_wo ?? null) !== null)
    mistakes.push([
      "chart.repository_password_wo needs Terraform or OpenTofu 1.11 or later",
      "Upgrade, or set TFK8S_CHART_PASSWORD.",
    ]);
  return mistakes.map(([summary, detail]) => ({ severity: SEVERITY.error, summary, detail }));
}

function passes(given: TfValue | undefined, test: (value: TfValue) => boolean): boolean {
  const value = given instanceof Dynamic ? given.value : (given ?? null);
  return value === null || isUnknown(value) || test(value);
}
