import { referencesOf, shortNameOf } from "../model/bridged.ts";
import { listAt, numberAt, stringAt } from "../model/json.ts";
import { isBridged } from "../model/kinds.ts";
import { idOf, keyOf, versionOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { causeOf, conditionOf, failed, isCurrent, isTrue, READY, waiting, type Verdict } from "./verdict.ts";

/** The bridge writes a condition for every generation of its objects. A second line in its message is the next step. */
export function bridged(object: KubeObject): Verdict {
  const ready = conditionOf(object, "Ready");
  if (!isCurrent(object, ready))
    return waiting(ready ? "the bridge has not seen this change yet" : "no tfk8s bridge has answered yet");
  if (isTrue(ready)) return READY;
  const [cause = "", next] = (stringAt(ready, "message") ?? "").split("\n");
  return isTrue(conditionOf(object, "Stalled")) ? failed(cause, next) : waiting(causeOf(ready).replace(/\.$/, ""));
}

/**
 * The Secrets and the bridged objects from which a bridged object takes arguments. With `find`, also those from which
 * these take theirs, to any depth.
 */
export function inputsOf(object: KubeObject, find?: (id: ObjectId) => KubeObject | undefined): ObjectId[] {
  const inputs = new Map(directInputsOf(object).map((id) => [keyOf(id), id]));
  for (const id of inputs.values()) {
    const input = find?.(id);
    for (const further of input ? directInputsOf(input) : []) inputs.set(keyOf(further), further);
  }
  return [...inputs.values()];
}

function directInputsOf(object: KubeObject): ObjectId[] {
  const id = idOf(object);
  if (!isBridged(id)) return [];
  const secrets = listAt(object, "spec", "argumentsFrom").map((entry) => ({
    group: "",
    kind: "Secret",
    namespace: id.namespace,
    name: stringAt(entry, "secretKeyRef", "name") ?? "",
  }));
  return [...secrets, ...referencesOf(object).map(({ target }) => target)];
}

/** True if the object's status reflects this version of the input, or a later one. */
export function hasObserved(object: KubeObject, input: KubeObject): boolean {
  const { kind, metadata } = input;
  const generation = numberAt(metadata, "generation");
  // A Secret has no generation.
  const asSecret = generation === undefined ? stringAt(object, "status", "observedSecrets", metadata.name) : undefined;
  const seen = asSecret ?? stringAt(object, "status", "observedReferences", shortNameOf({ kind, name: metadata.name }));
  // If the object stalled before it read this input, its conditions do not depend on the input.
  if (seen === undefined) return isTrue(conditionOf(object, "Stalled"));
  return seen.localeCompare(String(generation ?? versionOf(input)), "en", { numeric: true }) >= 0;
}
