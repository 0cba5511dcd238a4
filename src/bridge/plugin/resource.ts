// The calls that manage one resource instance, under the same conditions as Terraform makes them.
import type { Problem } from "../../model/errors.ts";
import { entriesOf, equal, isObject, parseJson, stringifyJson, type Json } from "../../model/json.ts";
import type { Message } from "../../tfplugin/messages.ts";
import { decodeValue, encodeValue, isTfObject, isWhollyKnown, memberType } from "../../tfplugin/values.ts";
import type { TfObject, TfType, TfValue } from "../../tfplugin/values.ts";
import { NotReady, Stalled } from "../../operator/errors.ts";
import { pathText, type ValuePath } from "../../operator/references.ts";
import { withIgnored } from "./ignore.ts";
import { overridden, proposedState } from "./proposed.ts";
import { ask, call, errorsIn, type Caller, type Provider, type ResourceType } from "./provider.ts";
import { fieldAt, isArgument } from "./schema.ts";
import {
  differsAt,
  fulfils,
  jsonText,
  normalised,
  pathFrom,
  secretsIn,
  textsOf,
  valueAt,
  valueFromJson,
} from "./values.ts";

export interface ResourceCaller extends Caller {
  provider: Provider;
  resource: ResourceType;
}

export interface Instance {
  state: TfObject;
  private?: Uint8Array;
  identity?: Message<"Identity">;
}

/** An instance as a state file has it. The attributes are JSON text, which keeps every digit of a number. */
export interface StoredInstance {
  schemaVersion: number;
  attributes: string;
  /** In base64. */
  private?: string;
  identity?: { version: number; attributes: string };
}

export interface InstancePlan {
  action: "none" | "create" | "update" | "replace" | "delete";
  planned: TfValue;
  /** The arguments that change, or for a replacement those that force it. */
  paths: string[];
  request: Message<"ApplyRequest">;
}

const FAULT = "This is a fault in the provider. Report it there.";

const wire = ({ resource }: ResourceCaller, value: TfValue): Message<"DynamicValue"> => ({
  msgpack: encodeValue(value, resource.type),
});
const unwire = ({ resource }: ResourceCaller, value?: Message<"DynamicValue">): TfValue =>
  decodeValue(value?.msgpack ?? new Uint8Array(), resource.type);

/** Undefined for a null state. The redactor learns the state's secrets. */
function instanceIn(
  caller: ResourceCaller,
  response: Omit<Message<"ReadResponse">, "diagnostics">,
): Instance | undefined {
  const { resource, redactor, secretPaths = [] } = caller;
  const state = unwire(caller, response.state);
  if (!isTfObject(state)) return undefined;
  redactor.add([
    secretsIn(state, resource.fields),
    ...secretPaths.map((path) => textsOf(valueAt(state, resource.type, path)[0])),
  ]);
  return { state: normalised(state, resource.fields), private: response.private, identity: response.identity };
}

/** Returns the provider's errors. The provider need not be configured, and `config` may hold unknown values. */
export async function validate(caller: ResourceCaller, config: TfObject): Promise<Problem[]> {
  const request = {
    typeName: caller.resource.typeName,
    config: wire(caller, config),
    capabilities: { writeOnlyAllowed: true },
  };
  const response = await call(caller, "ValidateResourceConfig", request, "validate it");
  return errorsIn(response, caller, "The provider finds it invalid").map((one) => ({
    ...one,
    next: "Correct the arguments.",
  }));
}

export function toStored({ resource }: ResourceCaller, instance: Instance): StoredInstance {
  const [schema, bytes] = [resource.identity, instance.identity?.data?.msgpack];
  const identity = schema && bytes ? decodeValue(bytes, schema.type) : null;
  return {
    schemaVersion: resource.version,
    attributes: jsonText(instance.state, resource.type, true),
    private: instance.private?.length ? Buffer.from(instance.private).toString("base64") : undefined,
    identity:
      schema && identity !== null
        ? { version: schema.version, attributes: jsonText(identity, schema.type) }
        : undefined,
  };
}

