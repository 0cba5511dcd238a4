// Finds the secrets whose copies a plan hides. Terraform's two plans must hide the same fields, and only the second may
// know a variable's value. So these are the values of Secrets that the files spell out, and never those of variables.
import { entriesOf, objectAt, type JsonObject } from "../model/json.ts";
import { isSecret } from "../model/kinds.ts";
import type { Manifest } from "../model/manifest.ts";
import { idOf, isKubeObject, type KubeObject } from "../model/object.ts";
import type { Scope } from "../model/values.ts";
import { createRedactor } from "../redact/redactor.ts";
import { candidatesOf } from "../sources/manifests/check.ts";
import { documentsIn, startParsing } from "../sources/manifests/parse.ts";
import type { SourceText } from "../sources/manifests/sources.ts";
import type { HostContext } from "../system/host.ts";

type Secret = Pick<Manifest, "object" | "references">;

/** The Secrets among `manifests`, each without the values that a variable reaches. */
export async function literalSecrets(
  manifests: Manifest[],
  texts: SourceText[],
  scope: Scope,
  host: HostContext,
): Promise<KubeObject[]> {
  const secrets = manifests.filter(({ object }) => isSecret(idOf(object)));
  if ([...scope.vars.values()].every(({ sensitive }) => sensitive)) return secrets.map(withoutVariables);

  // The parser reports where a variable lands only if it is sensitive.
  const vars = new Map([...scope.vars].map(([name, value]) => [name, { ...value, sensitive: true }]));
  const parsing = startParsing({ ...scope, vars }, { ...host, emit: undefined, redactor: createRedactor() });
  const files = new Set(secrets.map(({ source }) => source.file));
  const reparsed: Secret[] = [];
  for (const text of texts.filter(({ file }) => files.has(file)))
    for await (const parsed of documentsIn(text, parsing))
      for (const { value, references } of candidatesOf(parsed, parsed.document))
        if (isKubeObject(value) && isSecret(idOf(value))) reparsed.push({ object: value, references });
  return reparsed.map(withoutVariables);
}

function withoutVariables({ object, references = [] }: Secret): KubeObject {
  const literal = (block: string): JsonObject => {
    const reached = references
      .filter(({ position }) => (position[0] ?? block) === block)
      .map(({ position }) => position[1]);
    const entries = reached.includes(undefined) ? [] : entriesOf(objectAt(object, block));
    return Object.fromEntries(entries.filter(([key]) => !reached.includes(key)));
  };
  return { ...object, data: literal("data"), stringData: literal("stringData") };
}
