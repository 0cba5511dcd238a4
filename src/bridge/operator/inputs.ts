// Reads what an object's arguments take from Secrets and from the objects that it refers to.
import { isUtf8 } from "node:buffer";
import { hasStatus } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { getObject } from "../../kube/objects.ts";
import { referencesOf, shortNameOf } from "../../model/bridged.ts";
import { listAt, objectAt, stringAt, tryParseJson, type JsonObject } from "../../model/json.ts";
import { CONFIG_MAPS, isBridged, isSecret, sameKind, SECRETS } from "../../model/kinds.ts";
import { idOf, isTerminating, versionOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { NotReady, Stalled } from "../../operator/errors.ts";
import { bridgedResource, type BridgedKind, type Namespaces } from "../../operator/names.ts";
import { findCycle } from "../../operator/references.ts";
import { generationOf, isObserved } from "../../operator/subject.ts";
import { conditionOf, isTrue } from "../../readiness/verdict.ts";
import { attributesOf, publishedAttributes, type AttributeReader } from "../attributes.ts";
import type { Provider } from "../plugin/provider.ts";
import { fromStored } from "../plugin/resource.ts";
import { openRecord } from "../record.ts";
import { secretArgumentsOf, secretPathsOf, type Inputs } from "../spec.ts";
import { targetsOf, type Graph } from "./graph.ts";

/** The Secrets and the bridged objects that an object names, by `Kind/name`. Those that do not exist are left out. */
export type InputObjects = Map<string, KubeObject>;

/** The names of the Secrets that an object reads. */
export function secretNamesOf(object: KubeObject): string[] {
  const referred = referencesOf(object).flatMap(({ target }) => (isSecret(target) ? target.name : []));
  return [...new Set([...secretArgumentsOf(object).map(({ name }) => name), ...referred])];
}

export async function readInputObjects(client: Client, object: KubeObject): Promise<InputObjects> {
  const { namespace } = idOf(object);
  const found = await Promise.all([
    ...secretNamesOf(object).map((name) => getObject(client, SECRETS, { namespace, name })),
    ...targetsOf(object).map((target) => readTarget(client, target)),
  ]);
  return new Map(found.flatMap((one) => (one ? [[shortNameOf(idOf(one)), one]] : [])));
}

export function requireBridged(target: ObjectId): void {
  // With no apiVersion, a ConfigMap would be taken for the type config_map of a provider that has yet to be installed.
  if (isBridged(target) && /^[A-Z][A-Za-z0-9]*$/.test(target.kind) && target.kind !== CONFIG_MAPS.kind) return;
  throw new Stalled("InvalidReference", {
    message: `It refers to ${shortNameOf(target)}, which is neither a bridged object nor a Secret.`,
    next: "Give a kind such as AwsVpc, or Secret.",
  });
}

/** Undefined if the object does not exist. It throws if its kind does not, or may not be read. */
export async function readTarget(client: Client, target: ObjectId): Promise<KubeObject | undefined> {
  const { kind, group } = target;
  const lead = `It refers to ${shortNameOf(target)}`;
  requireBridged(target);
  // The client retries the 404 of an unknown kind. Unless that is brief, a misspelt kind gets no status until the timeout.
  return getObject(client, bridgedResource(target), target, { brief: true }).catch((error: unknown) => {
    if (hasStatus(error, 404))
      throw new NotReady("ReferenceNotReady", {
        message: `${lead}, but the cluster has no kind ${kind} in ${group}.`,
        next: "Correct the kind, or install its CRD.",
      });
    if (hasStatus(error, 403))
      throw new NotReady("ReferenceNotReady", {
        message: `${lead}, but this bridge may not read that kind.`,
        next: "Correct the kind, or give both bridges the same state namespace.",
      });
    throw error;
  });
}

/** The status fields from which `tfk8s apply` learns that the bridge has seen a change to a source, however far away. */
export function observedStatus(sources: InputObjects): JsonObject {
  const [secrets, references]: [JsonObject, JsonObject] = [{}, {}];
  for (const source of sources.values()) {
    if (isSecret(idOf(source))) continue;
    Object.assign(references, objectAt(source, "status", "observedReferences"));
    for (const [name, version] of Object.entries(objectAt(source, "status", "observedSecrets")))
      references[shortNameOf({ kind: "Secret", name })] = version;
  }
  for (const [key, source] of sources)
    if (isSecret(idOf(source))) secrets[source.metadata.name] = versionOf(source);
    else references[key] = String(generationOf(source));
  const unlessEmpty = (map: JsonObject): JsonObject | undefined => (Object.keys(map).length > 0 ? map : undefined);
  return { observedSecrets: unlessEmpty(secrets), observedReferences: unlessEmpty(references) };
}

/** Stalls an object whose references lead back to it. Objects of kinds that no watch has seen are read for this. */
export async function refuseCycle(
  client: Client,
  graph: Graph,
  object: KubeObject,
  sources: InputObjects,
): Promise<void> {
  const start = shortNameOf(idOf(object));
  const edges = new Map([[start, targetsOf(object)]]);
  for (const targets of edges.values())
    for (const target of targets) {
      const key = shortNameOf(target);
      if (edges.has(key)) continue;
      const read =
        sources.get(key) ?? (graph.idOf(key) ? undefined : await readTarget(client, target).catch(() => undefined));
      edges.set(key, read ? targetsOf(read) : graph.targetsOf(key));
    }
  const cycle = findCycle(start, (key) => edges.get(key)?.map(shortNameOf) ?? []);
  if (cycle) throw new Stalled("ReferenceCycle", cycleProblem(cycle));
}

export function cycleProblem(cycle: string[]): { message: string; next: string } {
  return { message: `Its references form a cycle: ${cycle.join(" -> ")}.`, next: "Remove one of these references." };
}

/** Throws unless each object that it refers to is ready, with its present spec. */
export function requireReadyTargets(object: KubeObject, sources: InputObjects): void {
  const waits = targetsOf(object).flatMap((target) => {
    const state = unreadyState(sources.get(shortNameOf(target)));
    return state ? { message: `It waits for ${shortNameOf(target)}, which ${state}.` } : [];
  });
  if (waits.length > 0) throw new NotReady("ReferenceNotReady", waits);
}

function unreadyState(target: KubeObject | undefined): string | undefined {
  if (!target) return "does not exist";
  if (isTerminating(target)) return "is being deleted";
  if (isObserved(target) && isTrue(conditionOf(target, "Ready"))) return undefined;
  return isObserved(target) && isTrue(conditionOf(target, "Stalled")) ? "is stalled" : "is not ready";
}

/** Gives the attributes of one object that is referred to. It is undefined if it does not exist. */
export type AttributesReader = (target: ObjectId, object: KubeObject | undefined) => Promise<AttributeReader>;

/**
 * The client's redactor learns the text of each key that `spec.argumentsFrom` names. In a plan, `isUnknown` says which keys
 * have no value yet.
 */
export async function inputsOf(
  client: Client,
  object: KubeObject,
  sources: InputObjects,
  readAttributes: AttributesReader,
  isUnknown: (secret: string, key: string) => boolean = () => false,
): Promise<Inputs> {
  const secretNamed = (name: string): KubeObject => {
    const secret = sources.get(shortNameOf({ kind: "Secret", name }));
    if (secret) return secret;
    throw new NotReady("SecretMissing", { message: `The Secret ${name} does not exist.` });
  };
  const texts = secretArgumentsOf(object).map(({ name, key }) => {
    if (isUnknown(name, key)) return undefined;
    const text = textIn(secretNamed(name), key);
    client.operation.redactor.add([text, text.normalize(), tryParseJson(text) ?? null]);
    return text;
  });
  const references = new Map<string, AttributeReader>();
  for (const { alias, target } of referencesOf(object))
    if (isSecret(target)) {
      if (!isUnknown(target.name, "")) secretNamed(target.name);
      // A key may hold dots, as tls.key does.
      const valueOf = (key: string): string | undefined =>
        isUnknown(target.name, key) ? undefined : textIn(secretNamed(target.name), key);
      references.set(alias, (path) => ({ value: valueOf(path.join(".")), isSensitive: true }));
    } else references.set(alias, await readAttributes(target, sources.get(shortNameOf(target))));
  return { texts, references };
}

function textIn(secret: KubeObject, key: string): string {
  const { name } = secret.metadata;
  const encoded = stringAt(secret, "data", key);
  if (encoded === undefined) throw new NotReady("SecretMissing", { message: `The Secret ${name} has no key ${key}.` });
  const bytes = Buffer.from(encoded, "base64");
  if (isUtf8(bytes)) return bytes.toString();
  throw new Stalled("InvalidArguments", {
    message: `The key ${key} of the Secret ${name} is not UTF-8 text.`,
    next: "Terraform has no binary values: store it as base64 text.",
  });
}

/** Reads attributes from the record for a kind that this bridge serves, and from `status.outputs` for any other. */
export function recordedAttributes(
  client: Client,
  provider: Provider,
  bridge: Namespaces & { kinds: BridgedKind[] },
): AttributesReader {
  return async (target, object) => {
    const waitFor = (state: string, next?: string): NotReady =>
      new NotReady("ReferenceNotReady", { message: `It waits for ${shortNameOf(target)}, which ${state}.`, next });
    if (!object) throw waitFor("does not exist");
    const kind = bridge.kinds.find((one) => sameKind(one, target));
    if (!kind) {
      // The other bridge looks for dependents among other kinds only for an object with outputs.
      if (listAt(object, "spec", "outputs").length > 0) return publishedAttributes(object);
      throw new Stalled("InvalidReference", unpublishedProblem(target));
    }
    const { instance, phase, sensitive = [] } = (await openRecord(client, bridge, kind, target.name)).record;
    if (!instance || phase === "creating" || phase === "tainted") throw waitFor("is not ready");
    const secretPaths = [...sensitive, ...secretPathsOf(object)];
    const caller = {
      provider,
      resource: provider.resourceType(kind.typeName),
      redactor: client.operation.redactor,
      secretPaths,
    };
    return attributesOf(caller.resource, (await fromStored(caller, instance)).state, secretPaths);
  };
}

export function unpublishedProblem(target: ObjectId): { message: string; next: string } {
  return {
    message: `It refers to ${shortNameOf(target)}, which is served by another bridge and has no outputs.`,
    next: `Name the attributes that it needs in spec.outputs of ${shortNameOf(target)}, or at least id.`,
  };
}
