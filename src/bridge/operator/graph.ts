// Which objects of the namespace refer to which, as the watches last saw them. Keys are like `AwsVpc/net`.
import { referencesOf, shortNameOf } from "../../model/bridged.ts";
import { stringsAt } from "../../model/json.ts";
import { isSecret } from "../../model/kinds.ts";
import { idOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { reachableFrom } from "../../operator/references.ts";

export interface Graph {
  /** Notes the object's present references. A deleted object is undefined. */
  set: (key: string, object: KubeObject | undefined) => void;
  idOf: (key: string) => ObjectId | undefined;
  /** True if the object has `spec.outputs`, without which no other bridge's object can refer to it. */
  hasOutputs: (key: string) => boolean;
  /** The bridged objects that the object's spec refers to. */
  targetsOf: (key: string) => ObjectId[];
  /** The objects that its spec refers to, or that its real resource still depends on. */
  dependenciesOf: (key: string) => string[];
  /** The objects that refer to it, cycles included. */
  referrersOf: (key: string) => string[];
  /** The objects that must be deleted before it. References that form a cycle give no order. */
  dependentsOf: (key: string) => string[];
}

interface GraphNode {
  id: ObjectId;
  targets: ObjectId[];
  hasOutputs: boolean;
  /** `status.dependsOn`: what it referred to when it was last ready. */
  applied: string[];
}

/** The bridged objects that an object refers to, each once. */
export function targetsOf(object: KubeObject): ObjectId[] {
  const targets = referencesOf(object).flatMap(({ target }) => (isSecret(target) ? [] : target));
  return [...new Map(targets.map((target) => [shortNameOf(target), target])).values()];
}

export function createGraph(): Graph {
  const nodes = new Map<string, GraphNode>();
  const referrers = new Map<string, Set<string>>();

  function dependenciesOf(key: string): string[] {
    const node = nodes.get(key);
    return node ? [...new Set([...node.targets.map(shortNameOf), ...node.applied])] : [];
  }
  const referrersOf = (key: string): string[] => [...(referrers.get(key) ?? [])].sort();

  return {
    set(key, object) {
      for (const old of dependenciesOf(key))
        if (referrers.get(old)?.delete(key) && referrers.get(old)?.size === 0) referrers.delete(old);
      if (!object) return void nodes.delete(key);
      nodes.set(key, {
        id: idOf(object),
        targets: targetsOf(object),
        hasOutputs: stringsAt(object, "spec", "outputs").length > 0,
        applied: stringsAt(object, "status", "dependsOn"),
      });
      for (const target of dependenciesOf(key))
        referrers.set(target, (referrers.get(target) ?? new Set<string>()).add(key));
    },
    idOf: (key) => nodes.get(key)?.id,
    hasOutputs: (key) => nodes.get(key)?.hasOutputs === true,
    targetsOf: (key) => nodes.get(key)?.targets ?? [],
    dependenciesOf,
    referrersOf,
    dependentsOf(key) {
      const all = referrersOf(key);
      if (all.length === 0) return all;
      // A reference that closes a cycle was never applied, so it gives no order.
      const ancestors = reachableFrom(key, dependenciesOf);
      const appliedOf = (one: string): string[] => nodes.get(one)?.applied ?? [];
      const appliedAncestors = reachableFrom(key, appliedOf);
      return all.filter((one) => !ancestors.has(one) || (appliedOf(one).includes(key) && !appliedAncestors.has(one)));
    },
  };
}
