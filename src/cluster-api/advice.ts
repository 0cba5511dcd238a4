// A bridge words its next steps for an object that a person wrote. A cluster's objects are made from templates.
import { adviceText } from "../model/advice.ts";
import { annotationOf, isTerminating, type KubeObject } from "../model/object.ts";
import { NotReady } from "../operator/errors.ts";
import { BRIDGE_MACHINES, CLONED_FROM } from "./names.ts";

const SPEC_FAULTS = ["InvalidSpec", "InvalidArguments", "InvalidOutputs", "TypeNotServed"];

/** The error of a BridgeCluster or BridgeMachine, with the next step that its user can take. */
export function withAdvice(error: unknown, object: KubeObject): unknown {
  if (!(error instanceof NotReady) || isTerminating(object)) return error;
  const withNext = (next: (given: string) => string): NotReady =>
    new NotReady(
      error.reason,
      error.problems.map((problem) => ({ ...problem, next: next(adviceText(problem.next ?? "")).trim() })),
    );
  // The bridge says to delete the dependents, which may be the servers of running machines.
  if (error.reason === "WaitingForDependents")
    return withNext((given) => {
      if (given === "") return given;
      return object.kind === BRIDGE_MACHINES.kind
        ? "Delete the Machine, which deletes all its resources."
        : "If they belong to machines, roll out a template that does not use it. Deleting them destroys their real resources.";
    });
  const template = annotationOf(object, CLONED_FROM);
  if (object.kind !== BRIDGE_MACHINES.kind || !template || !SPEC_FAULTS.includes(error.reason)) return error;
  return withNext(
    (given) =>
      `${given} This machine has its own copy of the BridgeMachineTemplate ${template}. If you correct that template, also delete the Machine.`,
  );
}
