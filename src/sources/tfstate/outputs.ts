import { toServerUrl } from "../../kube/auth/settings.ts";
import { at, entriesOf, isObject, objectAt, type Json, type JsonObject } from "../../model/json.ts";
import type { Resource, TerraformData } from "./data.ts";
import { getterOf, type Description } from "./description.ts";
import { kubeconfigIn } from "./embedded.ts";
import { CONVENTIONS } from "./conventions.ts";

export interface Described {
  address: string;
  description: Description;
  /** The address has a name that a database could have too. */
  generic: boolean;
}

// Far enough for a map of clusters, each with a list of one block.
const DEEPEST = 3;

/** The clusters in this configuration's outputs, and in those that it reads from other states. */
export function describeOutputs({ outputs, resources }: TerraformData): Described[] {
  const own = Object.fromEntries([...outputs].map(([name, { value }]) => [name, value]));
  const remote = resources
    .filter(({ type }) => type === "terraform_remote_state")
    .flatMap(({ address, attributes }) => {
      // A state wraps a value of no fixed type; `show -json` does not.
      const wrapped = at(attributes, "outputs", "type", 0) === "object";
      return describe(objectAt(attributes, "outputs", ...(wrapped ? ["value"] : [])), `${address}.outputs`, 0);
    });
  return [...describe(own, "output", 0), ...remote].filter(
    ({ description: { host } }) => host === undefined || !isOtherService(host, resources),
  );
}

function describe(value: Json, address: string, depth: number): Described[] {
  if (kubeconfigIn(value)) return [{ address, description: { kubeconfig: value }, generic: false }];
  if (depth > DEEPEST) return [];
  if (Array.isArray(value)) return value.flatMap((item, i) => describe(item, `${address}[${i}]`, depth + 1));
  if (!isObject(value)) return [];
  const within = entriesOf(value).flatMap(([name, item]) => describe(item, `${address}.${name}`, depth + 1));
  return [...byConventions(value, address), ...within];
}

function byConventions(outputs: JsonObject, address: string): Described[] {
  const get = getterOf(outputs);
  return CONVENTIONS.filter((convention) => outputs[convention.host]).flatMap((convention) => {
    const given = get(convention.host) ?? "";
    const description = convention.read(get, outputs, given);
    const host = description?.host ?? given;
    if (!description || !host) return [];
    return {
      address: `${address}.${convention.host}`,
      description: { ...description, host },
      generic: !!convention.generic,
    };
  });
}

const DATABASE_PORTS = ["1433", "1521", "3306", "5432", "5439", "6379", "6380", "9042", "9092", "25060", "27017"];
const DATABASE_WORDS = /(^|[._-])(db|rds|\w*sql|database|postgres\w*|mariadb|redis|\w*cache|mongo\w*|docdb)([._-]|$)/;

/** Outputs that merely stand side by side need not belong together, so a doubtful address is passed over. */
function isOtherService(host: string, resources: Resource[]): boolean {
  const url = URL.parse(toServerUrl(host) ?? "");
  // Over plain http no CA would show the mistake before manifests were sent.
  if (url?.protocol !== "https:" || DATABASE_PORTS.includes(url.port)) return true;
  // A cluster's address may well have such a word in it, but it is then written as a URL.
  if (!host.includes("://") && DATABASE_WORDS.test(url.hostname)) return true;
  return resources.some(
    ({ type, attributes }) => DATABASE_WORDS.test(type) && Object.values(attributes).includes(host),
  );
}