/** Has the provider bring a stored instance up to its present schema. */
export async function fromStored(caller: ResourceCaller, stored: StoredInstance): Promise<Instance> {
  const { typeName, version, type, identity: identitySchema } = caller.resource;
  if (stored.schemaVersion > version || (identitySchema && (stored.identity?.version ?? 0) > identitySchema.version))
    throw new Stalled("ProviderTooOld", {
      message: "Its state was written by a newer release of the provider.",
      next: "Run the bridge with that release.",
    });
  // A state is upgraded even at the present version, since a provider may drop an attribute without raising that.
  const json = stored.schemaVersion === version ? withoutRemovedAttributes(stored.attributes, type) : stored.attributes;
  const request = { typeName, version: stored.schemaVersion, rawState: { json: Buffer.from(json) } };
  const { state } = await ask(caller, "UpgradeResourceState", request, "read its state");
  const identity = await identityFrom(caller, stored.identity);
  const instance = instanceIn(caller, { state, private: Buffer.from(stored.private ?? "", "base64"), identity });
  if (instance) return instance;
  throw new NotReady("ProviderError", { message: "The provider read its state as empty.", next: FAULT });
}

function withoutRemovedAttributes(attributes: string, rootType: TfType): string {
  function strip(json: Json, type: TfType): Json {
    if (typeof type === "string") return json;
    if (Array.isArray(json)) return json.map((item, i) => strip(item, memberType(type, i)));
    if (!isObject(json)) return json;
    const kept = entriesOf(json).filter(([name]) => type[0] !== "object" || Object.hasOwn(type[1], name));
    return Object.fromEntries(kept.map(([name, item]) => [name, strip(item, memberType(type, name))]));
  }
  const before = parseJson(attributes);
  const after = strip(before, rootType);
  return equal(before, after) ? attributes : stringifyJson(after);
}

/** Unlike a state, an identity is upgraded only from an older version. The plugin framework refuses the present one. */
async function identityFrom(
  caller: ResourceCaller,
  stored: StoredInstance["identity"],
): Promise<Message<"Identity"> | undefined> {
  const { typeName, identity: schema } = caller.resource;
  if (!schema || !stored) return undefined;
  if (stored.version === schema.version)
    return { data: { msgpack: encodeValue(valueFromJson(parseJson(stored.attributes)), schema.type) } };
  const request = { typeName, version: stored.version, rawState: { json: Buffer.from(stored.attributes) } };
  return (await ask(caller, "UpgradeResourceIdentity", request, "read its identity")).identity;
}

/** Undefined if the provider does not find the real resource. A read that fails may give a null state too, but throws. */
export async function read(caller: ResourceCaller, instance: Instance): Promise<Instance | undefined> {
  const request = { ...instance, typeName: caller.resource.typeName, state: wire(caller, instance.state) };
  const found = instanceIn(caller, await ask(caller, "ReadResource", request, "read it"));
  if (!found || isWhollyKnown(found.state)) return found;
  throw new NotReady("ProviderError", { message: "The provider read it with unknown values.", next: FAULT });
}

export async function importInstance(caller: ResourceCaller, id: string): Promise<Instance> {
  const { typeName } = caller.resource;
  const { resources = [] } = await ask(caller, "ImportResourceState", { typeName, id }, "import it");
  const [found, second] = resources.filter((one) => one.typeName === typeName);
  const stub = found && !second ? instanceIn(caller, found) : undefined;
  const instance = stub && (await read(caller, stub));
  if (instance) return instance;
  throw new NotReady("ImportFailed", {
    message: `The provider finds ${second ? "more than one thing" : "nothing"} with the ID in spec.importId.`,
    next: "Correct the ID, or remove it to have the resource created.",
  });
}

