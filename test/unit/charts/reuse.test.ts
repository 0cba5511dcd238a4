import { expect, onTestFinished, test } from "vitest";
import type { ClusterView } from "../../../src/model/cluster-view.ts";
import { CONFIG_MAPS } from "../../../src/model/kinds.ts";
import { createRedactor } from "../../../src/redact/redactor.ts";
import type { Helm } from "../../../src/sources/charts/helm.ts";
import { lookupReader } from "../../../src/sources/charts/lookups.ts";
import { openRelay } from "../../../src/sources/charts/relay.ts";
import type { HelmCache } from "../../../src/sources/charts/cache.ts";
import { reusingRuns, type Reuse } from "../../../src/sources/charts/reuse.ts";
import type { Values } from "../../../src/sources/charts/values.ts";

const PATH = "/api/v1/namespaces/shop/configmaps/theirs";
const PLANNED = { found: "a", content: "digest", revision: 2, name: "shop", tag: 1 };

/** The number of the run whose output each load got. */
async function loads(...steps: [Reuse["purpose"], Partial<typeof PLANNED>?][]) {
  const cache: HelmCache = { archives: new Map(), runs: new Map() };
  let runs = 0;
  const helm = { dryRun: ({ relay }) => fetch(relay!.url + PATH).then(() => ++runs) } as Helm;
  const outputs = [];
  for (const [purpose, changes] of steps) {
    const { found, content, revision, name, tag } = { ...PLANNED, ...changes };
    const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "theirs" }, data: { found } };
    const view = {
      stack: { name, namespace: "shop" },
      discovery: async () => ({ resources: [CONFIG_MAPS] }),
      get: async (path: string) => ({ status: 200, body: JSON.stringify(path === PATH ? object : {}) }),
    } as ClusterView;
    const relay = await openRelay(view, lookupReader(view, createRedactor()), { mayNotRead: false });
    onTestFinished(relay.close);
    const release = { ...view.stack, revision, isUpgrade: true, relay };
    const values = { tree: { tag }, integers: [] } as unknown as Values;
    outputs.push(await reusingRuns(helm, content, { cache, purpose }).dryRun(release, values));
    expect(relay.pathsBeside([])).toEqual([PATH]);
  }
  return outputs;
}

test("an apply uses each of its plan's runs once, and a plan uses none", async () => {
  expect(await loads(["plan"], ["plan"], ["apply"], ["apply"], ["apply"])).toEqual([1, 2, 1, 2, 3]);
});

test.for([{ found: "b" }, { content: "other" }, { revision: 3 }, { name: "other" }, { tag: 2 }])(
  "helm runs again for an apply with %j",
  async (change) => expect(await loads(["plan"], ["apply", change])).toEqual([1, 2]),
);
