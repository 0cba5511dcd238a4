// `bridge plan`: what a bridge would do to the real resources if the manifests were applied. It writes nothing.
import pLimit from "p-limit";
import type { Client } from "../../kube/client.ts";
import { getObject, listObjects, type Page } from "../../kube/objects.ts";
import { shortNameOf } from "../../model/bridged.ts";
import { addTo, memoized } from "../../model/collections.ts";
import { Failure, type Problem, type Source } from "../../model/errors.ts";
import { at, entriesOf, objectAt, stringAt } from "../../model/json.ts";
import { isBridged, isSecret, SECRETS } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, isTerminating, type KubeObject, type ObjectId } from "../../model/object.ts";
import { NotReady, Stalled } from "../../operator/errors.ts";
import type { BridgedResource, BridgedKind, Namespaces } from "../../operator/names.ts";
import { findCycle, reachableFrom } from "../../operator/references.ts";
import { onlyOutputs, outputsOf, UNKNOWN_ATTRIBUTES, type AttributeReader } from "../attributes.ts";
import { kindsOf } from "../check.ts";
import { differencesOf, type Difference } from "./differences.ts";
import { isConsented, isImported, stall, unknownOutcome, type Managed, type Question } from "../operator/consent.ts";
import { pendingImport } from "../operator/converge.ts";
import { decide, recordedResource, type Decision } from "../operator/decide.ts";
import { createGraph, targetsOf, type Graph } from "../operator/graph.ts";
import { cycleProblem, inputsOf, recordedAttributes, secretNamesOf, type InputObjects } from "../operator/inputs.ts";
import { secretData } from "../operator/outputs.ts";
import { dependentsQuestion, objection, plannedAttributes, type AffectedDependent } from "../operator/replace.ts";
import { bridgedKinds, ignoreUnreadable } from "../operator/watches.ts";
import type { Provider } from "../plugin/provider.ts";
import { fromStored, importInstance, read, toStored } from "../plugin/resource.ts";
import { openRecord, type RecordStore } from "../record.ts";
import { argumentsOf, importIdOf, pausedBy, replacePolicyOf, secretPathsOf } from "../spec.ts";
import { isTfObject, isWhollyKnown, type TfObject } from "../../tfplugin/values.ts";

const OBJECTS_AT_A_TIME = 10;

/** What would happen to one object's real resource. */
export interface Preview {
  id: ObjectId;
  /** Undefined for an object of the cluster that is not among the manifests, but refers to one that is. */
  source?: Source;
  action: Decision["action"];
  isImported: boolean;
  differences: Difference[];
  notes: string[];
  /** Why the bridge would stall, and the ways out. */
  stall?: Problem;
}

export interface PreviewResult {
  previews: Preview[];
  problems: Problem[];
  warnings: { object: ObjectId; text: string }[];
}

/** One object, planned. */
interface PlannedObject {
  managed: Managed;
  config: TfObject;
  decision: Decision;
  attributes: AttributeReader;
  hasResource: boolean;
  preview: Preview;
}

interface Planner extends Namespaces {
  client: Client;
  /** Configured providers, by API group. */
  providers: Map<string, Provider>;
  kinds: Map<string, BridgedKind>;
  /** The bridged objects as they would be after the apply, and the Secrets among the manifests, by `Kind/name`. */
  objects: Map<string, KubeObject>;
  /** Undefined for an object that is not planned, or whose plan has failed. */
  planOf: (key: string) => Promise<PlannedObject | undefined>;
  keys: Set<string>;
}

