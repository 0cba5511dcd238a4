// Turns source texts into manifests, and refuses references that would reach the cluster unrendered.
import { decodedData } from "../../model/base64.ts";
import { Failure, type Problem, type Source } from "../../model/errors.ts";
import { at } from "../../model/json.ts";
import { isSecret } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf } from "../../model/object.ts";
import type { Scope } from "../../model/values.ts";
import { addNames, addVariableNames, withCopiesMarked } from "../../redact/copies.ts";
import { candidatesOf, toManifest, type ObjectCandidate } from "./check.ts";
import { failureAt } from "./documents.ts";
import { LIMITS, TOO_MANY_OBJECTS } from "./limits.ts";
import { documentsIn, startParsing, type LoadContext, type Parsing } from "./parse.ts";
import type { VariableUse } from "./references.ts";
import { variableParts } from "./slots.ts";
import { refuseCiphertext } from "./sops.ts";
import type { SourceText } from "./sources.ts";
import { withOpenIdentity, withOpenStructure } from "./structure.ts";
import { isFromFile } from "./variables.ts";

export async function renderSources(texts: SourceText[], scope: Scope, context: LoadContext): Promise<Manifest[]> {
  const manifests = await checkedManifests(texts, startParsing(scope, context));
  if (manifests.length === 0) throw noObjects(texts);
  return withCopiesMarked(manifests, scope, context.redactor);
}

/** The objects of the texts, without the copies of secrets marked. */
export async function checkedManifests(texts: SourceText[], parsing: Parsing): Promise<Manifest[]> {
  const { scope, use } = parsing;
  const { redactor } = parsing.context;
  const candidates: (ObjectCandidate & { known: Partial<Manifest> })[] = [];
  for (const source of texts) {
    for await (const parsed of documentsIn(source, parsing)) {
      const { document, withTokens } = parsed;
      for (const candidate of candidatesOf(parsed, document)) {
        const varies = withTokens && variableParts(at(withTokens, ...candidate.position));
        const open = source.encrypted ? withOpenIdentity(candidate) : candidate;
        // Helm does not say which line of a template an object comes from.
        const known = {
          varies: varies || undefined,
          ...(source.origin === "chart" && { source: { file: source.file } }),
        };
        if (candidates.push({ ...open, known }) > LIMITS.objects)
          throw failureAt(document, candidate.line, TOO_MANY_OBJECTS);
      }
    }
  }
  // These come first: an unrendered ${NAME} is the real cause of whatever else is wrong with its object.
  const unrendered = unrenderedNames(scope, use);
  if (unrendered.length > 0) throw new Failure(unrendered);
  const manifests = candidates.map((candidate) => ({
    ...toManifest(withOpenStructure(candidate, scope), redactor),
    ...candidate.known,
  }));
  const built = texts.find(({ kustomized }) => kustomized)?.file;
  const encoded = manifests.flatMap((manifest) =>
    manifest.source.file === built ? encodedNames(manifest, scope) : [],
  );
  if (encoded.length > 0) throw new Failure(encoded);
  refuseCiphertext(manifests, texts, scope);
  for (const { object } of manifests) addNames(object, redactor);
  addVariableNames(scope, redactor);
  return manifests;
}

export function noObjects(sources: { file: string }[]): Failure {
  const [only] = sources.length === 1 ? sources : [];
  return new Failure({
    ...(only && { source: { file: only.file } }),
    message: "The manifests hold no objects.",
    next: "Check the paths. To remove everything in a stack, use tfk8s destroy.",
  });
}

/**
 * Reports each bare `${NAME}` that was probably meant as a reference. A variable file is often shared with Terraform,
 * so its unused names count only if no variable is used at all.
 */
export function unrenderedNames(scope: Scope, { used, bare, usedOutputs, bareOutputs }: VariableUse): Problem[] {
  const variables = [...bare].filter(
    ([name]) => !used.has(name) && (used.size === 0 || !isFromFile(scope.vars.get(name))),
  );
  const outputs = [...bareOutputs].filter(([name]) => !usedOutputs.has(name));
  return [...variables.map((found) => bareName("var", found)), ...outputs.map((found) => bareName("output", found))];
}

function bareName(root: "var" | "output", [name, source]: [string, Source]): Problem {
  const asText = root === "output" ? ` There, $\${${name}} keeps it as text.` : "";
  return {
    source,
    message: `\${${name}} is not rendered in a plain file, and nothing else uses the ${root === "var" ? "variable" : root} "${name}".`,
    next: `Write \${${root}.${name}}, or make the file a template: give it with -t, or name it *.tftpl.${asText}`,
  };
}

/**
 * Reports references inside a Secret that kustomize generated. kustomize encodes them in base64 before tfk8s can render
 * them.
 */
export function encodedNames({ object, source }: Manifest, { vars, outputs }: Scope): Problem[] {
  const values = isSecret(idOf(object)) ? decodedData(object) : [];
  const text = values.map(([, bytes]) => bytes.toString()).join("\n");
  return [...text.matchAll(/\$\{ *(var|output)\.([\w-]+)/g)]
    .filter(([, root, name = ""]) => (root === "var" ? vars : outputs).has(name))
    .map(([, root, name]) => ({
      object: idOf(object),
      source,
      message: `\${${root}.${name}} cannot be rendered, because kustomize has put it in base64.`,
      next: "Write the Secret as a resource with stringData, in place of the secretGenerator.",
    }));
}
