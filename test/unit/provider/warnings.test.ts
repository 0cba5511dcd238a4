import { expect, test } from "vitest";
import { runCall } from "../../../src/provider/call.ts";
import { createProvider } from "../../../src/provider/provider.ts";
import { linesOf } from "../../../src/provider/stack/notes.ts";
import { hostContext } from "../../support/host.ts";

test("no two warnings have one summary, since Terraform would print only the first", async () => {
  const host = hostContext();
  const provider = createProvider(host, host.signal);
  const summaries = [];
  for (const server of ["https://a.test", "https://b.test", "https://a.test", undefined, undefined]) {
    const about = { about: { name: "shop" }, failed: "failed", unchanged: { state: null } };
    const { diagnostics } = await runCall(provider, about, async (call) => {
      if (server) call.emit({ type: "target", server, origin: "a test" });
      call.warnings.push({ message: "Something." });
      return { state: null };
    });
    summaries.push(diagnostics![0]!.summary);
  }
  expect(summaries[1]).toBe("About the stack shop in namespace default on https://b.test");
  expect(new Set(summaries).size).toBe(5);
});

test("a preview lists a repeated change once, and a deletion however long the list is", () => {
  const change = (action: string, name: string, fields = {}) => ({
    action,
    name,
    fields: new Map<string, string>(Object.entries(fields)),
  });
  const label = { label: "1 -> 2" };
  const updates = [
    change("update", "a", { ...label, image: "x -> y" }),
    change("update", "b", label),
    change("update", "c", label),
  ];
  expect(linesOf(updates)).toEqual(["update a", "  image: x -> y", "update 3 objects: a, b, c", "  label: 1 -> 2"]);
  const creates = Array.from({ length: 60 }, (_, i) => change("create", `n${i}`));
  expect(linesOf([...creates, change("delete", "last")]).slice(-2)).toEqual(["delete last", "and 10 more"]);
});
