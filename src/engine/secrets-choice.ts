// tfk8s cannot know whether a live hidden value is a rotated password or a broken setting, so the user chooses.
import { Failure } from "../model/errors.ts";
import type { SecretsChoice } from "../model/history.ts";
import type { SecretsQuestion } from "./operation.ts";
import type { Run } from "./run.ts";

/** The choice that an option gave, or else the user's answer. */
export async function chooseSecrets(
  { operation, askAboutSecrets }: Run,
  given: SecretsChoice | undefined,
  question: SecretsQuestion,
): Promise<SecretsChoice> {
  const { choices } = question;
  if (given && choices.includes(given)) return given;
  const problem = { ...question.problem, remedy: { option: "secrets" as const, choices } };
  const answer = await operation.untimed(() => askAboutSecrets?.({ ...question, problem }));
  operation.signal.throwIfAborted();
  if (!answer) throw new Failure(problem);
  return answer;
}