/** Plans the change from `prior` to the arguments. The `ignored` paths keep their prior values, as with `ignore_changes`. */
export async function plan(
  caller: ResourceCaller,
  prior: Instance | undefined,
  wanted: TfObject,
  ignored: ValuePath[] = [],
): Promise<InstancePlan> {
  const { typeName, fields, type } = caller.resource;
  const before = prior?.state ?? null;
  const config = prior ? withIgnored(wanted, prior.state, ignored, type) : wanted;
  const shared = { typeName, prior: wire(caller, before), config: wire(caller, config) };
  const proposed = wire(caller, proposedState(fields, before, config));
  const response = await ask(
    caller,
    "PlanResourceChange",
    { ...shared, proposed, private: prior?.private, identity: prior?.identity },
    "plan it",
  );
  const value = unwire(caller, response.state);
  if (!isTfObject(value))
    throw new NotReady("ProviderError", { message: "The provider's plan is empty.", next: FAULT });
  // The legacy SDK may plan a change to an ignored argument all the same, such as to a hash of its value.
  const kept = prior && response.legacy ? withIgnored(value, prior.state, ignored, type) : value;
  const planned = normalised(kept, fields);
  // Terraform does not check the plans of the legacy SDK, which cannot keep to the protocol's rules.
  const wrong = response.legacy ? [] : overridden(fields, before, config, planned);
  if (wrong.length > 0)
    throw new Stalled("InvalidPlan", {
      message: `The provider plans another value than the argument for ${wrong.join(", ")}.`,
      next: FAULT,
    });

  const request = {
    ...shared,
    config: config === wanted ? shared.config : wire(caller, wanted),
    planned: kept === value ? response.state : wire(caller, kept),
    private: response.private,
    identity: response.identity,
  };
  if (!prior) return { action: "create", planned, paths: [], request };
  const changed = [...fields].filter(([name]) => differsAt([name], before, planned, type));
  // Some providers list paths that do not change. A write-only argument has no value to compare, so it always counts.
  const forcing = (response.requiresReplace ?? [])
    .map(pathFrom)
    .filter((path) => differsAt(path, before, planned, type) || fieldAt(fields, path)?.writeOnly);
  if (changed.length === 0 && forcing.length === 0) return { action: "none", planned, paths: [], request };
  const named = forcing.length > 0 ? forcing : changed.map(([name]) => [name]);
  // Computed attributes mostly change because an argument does, so only the arguments are named if there are any.
  const given = named.filter(([name]) =>
    changed.some(([other, field]) => other === name && isArgument(field) && isWhollyKnown(planned[other])),
  );
  const paths = [...new Set((given.length > 0 ? given : named).map(pathText))].sort();
  return { action: forcing.length > 0 ? "replace" : "update", planned, paths, request };
}

export async function planDelete(caller: ResourceCaller, prior: Instance): Promise<InstancePlan> {
  const nothing = wire(caller, null);
  const shared = { ...prior, typeName: caller.resource.typeName, prior: wire(caller, prior.state), config: nothing };
  const response: Omit<Message<"PlanResponse">, "diagnostics"> = caller.provider.plansDestroy
    ? await ask(caller, "PlanResourceChange", { ...shared, proposed: nothing }, "plan its deletion")
    : { private: prior.private };
  if (unwire(caller, response.state) !== null)
    throw new Stalled("InvalidPlan", { message: "The provider's plan for its deletion keeps it.", next: FAULT });
  return {
    action: "delete",
    planned: null,
    paths: [],
    request: { ...shared, planned: nothing, private: response.private, identity: response.identity ?? prior.identity },
  };
}

/** Applies a plan. A change that fails may still give a state, which must be stored. Throws only if the outcome is unknown. */
export async function apply(
  caller: ResourceCaller,
  { action, planned, request }: InstancePlan,
  signal?: AbortSignal,
): Promise<{ instance?: Instance; problems: Problem[] }> {
  const response = await call(caller, "ApplyResourceChange", request, `${action} it`, signal);
  const instance = instanceIn(caller, response);
  const problems = errorsIn(response, caller, `The provider could not ${action} it`);
  const result = instance?.state ?? null;
  const isAsPlanned =
    response.legacy && planned !== null ? result !== null : fulfils(result, planned, caller.resource.type);
  if (problems.length === 0 && !(isAsPlanned && isWhollyKnown(result)))
    problems.push({ message: `The provider did not ${action} it as it had planned.`, next: FAULT });
  return { instance, problems };
}
