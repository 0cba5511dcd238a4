// Runs the user's helm, 3 or 4. Values go to it on standard input, but for the few that `argumentsFor` names.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { devNull, tmpdir } from "node:os";
import { join, relative } from "node:path";
import { FAILSAFE_SCHEMA, load } from "js-yaml";
import { memoized } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import { stringAt, stringifyJson, tryParseJson, type Json, type JsonObject } from "../../model/json.ts";
import type { Stack } from "../../model/stack.ts";
import { decodeText } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import { runProgram, stderrTail, type ProgramOptions, type ProgramResult } from "../../system/programs.ts";
import { LIMITS } from "../manifests/limits.ts";
import { printableUrl } from "../manifests/urls.ts";
import { RenderFailure, type Chart } from "./chart.ts";
import { chartOnDisk } from "./download.ts";
import { maskedError, withOtherData, withOtherSecrets } from "./follow.ts";
import { withDocumentMarkers } from "./output.ts";
import type { Relay } from "./relay.ts";
import type { HelmCache } from "./cache.ts";
import { asYaml } from "./set.ts";
import { argumentsFor, type Values } from "./values.ts";

export interface ReleaseToRender extends Stack {
  isUpgrade: boolean;
  /** `.Release.Revision` in a dry run. `helm template` always says 1. */
  revision: number;
  /** Without one, the chart sees Helm's idea of a cluster. */
  relay?: Relay;
}

export interface Helm {
  /** The folder or archive, where it is or was downloaded to. */
  path: string;
  /** The objects, with the CRDs and hooks and without the tests. */
  template: (release: ReleaseToRender, values: Values) => Promise<string>;
  /** The release as Helm would record it. It lacks the CRDs, and has the notes. */
  dryRun: (release: ReleaseToRender, values: Values) => Promise<Json>;
  /** The files of every `crds/` folder, for a chart that cannot be rendered until it sees their kinds. */
  crds(): Promise<string>;
  /** The version in its Chart.yaml. */
  version(): Promise<string>;
}

// Helm's own way to a cluster is closed, and its debug output would hold values.
const UNSET = "APISERVER ASGROUPS ASUSER CAFILE CONTEXT INSECURE_SKIP_TLS_VERIFY TLS_SERVER_NAME TOKEN".split(" ");
const ENV: NodeJS.ProcessEnv = {
  ...Object.fromEntries(UNSET.map((name) => [`HELM_KUBE${name}`, undefined])),
  HELM_DEBUG: undefined,
  KUBECONFIG: devNull,
  KUBECACHEDIR: devNull,
  // With this driver Helm checks no object against the cluster, which would fail where a CRD is still to come.
  // https://github.com/helm/helm/blob/v4.2.0/pkg/cmd/root.go (loadReleasesInMemory)
  HELM_DRIVER: "memory",
  HELM_MEMORY_DRIVER_DATA: devNull,
};

