// A stack name that is derived from the paths does not cover the Terraform folder, nor the workspace of piped or saved
// output. So two environments can get the same name, and one must not prune the other's objects.
import { basename } from "node:path";
import { advice, pass } from "../../model/advice.ts";
import { capped } from "../../model/collections.ts";
import type { DesiredObject } from "../../model/desired.ts";
import type { Problem } from "../../model/errors.ts";
import type { Derivation, Entry } from "../../model/inventory.ts";
import type { Affixes } from "../../model/manifest.ts";
import { nameOf } from "../../model/object.ts";
import { isWritten, type Removal } from "../../model/plan.ts";
import type { Stack } from "../../model/stack.ts";

/**
 * Sets `from` on each object whose identity may depend on Terraform's values. A run with no Terraform data or no files,
 * such as a rollback, keeps what the inventory has.
 */
export function withDerivation(
  items: DesiredObject[],
  entries: Map<string, Entry>,
  derivation?: Derivation,
): DesiredObject[] {
  const templates = templatesOf(items);
  return items.map((item) => {
    const { varies, inputs, source } = item.manifest;
    const mayDiffer = varies !== undefined || templates.has(basename(source.file));
    const from = derivation && inputs ? (mayDiffer ? derivation.digests : undefined) : entries.get(item.key)?.from;
    return from ? { ...item, from } : item;
  });
}

/** Refuses to prune what the same manifests could yield with another workspace's values. */
export function refuseSharedPrunes(
  removals: Removal[],
  items: DesiredObject[],
  derivation: Derivation,
  stack: Stack,
): Problem[] {
  const varying = items.filter(({ manifest }) => manifest.varies);
  const templates = templatesOf(items);
  const charts = new Set(varying.flatMap(({ manifest, file }) => (manifest.varies?.chart ? [file] : [])));
  const couldBeYielded = ({ entry: { id, file } }: Removal): boolean =>
    charts.has(file) ||
    // A template can yield any object. An older inventory does not say which file an object came from.
    (file === undefined ? templates.size > 0 : templates.has(basename(file))) ||
    varying.some(
      ({ id: own, manifest: { varies } }) =>
        own.kind === id.kind &&
        fits(id.name, own.name, varies?.name) &&
        fits(id.namespace, own.namespace, varies?.namespace),
    );
  const { workspaceIsGuess } = derivation;
  const doubtful = removals.filter(
    (removal) => (workspaceIsGuess || isFromOther(removal, derivation)) && couldBeYielded(removal),
  );
  const message = workspaceIsGuess
    ? "Piped or saved Terraform output does not name its workspace, and this would prune what may be another workspace's:"
    : "This would prune what was applied from another Terraform state, which derives the same stack name:";
  return refusal(doubtful, message, stack);
}

export function refuseSharedDestroy(removals: Removal[], derivation: Derivation, stack: Stack): Problem[] {
  const message = "This would destroy what was applied with other Terraform outputs, and may be another workspace's:";
  return refusal(
    removals.filter((removal) => isFromOther(removal, derivation)),
    message,
    stack,
    " in place of the paths",
  );
}

function isFromOther({ entry: { from } }: Removal, { digests }: Derivation): boolean {
  return from !== undefined && !from.some((digest) => digests.includes(digest));
}

function refusal(removals: Removal[], message: string, stack: Stack, instead = ""): Problem[] {
  const names = removals.filter(isWritten).map(({ entry }) => nameOf(entry.id));
  const next = advice`Give each workspace a name of its own. For the one that applied these objects, ${pass("name", stack.name)}${instead}.`;
  return names.length > 0 ? [{ message, details: capped(names), next }] : [];
}

function templatesOf(items: DesiredObject[]): Set<string> {
  const inputs = [...new Set(items.map(({ manifest }) => manifest.inputs ?? []))].flat();
  return new Set(inputs.filter(({ template }) => template).map(({ name }) => basename(name)));
}

function fits(text: string, own: string, affixes: Affixes | undefined): boolean {
  return affixes ? text.startsWith(affixes.prefix) && text.endsWith(affixes.suffix) : text === own;
}
