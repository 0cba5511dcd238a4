import { adviceText } from "../model/advice.ts";
import { isPending, type Change } from "../model/change.ts";
import type { Problem } from "../model/errors.ts";
import type { Result } from "../model/result.ts";
import { countActions } from "./changes.ts";
import { harmlessJson } from "./escape.ts";
import { withLongCommandsOnce } from "./problems.ts";
import { noteOf, unverifiedText } from "../model/reason-text.ts";

/** The document that docs/output.md describes. Fields may be added; any other change needs a new version. */
export function resultJson(result: Result): string {
  const document = {
    version: 1,
    command: result.command,
    server: result.server ?? null,
    stack: result.stack ? { name: result.stack.name, namespace: result.stack.namespace } : null,
    changed: result.changes.some(isPending),
    summary: countActions(result.changes),
    changes: result.changes.map(changeEntry),
    values: result.values,
    errors: withLongCommandsOnce(result.problems).map(errorEntry),
    objects: result.objects?.map(({ id: { kind, namespace, name }, apiVersion, state, reason, drift, added }) => {
      return { apiVersion, kind, namespace, name, state, reason, drift, added };
    }),
    revisions: result.revisions,
    lastRollback: result.lastRollback,
    notes: result.notes,
    rolledBack: result.rolledBack,
    chart: result.chart,
    keptSecrets: result.keptSecrets?.map(({ id: { kind, namespace, name }, fields }) => ({
      kind,
      namespace,
      name,
      fields,
    })),
    stacks: result.stacks,
  };
  return `${harmlessJson(JSON.stringify(document, null, 2))}\n`;
}

function changeEntry(change: Change): object {
  const { action, apiVersion, id, source, cause, hook, unverified, readiness, fields, added } = change;
  const { kind, namespace, name } = id;
  const paths = fields?.map(({ path, drift }) => ({ path, drift }));
  return {
    action,
    apiVersion,
    kind,
    namespace,
    name,
    source,
    cause,
    hook,
    note: noteOf(change),
    unverified: unverified && unverifiedText(unverified),
    readiness,
    fields: paths,
    added,
  };
}

function errorEntry({ message, object, source, details, next, commands = [], timedOut }: Problem): object {
  // Alternatives go under another key, so that a script does not run the first as if it were the only one.
  const ways = commands.length > 1 ? { commands } : { command: commands[0] };
  return { message, object, source, details, next: next && adviceText(next), ...ways, timedOut };
}