/** A chart from elsewhere is downloaded once, so that every render is of the same one. */
export async function withHelm<T>(
  chart: Chart,
  host: HostContext,
  cache: HelmCache | undefined,
  work: (helm: Helm) => Promise<T>,
): Promise<T> {
  const source = { file: printableUrl(chart.ref) };
  let scratch: Promise<string> | undefined;
  const folder = (): Promise<string> => (scratch ??= mkdtemp(join(tmpdir(), "tfk8s-chart-")));

  const attempt = (args: string[], options: Partial<ProgramOptions> = {}): Promise<ProgramResult> =>
    // Helm is short-lived, and otherwise spends a third of its time collecting garbage.
    runProgram(
      "helm",
      args,
      { limit: LIMITS.totalBytes, ...options, env: { GOGC: host.env.GOGC ?? "400", ...ENV, ...options.env } },
      host,
    );
  const outputOf = (result: ProgramResult, doing: string, next: string): string => {
    if (result.status === "succeeded") return decodeText(result.stdout, source.file);
    throw failureOf(result, doing, next);
  };
  const failureOf = (result: ProgramResult, doing: string, next: string): Failure => {
    if (result.status === "not found")
      return new Failure({
        source,
        message: "A chart needs helm, which is not on the PATH.",
        next: "Install Helm 3.13 or later: https://helm.sh",
      });
    return new Failure({
      source,
      message: `To ${doing} the chart, helm ${result.cause}.`,
      details: stderrTail({ ...result, stderr: errorIn(result.stderr) }, host.redactor),
      next,
    });
  };

  try {
    const onDisk = chartOnDisk(chart, { host, cache, folder, helm: attempt, outputOf });
    const asking = cache?.version ?? attempt(["version", "--short"]);
    if (cache) cache.version = asking;
    const [path, version] = await Promise.all([onDisk, asking]);
    const isHelm3 = outputOf(version, "render", "Install Helm 3.13 or later.").startsWith("v3.");
    const render = async (
      args: string[],
      { name, namespace, relay }: ReleaseToRender,
      values: Values,
      env = {},
    ): Promise<string> => {
      const renderWith = (tree: JsonObject, through = relay): Promise<ProgramResult> =>
        attempt([...args, `--namespace=${namespace}`, ...argumentsFor({ ...values, tree }), "--", name, path], {
          input: asYaml(tree),
          env: { ...env, HELM_KUBEAPISERVER: through?.url },
        });
      const result = await renderWith(values.tree);
      if (relay?.errors.length) throw relay.errors[0];
      if (result.status !== "failed") return outputOf(result, "render", "Check the chart.");
      // A dry run's error counts only if `template` succeeded. It fails where it tries other secrets.
      const mayQuote = args[0] === "template" && (values.secretPositions.length > 0 || relay?.hasShownSecret());
      const other = mayQuote ? (await renderWith(withOtherSecrets(values), relay?.showing(withOtherData))).stderr : "";
      const stderr = maskedError(errorIn(result.stderr), errorIn(other));
      const { problems } = failureOf({ ...result, stderr }, "render", "Correct the values or the chart.");
      throw Object.assign(new RenderFailure(problems), { missedLookup: relay?.hasMissed() ?? false });
    };
    const records = memoized(async (release: ReleaseToRender) => writeRecord(await folder(), release));
    return await work({
      path,
      template(release, values) {
        // Only with --validate does Helm 3 ask for the cluster's APIs, and Helm 4 refuses it.
        const online = release.relay ? ["--dry-run=server", ...(isHelm3 ? ["--validate"] : [])] : [];
        const upgrade = release.isUpgrade ? ["--is-upgrade"] : [];
        const crds = chart.skipCrds ? [] : ["--include-crds"];
        return render(["template", ...crds, ...online, ...upgrade], release, values);
      },
      async dryRun(release, values) {
        const earlier = release.isUpgrade && (await records(release));
        // The variable is a list, and would be split at the colon of a drive.
        const env = earlier
          ? { HELM_MEMORY_DRIVER_DATA: earlier.includes(":") ? relative(host.cwd, earlier) : earlier }
          : {};
        const args = [earlier ? "upgrade" : "install", "--dry-run=server", "--output=json"];
        return tryParseJson(await render(args, release, values, env)) ?? null;
      },
      async version() {
        const metadata = outputOf(await attempt(["show", "chart", "--", path]), "read", "Check the chart.");
        return stringAt(load(metadata, { schema: FAILSAFE_SCHEMA }) as Json, "version") ?? "";
      },
      async crds() {
        if (chart.skipCrds) return "";
        return withDocumentMarkers(outputOf(await attempt(["show", "crds", "--", path]), "read", "Check the chart."));
      },
    });
  } finally {
    await scratch?.then((path) => rm(path, { recursive: true, force: true }));
  }
}

/** Helm's warnings quote values. */
function errorIn(stderr: string): string {
  return stderr.slice(Math.max(stderr.search(/^Error: /m), 0)).replace(/^Use --debug.*/m, "");
}

/** An upgrade needs the record of the revision before it. */
async function writeRecord(folder: string, { name, namespace, revision }: ReleaseToRender): Promise<string> {
  const path = join(folder, `release-${revision}.json`);
  const chart = { metadata: { name, version: "0.0.0" } };
  await writeFile(
    path,
    stringifyJson([{ name, namespace, version: revision - 1, info: { status: "deployed" }, chart }]),
  );
  return path;
}
