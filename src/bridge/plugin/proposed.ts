// What Terraform's core does before and after it asks a provider for a plan:
// https://github.com/hashicorp/terraform/blob/main/docs/resource-instance-change-lifecycle.md
import { groupBy } from "../../model/collections.ts";
import { isTfObject, isWhollyKnown, type TfObject, type TfValue } from "../../tfplugin/values.ts";
import { mapNested, objectOf, typeOfFields, type SchemaField, type SchemaFields, type Nested } from "./schema.ts";
import { isSame, jsonText, memberOf } from "./values.ts";

/** The arguments, with the prior values of the computed attributes that they leave null. */
export function proposedState(fields: SchemaFields, prior: TfValue, config: TfObject): TfObject {
  return objectOf(fields, (field, name) => {
    const [before, wanted] = [memberOf(prior, name), config[name] ?? null];
    const { nested } = field;
    if (field.writeOnly) return null;
    if (wanted === null) return field.computed && !wasConfigured(field, before) ? before : null;
    if (!nested) return wanted;
    const priorOf = nested.nesting === "set" ? pairing(nested, before) : undefined;
    return mapNested(nested, wanted, (object, key) =>
      proposedState(nested.fields, priorOf ? priorOf(object) : memberOf(before, key), object),
    );
  });
}

/** True if a prior nested value holds something that the provider cannot compute, so it came from arguments. */
function wasConfigured({ nested, optional }: SchemaField, value: TfValue): boolean {
  let found = false;
  if (nested && optional)
    mapNested(nested, value, (object) => {
      const isGiven = ([name, one]: [string, SchemaField]): boolean =>
        one.computed ? wasConfigured(one, object[name] ?? null) : object[name] !== null;
      return (found ||= [...nested.fields].some(isGiven));
    });
  return found;
}

/**
 * The members of a set have no key. The returned function finds, for one configured member, a prior member that those
 * arguments could have made. It gives each prior member only once.
 */
function pairing({ fields }: Nested, prior: TfValue): (config: TfObject) => TfValue {
  const type = typeOfFields(fields);
  const keyOf = (object: TfObject): string =>
    jsonText(
      objectOf(fields, ({ computed, nested, writeOnly }, name) =>
        computed || nested || writeOnly ? null : (object[name] ?? null),
      ),
      type,
    );
  const candidates = groupBy(Array.isArray(prior) ? prior.filter(isTfObject) : [], keyOf);
  return (config) => {
    const alike: TfObject[] = candidates.get(keyOf(config)) ?? [];
    const index = alike.findIndex((one) => isSame(proposedState(fields, one, config), one, type));
    return index < 0 ? null : (alike.splice(index, 1)[0] ?? null);
  };
}

/** The attributes that a plan sets to neither their argument nor their prior value. The protocol forbids that. */
export function overridden(fields: SchemaFields, prior: TfValue, config: TfObject, planned: TfValue): string[] {
  return [...fields].flatMap(([name, { type, nested, computed, writeOnly }]) => {
    const [before, wanted, after] = [memberOf(prior, name), config[name] ?? null, memberOf(planned, name)];
    if (writeOnly || (wanted === null && computed) || isSame(after, wanted, type)) return [];
    if (wanted !== null && before !== null && isSame(after, before, type)) return [];
    if (!nested) return isWhollyKnown(wanted) ? [name] : [];
    const found: string[] = [];
    if (nested.nesting !== "set")
      mapNested(nested, wanted, (object, key) =>
        found.push(...overridden(nested.fields, memberOf(before, key), object, memberOf(after, key))),
      );
    return found.map((inner) => `${name}.${inner}`);
  });
}
