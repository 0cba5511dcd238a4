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
import { isLocal, type Chart } from "./chart.ts";
import { firstRender, type Renderer } from "./first-render.ts";
import { withHelm } from "./helm.ts";
import { isHook, isTemplated, textsOf } from "./output.ts";
import { openRelay } from "./relay.ts";
import { mergeValues } from "./values.ts";

export { readValuesFiles } from "./values.ts";

const LONGEST_RELEASE_NAME = 53;
const NO_SCOPE: Scope = { vars: new Map(), outputs: new Map() };

interface Loaded {
  manifests: Manifest[];
  /** Those that came from the cluster or were generated. */
  secrets: Scalar[];
}

export interface ChartInput {
  chart: Chart;
  /** Its values files. */
  files: SourceText[];
  /** The stack's other manifests, with no copies marked. They are parsed while helm runs. */
  beside(parsing: Parsing): Promise<Manifest[]>;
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

  const rendering = withHelm(chart, context, async (helm): Promise<Loaded & { path: string }> => {
    const renderer = { helm, values, others, parse };
    if ("stack" in target) return { ...(await renderFor(target, renderer, context)), path: helm.path };
    return {
      manifests: await parse(await helm.template({ ...stack, isUpgrade: false }, values)),
      secrets: [],
      path: helm.path,
    };
  });
  // Helm is left to end, and its files are removed, even if the other manifests are at fault.
  await Promise.allSettled([others, rendering]);
  const [beside, { manifests, secrets, path }] = [await others, await rendering];
  if (beside.length + manifests.length === 0) throw noObjects([{ file }]);

  const files = isLocal(chart, context.cwd) ? new Set(manifests.map(({ source }) => source.file)) : [];
  const inputs: Input[] = [...files].map((name) => ({ name, path, blank: false }));
  const vars = new Map(scope.vars).set("", { value: [...values.secrets, ...secrets], sensitive: true });
  return withCopiesMarked(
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
    {
      ...scope,
      vars,
    },
    context.redactor,
  );
}

/** A run with no change renders once. */
async function renderFor(view: ClusterView, renderer: Renderer, context: LoadContext): Promise<Loaded> {
  const relay = await openRelay(view, context.redactor);
  try {
    const { release, manifests } = await firstRender(renderer, view, relay);
    const compares = (manifest: Manifest): boolean => isTemplated(manifest.source.file);
    const applied = await view.ifApplied([...manifests, ...(await renderer.others)], compares);
    if (applied) return { manifests: applied.slice(0, manifests.length), secrets: relay.secrets };
    const { settle } = await import("./settle.ts");
    const settled = await settle(manifests, { ...release, relay }, renderer, view, context);
    const marked = settled.manifests.map((one) =>
      !release.isUpgrade && isHook(one) ? { ...one, forInstall: true } : one,
    );
    return { manifests: marked, secrets: [...settled.secrets, ...relay.secrets] };
  } finally {
    relay.close();
  }
}
