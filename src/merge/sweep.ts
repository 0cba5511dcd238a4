// Removes live fields that the manifest does not name, depending on which field manager set them. The three-way merge
// cannot do this, since it knows only what was last applied.
import { isObject, objectAt, type Json, type JsonObject } from "../model/json.ts";
import { KUBECTL_LAST_APPLIED } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import type { DriftPath } from "./drift.ts";
import { isPodSpec, strategyOf } from "./kind-strategies.ts";
import { DIRECTIVE } from "./last-applied.ts";
import { itemsByIdentity } from "./lists.ts";
import { managersOfField, managersOfItems, type Manager, type Managers } from "./managers.ts";
import { listStrategy } from "./shared-lists.ts";
import { fieldStrategy, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { changeFields, fieldOf, fieldsOf, isEmpty, reusing, type Field } from "./values.ts";

/** A live field or list item that the manifest does not name. */
export interface ExtraField {
  value: Json;
  path: DriftPath;
  strategy: MergeStrategy;
  managers: Managers;
}

/** Decides about one extra field. With `enter`, the rule is asked again for each of the field's parts. */
export type SweepRule = (extra: ExtraField) => "remove" | "keep" | "enter";

/** A rule that removes the fields that the chosen managers set and no other manager did. */
export function setOnlyBy(isChosen: (manager: Manager) => boolean): SweepRule {
  return ({ path, strategy, managers }) => {
    const [chosen, others] = [managers.filter(isChosen), managers.filter((manager) => !isChosen(manager))];
    if (chosen.length === 0) return "keep";
    // A container or a probe cannot be removed in part, so it belongs to the manager that added it.
    const added = ({ fields, owns, isApply }: Manager): boolean => isApply || owns !== "parts" || "." in fields;
    if (typeof path.at(-1) !== "string") return chosen.some(added) && !others.some(added) ? "remove" : "keep";
    if (strategy.displaces && chosen.some(added) && !others.some(added)) return "remove";
    return others.length > 0 || strategy.shared ? "enter" : "remove";
  };
}

/** The object without the extra fields that `judge` removes, and the paths of those fields. */
export function sweep(
  live: KubeObject,
  manifest: JsonObject,
  rootManagers: Managers,
  judge: SweepRule,
): { object: KubeObject; removed: DriftPath[] } {
  const removed: DriftPath[] = [];

  function visit(named: Field, extra: ExtraField): Field {
    const { value, strategy, managers, path } = extra;
    if (named === value || strategy.appended?.keeps === "all") return value;
    // A blank block, such as `data:`, is there for others to fill.
    if (named === null && !strategy.custom) return value;
    const list = Array.isArray(value) ? listStrategy(strategy, managers, value, named) : strategy;
    const isExtra = named === undefined || named === null;
    const verdict = isExtra ? judge({ ...extra, strategy: list }) : "enter";
    if (verdict === "keep") return value;
    if (verdict === "remove") return void removed.push(path);
    let rest = value;
    if (isObject(value) && (isExtra || isObject(named))) rest = inMap(value, named, extra);
    else if (Array.isArray(value) && list.key && (isExtra || Array.isArray(named)))
      rest = inList(value, named, { ...extra, strategy: list });
    return isExtra && rest !== value && isEmpty(rest) ? undefined : rest;
  }

  function inMap<T extends JsonObject>(
    map: T,
    named: Field,
    { strategy, managers, path }: Omit<ExtraField, "value">,
  ): T {
    const hasAlias = isPodSpec(strategy);
    const rest = changeFields(map, fieldsOf(map), (value, field) => {
      if (value === undefined || (hasAlias && field === "serviceAccount")) return value;
      const below = { strategy: fieldStrategy(strategy, field), managers: managersOfField(managers, field) };
      return visit(fieldOf(named, field), { ...below, value, path: [...path, field] });
    });
    // Remove `serviceAccount` along with `serviceAccountName`, or the server would restore the name from it.
    const dropsAccount = hasAlias && rest.serviceAccountName !== map.serviceAccountName;
    return dropsAccount ? changeFields(rest, ["serviceAccount"], () => undefined) : rest;
  }

  function inList(items: Json[], named: Field, { strategy: list, managers, path }: ExtraField): Json[] {
    const [namedItems, managersOfItem] = [itemsByIdentity(named, list), managersOfItems(managers, list)];
    const rest = [...itemsByIdentity(items, list)].map(([id, item]) => {
      const below = { strategy: itemStrategy(list), managers: managersOfItem(item) };
      return visit(namedItems.get(id), { ...below, value: item, path: [...path, { item, list }] });
    });
    return reusing(
      items,
      rest.filter((item) => item !== undefined),
    );
  }

  const root = { strategy: strategyOf(live), managers: rootManagers, path: [] };
  return { object: inMap(live, withProtectedFields(manifest, live), root), removed };
}

const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";
const BOOKKEEPING = [KUBECTL_LAST_APPLIED, "kubernetes.io/change-cause", "kubernetes.io/metadata.name"];

/**
 * The manifest, plus the live fields that are never removed: status, finalizers, owner references, directives and
 * bookkeeping.
 */
function withProtectedFields(manifest: JsonObject, live: KubeObject): JsonObject {
  const blockOf = (block: string): JsonObject => {
    const entries = objectAt(live.metadata, block);
    const isMark = (key: string): boolean => DIRECTIVE.test(key) || BOOKKEEPING.includes(key);
    const marks = changeFields(entries, fieldsOf(entries), (value, key) => (isMark(key) ? value : undefined));
    return { ...objectAt(manifest, "metadata", block), ...marks };
  };
  const { apiVersion, kind, status } = live;
  const metadata = { ...live.metadata, labels: blockOf("labels"), annotations: blockOf("annotations") };
  const named = { ...manifest, apiVersion, kind, status, metadata };
  // Removing the annotation of `kubectl rollout restart`, which scripts also patch in, would restart the Pods again.
  const restart = ["spec", "template", "metadata", "annotations", RESTARTED_AT];
  return withLiveValueAt(named, live, restart);
}

/** The manifest with the live value at a path, if there is one. */
export function withLiveValueAt(manifest: JsonObject, live: Field, [field = "", ...rest]: string[]): JsonObject {
  const value = fieldOf(live, field);
  if (value === undefined) return manifest;
  if (rest.length === 0) return { ...manifest, [field]: value };
  const block = objectAt(manifest, field);
  const named = withLiveValueAt(block, value, rest);
  return named === block ? manifest : { ...manifest, [field]: named };
}
