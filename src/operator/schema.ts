// The pieces from which the controllers' CRDs are written.
import type { JsonObject } from "../model/json.ts";

export const ANYTHING = { "x-kubernetes-preserve-unknown-fields": true };

export const text = (description: string): JsonObject => ({ type: "string", description });

export function object(properties: JsonObject, more?: JsonObject): JsonObject {
  return { type: "object", properties, ...more };
}

export function listOf(items: JsonObject, description: string): JsonObject {
  return { type: "array", description, items };
}

export function mapOf(values: JsonObject, description: string): JsonObject {
  return { type: "object", description, additionalProperties: values };
}

export const CONDITIONS: JsonObject = {
  type: "array",
  items: object({
    ...Object.fromEntries(
      ["type", "status", "reason", "message", "lastTransitionTime"].map((name) => [name, { type: "string" }]),
    ),
    observedGeneration: { type: "integer" },
  }),
};

const readyColumn = (name: string, field: string, priority = 0): JsonObject => ({
  name,
  type: "string",
  jsonPath: `.status.conditions[?(@.type=="Ready")].${field}`,
  priority,
});

/** What `kubectl get` shows. */
export const READY_COLUMNS: JsonObject[] = [
  readyColumn("Ready", "status"),
  readyColumn("Reason", "reason"),
  readyColumn("Message", "message", 1),
  { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
];
