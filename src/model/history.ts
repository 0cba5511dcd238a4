export const OUTCOMES = ["succeeded", "failed", "rolled-back", "interrupted", "running"] as const;

export interface ChartVersion {
  name: string;
  version: string;
}

/** One apply or rollback that changed something. */
export interface Revision {
  /** Counted from 1. */
  revision: number;
  /** When the run began, by the server's clock, as RFC 3339. */
  time: string;
  /** `rolled-back`: the run failed, and its changes were put back. */
  outcome: (typeof OUTCOMES)[number];
  user: string;
  commit?: string;
  chart?: ChartVersion;
  /** The revision that the run went back to. */
  rollbackTo?: number;
  /** How many objects the run created, updated and so on. */
  summary: Record<string, number>;
  /** True if `summary` counts the plan, because the run has not reported what it did: it still runs, or was killed. */
  summaryIsPlan?: boolean;
  /** True if the server refused to store some of the revision, so that no rollback can go to it. */
  incomplete?: boolean;
}

/** The list of revisions shares one ConfigMap with the inventory. */
export const MOST_REVISIONS = 100;

/** What to do with a live hidden value that a run would change. */
export const SECRETS_CHOICES = ["overwrite", "keep"] as const;
/** For a chart, `keep` is offered first, since it loses nothing. */
export const CHART_SECRETS_CHOICES = SECRETS_CHOICES.toReversed();
export type SecretsChoice = (typeof SECRETS_CHOICES)[number];
