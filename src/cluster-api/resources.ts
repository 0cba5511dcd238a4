// Turns `spec.resources` into the specs of bridged objects, and `spec.outputs` into values. Pure.
// The bridge does the rest: it fills in attributes, waits for what an object refers to, and deletes in reverse.
import { Failure } from "../model/errors.ts";
import { at, entriesOf, objectAt, stringAt, stringsAt, type Json, type JsonObject } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import { kindOf, type BridgedKind } from "../operator/names.ts";
import { findCycle, overlap, parsePath, pathText, piecesOf, type ValuePath } from "../operator/references.ts";
import { bootstrapSecretName, childName, LONGEST_RESOURCE_NAME, RESOURCE_NAME } from "./names.ts";
import { BUILT_IN, didYouMean, invalid, joined, mapStrings, meaningsIn, resourcesOf } from "./placeholders.ts";
import type { PlaceholderMeaning, PlaceholderScope } from "./placeholders.ts";

/** The bridged object for one entry of `spec.resources`. */
export interface Wanted {
  resource: string;
  kind: BridgedKind;
  spec: JsonObject;
}

type AttributePlaceholder = Extract<PlaceholderMeaning, { is: "attribute" }>;

/** A bridge reads another bridge's object from its `status.outputs`, which needs an entry even for order alone. */
const FOR_ORDER: ValuePath = ["id"];

/** Throws Stalled for a fault in the spec, so that nothing is made of it. */
export function wantedChildren(scope: PlaceholderScope): Wanted[] {
  const { owner } = scope;
  checkNames(owner);
  const drafts = entriesOf(resourcesOf(owner)).map(([resource, entry]) => draftOf(resource, objectAt(entry), scope));
  const uses = new Map(
    drafts.map(({ resource, attributes }) => [resource, attributes.filter((one) => one.owner === owner)]),
  );
  for (const { resource } of drafts) {
    const cycle = findCycle(resource, (one) => uses.get(one)?.map((used) => used.resource) ?? []);
    if (cycle)
      throw invalid(
        `The resources refer to each other in a cycle: ${cycle.join(" -> ")}.`,
        "Remove one of these references.",
      );
  }
  const published = [
    ...attributesInOutputs(scope, at(owner, "spec", "outputs")),
    ...drafts.flatMap(({ kind, attributes }) =>
      attributes.filter((one) => one.owner === owner && kindOfEntry(owner, one.resource).group !== kind.group),
    ),
  ];
  const identity = attributesInOutputs(scope, { providerID: at(owner, "spec", "outputs", "providerID") });
  return drafts.map(({ resource, kind, spec }) => {
    const paths = published.filter((one) => one.resource === resource).map(({ path }) => pathText(path));
    const outputs = [...new Set([...stringsAt(spec, "outputs"), ...paths])];
    // Old bootstrap data would start a second cluster, or join with a token that has expired.
    const isTheMachine = identity.some((one) => one.resource === resource);
    const isMadeOnce = scope.machine && (isTheMachine || identity.length === 0 || usesBootstrapData(spec));
    if (isTheMachine && (spec.replacePolicy ?? "Never") !== "Never")
      throw invalid(
        `The resource ${resource} gives the providerID, so it is never made again.`,
        "Remove its replacePolicy.",
      );
    const defaults = { deletionPolicy: "Delete", replacePolicy: isMadeOnce ? "Never" : undefined };
    return { resource, kind, spec: { ...defaults, ...spec, outputs: outputs.length > 0 ? outputs : undefined } };
  });
}

/** Whether the spec of a bridged object refers to its machine's bootstrap Secret. */
export const usesBootstrapData = (spec: Json | undefined): boolean => at(spec, "references", "machine") !== undefined;

function checkNames(owner: KubeObject): void {
  const names = Object.keys(resourcesOf(owner));
  for (const name of names) {
    if (!RESOURCE_NAME.test(name) || name.length > LONGEST_RESOURCE_NAME)
      throw invalid(
        `"${name}" cannot name a resource.`,
        `Use up to ${LONGEST_RESOURCE_NAME} lower-case letters and digits, with "_" or "-" between words.`,
      );
    if (BUILT_IN.includes(name))
      throw invalid(`A resource cannot be named ${name}, which placeholders use.`, "Rename it.");
    const twin = names.find((other) => other !== name && childName(owner, other) === childName(owner, name));
    if (twin) throw invalid(`The resources ${name} and ${twin} would have objects of the same name.`, "Rename one.");
  }
}

export function kindOfEntry(owner: KubeObject, resource: string): BridgedKind {
  try {
    return kindOf(stringAt(resourcesOf(owner), resource, "type") ?? "");
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    throw invalid(
      `The type of the resource ${resource} is not valid.`,
      "Write it as Terraform does, such as aws_instance.",
    );
  }
}

