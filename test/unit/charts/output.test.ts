import { expect, test } from "vitest";
import { textsOf } from "../../../src/sources/charts/output.ts";
import { startParsing } from "../../../src/sources/manifests/parse.ts";
import { checkedManifests } from "../../../src/sources/manifests/render.ts";
import { hostContext } from "../../support/host.ts";
import { configMap, hidden, scope } from "../manifests/support.ts";

test("a chart's object is placed in its template, at no line", async () => {
  const texts = textsOf(`---\n# Source: shop/templates/a.yaml\n${configMap("a")}`, "shop");
  const [only] = await checkedManifests(texts, startParsing(scope(), hostContext()));
  expect(only!.source).toEqual({ file: "shop/templates/a.yaml" });
});

test("an ordinary word in a sensitive variable stays readable where there is only a chart", async () => {
  const context = hostContext();
  await checkedManifests(
    [],
    startParsing(scope({ db: hidden({ user: "postgres", password: "Hq72mvLp03" }) }), context),
  );
  expect(context.redactor.redactCopies("postgres refuses Hq72mvLp03")).toBe("postgres refuses (sensitive)");
});
