import { textAt } from "../../kube/auth/kubeconfig.ts";
import { toPem } from "../../kube/auth/settings.ts";
import { Failure } from "../../model/errors.ts";
import { at, entriesOf, isObject, listAt, objectAt, type Json } from "../../model/json.ts";
import type { Redactor } from "../../redact/redactor.ts";
import type { StateContents } from "./data.ts";
import { kubeconfigIn } from "./embedded.ts";
import { PROVIDERS, TOKEN_SOURCES } from "./providers.ts";

const DEEPEST = 100;
const CREDENTIAL_NAME = /(^|[-_])(token|password|client[-_]key(-data)?|client[-_]secret|secret_access_key)$/i;

/**
 * Adds every secret to the redactor, and marks outputs that hold a credential as sensitive even if Terraform does not.
 */
export function guardSecrets({ outputs, resources }: StateContents, file: string, redactor: Redactor): StateContents {
  const credentials = new Set<string>();

  /**
   * Adds the credentials in a value to the redactor, or the whole value if it is sensitive. True if it held a
   * credential.
   */
  function guard(value: Json, name: string, sensitive: boolean, depth: number): boolean {
    if (depth > DEEPEST) {
      const message = `It holds a value nested deeper than the limit of ${DEEPEST} levels.`;
      throw new Failure({ source: { file }, message, next: "Check that it is the right file." });
    }
    const kubeconfig = kubeconfigIn(value);
    if (kubeconfig?.document) {
      // Add a kubeconfig only as a whole. Adding each line would mask every "default" or "kind: Config" in other text.
      if (typeof value === "string" && sensitive) redactor.add(oneLineSpellings(value));
      for (const [key, setting] of userSettings(kubeconfig.document)) guard(setting, key, false, depth + 1);
      return true;
    }
    if (Array.isArray(value) || isObject(value)) {
      const members = Array.isArray(value) ? value.map((item) => [name, item] as const) : entriesOf(value);
      return members.filter(([key, item]) => guard(item, key, sensitive, depth + 1)).length > 0;
    }
    const text = typeof value === "string" ? value : "";
    const isCredential =
      text !== "" &&
      (!!kubeconfig || CREDENTIAL_NAME.test(name) || credentials.has(text) || toPem(text).includes("PRIVATE KEY-----"));
    if (isCredential) credentials.add(text);
    if (isCredential || sensitive) redactor.add(value);
    return isCredential;
  }

  for (const { type, attributes } of resources)
    if (PROVIDERS.has(type) || TOKEN_SOURCES.includes(type)) guard(attributes, "", false, 0);
  const guarded = [...outputs].map(([name, output]) => {
    const { value, sensitive } = output;
    return [name, { ...output, sensitive: guard(value, name, sensitive, 0) || sensitive }] as const;
  });
  return { outputs: new Map(guarded), resources };
}

function oneLineSpellings(text: string): string[] {
  return [JSON.stringify(text).slice(1, -1), Buffer.from(text).toString("base64")];
}

/** The settings of a kubeconfig's users. Only known places are read: YAML aliases could make a full walk endless. */
function userSettings(kubeconfig: Json): (readonly [string, string])[] {
  return listAt(kubeconfig, "users")
    .flatMap((entry) => [
      ...entriesOf(objectAt(entry, "user")),
      ...entriesOf(objectAt(entry, "user", "auth-provider", "config")),
      ...listAt(entry, "user", "exec", "env").map((item) => [textAt(item, "name") ?? "", at(item, "value")] as const),
    ])
    .map(([name, value]) => [name, textAt(value) ?? ""]);
}
