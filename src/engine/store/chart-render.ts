// A chart's current render, which is kept whatever the history and the inventory are.
//
// It has the content of a revision. The Secret `tfk8s.STACK.chart` holds the first part, which is usually all of it,
// and lists the others. So one conditional write of that Secret switches from one render to the next.
import { randomBytes } from "node:crypto";
import * as v from "valibot";
import { ApiError, hasStatus, isTransient } from "../../kube/api-error.ts";
import { explain, problemsOf } from "../../kube/explain.ts";
import { createObject, deleteObject, getObject, putObject } from "../../kube/objects.ts";
import type { ChartRender } from "../../model/chart.ts";
import { capped, groupBy } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import type { Inventory } from "../../model/inventory.ts";
import { equal, stringAt, tryParseJson } from "../../model/json.ts";
import { SECRETS } from "../../model/kinds.ts";
import { historyLabels } from "../../model/marks.ts";
import { nameOf, versionOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { inventoryId, type Stack } from "../../model/stack.ts";
import type { Run } from "../run.ts";
import { packContent, PART_KEY, unpackShare } from "./revision.ts";

const VERSION = 1;
const INDEX_KEY = "index.json";

const place = v.object({ namespace: v.string(), name: v.string() });
const storedIndex = v.object({
  version: v.literal(VERSION),
  /** The parts after the first, in order. */
  parts: v.array(place),
  /** Secrets that are no part of the render, and may exist. They are listed before they are written. */
  unused: v.array(place),
});
type Place = v.InferOutput<typeof place>;
type Index = Omit<v.InferOutput<typeof storedIndex>, "version">;

/** The first Secret as it was read. */
interface Head extends Index {
  secret?: KubeObject;
}

function headId(stack: Stack): ObjectId {
  return { group: "", kind: SECRETS.kind, namespace: stack.namespace, name: `${inventoryId(stack).name}.chart` };
}

function bytesIn(secret: KubeObject | undefined, key: string): Buffer {
  return Buffer.from(stringAt(secret, "data", key) ?? "", "base64");
}

async function readHead({ client, stack }: Run): Promise<Head> {
  const secret = await getObject(client, SECRETS, headId(stack));
  const index = tryParseJson(bytesIn(secret, INDEX_KEY).toString());
  if (v.is(v.object({ version: v.pipe(v.number(), v.minValue(VERSION + 1)) }), index))
    throw new Failure({
      object: headId(stack),
      message: `A newer tfk8s stored the chart's render, in format ${index.version}. This one reads format ${VERSION}.`,
      next: "Upgrade tfk8s.",
    });
  return { secret, ...(v.is(storedIndex, index) ? index : { parts: [], unused: [] }) };
}

/** Undefined if there is none, or a part of it is missing or damaged. The redactor learns nothing from it. */
export async function readRender(run: Run): Promise<ChartRender | undefined> {
  const { secret, parts } = await readHead(run);
  if (!secret) return undefined;
  const others = await Promise.all(parts.map((part) => getObject(run.client, SECRETS, part)));
  if (others.includes(undefined)) return undefined;
  const byNamespace = groupBy([secret, ...others], (one) => stringAt(one, "metadata", "namespace") ?? "");
  const shares = await Promise.all(
    [...byNamespace.values()].map((secrets) => unpackShare(secrets.map((one) => bytesIn(one, PART_KEY)))),
  );
  const release = shares[0]?.chart;
  if (!release || shares.includes(undefined)) return undefined;
  return { release, manifests: shares.flatMap((share) => share?.manifests ?? []) };
}

/** A render that the server has agreed to store. */
export interface PreparedRender {
  /** Those that must exist before `store` is called. */
  namespaces: string[];
  store(): Promise<void>;
}

/** Throws if the server would refuse a part, so that the run is refused before it writes anything. */
export async function prepareRender(run: Run, { release, manifests }: ChartRender): Promise<PreparedRender> {
  const { client, stack } = run;
  const id = randomBytes(3).toString("hex");
  const refused = (error: unknown): never => {
    throw notStored(error, stack);
  };
  const [head, shares] = await Promise.all([
    readHead(run).catch(refused),
    packContent(stack, { manifests, changes: [], chart: release }),
  ]);
  const [first, ...rest] = shares
    .flatMap(({ namespace, parts }) => parts.map((bytes) => ({ namespace, bytes })))
    .map((part, i) => ({ ...part, name: `${headId(stack).name}.${id}.${i + 1}` }));
  const secretAt = ({ namespace, name }: Place, data: Record<string, string>): KubeObject => ({
    apiVersion: "v1",
    kind: SECRETS.kind,
    metadata: { name, namespace, labels: historyLabels(stack) },
    type: "tfk8s.io/chart-render",
    data,
  });
  const headWith = (old: KubeObject | undefined, index: Index, bytes: Buffer): KubeObject => {
    const text = JSON.stringify({ version: VERSION, ...index });
    const data = { [INDEX_KEY]: Buffer.from(text).toString("base64"), [PART_KEY]: bytes.toString("base64") };
    const secret = secretAt(headId(stack), data);
    return { ...secret, metadata: { ...secret.metadata, resourceVersion: old && versionOf(old) } };
  };

  const trials = [
    headWith(head.secret, { parts: [], unused: [] }, Buffer.alloc(0)),
    ...[...groupBy(rest, ({ namespace }) => namespace).values()].map(([part]) => secretAt(part, {})),
  ];
  await Promise.all(
    trials.map((secret) =>
      putObject(client, SECRETS, secret, { dryRun: true }).catch((error: unknown) => {
        // The run may create the Namespace.
        if (!hasStatus(error, 404)) refused(error);
      }),
    ),
  );

  async function store(): Promise<void> {
    const parts = rest.map(({ namespace, name }) => ({ namespace, name }));
    let { secret } = head;
    if (rest.length > 0) {
      const index = { parts: head.parts, unused: [...head.unused, ...parts] };
      secret = await writeHead(run, headWith(secret, index, bytesIn(secret, PART_KEY)));
    }
    for (const part of rest) {
      const object = secretAt(part, { [PART_KEY]: part.bytes.toString("base64") });
      // The name is this run's alone, so a conflict means that an earlier try landed.
      await createObject(client, SECRETS, object, { metadataOnly: true }).catch((error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
      });
    }
    const unused = [...head.parts, ...(await deleteAll(run, head.unused))];
    await writeHead(run, headWith(secret, { parts, unused }, first?.bytes ?? Buffer.alloc(0)));
    await deleteAll(run, head.parts);
  }
  return { namespaces: shares.map(({ namespace }) => namespace), store: () => store().catch(refused) };
}

async function writeHead(run: Run, secret: KubeObject): Promise<KubeObject> {
  try {
    return await putObject(run.client, SECRETS, secret, { metadataOnly: true });
  } catch (error) {
    // An earlier try of the same request may have landed.
    const found = hasStatus(error, 409) ? (await readHead(run)).secret : undefined;
    if (found && equal(found.data, secret.data)) return found;
    throw error;
  }
}

/** Gives those that could not be deleted. */
async function deleteAll({ client }: Run, places: Place[]): Promise<Place[]> {
  const deleting = places.map((one) => deleteObject(client, SECRETS, one, {}, { brief: true }));
  const results = await Promise.allSettled(deleting);
  return places.filter((_, i) => results[i]?.status === "rejected");
}

/**
 * Gives a function that deletes the render. It reads which Secrets those are now, since the first of them may be
 * deleted along with the home Namespace before the function is called.
 */
export async function prepareDeletion(run: Run): Promise<() => Promise<void>> {
  const id = headId(run.stack);
  const { parts, unused } = await readHead(run).catch((): Head => ({ parts: [], unused: [] }));
  return async () => {
    const left = [...(await deleteAll(run, [...parts, ...unused])), ...(await deleteAll(run, [id]))];
    const names = capped(left.map((one) => nameOf({ ...id, ...one }))).join(", ");
    if (left.length > 0)
      run.operation.emit({
        type: "warning",
        text: `The chart's stored render may be left. Delete it by hand: ${names}.`,
      });
  };
}

export function renderConflict(stack: Stack): Failure {
  const message = "Another run has rendered the chart since this one began.";
  return new Failure({ object: headId(stack), message, next: "Nothing was changed. Run again." });
}

export function notStored(error: unknown, stack: Stack): unknown {
  if (hasStatus(error, 409)) return renderConflict(stack);
  if (!(error instanceof ApiError) || isTransient(error)) return error;
  return new Failure({
    object: headId(stack),
    message: `The chart's render must be kept in this Secret. ${explain(error).message}`,
    next: "Use credentials that may get, create, update and delete Secrets there, with room in its quota.",
  });
}

/** Puts the earlier render back after a failed apply was undone. A failure to do so is only a warning. */
export async function restoreRender(run: Run, earlier: ChartRender): Promise<void> {
  try {
    await (await prepareRender(run, earlier)).store();
  } catch (error) {
    const text = `The chart's earlier render was not put back, so the next apply is an upgrade. ${problemsOf(error)[0]?.message}`;
    run.operation.emit({ type: "warning", text });
  }
}

// Keeps a chart's stored render in step with one apply or rollback.

export interface RenderUpdate {
  /** The Namespaces that must exist before `store` is called. */
  namespaces: string[];
  /** Called before the run's other writes. */
  store: () => Promise<void>;
  /** Called once a failed run has been undone. */
  undo(inventory: Inventory): Promise<void>;
}

/** Throws if the render cannot be stored. With `mayUndo`, the one that it replaces is read first. */
export async function prepareRenderUpdate(run: Run, render: ChartRender, mayUndo: boolean): Promise<RenderUpdate> {
  const prepared = await prepareRender(run, render);
  const earlier = mayUndo ? await readRender(run) : undefined;
  return {
    ...prepared,
    async undo(inventory) {
      const { revision } = render.release;
      // An install's render stays with what is left of it, since a claim may hold data under its passwords.
      if (revision === 1 && inventory.entries.size > 0) return;
      if (!earlier || inventory.entries.size === 0) return deleteRender(run, inventory);
      // As in Helm, going back is a revision of its own.
      inventory.chartRevision = revision + 1;
      await restoreRender(run, { ...earlier, release: { ...earlier.release, revision: revision + 1 } });
    },
  };
}

async function deleteRender(run: Run, inventory: Inventory): Promise<void> {
  await (
    await prepareDeletion(run)
  )();
  inventory.chartRevision = undefined;
}
