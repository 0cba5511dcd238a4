import { isCatchable, TemplateError } from "../errors.ts";
import { spend } from "../limits.ts";
import type { Expression, NameExpression } from "../syntax/tree.ts";
import type { HclValue } from "../values/value.ts";

/** The state of one rendering. */
export interface EvaluationContext {
  /** Passed in the context, so that calls.ts need not import expression.ts, which imports it. */
  readonly evaluate: (expression: Expression, context: EvaluationContext) => HclValue;
  readonly readFile: (path: string) => Uint8Array;
  /** Serves `templatefile()`. */
  readonly renderNested: (template: string, variables: HclValue, context: EvaluationContext) => HclValue;
  /** How many calls of `templatefile()` are under way. */
  readonly nesting: number;
  /** The value of each reference to a variable or output. */
  readonly globals: Map<NameExpression, HclValue>;
  /** The loop variables now in force. */
  readonly locals: Map<string, HclValue | undefined>;
  /**
   * Intermediate strings derived from sensitive values. The redactor gets them, since a server could echo one alone.
   */
  readonly derived: Set<string>;
  /** Counts the uses of sensitive values, to tell whether a failure could depend on one. */
  sensitiveUses: number;
}

export type EvaluationResult = { sensitive: boolean } & (
  { value: HclValue } | { value?: undefined; error: TemplateError }
);

const STEPS_PER_THROW = 40;

export function attempt(expression: Expression, context: EvaluationContext): EvaluationResult {
  const before = context.sensitiveUses;
  try {
    const value = context.evaluate(expression, context);
    return { value, sensitive: context.sensitiveUses > before };
  } catch (error) {
    if (!isCatchable(error)) throw error;
    return { error, sensitive: context.sensitiveUses > before };
  }
}

/** Sets an error's offset, unless an inner expression has already set it. */
export function withOffset(error: unknown, at: number): unknown {
  if (error instanceof TemplateError) error.at ??= at;
  if (isCatchable(error)) spend(STEPS_PER_THROW);
  return error;
}
