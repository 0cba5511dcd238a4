import { memoized } from "../model/collections.ts";
import { Failure, type Problem } from "../model/errors.ts";
import { at, entriesOf, isObject, objectAt, type Json, type JsonObject } from "../model/json.ts";
import { isSecret } from "../model/kinds.ts";
import type { Manifest } from "../model/manifest.ts";
import { IGNORE, KUBECTL_LAST_APPLIED } from "../model/marks.ts";
import { annotationOf, groupKind, idOf, type KubeObject } from "../model/object.ts";
import type { FieldPath } from "../model/sensitive.ts";
import { parsePaths } from "./field-path.ts";
import { isPodSpec, strategyOf } from "./kind-strategies.ts";
import { withEntries, withoutBookkeeping } from "./metadata.ts";
import type { MergeStrategy } from "./strategy.ts";
import { changeFields, isEmpty, reusing, withField } from "./values.ts";

/**
 * Rewrites a manifest into the form that the server stores, and drops the fields that the server or a controller sets.
 */
export function normalise(manifest: Manifest): Manifest {
  const problem = problemIn(manifest);
  if (problem) throw new Failure({ ...problem, object: idOf(manifest.object), source: manifest.source });
  const normalisedPaths = (paths: FieldPath[]): FieldPath[] =>
    paths.flatMap((path) => normalisedPath(path, manifest.object));
  const declared = manifest.declared && normalisedPaths(manifest.declared);
  return {
    ...manifest,
    object: normaliseObject(manifest.object),
    sensitive: normalisedPaths(manifest.sensitive),
    declared,
  };
}

export function normaliseObject(given: KubeObject): KubeObject {
  const strategy = strategyOf(given);
  let object = withoutBookkeeping(withTextAnnotations(given), [KUBECTL_LAST_APPLIED]);
  // Without a status subresource, a custom resource's status is a field like any other.
  if (!strategy.custom || isEmpty(object.status)) object = withField(object, "status", undefined);
  const kind = groupKind(idOf(object));
  if (kind === "Secret") return withStringDataFolded(object);
  // The aggregation controller fills in `rules`. Applying them would undo its work on every run.
  if (kind === "ClusterRole.rbac.authorization.k8s.io" && isObject(object.aggregationRule))
    return withField(object, "rules", undefined);
  const bundleHolder = CA_BUNDLE_HOLDERS.get(kind);
  if (bundleHolder) return changeAt(object, bundleHolder, withoutPlaceholderBundle);
  const podSpec = podSpecPath(strategy);
  return podSpec ? changeAt(object, podSpec, withAccountAlias) : object;
}

/** As with kubectl, a blank annotation is an empty one, and a blank block of them is none at all. */
function withTextAnnotations(object: KubeObject): KubeObject {
  const { annotations } = object.metadata;
  if (annotations === undefined) return object;
  if (annotations === null) return { ...object, metadata: withField(object.metadata, "annotations", undefined) };
  const blank = entriesOf(objectAt(annotations)).filter(([, value]) => value === null);
  return withEntries(object, "annotations", Object.fromEntries(blank.map(([key]) => [key, ""])));
}

function withStringDataFolded(secret: KubeObject): KubeObject {
  const plain = objectAt(secret.stringData);
  const stored = objectAt(secret.data);
  const data = changeFields(stored, [...Object.keys(stored), ...Object.keys(plain)], (value, key) => {
    const text = at(plain, key);
    if (typeof text === "string") return Buffer.from(text).toString("base64");
    return typeof value === "string" ? value.replace(/[\r\n]/g, "") : (value ?? null);
  });
  return withField(data === stored ? secret : { ...secret, data }, "stringData", undefined);
}

const CA_BUNDLE_HOLDERS = new Map([
  ["MutatingWebhookConfiguration.admissionregistration.k8s.io", ["webhooks", "clientConfig"]],
  ["ValidatingWebhookConfiguration.admissionregistration.k8s.io", ["webhooks", "clientConfig"]],
  ["CustomResourceDefinition.apiextensions.k8s.io", ["spec", "conversion", "webhook", "clientConfig"]],
  ["APIService.apiregistration.k8s.io", ["spec"]],
]);

