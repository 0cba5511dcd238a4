import { readAnnotations } from "../merge/annotation.ts";
import { baselineOf } from "../merge/baseline.ts";
import { changedHiddenFields, textOfPlace, withLiveFields, type HiddenField } from "../merge/hidden-fields.ts";
import { masksFor } from "../merge/masks.ts";
import { advice, pass } from "../model/advice.ts";
import { capped, groupBy } from "../model/collections.ts";
import { Failure } from "../model/errors.ts";
import { SECRETS_CHOICES, type SecretsChoice } from "../model/history.ts";
import { hookOf, runsOn, runsToCompletion } from "../model/hooks.ts";
import { at, objectAt, stringAt } from "../model/json.ts";
import { isCrd, isSecret } from "../model/kinds.ts";
import { withSensitive, type Manifest } from "../model/manifest.ts";
import { groupKind, idOf, keyOf, nameOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { liveOrThrow } from "../model/observation.ts";
import type { Plan } from "../model/plan.ts";
import { findResource } from "../model/resource.ts";
import type { KeptFields, Report } from "../model/result.ts";
import type { FieldPath } from "../model/sensitive.ts";
import type { Stack } from "../model/stack.ts";
import { valuesByPath, withoutPaths } from "../redact/paths.ts";
import { applyRelease, type ApplyOptions, type PlannedRelease } from "./apply.ts";
import { contentOf, entriesOf, numbered } from "./history.ts";
import { fetchLive } from "./observe/fetch.ts";
import { mayRollBackCrd } from "./observe/server-checks.ts";
import type { SecretsQuestion } from "./operation.ts";
import { warnIfTerraformOwns } from "./owner.ts";
import { changesOf } from "./plan/changes.ts";
import { mustBeAbsent } from "./plan/desired.ts";
import { observeAndPlan, resolveDesired } from "./prepare.ts";
import { changeContextOf, type Run } from "./run.ts";
import { chooseSecrets } from "./secrets-choice.ts";
import { defaultRollbackTarget, type IndexEntry } from "./store/history-index.ts";
import type { StoredStack } from "./store/inventory.ts";
import { missingFieldsOf, withMissingValues } from "./store/revision-format-1.ts";
import type { StoredManifest } from "./store/revision.ts";
import { readHiddenManifests, withLaterSecretsMarked } from "./store/stored-secrets.ts";

export interface RollbackOptions extends ApplyOptions {
  /** By default, the last revision that succeeded before the newest. */
  revision?: number;
  /** For a revision of format 1: hidden values that the cluster lacks, by the names that the refusal gives. */
  supplied?: Map<string, string>;
}

/** Applies the stored manifests of an earlier revision. */
export async function rollback(run: Run, options: RollbackOptions): Promise<Report> {
  let kept: KeptFields[] = [];
  const planRelease = async (stored: StoredStack): Promise<PlannedRelease> => {
    const { release, keptFields } = await planRollback(run, stored, options);
    kept = keptFields;
    return { ...release, keepsSecrets: kept.length > 0 };
  };
  const report = await applyRelease(run, planRelease, options);
  return kept.length > 0 && report.began ? { ...report, keptSecrets: kept } : report;
}

async function planRollback(
  run: Run,
  stored: StoredStack,
  options: RollbackOptions,
): Promise<{ release: PlannedRelease; keptFields: KeptFields[] }> {
  const { operation } = run;
  const revisions = entriesOf(run, stored);
  const target = options.revision === undefined ? previous(revisions) : numbered(revisions, options.revision);
  const [content, later] = await Promise.all([
    contentOf(run, target),
    readHiddenManifests(run, revisions.slice(revisions.indexOf(target) + 1)),
  ]);
  const text = `Going back to revision ${target.revision}, which ${target.user} applied at ${target.time}.`;
  operation.emit({ type: "notice", text });
  warnIfTerraformOwns(run, stored.inventory, "Its next apply will undo this rollback.");
  const skipped = await objectsToSkip(run, target, content.manifests);
  const completed = await completeFormat1(run, withLaterSecretsMarked(content.manifests, later), skipped, options);
  // As in Helm, a rollback is a revision of its own.
  const revision = (stored.inventory.chartRevision ?? content.chart?.revision ?? 0) + 1;
  const crds = content.manifests.filter(({ chartCrd }) => chartCrd);
  const chart = content.chart && { release: { ...content.chart, revision }, origin: "rendered" as const, crds };
  const releaseOf = async (manifests: StoredManifest[], skip: Set<string>): Promise<PlannedRelease> => ({
    ...(await planManifests(run, stored, manifests, skip, options)),
    manifests,
    chart,
    rollbackTo: target.revision,
  });

  const exact = await releaseOf(completed.manifests, skipped);
  const changed = hiddenChangesIn(exact.plan, later);
  const fields = [...changed.values()].map(({ id, fields }) => ({
    id,
    fields: fields.map(({ place }) => operation.redactor.redactCopies(textOfPlace(place))),
  }));
  const question: SecretsQuestion = {
    problem: {
      message: "The rollback would change hidden values. Each may be a rotated password or a broken setting:",
      details: linesOf(fields),
      next: advice`To restore revision ${String(target.revision)} exactly, ${pass("secrets", "overwrite")}. To leave these fields as they are, ${pass("secrets", "keep")}.`,
    },
    choices: SECRETS_CHOICES,
    changes: () => changesOf(exact.plan, changeContextOf(run), true),
  };
  if (changed.size === 0 || (await chooseSecrets(run, completed.choice, question)) === "overwrite")
    return { release: exact, keptFields: completed.kept };
  const manifests = completed.manifests.map((one) => keeping(one, changed.get(keyOf(idOf(one.object)))));
  // A Secret that is not pruned stays in the stack, so the new revision holds it too.
  const notPruned = exact.plan.removals.filter(({ key }) => changed.has(key));
  const staying = notPruned.flatMap(({ live }) => (live ? manifestOfSecret(live, run.stack) : []));
  const release = await releaseOf(
    [...manifests, ...staying],
    new Set([...skipped, ...notPruned.map(({ key }) => key)]),
  );
  return { release, keptFields: [...completed.kept, ...fields] };
}

function previous(revisions: IndexEntry[]): IndexEntry {
  const found = defaultRollbackTarget(revisions);
  if (found) return found;
  throw new Failure({
    message: "The stack has no earlier revision that succeeded, so there is nothing to go back to.",
    next: "Apply the manifests that you want. tfk8s history lists the revisions that are kept.",
  });
}

/**
 * The keys of the objects that the rollback neither writes nor prunes: Jobs that have finished, CRDs whose earlier form
 * would lose stored data, and objects of those CRDs whose earlier version is no longer served.
 */
async function objectsToSkip(run: Run, target: IndexEntry, manifests: Manifest[]): Promise<Set<string>> {
  const { client, operation, stack } = run;
  const discovery = await run.discovery;
  const isJob = (id: ObjectId): boolean => groupKind(id) === "Job.batch";
  const objects = manifests.map(({ object }) => object).filter((object) => !hookOf(object) && !mustBeAbsent(object));
  const candidates = objects.filter((object) => isCrd(idOf(object)) || isJob(idOf(object)));
  const targets = candidates.flatMap((object) => {
    const resource = findResource(discovery, idOf(object), object.apiVersion);
    return resource ? { id: idOf(object), resource, expected: true } : [];
  });
  const liveStates = await fetchLive(client, stack, targets);
  const mustSkip = async (object: KubeObject): Promise<boolean> => {
    const live = liveOrThrow(liveStates.get(keyOf(idOf(object))));
    if (isJob(idOf(object)))
      return target.outcome === "succeeded" || at(live, "status", "completionTime") !== undefined;
    return live !== undefined && !(await mayRollBackCrd(run, object, live));
  };
  const verdicts = await Promise.all(candidates.map(mustSkip));
  const skipped = candidates.filter((_, i) => verdicts[i]);

  const kindOf = (crd: KubeObject): string =>
    `${stringAt(crd, "spec", "names", "kind")}.${stringAt(crd, "spec", "group")}`;
  const skippedKinds = new Set(skipped.filter((object) => isCrd(idOf(object))).map(kindOf));
  for (const object of objects.filter((one) => skippedKinds.has(groupKind(idOf(one))))) {
    if (findResource(discovery, idOf(object), object.apiVersion)?.apiVersion === object.apiVersion) continue;
    skipped.push(object);
    const text = `It is not rolled back, because ${object.apiVersion} is no longer served.`;
    operation.emit({ type: "warning", object: idOf(object), text });
  }
  return new Set(skipped.map((object) => keyOf(idOf(object))));
}

/** A revision of format 1 lacks its hidden values, so the live ones must be kept. Any other revision passes through. */
async function completeFormat1(
  run: Run,
  stored: StoredManifest[],
  skipped: Set<string>,
  { secrets, supplied, hooks }: RollbackOptions,
): Promise<{ manifests: StoredManifest[]; kept: KeptFields[]; choice?: SecretsChoice }> {
  const isApplied = ({ object }: Manifest): boolean => {
    const hook = hookOf(object);
    return hook ? hooks !== false && runsOn(hook.events, "rollback") : !skipped.has(keyOf(idOf(object)));
  };
  const lacking = stored.filter((manifest) => manifest.missing && isApplied(manifest));
  const choice =
    lacking.length === 0
      ? secrets
      : await chooseSecrets(run, secrets, {
          problem: {
            message: "An earlier tfk8s stored this revision without its hidden values, so these cannot be restored:",
            details: linesOf(lacking.map((one) => ({ id: idOf(one.object), fields: missingFieldsOf(one) }))),
            next: advice`To restore the rest and leave these fields as they are, ${pass("secrets", "keep")}.`,
          },
          choices: ["keep"],
          changes: () => [],
        });
  const completed = await withMissingValues(run, stored, { supplied });
  const applied = completed.filter(({ manifest }) => isApplied(manifest));
  const next = "Set the variable after each field to its value, and roll back again. Nothing was changed.";
  const problems = applied.flatMap(({ problem }) => (problem ? { ...problem, next } : []));
  if (problems.length > 0) throw new Failure(problems);
  return {
    manifests: completed.map(({ manifest }) => manifest),
    kept: applied.flatMap(({ manifest, kept }) => (kept.length > 0 ? { id: idOf(manifest.object), fields: kept } : [])),
    choice,
  };
}

/** The objects whose keys are in `skipped` are neither written nor pruned. */
async function planManifests(
  run: Run,
  stored: StoredStack,
  manifests: StoredManifest[],
  skipped: Set<string>,
  options: RollbackOptions,
): Promise<Pick<PlannedRelease, "plan" | "resolved">> {
  const { entries } = stored.inventory;
  const all = await resolveDesired(run, manifests, options);
  const isApplied = ({ id }: { id: ObjectId }): boolean => !skipped.has(keyOf(id));
  const items = all.items
    .filter(isApplied)
    .map((item) => ({ ...item, dependsOn: item.dependsOn.filter(isApplied), file: entries.get(item.key)?.file }));
  const hooks = all.hooks.map((item) => ({ ...item, file: entries.get(item.key)?.file }));
  const resolved = { ...all, items, hooks };
  // A rollback reads no file, so the guard on files that were not read has nothing to say.
  const prunable = [...entries].flatMap(([key, entry]) =>
    skipped.has(key) ? [] : [[key, { ...entry, file: undefined }] as const],
  );
  const visible = { ...stored, inventory: { ...stored.inventory, entries: new Map(prunable) } };
  return { resolved, plan: await observeAndPlan(run, resolved, visible, options, "rollback") };
}

/** The hidden values of one live object that a plan would change. */
interface HiddenChange {
  id: ObjectId;
  fields: HiddenField[];
  /** The paths that the live object's annotation calls sensitive. */
  livePaths: FieldPath[];
}

/** By key. `later` are the manifests of later revisions, which tell the harmless items of a live list. */
function hiddenChangesIn({ steps, hooks, removals }: Plan, later: Manifest[]): Map<string, HiddenChange> {
  const laterByKey = groupBy(later, ({ object }) => keyOf(idOf(object)));
  // A hook's Job or Pod is made anew for each run, so its values are nobody's state.
  const written = [...steps, ...hooks.steps.filter(({ item }) => !runsToCompletion(item.id))];
  const changes = new Map<string, HiddenChange>();
  for (const { item, live, desired, preview = desired } of written) {
    if (!live || !preview) continue;
    const { id, key, manifest } = item;
    const livePaths = readAnnotations(live, [manifest.object]).flatMap(({ sensitive }) => sensitive);
    const harmless = new Set(
      [manifest, ...(laterByKey.get(key) ?? [])].flatMap((one) => [...masksFor([], one).beside]),
    );
    const fields = changedHiddenFields(live, preview, [...manifest.sensitive, ...livePaths], harmless);
    if (fields.length > 0) changes.set(key, { id, fields, livePaths });
  }
  for (const { key, entry, action, live, cause } of removals) {
    if (action !== "delete" || cause.type !== "left" || !live || !isSecret(entry.id)) continue;
    const fields = changedHiddenFields(live, { ...live, data: {} }, []);
    if (fields.length > 0) changes.set(key, { id: entry.id, fields, livePaths: [] });
  }
  return changes;
}

/** The manifest with the live values of the changed fields, which stay hidden. */
function keeping(manifest: StoredManifest, change: HiddenChange | undefined): StoredManifest {
  if (!change) return manifest;
  const object = withLiveFields(manifest.object, change.fields);
  const kept = withLiveFields({ apiVersion: "", kind: "", metadata: { name: "" } }, change.fields);
  const paths = withoutPaths([...valuesByPath(kept, change.livePaths).keys()], manifest.sensitive);
  return withSensitive({ ...manifest, object }, paths);
}

/** A live Secret's last-applied manifest, with the data that it has now. */
function manifestOfSecret(live: KubeObject, stack: Stack): StoredManifest {
  const { apiVersion, kind, type, data } = live;
  const applied = baselineOf(live, stack);
  const { name, namespace } = idOf(live);
  const object = {
    ...applied,
    apiVersion,
    kind,
    metadata: { ...objectAt(applied, "metadata"), name, namespace },
    type,
    data,
  };
  return { object, source: { file: "the cluster" }, sensitive: [] };
}

function linesOf(objects: KeptFields[]): string[] {
  return capped(
    objects.flatMap(({ id, fields }) => fields.map((field) => `${nameOf(id)}: ${field}`)),
    100,
  );
}
