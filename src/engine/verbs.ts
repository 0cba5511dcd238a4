// The engine's verbs and what starts them. This is most of the program, so cluster.ts loads it while it connects.
export { apply } from "./apply.ts";
export { loadWith, readOnlyView } from "./cluster-view.ts";
export { destroy, forget, planDestroy } from "./destroy.ts";
export { history } from "./history.ts";
export { observe, withPrefetch } from "./observe/snapshot.ts";
export { plan } from "./plan.ts";
export { readValues, refresh } from "./refresh.ts";
export { releaseOwnership } from "./release.ts";
export { listStacks, stackStatus } from "./status.ts";
export { createWaiter } from "./wait/waiter.ts";
