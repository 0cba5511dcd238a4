import { groupBy } from "../model/collections.ts";
import { listAt, objectAt, stringAt, stringsAt, type Json } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";

// Keeps the URL under the 8 KiB that proxies commonly allow.
const VALUES_PER_SELECTOR = 90;

/** A few label selectors that together match the Pods of all these workloads: those with the same keys share one. */
export function podSelectors(workloads: KubeObject[]): string[] {
  const selectors = workloads.map((workload) => {
    const selector = objectAt(workload, "spec", "selector");
    const labels = workload.kind === "ReplicationController" ? selector : objectAt(selector, "matchLabels");
    const keys = Object.keys(labels).sort();
    return { labels, keys, expressions: listAt(selector, "matchExpressions").map(expressionText) };
  });
  const groups = groupBy(selectors, ({ keys, expressions }) => JSON.stringify([keys, expressions]));
  return [...groups.values()].flatMap((group) => {
    const { keys, expressions } = group[0];
    if (keys.length + expressions.length === 0) return [];
    const distinct = [...new Map(group.map(({ labels }) => [JSON.stringify(labels), labels])).values()];
    const size = Math.ceil(VALUES_PER_SELECTOR / Math.max(keys.length, 1));
    return Array.from({ length: Math.ceil(distinct.length / size) }, (_, i) => {
      const some = distinct.slice(i * size, (i + 1) * size);
      const terms = keys.map((key) => `${key} in (${[...new Set(some.map((one) => stringAt(one, key)))].join(",")})`);
      return [...terms, ...expressions].join(",");
    });
  });
}

function expressionText(expression: Json): string {
  const key = stringAt(expression, "key") ?? "";
  const operator = stringAt(expression, "operator") ?? "";
  if (operator === "Exists") return key;
  if (operator === "DoesNotExist") return `!${key}`;
  return `${key} ${operator.toLowerCase()} (${stringsAt(expression, "values").join(",")})`;
}
