// Tells the redactor about the secrets in live objects, before any text from the server can quote them.
import { foreignTexts } from "../../merge/harmless.ts";
import { masksFor } from "../../merge/masks.ts";
import { FOREIGN_LAST_APPLIED, kubectlLastApplied } from "../../merge/other-tools.ts";
import { at, objectAt } from "../../model/json.ts";
import { isSecret } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { annotationOf, idOf, keyOf, type KubeObject } from "../../model/object.ts";
import type { Step } from "../../model/plan.ts";
import { unchangedSince } from "../../readiness/pod-references.ts";
import { addNames, secretValuesOf } from "../../redact/copies.ts";
import { createRedactor, type Redactor } from "../../redact/redactor.ts";

// Most annotations name no sensitive field, and this test avoids parsing those. A compressed one must always be parsed.
const MAY_NAME_SENSITIVE_FIELDS = /"(sensitive|copies|brotli)":/;

/** Warnings, denials and conditions can quote what an object holds, also in a run that has no manifest for it. */
export function learnSecretsOf(live: KubeObject, redactor: Redactor): void {
  addNames(live, redactor);
  if (isSecret(idOf(live))) redactor.addKnownSince(keyOf(idOf(live)), unchangedSince(live));
  const annotations = Object.values(objectAt(live.metadata, "annotations"));
  if (annotations.some((text) => typeof text === "string" && MAY_NAME_SENSITIVE_FIELDS.test(text)))
    rememberLiveSecrets(live, undefined, redactor);
  else redactor.add(secretValuesOf(live));
  // Other tools' last-applied annotations are not masked, and may hold secrets that the object no longer has.
  for (const key of FOREIGN_LAST_APPLIED) redactor.add(annotationOf(live, key));
  const applied = isSecret(idOf(live)) ? kubectlLastApplied(live) : undefined;
  for (const field of ["data", "stringData"]) redactor.add(at(applied, field));
}

/**
 * A redactor for the response to a write. It also masks the strings that other clients or webhooks put in the live
 * object.
 */
export function redactorFor({ live, item }: Step, known: Redactor): Redactor {
  if (!live) return known;
  const redactor = createRedactor();
  redactor.include(known);
  redactor.add(foreignTexts(live, item.manifest));
  return redactor;
}

/**
 * Adds the values at a live object's sensitive paths to the redactor, since a server's error may quote the whole
 * object.
 */
export function rememberLiveSecrets(live: KubeObject, manifest: Manifest | undefined, redactor: Redactor): void {
  redactor.add([...masksFor([live], manifest).values]);
}
