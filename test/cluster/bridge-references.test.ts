// Objects that refer to each other, with providers that need no server.
import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { bridged, bridgeProject, SUCCESS, tokenIn, type BridgeProject } from "../support/bridge.ts";
import { eventually, startRelay, type Json } from "../support/index.ts";

const DELETE = { deletionPolicy: "Delete" };
const ALWAYS = { replacePolicy: "Always" };
const secret = (name: string, stringData: Json) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});
const refersTo = (...objects: Json[]) => ({
  references: Object.fromEntries(objects.map(({ kind, metadata: { name } }) => [name, { kind, name }])),
});
const file = (name: string, content: string, spec: Json = {}) =>
  bridged("local_file", name, { filename: `${name}.txt`, content }, { ...DELETE, ...spec });
const outputs = async (box: BridgeProject, object: Json) => (await box.api.get(object)).status.outputs;
/** "a destroyed" for each real resource that the log says was created or destroyed. */
const changesIn = (log: string) =>
  [...log.matchAll(/\/([\w-]+) \w+: The real resource was (created|destroyed)/g)].map(
    ([, name, verb]) => `${name} ${verb}`,
  );

describe.concurrent("bridged objects", { timeout: 400_000 }, () => {
  test("are created after what they refer to, replaced with it, and deleted before it", async () => {
    const box = await bridgeProject(["local_file"]);
    const { output } = box.bridge();
    const a = file("a", "first");
    const b = file("b", "$(a.content) $(date) $$(a.id) $(a.content_md5)", refersTo(a));
    const c = file("c", "$(b.id)", { ...refersTo(b), ...ALWAYS });
    // It uses only what stays the same when `a` is replaced.
    const d = file("d", "$(a.filename)", { ...refersTo(a), ...ALWAYS });
    await box.api.create(b);
    expect(await box.reaches(b, "ReferenceNotReady")).toBe("It waits for LocalFile/a, which does not exist.");
    expect(await box.apply([d, c, b, a], "--adopt")).toMatchObject(SUCCESS);
    expect(box.read("b.txt")).toBe("first $(date) $(a.id) 8b04d5e3775d298e78455efc5ca404d5");

    a.spec.arguments.content = "second";
    const asked = await box.apply([a, b, c, d]);
    expect(asked).toMatchObject({
      code: 1,
      text: expect.stringContaining("It has dependents: LocalFile/b, LocalFile/d."),
    });
    a.spec.consent = tokenIn(asked.text);
    const { text } = await box.apply([a, b, c, d]);
    expect(text).toContain("LocalFile/b, LocalFile/c would be destroyed first and created again. LocalFile/d would be");
    expect(text).toContain("set spec.replacePolicy: Always on LocalFile/b.");
    expect(["a", "b", "c"].map((name) => existsSync(box.path(`${name}.txt`)))).toEqual([true, true, true]);

    let before = output.stderr.length;
    a.spec.consent = tokenIn(text);
    expect(await box.apply([a, b, c, d])).toMatchObject(SUCCESS);
    await eventually(() =>
      expect(changesIn(output.stderr.slice(before))).toEqual([
        "c destroyed",
        "b destroyed",
        "a destroyed",
        "b created",
        "c created",
      ]),
    );
    expect(box.read("b.txt")).toMatch(/^second /);

    // With Always on each, nobody is asked.
    a.spec.arguments.content = "third";
    for (const object of [a, b]) Object.assign(object.spec, ALWAYS);
    expect(await box.apply([a, b, c, d])).toMatchObject(SUCCESS);
    await eventually(() => expect(box.read("b.txt")).toMatch(/^third /));
    await box.reaches(c, "UpToDate");

    before = output.stderr.length;
    await box.api.delete(a);
    expect(await box.reaches(a, "WaitingForDependents")).toContain("LocalFile/b, LocalFile/d");
    for (const object of [d, b]) await box.api.delete(object);
    await box.api.gone(d);
    await box.api.delete(c);
    await box.api.gone(a);
    await eventually(() =>
      expect(changesIn(output.stderr.slice(before))).toEqual([
        "d destroyed",
        "c destroyed",
        "b destroyed",
        "a destroyed",
      ]),
    );
  });

  test("are not created again while what they refer to has vanished too", async () => {
    const box = await bridgeProject(["local_file"]);
    const { output } = box.bridge();
    const server = file("server", "up", { replacePolicy: "Never" });
    const member = file("member", "$(server.id)", refersTo(server));
    expect(await box.apply([server, member])).toMatchObject(SUCCESS);

    // An edit gives the member its turn long before the server's.
    box.write({ "server.txt": null, "member.txt": null });
    await box.api.patch(member, { spec: { outputs: ["id"] } });
    await box.reaches(server, "Vanished");
    await box.reaches(member, "ReferenceNotReady");
    expect(output.stderr).toContain("It has vanished, and waits for LocalFile/server, which has vanished too.");
    expect(existsSync(box.path("member.txt"))).toBe(false);

    await box.api.patch(server, { spec: ALWAYS });
    await box.reaches(member, "UpToDate");
    expect(changesIn(output.stderr).slice(2)).toEqual(["server created", "member created"]);
  });

  test("are refused in a cycle, and can still be deleted", async () => {
    const box = await bridgeProject(["local_file"]);
    box.bridge();
    const a = file("a", "a");
    const b = file("b", "b", refersTo(a));
    expect(await box.apply([a, b])).toMatchObject(SUCCESS);
    Object.assign(a.spec, refersTo(b));
    expect(await box.apply([a, b])).toMatchObject({ code: 1, text: expect.stringContaining("form a cycle") });
    expect(await box.reaches(a, "ReferenceCycle")).toContain("LocalFile/a -> LocalFile/b -> LocalFile/a");
    await box.api.delete(a);
    await box.reaches(a, "WaitingForDependents");
    await box.api.delete(b);
    await box.api.gone(a);
    expect(existsSync(box.path("a.txt"))).toBe(false);
  });

  test("soon say so if they refer to a ConfigMap or to a misspelt kind", async () => {
    const box = await bridgeProject(["local_file"]);
    box.bridge();
    const login = secret("login", { value: "Xk29-login" });
    const settings = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" } };
    const a = file("a", "$(settings.port) $(login.value)", refersTo(settings, login));
    expect((await box.apply([login, settings, a])).text).toContain("which is neither a bridged object nor a Secret");
    await box.reaches(a, "InvalidReference");

    const b = file("b", "$(a.id)", { references: { a: { kind: "Localfile", name: "a" } } });
    await box.api.create(b);
    // The bridge retries other requests for 30 seconds.
    await eventually(async () => expect((await box.ready(b)).message).toContain("the cluster has no kind Localfile"), {
      timeout: 25_000,
    });
  });

  test("take outputs from another bridge, which a second bridge of one provider is too", async () => {
    const box = await bridgeProject(["random_integer", "random_string", "local_file"]);
    for (const type of ["random_integer", "random_string", "local_file"])
      box.start(["bridge", "run", type, ...box.namespaces]);
    const size = bridged("random_integer", "size", { min: 5, max: 5 }, { ...DELETE, outputs: ["result"] });
    const word = bridged(
      "random_string",
      "word",
      { special: false },
      { ...refersTo(size), ...ALWAYS, argumentsFromReferences: { length: "$(size.result)" }, outputs: ["id"] },
    );
    const note = file("note", "$(word.result)", { ...refersTo(word), ...ALWAYS });
    const { text } = await box.apply([note, word, size]);
    expect(text).toContain("RandomString/word is served by another bridge, and does not publish result");
    Object.assign(word.spec, { outputs: ["result"], ...DELETE });
    expect(await box.apply([note, word, size])).toMatchObject(SUCCESS);
    expect(await outputs(box, size)).toEqual({ result: 5 });
    expect(box.read("note.txt")).toBe((await outputs(box, word)).result);

    await box.api.patch(size, { spec: { arguments: { min: 7, max: 7 }, ...ALWAYS } });
    const consent = tokenIn(await box.reaches(size, "HasDependents"));
    await box.api.patch(size, { spec: { consent } });
    await eventually(() => box.read("note.txt").length === 7);

    for (const object of [size, word]) await box.api.delete(object);
    expect(await box.reaches(word, "WaitingForDependents")).toContain("LocalFile/note");
    await box.api.delete(note);
    await box.api.gone(size);
  });

  test("keep what comes from a Secret or a sensitive attribute out of outputs and messages", async () => {
    const box = await bridgeProject(["local_file", "local_sensitive_file"]);
    const bridge = box.bridge(["--verbose"]);
    const token = secret("token", { "the.key": "Zk38-$(token.x)-qq" });
    const first = file("first", "token=$(token.the.key)", { ...refersTo(token), outputs: ["filename"] });
    const second = bridged(
      "local_sensitive_file",
      "second",
      { filename: "second.txt", content: "<$(first.content)>" },
      refersTo(first),
    );
    const third = file("third", "$(second.content)", {
      ...refersTo(second),
      outputs: ["filename", "content", "content_md5"],
    });
    const invalid = bridged(
      "local_file",
      "invalid",
      { filename: "x", content: "", file_permission: "$(first.content)" },
      refersTo(first),
    );
    for (const object of [token, first, second, third, invalid]) await box.api.create(object);
    expect(await box.reaches(third, "InvalidOutputs")).toContain("The output content is sensitive");
    expect(box.read("third.txt")).toBe("<token=Zk38-$(token.x)-qq>");
    expect(await outputs(box, third)).toEqual({ filename: "third.txt" });
    expect(await box.reaches(invalid, "InvalidArguments")).toContain("file_permission: its reason is not shown");

    // The state still holds the secret, though the spec no longer says so.
    await box.api.patch(first, { spec: { references: null, arguments: { content: "plain" }, outputs: ["content"] } });
    await box.reaches(first, "ReplacementNeeded");
    const shown = [await box.api.list(first), await box.api.list("event"), bridge.output];
    expect(JSON.stringify(shown)).not.toContain("Zk38");
  });

  test("are planned with what they refer to, by a command that writes nothing and shows no secret", async () => {
    const box = await bridgeProject(["local_file", "random_pet"]);
    for (const type of ["local_file", "random_pet"]) box.start(["bridge", "run", type, ...box.namespaces]);
    const token = secret("token", { value: "first-Jw55" });
    const pet = bridged("random_pet", "pet", { keepers: { round: "1" } }, { outputs: ["id"], writeSecret: "pet" });
    const a = file("a", "$(token.value)", refersTo(token));
    const b = file("b", "$(a.id)", refersTo(a));
    const c = file("c", "$(pet.id)", refersTo(pet));
    const argumentsFrom = [{ path: "content", secretKeyRef: { name: "pet", key: "id" } }];
    const d = bridged("local_file", "d", { filename: "d.txt" }, { argumentsFrom });
    const relay = await startRelay(box);
    async function plan(...objects: Json[]) {
      box.write({ "k8s.yaml": objects });
      const args = ["bridge", "plan", "-f", "k8s.yaml", ...box.namespaces, "--detailed-exitcode"];
      const { code, stdout, stderr } = await box.tfk8s(args, { env: { KUBECONFIG: relay.kubeconfig } });
      return { code, text: (stdout + stderr).replaceAll(`${box.namespace}/`, "") };
    }
    const first = await plan(token, pet, a, b, c, d);
    expect(first).toMatchObject({ code: 2, text: expect.stringContaining("Plan: 5 to create, 0 to update") });
    expect(first.text).toMatch(/# LocalFile\/a will be created\n.*\n\+ content: \(sensitive\)\n/);
    expect(first.text).toMatch(/# LocalFile\/b will be created\n.*\n\+ content: \(known after apply\)\n/);
    expect(await box.apply([token, pet, a, b, c, d])).toMatchObject(SUCCESS);
    expect(await plan(token, pet, a, b, c, d)).toMatchObject({ code: 0, text: expect.stringContaining("No changes.") });

    token.stringData.value = "second-Jw56";
    pet.spec.arguments.keepers.round = "2";
    const { text } = await plan(token, pet, a);
    expect(text).toContain("~ content: (sensitive) -> (sensitive)  # forces replacement");
    expect(text).toContain('~ keepers.round: "1" -> "2"  # forces replacement');
    expect(text).toContain("# not among these manifests, but it refers to one\n# It is destroyed before LocalFile/a");
    expect(text).toContain("Plan: 0 to create, 0 to update, 5 to replace, 0 unchanged.");
    expect(first.text + text).not.toMatch(/Jw5\d/);
    expect(relay.requests.filter(({ write }) => write)).toEqual([]);

    // The token from the plan is the one that the bridge asks for.
    a.spec.consent = tokenIn(text.slice(text.indexOf("# LocalFile/a will")));
    await box.api.patch(token, { stringData: token.stringData });
    await box.api.patch(a, { spec: { consent: a.spec.consent } });
    await eventually(() => box.read("a.txt") === "second-Jw56");

    const mistakes = await plan(
      file("e", "$(a.contents)", refersTo(a)),
      file("f", "$(a)", { ...refersTo(a), ignoreChanges: ["contnt"] }),
    );
    expect(mistakes.code).toBe(1);
    for (const part of [
      "LocalFile/a has no attribute contents",
      "names no attribute",
      "contnt, which is not an argument",
    ])
      expect(mistakes.text).toContain(part);
  });
});
