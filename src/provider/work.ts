// The handlers that need the engine. serve.ts loads this file on demand.
export { readFiles, readValues } from "./data-sources.ts";
export { applyStack } from "./stack/apply.ts";
export { deleteStack, planDestroy } from "./stack/destroy.ts";
export { importStack, moveStack } from "./stack/import.ts";
export { planStack } from "./stack/plan.ts";
export { readStack } from "./stack/read.ts";
