// The attributes `values` and `sensitive_values`: what a refresh, a plan and an apply each put into them.
import { isDeepStrictEqual } from "node:util";
import type { ObjectId } from "../../model/object.ts";
import { isWhollyKnown, UNKNOWN, type TfObject, type TfValue } from "../../tfplugin/values.ts";
import type { ProviderCall } from "../call.ts";
import { outputsOf, readsOf, textIn, textsIn, valueIn } from "../inputs.ts";
import { hasChart } from "../render.ts";
import type { StackChange } from "../state.ts";
import { liveKeys } from "./objects.ts";
import type { DesiredStack } from "./planned-objects.ts";

/** By the names in `read` and `sensitive_read`. A value that the cluster does not have is absent. */
type LiveValues = Record<string, string> | undefined;

/** `PrivateData.readFrom`, from the objects that the engine read the values from. */
export function readFromOf(
  ids: Record<string, ObjectId> = {},
  home: string,
  known: Set<string>,
): Record<string, string> {
  const keys = liveKeys(Object.values(ids), home, known);
  return Object.fromEntries(Object.keys(ids).map((name, i) => [name, keys[i] ?? ""]));
}

/**
 * For a refresh. A value that has left the cluster keeps its key, because an output of `values.NAME` would otherwise
 * fail `-refresh-only`. Its name is returned in `unread`.
 */
export function refreshedValues(
  call: ProviderCall,
  state: TfObject,
  live: LiveValues,
): { outputs: TfObject; unread: string[] } {
  const reads = readsOf(state);
  // An imported state has no `read` yet, but may have placeholders.
  if (reads.size === 0)
    return { outputs: { values: state.values ?? {}, sensitive_values: state.sensitive_values ?? {} }, unread: [] };
  const unread = [...reads.keys()].filter((name) => valueIn(live, name) === undefined);
  if (unread.length > 0)
    call.warnings.push({
      message: `The cluster has no value for ${unread.join(", ")}. The state keeps the last one that was read, if any.`,
      next: "The next apply waits for a new one.",
    });
  const outputs = outputsOf(state, (name, { output }) => valueIn(live, name) ?? textsIn(state[output]).get(name) ?? "");
  return { outputs, unread };
}

/** The state's value for a name, unless the name now asks for something else or the refresh found no value. */
function storedValue({ prior, config, privateData }: StackChange, name: string): string | undefined {
  const read = readsOf(config).get(name);
  if (!read || !isDeepStrictEqual(readsOf(prior).get(name), read) || privateData.unread?.includes(name))
    return undefined;
  return textsIn(prior?.[read.output]).get(name);
}

/** If false, an apply is needed to wait for a value. */
export function hasAllValues(change: StackChange): boolean {
  return [...readsOf(change.config).keys()].every((name) => storedValue(change, name) !== undefined);
}

/** Whether a plan has found other values than the state has, after a refresh that was skipped or could not connect. */
export function valuesHaveChanged(change: StackChange, live: LiveValues): boolean {
  if (typeof change.privateData.refreshed === "string") return false;
  return [...readsOf(change.config).keys()].some((name) => storedValue(change, name) !== valueIn(live, name));
}

/**
 * Tells whether a value that is read from the object with this key may stay known in the plan of an update. It does
 * if the object is the stack's own and does not change, so that a new image does not replace the DNS record of a
 * Service. Any other object may be derived from one that changes, so its values stay only if nothing is written.
 *
 * Terraform's second plan must not turn a known value into an unknown one, so this does not ask the cluster.
 */
export function expectedToStay(
  { prior, config, privateData }: StackChange,
  { objects, changed, mayChangeUnseen }: DesiredStack,
  { digest, inputsDiffer }: { digest: TfValue; inputsDiffer: boolean },
): (key: string) => boolean {
  const isFinished = ["ready", "applied"].includes(textIn(prior, "status") ?? "");
  if (!prior || !isFinished || hasChart(config) || hasChart(prior)) return () => false;
  const hasEdits = changed.size > 0 || digest !== prior.digest;
  // Without a refresh, an update that the user did not ask for is there to heal drift or to store changed values.
  const isAskedFor = (hasEdits || inputsDiffer) && isWhollyKnown([config, digest]);
  if (typeof privateData.refreshed !== "string" && !isAskedFor) return () => false;
  const writesNothing = !hasEdits && mayChangeUnseen.size === 0 && isWhollyKnown(config);
  return (key) => writesNothing || (objects.has(key) && !changed.has(key) && !mayChangeUnseen.has(key));
}

/**
 * For the plan of a create or an update. `stays` is asked with the key of the object that a value is read from.
 * `settled` gives the values that the state lacks, as after an import or a move, so that what depends on them stays as
 * it is. Both of Terraform's plans then ask the cluster.
 */
export function plannedValues(change: StackChange, stays: (key: string) => boolean, settled: LiveValues): TfObject {
  const { prior, config, privateData } = change;
  if (!isWhollyKnown([config.read ?? null, config.sensitive_read ?? null]))
    return { values: UNKNOWN, sensitive_values: UNKNOWN };
  return outputsOf(config, (name) => {
    const key = valueIn(privateData.readFrom, name);
    const stored = storedValue(change, name);
    if (stored !== undefined) return key !== undefined && stays(key) ? stored : UNKNOWN;
    return (hasChart(config) || hasChart(prior) ? undefined : valueIn(settled, name)) ?? UNKNOWN;
  });
}

/** For an apply. Terraform demands that a value which the plan gave stays as it is, even if it has changed since. */
export function appliedValues(call: ProviderCall, config: TfObject, planned: TfObject, live: LiveValues): TfObject {
  const outdated: string[] = [];
  const outputs = outputsOf(config, (name, { output }) => {
    const [promised, found] = [textsIn(planned[output]).get(name), valueIn(live, name)];
    if (promised !== undefined && found !== undefined && promised !== found) outdated.push(`${output}.${name}`);
    return promised ?? found;
  });
  if (outdated.length > 0)
    call.warnings.push({
      message: `The cluster's value for ${outdated.join(", ")} has changed since the plan, whose value the state must keep.`,
      next: "Apply again to get the new one.",
    });
  return outputs;
}
