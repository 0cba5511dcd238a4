import { Failure } from "../../model/errors.ts";
import { at } from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import type { Scope } from "../../model/values.ts";
import { addNames, addVariableNames, withCopiesMarked } from "../../redact/copies.ts";
import { toManifest } from "./check.ts";
import { failureAt } from "./documents.ts";
import { LIMITS, TOO_MANY_OBJECTS } from "./limits.ts";
import { candidatesOf, type Candidate } from "./lists.ts";
import { documentsIn, startParsing, type LoadContext, type Parsing } from "./parse.ts";
import { variableParts } from "./slots.ts";
import { refuseCiphertext } from "./sops.ts";
import type { SourceText } from "./sources.ts";
import { withOpenIdentity, withOpenStructure } from "./structure.ts";
import { encodedNames, unrenderedNames } from "./unrendered.ts";

export async function renderSources(texts: SourceText[], scope: Scope, context: LoadContext): Promise<Manifest[]> {
  const manifests = await checkedManifests(texts, startParsing(scope, context));
  if (manifests.length === 0) throw noObjects(texts);
  return withCopiesMarked(manifests, scope, context.redactor);
}

/** The objects of the texts, without the copies of secrets marked. */
export async function checkedManifests(texts: SourceText[], parsing: Parsing): Promise<Manifest[]> {
  const { scope, use } = parsing;
  const { redactor } = parsing.context;
  const candidates: (Candidate & { known: Partial<Manifest> })[] = [];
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
