// For the commands that know a stack only by its inventory.
import { Failure } from "../model/errors.ts";
import type { Entry } from "../model/inventory.ts";
import type { Directory } from "../model/reference.ts";
import type { Catalog } from "../model/resource.ts";
import type { Stack } from "../model/stack.ts";
import type { Run } from "./run.ts";

/** Entries can be named even when the server no longer serves their kinds. */
export function directoryOf(entries: Entry[], catalog: Catalog, stack: Stack): Directory {
  const recorded = new Map(
    entries.map(({ id: { group, kind, namespace }, apiVersion, plural }) => [
      `${plural}.${group}`,
      { group, kind, apiVersion, plural, namespaced: namespace !== "", shortNames: [], verbs: [], hasStatus: false },
    ]),
  );
  return {
    resources: [...catalog.resources, ...recorded.values()],
    known: entries.map(({ id }) => id),
    namespace: stack.namespace,
  };
}

export function unknownStack({ client, stack }: Run): Failure {
  return new Failure({
    message: `There is no stack ${stack.name} in namespace ${stack.namespace} on ${client.server}.`,
    next: "Check --name and -n. tfk8s status lists the stacks.",
  });
}