/** One resource's spec, and the attributes of other resources that it uses. */
function draftOf(
  resource: string,
  entry: JsonObject,
  scope: PlaceholderScope,
): Wanted & { attributes: AttributePlaceholder[] } {
  const kind = kindOfEntry(scope.owner, resource);
  const given = objectAt(entry, "references");
  const clash = Object.keys(given).find(
    (alias) => BUILT_IN.includes(alias) || Object.hasOwn(resourcesOf(scope.owner), alias),
  );
  if (clash) throw invalid(`The resource ${resource} has a reference named ${clash}, which is taken.`, "Rename it.");
  const field = (path: ValuePath): string => pathText(["spec", "resources", resource, ...path]);
  const split = (text: string, path: ValuePath): PlaceholderMeaning[] => meaningsIn(text, field(path), scope, given);

  const used: PlaceholderMeaning[] = stringsAt(entry, "dependsOn").map((name) =>
    dependency(name, field(["dependsOn"]), scope),
  );
  mapStrings(objectAt(entry, "arguments"), ["arguments"], (text, path) => void used.push(...split(text, path)));
  const attributes = used.filter((one) => one.is === "attribute");

  // In the other fields, only what is known now can be filled in, such as $(machine.name).
  const others = { ...entry, type: undefined, dependsOn: undefined, arguments: undefined };
  const rest = mapStrings(others, [], (text, path) =>
    split(text, path)
      .map((meaning) => {
        if (meaning.is === "text") return meaning.text;
        throw invalid(`${field(path)} uses an attribute or the bootstrap data.`, "Only arguments can.");
      })
      .join(""),
  );
  const references = { ...objectAt(rest, "references") };
  for (const attribute of attributes) {
    const { apiVersion, kind: target, group } = kindOfEntry(attribute.owner, attribute.resource);
    if (group !== kind.group && attribute.owner !== scope.owner) requirePublished(attribute, resource);
    references[aliasOf(attribute, scope)] = {
      apiVersion,
      kind: target,
      name: childName(attribute.owner, attribute.resource),
    };
  }
  if (used.some(({ is }) => is === "bootstrap data"))
    references.machine = { kind: "Secret", name: bootstrapSecretName(scope.owner) };

  // The CRD would refuse a placeholder where it wants a number or a list. Its field for those takes strings too.
  const fromReferences: JsonObject = {};
  const args = mapStrings(objectAt(entry, "arguments"), [], (text, path) => {
    const meanings = split(text, ["arguments", ...path]);
    const template = meanings.map((meaning) => forBridge(meaning, references, scope)).join("");
    if (meanings.every(({ is }) => is === "text") || typeof path.at(-1) === "number") return template;
    fromReferences[pathText(path)] = template;
    return undefined;
  });
  const unlessEmpty = (map: JsonObject): JsonObject | undefined => (Object.keys(map).length > 0 ? map : undefined);
  const spec = {
    ...objectAt(rest),
    arguments: args,
    argumentsFromReferences: unlessEmpty(fromReferences),
    references: unlessEmpty(references),
  };
  return { resource, kind, spec, attributes };
}

function dependency(name: string, where: string, { owner, machine }: PlaceholderScope): AttributePlaceholder {
  const [holder, resource] = name.startsWith("cluster.")
    ? [machine?.infrastructure, name.slice("cluster.".length)]
    : [owner, name];
  if (holder && Object.hasOwn(resourcesOf(holder), resource))
    return { is: "attribute", owner: holder, resource, path: FOR_ORDER };
  throw invalid(
    `${where} names ${name}, which is not a resource.`,
    didYouMean(resource, Object.keys(resourcesOf(holder))),
  );
}

/** A machine must not edit the cluster's objects: one misspelt attribute would stall them for all machines. */
function requirePublished({ owner, resource, path }: AttributePlaceholder, user: string): void {
  const outputs = stringsAt(resourcesOf(owner), resource, "outputs").map((text) => parsePath(text) ?? []);
  if (outputs.some((output) => output.length <= path.length && overlap(output, path))) return;
  throw invalid(
    `The resource ${user} needs ${pathText(path)} of the cluster's ${resource}, which is of another provider and does not publish it.`,
    `Add it to spec.resources.${resource}.outputs of the BridgeCluster ${owner.metadata.name}.`,
  );
}

/** No resource's name has two hyphens in a row, so the cluster's cannot clash with a machine's. */
function aliasOf({ owner, resource }: AttributePlaceholder, scope: PlaceholderScope): string {
  return owner === scope.owner ? resource : `cluster--${resource}`;
}

/** The piece as the bridge reads it, in an object with these references. */
function forBridge(meaning: PlaceholderMeaning, references: JsonObject, scope: PlaceholderScope): string {
  switch (meaning.is) {
    case "attribute":
      return `$(${pathText([aliasOf(meaning, scope), ...meaning.path])})`;
    case "bootstrap data":
      return `$(machine.${meaning.form})`;
    case "reference":
      return meaning.placeholder.text;
    case "text":
      return piecesOf(meaning.text, new Set(Object.keys(references)))
        .map((piece) => (typeof piece === "string" ? piece : `$${piece.text}`))
        .join("");
  }
}

function attributesInOutputs(scope: PlaceholderScope, outputs: Json = {}): AttributePlaceholder[] {
  const attributes: AttributePlaceholder[] = [];
  fillOutputs(scope, outputs, (attribute) => {
    attributes.push(attribute);
    return "";
  });
  return attributes;
}

/** `spec.outputs`, with the attributes that the bridged objects have published. `children` is by resource. */
export function outputsOf(scope: PlaceholderScope, children: Map<string, KubeObject>): JsonObject {
  return fillOutputs(
    scope,
    objectAt(scope.owner, "spec", "outputs"),
    ({ resource, path }) => at(children.get(resource), "status", "outputs", pathText(path)) ?? null,
  );
}

function fillOutputs(
  scope: PlaceholderScope,
  outputs: Json,
  valueOf: (attribute: AttributePlaceholder) => Json,
): JsonObject {
  const filled = mapStrings(outputs, ["spec", "outputs"], (text, path) =>
    joined(
      meaningsIn(text, pathText(path), scope).map((meaning) => {
        if (meaning.is === "text") return meaning.text;
        if (meaning.is === "attribute" && meaning.owner === scope.owner) return valueOf(meaning);
        const what =
          meaning.is === "attribute" ? "one of the cluster's resources" : "the bootstrap data, which is secret";
        throw invalid(`${pathText(path)} uses ${what}.`, "Refer to one of the machine's own resources.");
      }),
    ),
  );
  return objectAt(filled);
}
