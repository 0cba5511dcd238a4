// What the bridge of 0.2.0 stored carries on, under the CRD of 0.2.0 too.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { kindOf, recordName } from "../../src/operator/names.ts";
import { bridgeProject, tokenIn } from "../support/bridge.ts";
import { eventually, onCleanup, type Json } from "../support/index.ts";
import { namespace } from "../support/manifests.ts";

const TYPE = "random_uuid4";

test("objects and records of 0.2.0 carry on with nothing created again, once its bridge lets go of the Lease", async () => {
  const box = await bridgeProject([TYPE], { installsCrds: false });
  const { crd, objects, records, lease } = load(readFileSync("test/cluster/bridge-0.2.0.yaml", "utf8")) as Json;
  const [input, written, ready, stalled] = objects;
  const state = box.api.in(box.stateNamespace);
  await box.api.create(namespace(box.stateNamespace));
  await box.api.create(crd);
  onCleanup(() => box.api.delete(crd));
  await eventually(() => box.api.list(kindOf(TYPE)));

  // Only the UIDs and the namespaces differ from what was stored.
  const create = (api: Json, object: Json, metadata: Json = {}) =>
    api.create({ ...object, metadata: { ...object.metadata, uid: undefined, ...metadata } });
  for (const [i, object] of [ready, stalled].entries()) {
    const { uid } = (await create(box.api, { ...object, spec: object === stalled ? {} : object.spec })).metadata;
    await box.api.patch(object, { spec: object.spec });
    const { record, ...secret } = records[i];
    const data = { "record.json.gz": gzipSync(record.replace(object.metadata.uid, uid)).toString("base64") };
    const name = recordName(kindOf(TYPE), box.namespace, object.metadata.name);
    const stored = await create(state, { ...secret, data }, { name });
    await box.api.setStatus(object, {
      ...object.status,
      record: { secret: `${box.stateNamespace}/${name}`, uid: stored.metadata.uid },
    });
    if (object === ready)
      await create(box.api, written, { ownerReferences: [{ ...written.metadata.ownerReferences[0], uid }] });
  }
  await create(box.api, input);
  const held = await create(state, lease, { name: `tfk8s-bridge.random.${box.namespace}` });

  const { output } = box.bridge(["--verbose"]);
  await eventually(() => output.stderr.includes("old-pod (665046b2) holds the Lease"));
  await state.patch(held, { spec: { holderIdentity: "" } });
  await eventually(() => /\/ready UpToDate/.test(output.stderr) && /\/stalled ReplacementNeeded/.test(output.stderr));
  expect((await box.api.get("secret/ready")).data).toEqual(written.data);
  expect(output.stderr).not.toMatch(/Created|Updated|Replaced|Failed/);

  // The token that 0.2.0 named still works, and so does its finalizer.
  await box.api.patch(stalled, { spec: { consent: tokenIn(stalled.status.conditions[0].message) } });
  await box.reaches(stalled, "UpToDate");
  await box.api.delete(ready);
  await box.api.gone(ready);
  await eventually(() => expect(output.stderr).toContain("/ready Deleted: The real resource was destroyed."));
});
