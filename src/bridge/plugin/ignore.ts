// Terraform's ignore_changes: https://developer.hashicorp.com/terraform/language/meta-arguments/lifecycle#ignore_changes
import type { ValuePath } from "../../operator/references.ts";
import { Dynamic, isTfObject, isUnknown, memberType } from "../../tfplugin/values.ts";
import type { TfObject, TfType, TfValue } from "../../tfplugin/values.ts";
import { memberOf } from "./values.ts";

/** The arguments, with the prior value at each ignored path. With no such path, it returns `config` itself. */
export function withIgnored(config: TfObject, prior: TfObject, ignored: ValuePath[], type: TfType): TfObject {
  return ignored.reduce<TfValue>((value, path) => withPriorAt(path, value, prior, type), config) as TfObject;
}

/** A path that either value lacks changes nothing, except for a map's key, which is added or removed as in `prior`. */
function withPriorAt([step, ...rest]: ValuePath, value: TfValue, prior: TfValue, type: TfType): TfValue {
  if (step === undefined) return prior;
  if (isUnknown(value) || type[0] === "set") return value;
  if (value instanceof Dynamic)
    return prior instanceof Dynamic && JSON.stringify(prior.type) === JSON.stringify(value.type)
      ? new Dynamic(value.type, withPriorAt([step, ...rest], value.value, prior.value, value.type))
      : value;
  const has = (holder: TfValue): boolean =>
    (Array.isArray(holder) || isTfObject(holder)) && Object.hasOwn(holder, step);
  if (type[0] === "map" && rest.length === 0) {
    const others = Object.entries(isTfObject(value) ? value : {}).filter(([key]) => key !== step);
    if (has(prior)) return Object.fromEntries<TfValue>([...others, [step, memberOf(prior, step)]]);
    return value && Object.fromEntries(others);
  }
  if (!has(value) || !has(prior)) return value;
  const member = withPriorAt(rest, memberOf(value, step), memberOf(prior, step), memberType(type, step));
  return Array.isArray(value)
    ? value.map((item, i) => (i === step ? member : item))
    : { ...(value as TfObject), [step]: member };
}
