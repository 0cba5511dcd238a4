import type { Definition } from "../command/definition.ts";
import {
  ALLOW_DELETE,
  CLUSTER,
  BYPASS_TERRAFORM,
  CONSENT,
  CREATE_NAMESPACE,
  FORMAT,
  HISTORY,
  NO_HOOKS,
  NO_PRUNE,
  NO_WAIT,
  OUTPUT,
  PACE,
  READ,
  RERENDER,
  SECRETS,
  SOURCES,
  STACK,
  STRICT,
  TERRAFORM,
  UNCUT,
  VARIABLES,
  type Flag,
  type FlagGroup,
} from "../command/flags.ts";

const manifests: FlagGroup = { title: "Manifests", flags: [...SOURCES, ...VARIABLES] };
const cluster: FlagGroup = { title: "Cluster", flags: CLUSTER };
const output: FlagGroup = { title: "Output", flags: OUTPUT };
const existingStack: FlagGroup[] = [
  { title: "Stack", flags: STACK },
  { title: "Or by its paths, which are not read", flags: SOURCES },
  { title: "Variables", flags: VARIABLES, hidden: true },
  cluster,
];
const ROLLBACK_ON_FAILURE: Flag = {
  usage: "--rollback-on-failure",
  help: "put back what a failed run changed",
  env: true,
};
const OBJECT = "kind/name or kind/namespace/name";

const load =
  (name: "apply" | "plan" | "destroy" | "render" | "status" | "history" | "rollback" | "forget"): Definition["load"] =>
  async () => ({ run: (await import("./commands.ts"))[name] });

export const STACK_DEFINITIONS: Definition[] = [
  {
    name: "apply",
    summary: "create and update, wait until ready, then prune",
    description:
      "Creates and updates the objects of the manifests, waits until they are ready, then deletes those that have left the manifests. It asks only where a guard holds it back.",
    groups: [
      manifests,
      cluster,
      { title: "Stack", flags: [...STACK, CREATE_NAMESPACE] },
      {
        title: "Consent",
        flags: [
          ...CONSENT,
          BYPASS_TERRAFORM,
          SECRETS,
          { usage: "-y, --yes", help: "never ask: what a guard holds back is refused" },
        ],
      },
      {
        title: "Run",
        flags: [
          { usage: "--plan <FILE>", help: "refuse unless the changes are those of this saved plan", path: "file" },
          ROLLBACK_ON_FAILURE,
          HISTORY,
          NO_WAIT,
          NO_PRUNE,
          NO_HOOKS,
          RERENDER,
          STRICT,
          READ,
          ...PACE,
        ],
      },
      output,
    ],
    examples: ["tfk8s apply -f k8s/ --from-tfstate", "tfk8s apply --chart ./chart --values prod.yaml --name shop"],
    load: load("apply"),
  },
  {
    name: "plan",
    alias: "diff",
    summary: "show what apply would do",
    description: "Shows what apply would do, as diffs. It changes nothing.",
    groups: [
      manifests,
      cluster,
      { title: "Stack", flags: [...STACK, CREATE_NAMESPACE] },
      { title: "Consent", flags: [...CONSENT, SECRETS] },
      {
        title: "Run",
        flags: [
          { usage: "--out <FILE>", help: "save the plan for apply --plan", path: "file" },
          { usage: "--detailed-exitcode", help: "exit with 2 if changes are pending" },
          NO_PRUNE,
          NO_HOOKS,
          RERENDER,
          STRICT,
          READ,
          ...PACE,
        ],
      },
      { title: "Waiting", flags: [NO_WAIT, ROLLBACK_ON_FAILURE, HISTORY], hidden: true },
      output,
    ],
    examples: ["tfk8s plan -f k8s/ --from-tfstate", "tfk8s plan -f k8s/ --out shop.plan -o markdown"],
    load: load("plan"),
  },
  {
    name: "destroy",
    operands: { usage: "[OBJECT...]", help: `${OBJECT} (default: all)` },
    summary: "delete a stack, or some of its objects",
    description: "Deletes the objects of a stack and waits until they are gone. It needs no manifests.",
    groups: [
      ...existingStack,
      {
        title: "Consent",
        flags: [{ usage: "-y, --yes", help: "do not ask; guards still hold" }, ALLOW_DELETE, BYPASS_TERRAFORM],
      },
      { title: "Run", flags: [NO_HOOKS, ...PACE] },
      output,
    ],
    examples: ["tfk8s destroy -f k8s/ --from-tfstate", "tfk8s destroy deploy/web --name shop --yes"],
    load: load("destroy"),
  },
  {
    name: "render",
    summary: "print the rendered manifests",
    description: "Prints the rendered manifests with their real values, secrets included. It needs no cluster.",
    groups: [
      manifests,
      { title: "A chart's release", flags: STACK.slice(0, 2) },
      { title: "Terraform", flags: TERRAFORM },
      { title: "Output", flags: [FORMAT, UNCUT] },
    ],
    examples: ["tfk8s render -f k8s/ --from-tfstate --var release=1.2.0"],
    load: load("render"),
  },
  {
    name: "status",
    summary: "show a stack's readiness and drift, or list the stacks",
    description: "Shows the readiness and drift of a stack's objects. With no stack named, it lists the stacks.",
    groups: [
      ...existingStack,
      {
        title: "Run",
        flags: [
          { usage: "--detailed-exitcode", help: "exit with 2 if missing, not ready or drifted" },
          STRICT,
          READ,
          ...PACE,
        ],
      },
      output,
    ],
    examples: ["tfk8s status --from-tfstate", "tfk8s status --name shop -n shop"],
    load: load("status"),
  },
  {
    name: "history",
    operands: { usage: "[REVISION]", help: "show what this one changed" },
    summary: "list a stack's revisions, or show one",
    description: "Lists the revisions of a stack, oldest first, or shows what one of them changed.",
    groups: [...existingStack, { title: "Run", flags: PACE }, output],
    examples: ["tfk8s history --name shop -n shop", "tfk8s history 3 -f k8s/ --from-tfstate"],
    load: load("history"),
  },
  {
    name: "rollback",
    operands: { usage: "[REVISION]", help: "the one to go back to (default: the last good one before the newest)" },
    summary: "go back to an earlier revision",
    description:
      "Applies the stored manifests of an earlier revision. If that would change a hidden value, it asks whether to overwrite or keep it.",
    groups: [
      ...existingStack,
      { title: "Consent", flags: [{ usage: "-y, --yes", help: "do not ask; guards still hold" }, SECRETS, ...CONSENT] },
      { title: "Run", flags: [ROLLBACK_ON_FAILURE, HISTORY, NO_WAIT, NO_PRUNE, NO_HOOKS, ...PACE] },
      output,
    ],
    examples: ["tfk8s rollback --name shop -n shop", "tfk8s rollback 3 -f k8s/ --from-tfstate --yes"],
    load: load("rollback"),
  },
  {
    name: "forget",
    operands: { usage: "<OBJECT...>", help: OBJECT },
    summary: "stop managing objects and leave them in place",
    description:
      "Takes objects out of a stack and leaves them in the cluster, without the stack's marks. A claim that the stack could still take along is marked to be kept.",
    groups: [...existingStack, { title: "Run", flags: PACE }, output],
    examples: ["tfk8s forget pvc/data --name shop"],
    load: load("forget"),
  },
];
