import { COLLECTION_FUNCTIONS, SCALAR_FUNCTIONS } from "./collections.ts";
import type { FunctionDefinition } from "./definition.ts";
import { ENCODING_FUNCTIONS } from "./encoding.ts";
import { format, formatlist } from "./format.ts";
import { NETWORK_FUNCTIONS } from "./network.ts";
import { PATTERN_FUNCTIONS } from "./patterns.ts";
import { STRING_FUNCTIONS } from "./strings.ts";

/** All but `try` and `can`, which take their arguments unevaluated. */
export const FUNCTIONS: Record<string, FunctionDefinition> = {
  ...STRING_FUNCTIONS,
  ...COLLECTION_FUNCTIONS,
  ...SCALAR_FUNCTIONS,
  ...ENCODING_FUNCTIONS,
  ...PATTERN_FUNCTIONS,
  ...NETWORK_FUNCTIONS,
  format,
  formatlist,
};
