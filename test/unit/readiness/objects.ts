import type { KubeObject } from "../../../src/model/object.ts";

/** At generation 2, so that an `observedGeneration` of 1 is stale. */
export function live(apiVersion: string, kind: string, spec = {}, status?: object, metadata = {}): KubeObject {
  return { apiVersion, kind, metadata: { name: "web", generation: 2, ...metadata }, spec, status } as KubeObject;
}

export const condition = (type: string, status: string | boolean, rest = {}) => ({ type, status, ...rest });

export const widget = (status?: object, spec = {}) => live("example.test/v1", "Widget", spec, status);
