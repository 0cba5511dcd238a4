import { describe, expect, test } from "vitest";
import { parseCommandLine } from "../../../src/cli/parse.ts";
import { explainMistake } from "../../../src/cli/usage-error.ts";
import { variableOf } from "../../../src/command/flags.ts";
import { DEFINITIONS } from "../../../src/definitions.ts";

function flagsOf(line: string, env = {}) {
  const { call, mistake } = parseCommandLine(DEFINITIONS, line.split(" "), env);
  expect(mistake).toBeUndefined();
  return call.flags;
}

function refusalOf(line: string, env = {}) {
  const { call, mistake } = parseCommandLine(DEFINITIONS, line.split(" "), env);
  const { message, next } = explainMistake(DEFINITIONS, mistake, call?.definition);
  return `${message} ${next}`;
}

describe("a mistake", () => {
  test.each([
    ["aply", "Unknown command 'aply'. Did you mean apply? See tfk8s --help."],
    ["delete", "Did you mean destroy?"],
    ["apply --nmae shop", "Unknown option '--nmae'. Did you mean --name? See tfk8s apply --help."],
    ["apply --dry-run=server", "run tfk8s plan"],
    ["apply --out x", "It is a flag of plan."],
    ["-n shop apply", "Put it after the command."],
    ["apply k8s", "Give each file or folder with its own -f"],
    ["destroy --yes=false", "--yes takes no value."],
    ["plan -o yaml", "--output must be one of text, json, markdown."],
    ["completion tcsh", "'tcsh' is not one of bash, zsh, fish."],
    ["help aply", "Did you mean apply?"],
    ["forget --from-tfstate pvc/data", "If that is an object, put it before the flags."],
  ])("in %j is explained", (line, text) => expect(refusalOf(line)).toContain(text));

  test.each([
    ["apply -no-color", "Unknown option '-no-color'. Set NO_COLOR=1."],
    ["apply -no-prune", "Did you mean --no-prune?"],
    ["plan -out=shop.plan", "Did you mean --out?"],
    ["apply --inventory --no-prune", "--inventory has no value."],
    ["apply -k base -k extra", "--kustomize can be given only once."],
    ["apply -f k8s --version 1.2", "Unknown option '--version'."],
  ])("in %j is not taken for something else", (line, text) => expect(refusalOf(line)).toContain(text));

  test.each(["apply --tokn=s3cret", "apply -token=s3cret", "apply -ps3cret", "--token=s3cret apply", "apply s3cret"])(
    "in %j is told without the value",
    (line) => expect(refusalOf(line)).not.toContain("s3cret"),
  );

  test("in a flag written with = gets a suggestion too", () => {
    expect(refusalOf("apply --tokn=abc")).toContain("Did you mean --token?");
  });
});

test("short flags take kubectl's spellings", () => {
  expect(flagsOf("apply -n=shop -ojson -f=a -Rf b -f -")).toMatchObject({
    ...{ namespace: "shop", output: "json", filename: ["a", "b", "-"], recursive: true },
  });
});

describe("a variable", () => {
  test("stands for its flag, ahead of the default and behind what is typed", () => {
    const env = { TFK8S_NAMESPACE: "shop", TFK8S_TIMEOUT: "1m", TFK8S_FROM_TFSTATE: "infra" };
    expect(flagsOf("apply", env)).toMatchObject({ namespace: "shop", timeout: "1m", fromTfstate: "infra" });
    const typed = flagsOf("apply -n blog --timeout 5m --from-tfstate", env);
    expect(typed).toMatchObject({ namespace: "blog", timeout: "5m", fromTfstate: true });
  });

  test.each([
    ["TFK8S_FROM_TFSTATE", "fromTfstate", "--from-outputs"],
    ["TFK8S_SERVER", "server", "--context"],
    ["TFK8S_CONTEXT", "context", "--cluster"],
    ["TFK8S_TOKEN", "token", "--client-certificate"],
    ["TFK8S_PASSWORD", "password", "--token"],
  ])("%s gives way to a typed flag that says the same in another way", (variable, key, flag) => {
    expect(flagsOf("apply", { [variable]: "x" })[key]).toBe("x");
    expect(flagsOf(`apply ${flag} y`, { [variable]: "x" })[key]).toBeUndefined();
  });

  test.each(["", "0", "false", "FALSE", "no", "off", "false\r"])("of %j leaves a switch off", (value) => {
    const { prune, localInventory } = flagsOf("apply", { TFK8S_NO_PRUNE: value, TFK8S_LOCAL_INVENTORY: value });
    expect([prune, localInventory]).toEqual([true, undefined]);
  });

  test.each(["1", "true", "Yes", "on"])("of %j turns a switch on", (value) => {
    const flags = flagsOf("apply", { TFK8S_NO_PRUNE: value, TFK8S_LOCAL_INVENTORY: value });
    expect(flags).toMatchObject({ prune: false, localInventory: true });
  });

  test("with a bad value is refused by name", () => {
    expect(refusalOf("apply", { TFK8S_NO_PRUNE: "ture" })).toContain("TFK8S_NO_PRUNE must be true or false.");
    expect(refusalOf("apply", { TFK8S_OUTPUT: "yaml" })).toContain("TFK8S_OUTPUT must be one of");
    expect(refusalOf("apply", { TFK8S_CONTEXT: "" })).toContain("--context is empty, as set by TFK8S_CONTEXT.");
  });

  test("that is misspelt, or a switch where a path belongs, is refused", () => {
    expect(refusalOf("apply", { TFK8S_NAMESPCE: "shop" })).toContain("Did you mean TFK8S_NAMESPACE?");
    expect(refusalOf("apply", { TFK8S_FROM_TFSTATE: "true" })).toContain('takes a path, such as "."');
    // Kubernetes sets these for a Service named tfk8s.
    expect(flagsOf("apply", { TFK8S_SERVICE_HOST: "10.0.0.1", TFK8S_PORT: "80" }).server).toBeUndefined();
  });

  test.each(["apply", "plan", "destroy"])("never gives %s consent, or turns off TLS checks", (name) => {
    const flags = DEFINITIONS.find((one) => one.name === name).groups.flatMap((group) => group.flags);
    const env = {
      ...Object.fromEntries(flags.map((flag) => [variableOf(flag), "true"])),
      TFK8S_OUTPUT: "text",
      TFK8S_FROM_TFSTATE: ".",
    };
    const given = flagsOf(name, env);
    expect(given.verbose).toBe(true);
    for (const key of ["yes", "adopt", "takeOver", "replace", "allowDelete", "insecureSkipTlsVerify"])
      expect(given).not.toHaveProperty(key);
  });
});