/** The manifests are all of the bridge's namespace. There is a provider for each bridged one. */
export async function preview(
  client: Client,
  namespaces: Namespaces,
  manifests: Manifest[],
  providers: Map<string, Provider>,
): Promise<PreviewResult> {
  const objects = await objectsAfterApply(client, namespaces.namespace, manifests);
  const graph = createGraph();
  for (const [key, object] of objects) if (isBridged(idOf(object))) graph.set(key, object);
  const sources = new Map(
    manifests
      .filter(({ object }) => isBridged(idOf(object)))
      .map(({ object, source }) => [shortNameOf(idOf(object)), source]),
  );
  const writers = new Map([...objects].map(([key, object]) => [stringAt(object, "spec", "writeSecret"), key]));
  /** What an object takes values from: its references, and the objects that write its Secrets. */
  const inputKeys = memoized((key: string): string[] => {
    const object = objects.get(key);
    return object
      ? [...targetsOf(object).map(shortNameOf), ...secretNamesOf(object).flatMap((name) => writers.get(name) ?? [])]
      : [];
  });
  const users = new Map<string, string[]>();
  for (const [key, object] of objects)
    if (providers.has(idOf(object).group) && !isTerminating(object))
      for (const input of inputKeys(key)) addTo(users, input, key);
  const keys = new Set(sources.keys());
  for (const key of keys) for (const user of users.get(key) ?? []) keys.add(user);

  const result: PreviewResult = { previews: [], problems: [], warnings: [] };
  const limit = pLimit(OBJECTS_AT_A_TIME);
  const planOf = memoized(async (key: string): Promise<PlannedObject | undefined> => {
    const object = objects.get(key);
    if (!object || !keys.has(key)) return undefined;
    const [id, source, warnings] = [idOf(object), sources.get(key), new Set<string>()];
    try {
      const cycle = findCycle(key, (one) => graph.targetsOf(one).map(shortNameOf));
      if (cycle) throw new Failure(cycleProblem(cycle));
      // Objects may pass Secrets round in a circle. Then the plan takes those Secrets as they are.
      const before = findCycle(key, inputKeys) ? targetsOf(object).map(shortNameOf) : inputKeys(key);
      const inputs = (await Promise.all(before.map(planOf))).filter((one) => one !== undefined);
      const planned = await limit(planOne, planner, object, inputs, warnings);
      planned.preview.source = source;
      return planned;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      result.problems.push(
        ...error.problems.map((one) => ({
          ...one,
          message: client.operation.redactor.redact(one.message),
          object: id,
          source,
        })),
      );
      return undefined;
    } finally {
      result.warnings.push(...[...warnings].map((text) => ({ object: id, text })));
    }
  });
  const kinds = new Map([...providers.values()].flatMap((provider) => [...kindsOf(provider)]));
  const planner: Planner = { ...namespaces, client, providers, kinds, objects, planOf, keys };

  const plans = new Map<string, PlannedObject>();
  for (const [key, planned] of await Promise.all([...keys].map(async (key) => [key, await planOf(key)] as const)))
    if (planned) plans.set(key, planned);
  for (const [key, planned] of plans) {
    noteConsent(key, planned, plans, graph);
    if (planned.preview.source || planned.preview.action !== "none") result.previews.push(planned.preview);
  }
  return result;
}

/** The bridged objects of the namespace, with the manifests in place of their live versions. */
async function objectsAfterApply(
  client: Client,
  namespace: string,
  manifests: Manifest[],
): Promise<Map<string, KubeObject>> {
  // A plan for a kind whose live objects cannot be read would be wrong. Other kinds only add dependents.
  const planned = new Set(manifests.map(({ object }) => object.kind));
  const list = (resource: BridgedResource): Promise<Page | undefined> =>
    listObjects(client, resource, namespace).catch(planned.has(resource.kind) ? undefined : ignoreUnreadable);
  const pages = await Promise.all((await bridgedKinds(client)).map(list));
  const objects = new Map(
    pages.flatMap((page) => page?.items ?? []).map((object) => [shortNameOf(idOf(object)), object]),
  );
  for (const { object } of manifests) {
    const key = shortNameOf(idOf(object));
    const live = objects.get(key);
    const annotations = { ...objectAt(live?.metadata, "annotations"), ...objectAt(object.metadata, "annotations") };
    const metadata = { ...object.metadata, uid: live?.metadata.uid, namespace, annotations };
    if (isBridged(idOf(object))) objects.set(key, { ...object, metadata, status: live?.status });
    else if (isSecret(idOf(object))) {
      const encoded = entriesOf(objectAt(object, "stringData")).map(
        ([name, text]) => [name, Buffer.from(typeof text === "string" ? text : "").toString("base64")] as const,
      );
      objects.set(key, { ...object, metadata, data: { ...objectAt(object, "data"), ...Object.fromEntries(encoded) } });
    }
  }
  return objects;
}

async function planOne(
  planner: Planner,
  object: KubeObject,
  inputs: PlannedObject[],
  warnings: Set<string>,
): Promise<PlannedObject> {
  const { client } = planner;
  const id = idOf(object);
  const [kind, provider] = [planner.kinds.get(id.kind), planner.providers.get(id.group)];
  if (!kind || !provider) throw new Failure({ message: `The provider has no ${id.kind}.` });
  client.operation.restartTimeout();
  const { uid, location, record } = await openRecord(client, planner, kind, id.name);
  const refuse = (): never => {
    throw new Error("A plan must not write a record.");
  };
  const store = { uid, location, record, hasChanged: false, save: refuse, remove: refuse } satisfies RecordStore;
  const secretPaths = [...(record.sensitive ?? []), ...secretPathsOf(object)];
  const managed: Managed = {
    object,
    store,
    provider,
    resource: provider.resourceType(kind.typeName),
    redactor: client.operation.redactor,
    secretPaths,
    warnings,
  };
  const notes: string[] = [];
  const args = await argumentsOf(managed, object, await plannedInputs(planner, object, provider, inputs, notes));
  const { config } = args;

  const unknown = unknownOutcome(managed);
  if (isImported(record) && record.importId !== importIdOf(object)) store.record = { nonce: record.nonce };
  const importId = pendingImport(store.record, importIdOf(object));
  if (importId) {
    const instance = toStored(managed, await importInstance(managed, importId));
    const isOwn = unknown !== undefined || record.phase === "tainted";
    store.record = { nonce: record.nonce, instance, importId, phase: isOwn ? undefined : "adopted" };
  }
  const recorded = store.record.instance;
  const found = recorded && (await read(managed, await fromStored(managed, recorded)));
  const decision = await decide(managed, args, found, true);
  if (unknown && !importId) Object.assign(decision, { question: unknown, isAnswered: false });
  if (recorded && !found)
    notes.push(
      `The provider does not find ${recordedResource(managed)}. Check that this plan has the bridge's account, region and server.`,
    );
  const pause = pausedBy(object);
  if (pause) notes.push(`Nothing is done while it has the annotation ${pause}.`);

  const attributes = plannedAttributes(managed, decision);
  const { problems } = outputsOf(object, attributes);
  if (problems.length > 0) throw new Stalled("InvalidOutputs", problems);
  const differences = differencesOf(managed, found?.state, config, decision);
  const preview = { id, action: decision.action, isImported: importId !== undefined, differences, notes };
  return { managed, config, decision, attributes, hasResource: found !== undefined, preview };
}

