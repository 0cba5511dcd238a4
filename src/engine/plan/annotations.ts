import type { Advice } from "../../model/advice.ts";
import type { DesiredObject } from "../../model/desired.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { HOOK, HOOK_EVENTS, HOOK_WORDS, hookWordsOf } from "../../model/hooks.ts";
import { at, isObject, objectAt } from "../../model/json.ts";
import { CONFIG_MAPS, isCustom, isSecret, sameKind } from "../../model/kinds.ts";
import { DEPENDS_ON, IGNORE, KEEP, MODE, REPLACE, RESTART_ON, WAIT } from "../../model/marks.ts";
import { listIn, nameOf, type KubeObject } from "../../model/object.ts";
import type { Target } from "../../model/observation.ts";
import type { Resolve } from "../../model/reference.ts";
import { nearest } from "../../model/suggest.ts";
import { hasPods } from "../../readiness/workload-pods.ts";
import { checkWaitRule } from "../../readiness/wait-rule.ts";

const CHOICES = new Map([
  [KEEP, ["true", "false"]],
  [REPLACE, ["true", "false"]],
  [MODE, ["patch", "absent"]],
]);
const KNOWN = [...CHOICES.keys(), IGNORE, WAIT, DEPENDS_ON, RESTART_ON];

/** A mistyped `tfk8s.io/keep` would go unnoticed until the object is deleted, so our annotations are checked. */
export function checkAnnotations({ id, manifest }: DesiredObject): Problem[] {
  const about = { object: id, source: manifest.source };
  const problems: Problem[] = [];
  for (const [key, value] of Object.entries(objectAt(manifest.object, "metadata", "annotations"))) {
    if (!key.startsWith("tfk8s.io/")) continue;
    const choices = CHOICES.get(key);
    if (!KNOWN.includes(key)) {
      const guess = nearest(key, KNOWN);
      problems.push({
        ...about,
        message: `There is no annotation ${key}.`,
        next: guess ? `Did you mean ${guess}?` : "Remove it.",
      });
    } else if (choices && !choices.some((choice) => choice === value)) {
      problems.push({
        ...about,
        message: `${key} has a value that means nothing.`,
        next: `Use "${choices.join('" or "')}".`,
      });
    }
  }
  for (const key of Object.keys(objectAt(manifest.object, "metadata", "labels"))) {
    if (!key.startsWith("tfk8s.io/") || key === KEEP) continue;
    const guess = nearest(key, KNOWN);
    const next = guess ? `Did you mean the annotation ${guess}?` : "Remove it.";
    problems.push({ ...about, message: `There is no label ${key}.`, next });
  }
  // Helm drops a hook with an unknown event. Applying it as an ordinary object would run it at the wrong time.
  const stray = hookWordsOf(manifest.object, HOOK).find((word) => !HOOK_WORDS.includes(word));
  if (stray !== undefined) {
    const guess = nearest(stray, HOOK_WORDS);
    const next = guess ? `Did you mean ${guess}?` : `Use ${HOOK_EVENTS.join(", ")} or test.`;
    problems.push({ ...about, message: `${HOOK} names an event that does not exist.`, next });
  }
  const wait = checkWaitRule(manifest);
  return wait ? [...problems, wait] : problems;
}

/** The `OBJECT` references in `tfk8s.io/depends-on`, and in the annotation that kpt and Config Sync use. */
export function dependenciesOf(object: KubeObject): string[] {
  // The other tools' spelling is GROUP/namespaces/NAMESPACE/KIND/NAME, or GROUP/KIND/NAME.
  const shared = listIn(object, "config.kubernetes.io/depends-on").map((text) =>
    text.replace(
      /^([^/]*)\/(?:namespaces(\/[^/]+)\/)?([^/]+)(\/[^/]+)$/,
      (_, group: string, namespace: string | undefined, kind: string, name: string) =>
        `${kind}.${group}${namespace ?? ""}${name}`,
    ),
  );
  return [...listIn(object, DEPENDS_ON), ...shared];
}

/** Resolves the objects that `depends-on` and `restart-on` name. */
export function withReferences(item: DesiredObject, resolveReference: Resolve): DesiredObject {
  const { object, source } = item.manifest;
  if (!object.metadata.annotations) return item;
  const refuse = (message: string, next: Advice | undefined, details?: string[]): Failure =>
    new Failure({ object: item.id, source, message, details, next });
  const resolve = (annotation: string, text: string): Target => {
    try {
      return resolveReference(text, item.id.namespace);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      throw refuse(`In ${annotation}: ${error.message}`, error.problems[0]?.next, error.problems[0]?.details);
    }
  };
  const dependsOn = dependenciesOf(object).map((text) => resolve(DEPENDS_ON, text));
  const restartOn = listIn(object, RESTART_ON).map((text) => resolve(RESTART_ON, text));
  const stray = restartOn.find(({ id }) => !isSecret(id) && !sameKind(id, CONFIG_MAPS));
  if (stray) throw refuse(`${RESTART_ON} names ${nameOf(stray.id)}.`, "Name only ConfigMaps and Secrets there.");
  // A patch need not repeat the template.
  const rolls =
    (hasPods(item.id) || isCustom(item.id.group)) &&
    (item.role === "patch" || isObject(at(object, "spec", "template")));
  if (restartOn.length > 0 && !rolls) {
    throw refuse(
      `It has no spec.template for ${RESTART_ON} to roll.`,
      "Put the annotation on a workload, such as a Deployment.",
    );
  }
  return { ...item, dependsOn, restartOn };
}