/**
 * Drops an empty `caBundle`, which would overwrite the certificate that a CA injector put there. `Cg==` is one line
 * break.
 */
function withoutPlaceholderBundle(holder: JsonObject): JsonObject {
  const { caBundle } = holder;
  return caBundle === null || caBundle === "" || caBundle === "Cg=="
    ? withField(holder, "caBundle", undefined)
    : holder;
}

const ACCOUNT_FIELDS = ["serviceAccountName", "serviceAccount"];

/**
 * The server fills in `serviceAccountName` and its deprecated alias from each other, so both must be set and removed
 * together.
 */
function withAccountAlias(podSpec: JsonObject): JsonObject {
  const { serviceAccountName, serviceAccount = serviceAccountName } = podSpec;
  return changeFields(podSpec, ACCOUNT_FIELDS, () => serviceAccountName || serviceAccount);
}

/** For display: the alias only repeats `serviceAccountName`. */
export function withoutAccountAlias<T extends JsonObject & Pick<KubeObject, "apiVersion" | "kind">>(object: T): T {
  const podSpec = podSpecPath(strategyOf(object));
  return podSpec ? changeAt(object, podSpec, (spec) => withField(spec, "serviceAccount", undefined)) : object;
}

const podSpecPath = memoized((strategy: MergeStrategy): string[] | undefined => {
  if (isPodSpec(strategy)) return [];
  for (const [field, below] of Object.entries(strategy.fields ?? {})) {
    const rest = podSpecPath(below);
    if (rest) return [field, ...rest];
  }
  return undefined;
});

/** Changes the maps at a path, through every item of any list on the way. */
function changeAt<T extends JsonObject>(root: T, path: string[], change: (map: JsonObject) => JsonObject): T {
  const visit = (value: Json, depth: number): Json => {
    if (Array.isArray(value))
      return reusing(
        value,
        value.map((item) => visit(item, depth)),
      );
    if (!isObject(value)) return value;
    return depth === path.length ? change(value) : below(value, depth);
  };
  const below = <M extends JsonObject>(map: M, depth: number): M =>
    changeFields(map, path.slice(depth, depth + 1), (value) => value && visit(value, depth + 1));
  return below(root, 0);
}

function normalisedPath(path: FieldPath, object: KubeObject): FieldPath[] {
  if (path[0] === "stringData" && isSecret(idOf(object))) return [["data", ...path.slice(1)]];
  const isAccount = ACCOUNT_FIELDS.some((field) => field === path.at(-1)) && podSpecPath(strategyOf(object));
  return isAccount ? ACCOUNT_FIELDS.map((field) => [...path.slice(0, -1), field]) : [path];
}

function problemIn({ object }: Manifest): Problem | undefined {
  const secretBlocks = isSecret(idOf(object)) ? [["data"], ["stringData"]] : [];
  for (const path of [["metadata", "labels"], ["metadata", "annotations"], ...secretBlocks]) {
    if (!isObject(at(object, ...path) ?? {}))
      return { message: `${path.join(".")} is not a map.`, next: "Write it as KEY: VALUE lines." };
  }
  for (const [key, value] of secretBlocks.length > 0 ? entriesOf(objectAt(object.stringData)) : []) {
    if (typeof value !== "string" && value !== null)
      return { message: `The value of ${key} in stringData is not text.`, next: "Put it in quotes." };
  }
  // A JSON pointer, a JSONPath or a path that leaves out `spec` would match nothing, and so protect nothing.
  const startsAtTop = ([first = ""]: string[]): boolean =>
    at(object, first) !== undefined || (/^(\w+|\*)$/.test(first) && at(object, "spec", first) === undefined);
  const ignored = annotationOf(object, IGNORE);
  if (ignored === undefined || parsePaths(ignored)?.every(startsAtTop)) return undefined;
  return {
    message: `The ${IGNORE} annotation is not a list of field paths.`,
    next: 'Start each path at the top of the object and separate them with commas, as in: spec.replicas, spec.template.spec.containers[app].image, data["app.conf"]',
  };
}
