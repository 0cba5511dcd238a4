// Advice names options as data, so that each front end can word them in its own terms: a flag, an attribute.

export type OptionName =
  | "adopt"
  | "allow-delete"
  | "assume-complete"
  | "bypass-terraform"
  | "certificate-authority"
  | "chart"
  | "chart-username"
  | "client-certificate"
  | "client-key"
  | "cluster"
  | "context"
  | "create-namespace"
  | "enable-helm"
  | "history"
  | "kubeconfig"
  | "name"
  | "no-hooks"
  | "no-wait"
  | "replace"
  | "rerender"
  | "secrets"
  | "server"
  | "skip-crds"
  | "take-over"
  | "timeout"
  | "tls-server-name"
  | "token"
  | "var"
  | "yes";

export interface OptionUse {
  option: OptionName;
  value?: string;
}

interface Mention extends OptionUse {
  /** It is led by a verb: "pass --adopt", "set adopt". */
  imperative?: boolean;
}

export type Advice = string | (string | Mention)[];

/** How a front end's users give options. */
export interface Terms {
  verb: string;
  spell: (use: OptionUse) => string;
}

export const FLAGS: Terms = {
  verb: "pass",
  spell: ({ option, value }) => `--${option}${value === undefined ? "" : ` ${value}`}`,
};

export const option = (name: OptionName): Advice => [{ option: name }];
export const pass = (name: OptionName, value?: string): Advice => [{ option: name, value, imperative: true }];

export function advice(texts: TemplateStringsArray, ...parts: Advice[]): Advice {
  return texts.flatMap((text, i) => [text, parts[i] ?? []].flat());
}

/** Joins sentences, leaving out those that do not apply. */
export function sentences(...all: (Advice | false | undefined)[]): Advice {
  return all.filter((one) => !!one).flatMap((one, i) => [i > 0 ? " " : "", one || []].flat());
}

export function adviceText(given: Advice, { verb, spell }: Terms = FLAGS): string {
  return [given].flat().reduce((text: string, part) => {
    if (typeof part === "string") return text + part;
    const lead = text === "" || text.endsWith(". ") ? verb.charAt(0).toUpperCase() + verb.slice(1) : verb;
    return text + (part.imperative ? `${lead} ` : "") + spell(part);
  }, "");
}
