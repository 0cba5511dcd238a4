import { MEBIBYTE } from "../../system/files.ts";

/** Stated in docs/manifests.md. Values are counted after aliases and references expand, and keys count too. */
export const LIMITS = {
  fileBytes: 64 * MEBIBYTE,
  fileLines: 2_000_000,
  totalBytes: 128 * MEBIBYTE,
  variableFileBytes: 16 * MEBIBYTE,
  objects: 50_000,
  depth: 200,
  documentReferences: 100_000,
  documentValues: 3_000_000,
  totalValues: 10_000_000,
  downloadSeconds: 60,
  redirects: 10,
};

/** A map or list counts as this many values, in line with the memory that it takes. */
export const COLLECTION_WEIGHT = 4;

/** How much of the limits one run has used so far. */
export interface LimitUsage {
  values: number;
  characters: number;
}

function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export const TOO_DEEP = {
  message: `It is nested deeper than the limit of ${LIMITS.depth} levels.`,
  next: "Check for an alias that refers to itself, or for brackets that never close.",
};

export const DOCUMENT_TOO_LARGE = {
  message: `With its aliases expanded, this document passes the limit of ${withCommas(LIMITS.documentValues)} values.`,
  next: "Check for aliases that multiply, or split a long List into documents.",
};

export const TOO_MANY_LINES = {
  message: `It is longer than the limit of ${withCommas(LIMITS.fileLines)} lines.`,
  next: "Check that it is the right file, or split it.",
};

export const TOO_MANY_REFERENCES = {
  message: `This document passes the limit of ${withCommas(LIMITS.documentReferences)} references.`,
  next: "Split it into several documents.",
};

export const TOO_MANY_VALUES = {
  message: `Together the manifests pass the limit of ${withCommas(LIMITS.totalValues)} values.`,
  next: "Check for aliases that multiply, or split the manifests into several stacks.",
};

export const TOO_MUCH_TEXT = {
  message: `Together the manifests pass the limit of ${LIMITS.totalBytes / MEBIBYTE} MiB of text.`,
  next: "Check the paths and any aliases of long text, or split the manifests into several stacks.",
};

export const TOO_MANY_OBJECTS = {
  message: `Together the manifests pass the limit of ${withCommas(LIMITS.objects)} objects.`,
  next: "Split them into several stacks.",
};
