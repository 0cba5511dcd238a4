// The tfk8s.io/wait annotation, which replaces an object's readiness rule.
import { Failure, type Problem } from "../model/errors.ts";
import { at, stringAt } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { WAIT } from "../model/marks.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import { compileJsonPath } from "./jsonpath.ts";
import { APPLIED, conditionOf, describeCondition, hasValue, isStale, READY, UNSEEN, waiting } from "./verdict.ts";

type WaitRule = (object: KubeObject) => Readiness;

const CONDITION = /^condition=([\w./-]+)(?:=(true|false|unknown))?$/i;
// The value follows the first `=` that is neither quoted nor part of a comparison.
const JSONPATH = /^jsonpath=((?:"[^"]*"|'[^']*'|[=!<>]=|[^="'])+)(?:=(.+))?$/s;

export function checkWaitRule({ object, source }: Manifest): Problem | undefined {
  const value = at(object, "metadata", "annotations", WAIT);
  if (value === undefined || value === null || parseWaitRule(stringAt(value) ?? "")) return undefined;
  return {
    object: idOf(object),
    source,
    message: `Its ${WAIT} annotation is not a rule that tfk8s knows.`,
    next: "Write none, condition=Ready, condition=Ready=False, jsonpath={.status.ip} or jsonpath={.status.phase}=Running.",
  };
}

/** Undefined for text that is not a rule. */
export function parseWaitRule(text: string): WaitRule | undefined {
  if (isNoWait(text)) return () => APPLIED;
  const [, type, status = "True"] = CONDITION.exec(text.trim()) ?? [];
  if (type !== undefined) return waitForCondition(type, status);
  const [, path, value] = JSONPATH.exec(text.trim()) ?? [];
  try {
    return path === undefined ? undefined : waitForValue(unquote(path), value === undefined ? value : unquote(value));
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
}

export function isNoWait(text: string | undefined): boolean {
  return text?.trim() === "none";
}

function waitForCondition(type: string, status: string): WaitRule {
  return (object) => {
    const condition = conditionOf(object, type);
    if (isStale(object, object.status) || isStale(object, condition)) return UNSEEN;
    return hasValue(condition, status) ? READY : waiting(describeCondition(type, condition));
  };
}

function waitForValue(path: string, wanted: string | undefined): WaitRule {
  const read = compileJsonPath(path);
  return (object) => {
    if (isStale(object, object.status)) return UNSEEN;
    const found = read(object);
    if (found === undefined) return waiting(`${path} has no value yet`);
    if (wanted === undefined || found === wanted) return READY;
    if (object.kind === "Secret") return waiting(`${path} has another value`);
    return waiting(`${path} is ${found}, not ${wanted}`);
  };
}

// Rules get copied from `kubectl wait` command lines, shell quotes and all.
function unquote(text: string): string {
  return text.replace(/^(["'])(.*)\1$/s, "$2");
}