/** References, and Secrets that planned objects write, give planned attributes. A missing Secret gives unknown values. */
async function plannedInputs(
  planner: Planner,
  object: KubeObject,
  provider: Provider,
  inputs: PlannedObject[],
  notes: string[],
): ReturnType<typeof inputsOf> {
  const { client, objects, namespace } = planner;
  const sources: InputObjects = new Map();
  const unknownKeys = new Map<string, string[] | "all">();
  for (const name of secretNamesOf(object)) {
    const key = shortNameOf({ kind: "Secret", name });
    const writer = inputs.find(({ managed }) => at(managed.object, "spec", "writeSecret") === name);
    const planned = writer?.decision.plan.planned;
    if (writer && isTfObject(planned)) {
      const data = secretData(planned, writer.managed.resource.fields);
      sources.set(key, { apiVersion: "v1", kind: "Secret", metadata: { name }, data });
      unknownKeys.set(
        name,
        Object.keys(planned).filter((one) => !isWhollyKnown(planned[one])),
      );
      continue;
    }
    const secret = objects.get(key) ?? (await getObject(client, SECRETS, { namespace, name }));
    if (secret) sources.set(key, secret);
    else {
      unknownKeys.set(name, "all");
      notes.push(`It waits for the Secret ${name}, which does not exist yet.`);
    }
  }
  const isUnknown = (name: string, key: string): boolean =>
    unknownKeys.get(name) === "all" || unknownKeys.get(name)?.includes(key) === true;
  const kinds = [...planner.kinds.values()].filter(({ apiVersion }) => apiVersion === object.apiVersion);
  const recorded = recordedAttributes(client, provider, { ...planner, kinds });
  return inputsOf(
    client,
    object,
    sources,
    async (target) => {
      const key = shortNameOf(target);
      const referred = objects.get(key);
      if (!referred)
        throw new NotReady("ReferenceNotReady", {
          message: `It refers to ${key}, which is neither among the manifests nor in the cluster.`,
          next: "Correct the reference, or add that object.",
        });
      if (!planner.keys.has(key)) return recorded(target, referred);
      const attributes = (await planner.planOf(key))?.attributes ?? UNKNOWN_ATTRIBUTES;
      return referred.apiVersion === object.apiVersion ? attributes : onlyOutputs(referred, attributes);
    },
    isUnknown,
  );
}

/** Says whether the bridge would stall on the object, with the token that it would ask for. */
function noteConsent(
  key: string,
  { managed, config, decision, preview }: PlannedObject,
  plans: Map<string, PlannedObject>,
  graph: Graph,
): void {
  const isReplaced = (one: string): boolean => plans.get(one)?.decision.action === "replace";
  const sameBridge = (one: string): boolean => graph.idOf(one)?.group === preview.id.group;
  const cause = graph.dependenciesOf(key).find((one) => isReplaced(one) && sameBridge(one));
  if (isReplaced(key) && cause)
    return void preview.notes.push(`It is destroyed before ${cause}, and created again after it.`);
  let question: Question | undefined = decision.isAnswered ? undefined : decision.question;

  if (isReplaced(key) && decision.question?.consent) {
    const all = [...reachableFrom(key, graph.dependentsOf).keys()];
    const affected = all.flatMap((one): AffectedDependent | [] => {
      const planned = plans.get(one);
      if (
        !planned?.hasResource ||
        !graph.dependenciesOf(one).some((other) => isReplaced(other) && (other === key || all.includes(other)))
      )
        return [];
      const policy = replacePolicyOf(planned.managed.object);
      return { key: one, isReplaced: isReplaced(one) && sameBridge(one), isAllowed: policy === "Always", policy };
    });
    const forAll = dependentsQuestion(decision.question, key, graph);
    question = isConsented(managed, config, forAll) ? undefined : (objection(affected, forAll) ?? question);
  }
  if (!question || isConsented(managed, config, question)) return;
  // A token stands for the arguments and the record, so it cannot be given before these exist.
  const hasToken = isWhollyKnown(config) && !preview.isImported;
  const [problem] = stall(managed, config, hasToken ? question : { ...question, consent: undefined }).problems;
  preview.stall = problem;
  if (!hasToken && question.consent) preview.notes.push("The bridge will name a consent token in its status.");
}
