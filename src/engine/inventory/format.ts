import { Failure } from "../../model/errors.ts";
import { HOOK_EVENTS } from "../../model/hooks.ts";
import type { Entry, Inventory } from "../../model/inventory.ts";
import {
  at,
  isObject,
  numberAt,
  objectAt,
  stringAt,
  stringifyJson,
  stringsAt,
  tryParseJson,
  type Json,
} from "../../model/json.ts";
import { groupOf, keyOf } from "../../model/object.ts";
import type { Stack } from "../../model/stack.ts";

const VERSION = 1;

export interface StoredInventory extends Inventory {
  server: string;
  stack: Stack;
}

/** One object to a line, in a fixed order, so that the file reads and diffs well. */
export function formatInventory({
  server,
  stack,
  entries,
  terraform,
  hooksDue,
  chartRevision,
}: StoredInventory): string {
  const lines = [...entries]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(
      ([
        ,
        {
          id,
          apiVersion,
          plural,
          patch,
          absent,
          hook,
          digest,
          chartCrd,
          pending,
          ran,
          unconfirmed,
          rewritten,
          file,
          from,
        },
      ]) => {
        const [namespace, name] = [id.namespace || undefined, id.name];
        return `\n    ${JSON.stringify({ apiVersion, kind: id.kind, plural, namespace, name, patch: patch || undefined, absent: absent || undefined, hook, digest, chartCrd, pending: pending || undefined, ran, unconfirmed: ran && unconfirmed, rewritten, file, from })}`;
      },
    );
  const head = stringifyJson(
    {
      version: VERSION,
      server,
      stack: { name: stack.name, namespace: stack.namespace },
      terraform,
      hooksDue,
      chartRevision,
    },
    2,
  );
  return `${head.slice(0, -"\n}".length)},\n  "objects": [${lines.join(",")}\n  ]\n}\n`;
}

/** Undefined for a damaged inventory. One from a newer tfk8s is refused, since rewriting it would lose what it added. */
export function parseInventory(text: string, where: string): StoredInventory | undefined {
  const document = tryParseJson(text);
  const version = numberAt(document, "version") ?? 0;
  // Terraform's state has a version too, and is the file most likely to be named by mistake.
  if (version > VERSION && at(document, "terraform_version") === undefined) {
    throw new Failure({
      source: { file: where },
      message: `A newer tfk8s wrote this inventory, in format ${version}. This one reads format ${VERSION}.`,
      next: "Upgrade tfk8s.",
    });
  }
  const [server, name, namespace] = [["server"], ["stack", "name"], ["stack", "namespace"]].map((path) =>
    stringAt(document, ...path),
  );
  const objects = at(document, "objects");
  if (version !== VERSION || !server || !name || !namespace || !Array.isArray(objects)) return undefined;
  const entries = new Map<string, Entry>();
  for (const object of objects) {
    const entry = parseEntry(object);
    if (!entry) return undefined;
    entries.set(keyOf(entry.id), entry);
  }
  const terraform = at(document, "terraform");
  const hooksDue = HOOK_EVENTS.find((event) => event === at(document, "hooksDue"));
  return {
    server,
    stack: { name, namespace },
    entries,
    hooksDue,
    chartRevision: numberAt(document, "chartRevision"),
    terraform: isObject(terraform) ? terraform : undefined,
  };
}

function parseEntry(object: Json): Entry | undefined {
  const {
    apiVersion,
    kind,
    plural,
    name,
    namespace = "",
    patch,
    pending,
    ran,
    unconfirmed,
    rewritten,
    file,
    from,
  } = objectAt(object);
  if (
    typeof apiVersion !== "string" ||
    typeof kind !== "string" ||
    !isStep(plural) ||
    !isStep(name) ||
    !isStep(namespace)
  )
    return undefined;
  const { absent, hook, digest, chartCrd } = objectAt(object);
  if (!apiVersion || !kind || !plural || !name) return undefined;
  return {
    id: { group: groupOf(apiVersion), kind, namespace, name },
    apiVersion,
    plural,
    patch: patch === true,
    absent: absent === true || undefined,
    hook: Array.isArray(hook) ? hook.flatMap((word) => HOOK_EVENTS.filter((event) => event === word)) : undefined,
    digest: stringAt(digest),
    chartCrd: stringAt(chartCrd),
    pending: pending === true,
    ran: stringAt(ran),
    unconfirmed: stringAt(unconfirmed),
    rewritten: stringAt(rewritten),
    file: stringAt(file),
    from: from === undefined ? undefined : stringsAt(from),
  };
}

/** Whether it is fit to be one step of a request's path. */
function isStep(value: Json | undefined): value is string {
  return typeof value === "string" && !/^\.\.?$|\/|\p{Cs}/u.test(value);
}
