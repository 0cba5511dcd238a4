// Reads what the flags name: manifests, a chart, variables and Terraform's state.
import type { ClusterView } from "../model/cluster-view.ts";
import { Failure } from "../model/errors.ts";
import type { Manifest } from "../model/manifest.ts";
import type { Stack } from "../model/stack.ts";
import type { Value } from "../model/values.ts";
import type { Chart, SetText } from "../sources/charts/chart.ts";
import { loadManifests } from "../sources/manifests/load.ts";
import { pathsOf, type Sources } from "../sources/manifests/sources.ts";
import { readVariables } from "../sources/manifests/variables.ts";
import type { TerraformData } from "../sources/tfstate/data.ts";
import { readTerraform } from "../sources/tfstate/read.ts";
import type { Flags } from "./flags.ts";
import type { Invocation } from "./invocation.ts";

/** Undefined when the flags name no manifests. */
export function sourcesOf(flags: Flags): Sources | undefined {
  const { filename = [], template = [], raw, recursive = false, kustomize, enableHelm } = flags;
  const sources = {
    files: filename,
    templates: template,
    raw,
    recursive,
    kustomize,
    enableHelm,
    chart: chartOf(flags),
  };
  const paths = pathsOf(sources);
  // An unset shell variable must not select the current folder.
  if ([...paths, ...(flags.values ?? [])].includes(""))
    throw new Failure({
      message: "A path given to -f, -t, -k, --raw, --chart or --values is empty.",
      next: "Give it a value, or leave it out.",
    });
  return paths.length > 0 ? sources : undefined;
}

function chartOf(flags: Flags): Chart | undefined {
  const { chart: ref, chartVersion: version, chartRepo: repository, values = [] } = flags;
  const { verify, keyring, dependencyUpdate, skipCrds } = flags;
  // An unset shell variable must not select the latest version.
  if (version === "" || repository === "")
    throw new Failure({
      message: "--chart-version or --chart-repo is empty.",
      next: "Give it a value, or leave it out.",
    });
  const texts = (flag: string, type: SetText["type"], given: string[] = []): SetText[] =>
    given.map((text, i) => ({ text, type, name: `${flag} number ${i + 1}` }));
  // Helm takes them in this order, wherever they stand on the command line.
  const set = [
    ...texts("--set", "auto", flags.set),
    ...texts("--set-string", "string", flags.setString),
    ...texts("--set-file", "file", flags.setFile),
  ];
  const options = { version, repository, verify, keyring, dependencyUpdate, skipCrds };
  if (ref !== undefined)
    return { ref, ...options, username: flags.chartUsername, caFile: flags.chartCaFile, valuesFiles: values, set };
  if (values.length + set.length === 0 && Object.values(options).every((one) => one === undefined)) return undefined;
  throw new Failure({
    message: "Flags such as --values, --set and --chart-version are for a chart, and none is given.",
    next: "Name it with --chart. Other manifests take their values from --var and --var-file.",
  });
}

export function requiredSources(flags: Flags): Sources {
  const sources = sourcesOf(flags);
  if (!sources)
    throw new Failure({
      message: "No manifests were given.",
      next: "Name them with -f PATH, -t PATH, -k DIR or --chart REF.",
    });
  const paths = [
    flags.fromTfstate,
    flags.fromOutputs,
    flags.plan,
    flags.varFile,
    flags.sensitiveVarFile,
    flags.values,
    flags.setFile?.map((text) => text.replace(/.*=/s, "")),
    sources.raw,
    sources.files,
    sources.templates,
  ].flat();
  if (paths.filter((path) => path === "-").length > 1)
    throw new Failure({
      message: "Stdin is given more than once, but can be read only once.",
      next: "Put all but one of these in files.",
    });
  return sources;
}

export async function terraformOf(invocation: Invocation): Promise<TerraformData | undefined> {
  const { fromTfstate, fromOutputs } = invocation.flags;
  if (fromTfstate !== undefined && fromOutputs !== undefined)
    throw new Failure({
      message: "Both --from-tfstate and --from-outputs are given.",
      next: "Leave out one of the two, or unset its TFK8S_ variable.",
    });
  const path = fromTfstate === true ? "." : (fromTfstate ?? fromOutputs);
  if (path === "")
    throw new Failure({
      message: "The path of Terraform's state is empty.",
      next: "Give it a value, or leave it out.",
    });
  return path === undefined ? undefined : readTerraform(path, invocation);
}

export async function manifestsOf(
  invocation: Invocation,
  sources: Sources,
  terraform: TerraformData | undefined,
  target?: ClusterView | Stack,
): Promise<Manifest[]> {
  const { flags } = invocation;
  const vars = await readVariables(
    {
      vars: flags.var ?? [],
      sensitiveVars: flags.sensitiveVar ?? [],
      varFiles: flags.varFile ?? [],
      sensitiveVarFiles: flags.sensitiveVarFile,
    },
    invocation,
  );
  return loadManifests(
    sources,
    { vars, outputs: terraform?.outputs ?? new Map<string, Value>() },
    { ...invocation, emit: invocation.reporter.emit },
    target,
  );
}
