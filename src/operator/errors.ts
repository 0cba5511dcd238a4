import { Failure, type Problem } from "../model/errors.ts";

/** Why an object is not ready. `reason` goes into its conditions. */
export class NotReady extends Failure {
  constructor(
    readonly reason: string,
    problems: Problem | Problem[],
  ) {
    super(problems);
  }
}

/** Trying again will not help: someone has to act. */
export class Stalled extends NotReady {}
