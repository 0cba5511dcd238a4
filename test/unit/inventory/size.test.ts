import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { packed } from "../../../src/engine/store/inventory-config-map.ts";
import { formatInventory } from "../../../src/engine/store/inventory-format.ts";
import { keyOf, nameOf } from "../../../src/model/object.ts";

test("the copy of 10,000 objects with random names fits a ConfigMap, with the Terraform module's lines too", () => {
  const random = (seed, length) => createHash("sha256").update(seed).digest("hex").slice(0, length);
  const ids = Array.from({ length: 10_000 }, (_, i) => ({
    group: "apps",
    kind: "Deployment",
    namespace: `team-${i % 50}`,
    name: random(`${i}`, 40),
  }));
  const text = formatInventory({
    server: "https://127.0.0.1",
    stack: { name: "big", namespace: "default" },
    entries: new Map(
      ids.map((id) => [keyOf(id), { id, apiVersion: "apps/v1", plural: "deployments", role: "owned", written: true }]),
    ),
    terraform: {
      marks: Object.fromEntries(
        ids.map((id) => [nameOf(id), `2026-03-02T09:00:12Z update image: ${random(id.name, 7)} => 1.2.0`]),
      ),
    },
  });
  const [bytes] = Object.values(packed(text).binaryData).map((value) => Buffer.from(value, "base64").length);
  expect(bytes).toBeLessThan(1024 * 1024);
});
