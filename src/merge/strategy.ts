import type { Json, JsonObject } from "../model/json.ts";

/** How one field of a kind merges. By default a map merges key by key, and anything else is replaced whole. */
export interface MergeStrategy {
  fields?: Record<string, MergeStrategy>;
  /** A map whose keys users choose, and the strategy for its values. */
  each?: MergeStrategy;
  items?: MergeStrategy;
  /** A list that merges item by item, and the fields that identify an item. With no fields, the value itself does. */
  key?: string[];
  /** A value, such as a port's name, that only one item may have. Another writer's item that shares it with ours is removed. */
  exclusive?: (item: JsonObject) => Json | undefined;
  /** An atomic list that platforms append to. See `shared-lists.ts`. */
  appended?: Appended;
  /** Others add entries here, so removing the block from the manifest removes only our entries. */
  shared?: boolean;
  /** A map that is replaced whole. */
  replace?: boolean;
  /**
   * True if a live field must be removed, whoever set it, because the server refuses it beside the manifest's fields.
   */
  displaces?: (desired: JsonObject, field: string, live: Json) => boolean;
  /** The server's defaults. One is listed only if it saves a dry run, or is part of a list item's key. */
  defaults?: JsonObject;
  quantity?: boolean;
  /** The cluster picks the value when the manifest gives "" or 0. */
  assigned?: boolean;
  /** Stored as JSON and not as a Go type, so empty values survive. */
  custom?: boolean;
  /** A null is a value to send, as in Helm values. The server prunes it where the schema has a type. */
  keepsNulls?: boolean;
}

export interface Appended {
  key: string[];
  /**
   * Whose items the merge keeps: those of controllers, those of people too, or all, because the server refuses to
   * remove any.
   */
  keeps: "controllers" | "people" | "all";
}

export const PLAIN: MergeStrategy = {};
export const CUSTOM: MergeStrategy = { custom: true };
const FREE_FORM: MergeStrategy = { custom: true, keepsNulls: true };
export const SHARED_MAP: MergeStrategy = { each: PLAIN, shared: true };

export const METADATA: MergeStrategy = {
  shared: true,
  fields: {
    labels: SHARED_MAP,
    annotations: SHARED_MAP,
    finalizers: { key: [], shared: true },
    ownerReferences: { key: ["uid"], shared: true },
  },
};

export function fieldStrategy(strategy: MergeStrategy, field: string): MergeStrategy {
  const listed = strategy.fields && Object.hasOwn(strategy.fields, field) ? strategy.fields[field] : strategy.each;
  if (listed) return listed;
  // Code generators print `creationTimestamp: null` even where the schema has no such field, so that null is not sent.
  if (strategy.keepsNulls && field !== "creationTimestamp") return FREE_FORM;
  if (strategy.custom) return CUSTOM;
  return field === "metadata" ? METADATA : PLAIN;
}

export function itemStrategy(strategy: MergeStrategy): MergeStrategy {
  return strategy.items ?? (strategy.keepsNulls ? FREE_FORM : strategy.custom ? CUSTOM : PLAIN);
}

/**
 * True for a struct, such as a probe or a container. The server adds defaults to a struct, which make no sense without
 * its other fields.
 */
export function isStruct(strategy: MergeStrategy): boolean {
  return !strategy.shared && !strategy.each && !strategy.custom;
}
