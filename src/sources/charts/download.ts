// Gets a chart onto the disk: downloads it, verifies it, and fetches its dependencies.
import { existsSync, readFileSync } from "node:fs";
import { cp, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { advice, pass, type Advice } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { stringifyJson } from "../../model/json.ts";
import type { HostContext } from "../../system/host.ts";
import type { ProgramOptions, ProgramResult } from "../../system/programs.ts";
import { stat } from "../manifests/disk.ts";
import { printableUrl } from "../manifests/urls.ts";
import { isLocal, type Chart } from "./chart.ts";
import { downloadOnce, type HelmCache } from "./cache.ts";

/** What `withHelm` lends to get one chart. */
export interface Workspace {
  host: HostContext;
  cache?: HelmCache;
  /** A temporary folder that only this user can read. */
  folder(): Promise<string>;
  helm(args: string[], options?: Partial<ProgramOptions>): Promise<ProgramResult>;
  /** Helm's output. If it has failed, this throws "To DOING the chart, helm failed", with its error and `next`. */
  outputOf(result: ProgramResult, doing: string, next: string): string;
}

interface Login {
  username: string;
  password: string;
}

/** What `helm pull` is to get. */
interface Pull {
  ref: string;
  repository?: string;
  env?: NodeJS.ProcessEnv;
}

const REPOSITORY_NAME = "tfk8s";
const DEPENDENCY_FILES = ["Chart.yaml", "requirements.yaml"];
const LOCAL_DEPENDENCY = /file:\/\/([^\s"',}]+)/g;
const CHECK_ACCESS = "If the repository is private, check the user name, password and CA too.";

/** The absolute path of the folder or archive to render. */
export async function chartOnDisk(chart: Chart, workspace: Workspace): Promise<string> {
  const { host, cache } = workspace;
  const { cwd } = host;
  if (!isLocal(chart, cwd))
    return cache
      ? downloadOnce(cache, chart, await workspace.folder(), () => download(chart, workspace))
      : download(chart, workspace);
  const [isFolder, path] = [stat(chart.ref, cwd).isDirectory(), resolve(cwd, chart.ref)];
  if (chart.version !== undefined)
    throw failure(chart, "This chart is on disk, so no version can be chosen.", "Leave out the version.");
  if (chart.verify) {
    const result = await workspace.helm(["verify", ...keyringOf(chart), "--", path]);
    workspace.outputOf(
      result,
      "verify",
      "Only an archive with its .prov file beside it can be verified. Check the keyring.",
    );
  }
  return isFolder && chart.dependencyUpdate ? withDependencies(path, workspace) : path;
}

async function download(chart: Chart, workspace: Workspace): Promise<string> {
  const { ref, repository, version, caFile, verify } = chart;
  if ([ref, repository].some((url) => /^\w+:\/\/[^/]*@/.test(url ?? "")))
    throw failure(
      chart,
      "The chart's URL holds credentials, which others could read in helm's arguments.",
      "Give the user name apart from the URL, and the password in TFK8S_CHART_PASSWORD.",
    );
  // `helm_release` takes an OCI repository and a name, where helm takes only their whole URL.
  const named: Pull = repository?.startsWith("oci://")
    ? { ref: `${repository.replace(/\/+$/, "")}/${ref}` }
    : { ref, repository };
  const isAdded = named.repository === undefined && !named.ref.includes("://");
  const login = isAdded ? undefined : loginOf(chart, workspace.host);
  const folder = await workspace.folder();
  const [destination, config] = [join(folder, "download"), join(folder, "login")];
  await Promise.all([mkdir(destination), mkdir(config)]);
  try {
    const pull = login ? await loggedIn(named, chart, login, config, workspace) : named;
    const args = [
      `--destination=${destination}`,
      ...(version ? [`--version=${version}`] : []),
      ...(pull.repository ? [`--repo=${pull.repository}`] : []),
      ...(caFile ? [`--ca-file=${caFile}`] : []),
      ...(verify ? ["--verify", ...keyringOf(chart)] : []),
      ...["--", pull.ref],
    ];
    let result = await workspace.helm(["pull", ...args], { env: pull.env });
    if (
      /^oci:\/\/(localhost|127\.0\.0\.1)[:/]/.test(pull.ref) &&
      result.stderr.includes("HTTP response to HTTPS client")
    )
      result = await workspace.helm(["pull", "--plain-http", ...args], { env: pull.env });
    const next = isAdded
      ? 'No folder or archive has this path. If it is repo/name, check the version, and run "helm repo add" and "helm repo update" first.'
      : `Check its name, version and repository. ${CHECK_ACCESS}`;
    workspace.outputOf(result, verify ? "download and verify" : "download", next);
  } finally {
    await rm(config, { recursive: true, force: true });
  }
  return join(destination, (await readdir(destination)).find((name) => !name.endsWith(".prov")) ?? "");
}

function loginOf(chart: Chart, { env, redactor }: HostContext): Login | undefined {
  // One Terraform run may have public charts beside the one that the variable is for.
  const { username, password = (username && env.TFK8S_CHART_PASSWORD) || undefined } = chart;
  if (username === undefined && password === undefined) return undefined;
  redactor.add([password ?? null, basicAuth({ username: username ?? "", password: password ?? "" })]);
  if (username !== undefined && password !== undefined) return { username, password };
  throw username === undefined
    ? failure(
        chart,
        "The chart's repository has a password, but no user name.",
        advice`To give one, ${pass("chart-username")}.`,
      )
    : failure(chart, "The chart's repository has a user name, but no password.", "Set TFK8S_CHART_PASSWORD.");
}

/**
 * Helm takes a password only as an argument, which others can read, or from its configuration files. So it gets files
 * of its own in `config`, and sends the password to no other host than the one that they name.
 */
async function loggedIn(pull: Pull, chart: Chart, login: Login, config: string, workspace: Workspace): Promise<Pull> {
  const write = async (name: string, content: unknown): Promise<string> => {
    await writeFile(join(config, name), stringifyJson(content), { mode: 0o600 });
    return join(config, name);
  };
  const { ref, repository } = pull;
  if (ref.startsWith("oci://")) {
    const host = ref.split("/")[2] ?? "";
    // Docker Hub's credentials go by this name.
    const server = /(^|\.)docker\.io$/.test(host) ? "https://index.docker.io/v1/" : host;
    const auths = { [server]: { auth: basicAuth(login) } };
    return { ref, env: { HELM_REGISTRY_CONFIG: await write("registry.json", { auths }) } };
  }
  const entry = { name: REPOSITORY_NAME, url: repository ?? ref, ...login, caFile: chart.caFile };
  const file = await write("repositories.yaml", { repositories: [entry] });
  const env = { HELM_REPOSITORY_CONFIG: file, HELM_REPOSITORY_CACHE: config };
  if (repository === undefined) {
    // For an archive's URL, Helm uses the credentials of the repository whose index lists that URL.
    const entries = { archive: [{ apiVersion: "v2", name: "archive", version: "0.0.0", urls: [ref] }] };
    await write(`${REPOSITORY_NAME}-index.yaml`, { apiVersion: "v1", entries });
    return { ref, env };
  }
  const result = await workspace.helm(["repo", "update", REPOSITORY_NAME], { env });
  // It gives the server's error on an indented line of its standard output, and Helm 3 then exits with 0.
  const stderr = /^\t(.*)/m.exec(result.stdout.toString())?.[1];
  const failed = stderr && { status: "failed" as const, cause: "could not read the repository's index", stderr };
  workspace.outputOf({ ...result, ...failed }, "download", `Check its repository. ${CHECK_ACCESS}`);
  return { ref: `${REPOSITORY_NAME}/${ref}`, env };
}

function basicAuth({ username, password }: Login): string {
  return Buffer.from(`${username}:${password}`).toString("base64");
}

function keyringOf({ keyring }: Chart): string[] {
  return keyring ? [`--keyring=${keyring}`] : [];
}

/** Dependencies go into a copy of the chart, because a change to its folder would count as a change of the chart. */
async function withDependencies(path: string, workspace: Workspace): Promise<string> {
  const next = "Check the dependencies in Chart.yaml.";
  const listed = workspace.outputOf(await workspace.helm(["dependency", "list", "--", path]), "read", next);
  if (!/\t(missing|wrong version) *$/m.test(listed)) return path;
  const copy = join(await workspace.folder(), "chart");
  const filter = (source: string): boolean =>
    source === path || !/^(\.git|\.terraform|node_modules)$/.test(basename(source));
  await cp(path, copy, { recursive: true, dereference: true, filter });
  for (const name of (await readdir(copy)).filter((one) => DEPENDENCY_FILES.includes(one))) {
    const text = await readFile(join(copy, name), "utf8");
    await writeFile(
      join(copy, name),
      text.replace(LOCAL_DEPENDENCY, (_, folder: string) => `file://${resolve(path, folder)}`),
    );
  }
  workspace.outputOf(await workspace.helm(["dependency", "update", "--", copy]), "get the dependencies of", next);
  return copy;
}

/** The folders that a chart on disk names as `file://` dependencies. With `dependencyUpdate` they are part of it. */
export function localDependencies({ ref, dependencyUpdate }: Chart, cwd: string): string[] {
  const files = dependencyUpdate ? DEPENDENCY_FILES.map((name) => resolve(cwd, ref, name)).filter(existsSync) : [];
  const named = files.flatMap((file) => [...readFileSync(file, "utf8").matchAll(LOCAL_DEPENDENCY)]);
  return named.map(([, folder = ""]) => resolve(cwd, ref, folder)).filter(existsSync);
}

function failure({ ref }: Chart, message: string, next: Advice): Failure {
  return new Failure({ source: { file: printableUrl(ref) }, message, next });
}
