import { expect, test } from "vitest";
import { splitTakeOver } from "../../../src/engine/owner.ts";

test("take_over names a resource by its whole id, or by the start of it that the error prints", () => {
  const texts = ["tfk8s_stack/fc002673", "helm/shop", "tfk8s_stack/2cdea86a-2a62-4036-a281-aee3f5dc2560"];
  expect(splitTakeOver(texts)).toEqual({
    takeOver: ["helm/shop"],
    takeFrom: ["tfk8s_stack/fc002673", "tfk8s_stack/2cdea86a"],
  });
});
