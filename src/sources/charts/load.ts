import { resolve } from "node:path";
import { normalise } from "../../merge/normalise.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { Failure } from "../../model/errors.ts";
import type { Scalar } from "../../model/json.ts";
import type { Input, Manifest } from "../../model/manifest.ts";
import type { Stack } from "../../model/stack.ts";
import type { Scope } from "../../model/values.ts";
import { withCopiesMarked } from "../../redact/copies.ts";
import { startParsing, type LoadContext, type Parsing } from "../manifests/parse.ts";
import { checkedManifests, noObjects } from "../manifests/render.ts";
import type { SourceText } from "../manifests/sources.ts";
import { printableUrl } from "../manifests/urls.ts";
import type { HelmCache } from "./cache.ts";
import { isLocal, type Chart } from "./chart.ts";
import { warnOfExpiry } from "./certificates.ts";
import { withHelm } from "./helm.ts";
import { isTemplated, textsOf } from "./output.ts";
import { defaultPasswords } from "./passwords.ts";
import { desiredChart } from "./release.ts";
import type { Reuse } from "./reuse.ts";
import { mergeValues } from "./values.ts";

export { readValuesFiles } from "./values.ts";

const LONGEST_RELEASE_NAME = 53;
const NO_SCOPE: Scope = { vars: new Map(), outputs: new Map() };

export interface ChartInput {
  chart: Chart;
  /** Its values files. */
  files: SourceText[];
  reuse?: Reuse;
  /** The stack's other manifests, with no copies marked. They are parsed while helm runs. */
  beside(parsing: Parsing): Promise<Manifest[]>;
}

/** The version that the chart's reference leads to now. A chart that is not on disk is downloaded for this. */
export function resolveVersion(chart: Chart, context: LoadContext, cache: HelmCache): Promise<string> {
  return withHelm({ ...chart, dependencyUpdate: false }, context, cache, (helm) => helm.version());
}

/**
 * The manifests of a chart and those beside it. Given only a stack, it renders
 * as `helm template` does, and the result is not fit to apply.
 */
export async function loadWithChart(
  input: ChartInput,
  scope: Scope,
  context: LoadContext,
  target: ClusterView | Stack,
): Promise<Manifest[]> {
  const { chart } = input;
  const file = printableUrl(chart.ref);
  const stack = "stack" in target ? target.stack : target;
  if (stack.name.length > LONGEST_RELEASE_NAME)
    throw new Failure({
      message: `The release is named after the stack, and Helm allows at most ${LONGEST_RELEASE_NAME} characters.`,
      next: "Give the stack a shorter name.",
    });
  const parsing = startParsing(scope, context);
  const values = await mergeValues(chart, input.files, parsing);
  const takesValues =
    parsing.use.used.size + parsing.use.usedOutputs.size > 0 || input.files.some((one) => one.template);
  const varies = takesValues ? { chart: true as const } : undefined;
  const others = input.beside(parsing);
  const parse = (output: string): Promise<Manifest[]> =>
    checkedManifests(textsOf(output, file), startParsing(NO_SCOPE, context));

  // A stored render has these marked already, so `values.yaml` is parsed only for a new render or other manifests.
  let defaults: Scalar[] | undefined;
  const learnDefaults = (): void => context.redactor.add((defaults ??= defaultPasswords(chart, context.cwd)));
  if (!("stack" in target)) learnDefaults();

  const rendering =
    "stack" in target
      ? desiredChart({
          chart,
          reuse: input.reuse,
          values,
          view: target,
          context,
          others,
          learnDefaults,
          parse: async (text) => (await parse(text)).map(normalise),
        })
      : withHelm(chart, context, undefined, async (helm) => ({
          manifests: await parse(await helm.template({ ...stack, isUpgrade: false, revision: 1 }, values)),
          secrets: [],
        }));
  // Helm is left to end, and its files are removed, even if the other manifests are at fault.
  await Promise.allSettled([others, rendering]);
  const [beside, desired] = [await others, await rendering];
  if (beside.length + desired.manifests.length === 0) throw noObjects([{ file }]);

  const files = isLocal(chart, context.cwd) ? new Set(desired.manifests.map(({ source }) => source.file)) : [];
  const inputs: Input[] = [...files].map((name) => ({ name, path: resolve(context.cwd, chart.ref), blank: false }));
  if (beside.length > 0) learnDefaults();
  const secrets = [...values.secrets, ...(defaults ?? []), ...desired.secrets];
  const vars = new Map(scope.vars).set("", { value: secrets, sensitive: true });
  const withOthers = (manifests: Manifest[]): Manifest[] =>
    withCopiesMarked(
      [
        ...beside,
        ...manifests.map((manifest) => ({
          ...manifest,
          inputs,
          varies,
          fromChart: true,
          chartCrd: !isTemplated(manifest.source.file),
        })),
      ],
      { ...scope, vars },
      context.redactor,
    );
  if ("stack" in target && "release" in desired) {
    const { release, origin, question } = desired;
    warnOfExpiry(desired.manifests, target, context.clock.now());
    target.useChart({
      release,
      origin,
      question: question && { ...question, keep: () => withOthers(question.keep()) },
    });
  }
  return withOthers(desired.manifests);
}
