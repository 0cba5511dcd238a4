import { SECRETS_CHOICES, type SecretsChoice } from "../model/history.ts";
import type { Format } from "../model/result.ts";
import type { ClusterFlags } from "./access.ts";

export interface Flag {
  /** In commander's notation: `-f, --filename <PATH>`. */
  usage: string;
  help: string;
  /** May be given several times. */
  many?: boolean;
  /** May be set as `TFK8S_` and the flag's name. Flags that give consent never may. */
  env?: boolean;
  /**
   * The flag's `TFK8S_` variable is ignored if one of these flags is typed, since they choose the same thing in another
   * way.
   */
  yieldsTo?: string[];
  /** Refuses a repeat of the flag. Taking only the last value would drop manifests, and so prune their objects. */
  once?: boolean;
  default?: string;
  choices?: readonly string[];
  /** What shells complete. */
  path?: "file" | "folder";
  /** Its value, or what follows its `=`, is never printed. */
  secret?: boolean;
}

export interface FlagGroup {
  title: string;
  flags: Flag[];
  /** Accepted and ignored, so that one set of flags serves several commands. */
  hidden?: boolean;
}

/** The parsed flags. A command sees only those that it defines. */
export interface Flags extends ClusterFlags {
  filename?: string[];
  template?: string[];
  recursive?: boolean;
  raw?: string[];
  kustomize?: string;
  enableHelm?: boolean;
  chart?: string;
  chartVersion?: string;
  chartRepo?: string;
  chartUsername?: string;
  chartCaFile?: string;
  verify?: boolean;
  keyring?: string;
  dependencyUpdate?: boolean;
  skipCrds?: boolean;
  values?: string[];
  set?: string[];
  setString?: string[];
  setFile?: string[];
  var?: string[];
  varFile?: string[];
  sensitiveVarFile?: string[];
  sensitiveVar?: string[];
  fromTfstate?: string | true;
  fromOutputs?: string;
  namespace?: string;
  name?: string;
  inventory?: string;
  localInventory?: boolean;
  createNamespace?: boolean;
  adopt?: boolean;
  takeOver?: string[];
  bypassTerraform?: boolean;
  assumeComplete?: string[];
  replace?: string[];
  allowDelete?: string[];
  secrets?: SecretsChoice;
  rerender?: boolean;
  yes?: boolean;
  global?: boolean;
  write?: boolean;
  standalone?: boolean;
  wait?: boolean;
  prune?: boolean;
  hooks?: boolean;
  strict?: boolean;
  read?: string[];
  plan?: string;
  history?: string;
  rollbackOnFailure?: boolean;
  out?: string;
  detailedExitcode?: boolean;
  timeout?: string;
  concurrency?: string;
  output?: Format;
  markdownFile?: string;
  verbose?: boolean;
  provider?: string;
  /** A list for `bridge plan`, which may start several providers. */
  config?: string | string[];
  stateNamespace?: string;
  interval?: string;
  parallelism?: string;
  envSecret?: string;
  configSecret?: string;
  image?: string;
  initImage?: string;
  installCrds?: boolean;
  listen?: string;
  instance?: string;
  requests?: string[];
  limits?: string[];
  accountAnnotation?: string[];
  podLabel?: string[];
}

export const DEFAULT_TIMEOUT = "5m";
export const DEFAULT_CONCURRENCY = "32";

export const SOURCES: Flag[] = [
  { usage: "-f, --filename <PATH>", help: "a file, a folder, an https URL or - for stdin", many: true, path: "file" },
  { usage: "-t, --template <PATH>", help: "like -f, in Terraform's template language", many: true, path: "file" },
  { usage: "--raw <PATH>", help: "like -f, with nothing rendered", many: true, path: "file" },
  { usage: "-R, --recursive", help: "read subfolders too" },
  {
    usage: "-k, --kustomize <DIR>",
    help: "a kustomization, built by kustomize or kubectl",
    once: true,
    path: "folder",
  },
  { usage: "--enable-helm", help: "let the kustomization run helm" },
  { usage: "--chart <REF>", help: "a Helm chart: a folder, an archive, repo/name or oci://", once: true, path: "file" },
  { usage: "--chart-version <VERSION>", help: "its version (default: the latest)" },
  { usage: "--chart-repo <URL>", help: "the repository that holds it" },
  { usage: "--chart-username <NAME>", help: "a user of it, whose password is in TFK8S_CHART_PASSWORD", env: true },
  { usage: "--chart-ca-file <FILE>", help: "the repository's CA", env: true, path: "file" },
  { usage: "--verify", help: "refuse a chart that is not signed" },
  { usage: "--keyring <FILE>", help: "the public keys for --verify", path: "file" },
  { usage: "--dependency-update", help: "fetch the dependencies that the chart's folder lacks" },
  { usage: "--skip-crds", help: "leave out the chart's crds/" },
  { usage: "--values <FILE>", help: "values for the chart, which may hold references", many: true, path: "file" },
  { usage: "--set <KEY=VALUE>", help: "a value for it, as in Helm", many: true, secret: true },
  { usage: "--set-string <KEY=VALUE>", help: "the same, always as text", many: true, secret: true },
  { usage: "--set-file <KEY=FILE>", help: "the same, with a file's content", many: true },
];

export const VARIABLES: Flag[] = [
  { usage: "--var-file <FILE>", help: "values from .tfvars, .tfvars.json or YAML", many: true, path: "file" },
  { usage: "--sensitive-var-file <FILE>", help: "the same, but never shown", many: true, path: "file" },
  { usage: "--var <NAME=VALUE>", help: "a value for ${var.NAME}", many: true },
  {
    usage: "--sensitive-var <NAME=VALUE>",
    help: "the same, but never shown; or TFK8S_VAR_NAME",
    many: true,
    secret: true,
  },
];

export const TERRAFORM: Flag[] = [
  {
    usage: "--from-tfstate [PATH]",
    help: "take the cluster and ${output.NAME} from a Terraform folder (default: .), a state file, or - for stdin",
    env: true,
    yieldsTo: ["--from-outputs"],
    path: "file",
  },
  {
    usage: "--from-outputs <PATH>",
    help: "the same, for output -json or show -json",
    env: true,
    yieldsTo: ["--from-tfstate"],
    path: "file",
  },
];

const CERTIFICATE: Partial<Flag> = { env: true, yieldsTo: ["--token", "--username"], path: "file" };
const BASIC: Partial<Flag> = { env: true, yieldsTo: ["--token", "--client-certificate"] };

export const CLUSTER: Flag[] = [
  ...TERRAFORM,
  {
    usage: "--cluster <NAME>",
    help: "pick one of the state's clusters",
    env: true,
    yieldsTo: ["--kubeconfig", "--context", "--server"],
  },
  { usage: "--kubeconfig <FILE>", help: "use this kubeconfig", env: true, yieldsTo: ["--cluster"], path: "file" },
  { usage: "--context <NAME>", help: "use this context of the kubeconfig", env: true, yieldsTo: ["--cluster"] },
  { usage: "--server <URL>", help: "the API server", env: true, yieldsTo: ["--cluster", "--kubeconfig", "--context"] },
  { usage: "--certificate-authority <FILE>", help: "the server's CA", env: true, path: "file" },
  { usage: "--tls-server-name <NAME>", help: "the name in the server's certificate", env: true },
  { usage: "--insecure-skip-tls-verify", help: "do not verify the server's certificate" },
  {
    usage: "--token <TOKEN>",
    help: "a bearer token",
    env: true,
    yieldsTo: ["--client-certificate", "--username"],
    secret: true,
  },
  { usage: "--client-certificate <FILE>", help: "a client certificate", ...CERTIFICATE },
  { usage: "--client-key <FILE>", help: "its key", ...CERTIFICATE },
  { usage: "--username <NAME>", help: "for basic authentication", ...BASIC },
  { usage: "--password <PASSWORD>", help: "its password", ...BASIC, secret: true },
];

export const STACK: Flag[] = [
  { usage: "--name <STACK>", help: "the stack's name (default: from the paths)", env: true },
  { usage: "-n, --namespace <NAME>", help: "its home namespace (default: the context's)", env: true },
  { usage: "--inventory <FILE>", help: "its inventory file (default: in .tfk8s/)", env: true, path: "file" },
  { usage: "--local-inventory", help: "keep no copy, lock or history in the cluster", env: true },
];

export const CREATE_NAMESPACE: Flag = {
  usage: "--create-namespace",
  help: "create the home namespace if it is missing",
  env: true,
};
export const NO_PRUNE: Flag = { usage: "--no-prune", help: "keep objects that have left the manifests", env: true };
export const NO_HOOKS: Flag = { usage: "--no-hooks", help: "run no helm.sh/hook", env: true };
export const STRICT: Flag = { usage: "--strict", help: "treat what people added with kubectl as drift" };
export const NO_WAIT: Flag = { usage: "--no-wait", help: "do not wait for objects to be ready", env: true };
export const HISTORY: Flag = { usage: "--history <N>", help: "revisions to keep, 0 for none (default: 10)", env: true };
export const READ: Flag = { usage: "--read <NAME=OBJECT:JSONPATH>", help: "return a live value", many: true };
export const ALLOW_DELETE: Flag = {
  usage: "--allow-delete <OBJECT|TOKEN>",
  help: "allow a deletion that a guard holds back",
  many: true,
};

export const SECRETS: Flag = {
  usage: "--secrets <CHOICE>",
  help: "overwrite or keep the live hidden values that would change",
  choices: SECRETS_CHOICES,
};

export const RERENDER: Flag = { usage: "--rerender", help: "upgrade the chart although its inputs are unchanged" };

export const BYPASS_TERRAFORM: Flag = { usage: "--bypass-terraform", help: "change a stack that Terraform manages" };

export const CONSENT: Flag[] = [
  { usage: "--adopt", help: "manage existing objects that nobody owns" },
  { usage: "--take-over <OBJECT>", help: "take an object from its owner, or helm/RELEASE", many: true },
  { usage: "--replace <OBJECT>", help: "recreate it if immutable, or rerun a failed Job", many: true },
  { usage: "--assume-complete <JOB>", help: "count a Job that nobody saw end as run", many: true },
  ALLOW_DELETE,
];

export const PACE: Flag[] = [
  { usage: "--timeout <DURATION>", help: "give up after this long", default: DEFAULT_TIMEOUT, env: true },
  { usage: "--concurrency <N>", help: "requests at a time", default: DEFAULT_CONCURRENCY, env: true },
];

export const FORMAT: Flag = {
  usage: "-o, --output <FORMAT>",
  help: "text, json or markdown",
  choices: ["text", "json", "markdown"],
  env: true,
};

/** For the commands that run a controller. */
export const INSTALL_CRDS: Flag = { usage: "--install-crds", help: "create or update its CRDs as it starts" };
export const LISTEN: Flag = { usage: "--listen <ADDRESS>", help: "serve probes and metrics there, such as :8080" };
export const POD: Flag[] = [
  INSTALL_CRDS,
  { usage: "--requests <LIST>", help: "its resources, such as cpu=100m,memory=1Gi", many: true },
  { usage: "--limits <LIST>", help: "their limits, likewise", many: true },
  { usage: "--image <IMAGE>", help: "one with Node, in place of the stock image" },
];

/** For the commands that make no request. */
export const UNCUT: Flag = { usage: "--verbose", help: "cut nothing short", env: true };

export const OUTPUT: Flag[] = [
  FORMAT,
  { usage: "--markdown-file <FILE>", help: "also write the result there as markdown", path: "file" },
  { usage: "--verbose", help: "show requests, and cut nothing short", env: true },
];

/** `--from-tfstate` */
export function longName({ usage }: Flag): string {
  return /--[\w-]+/.exec(usage)?.[0] ?? usage;
}

/** `-f` */
export function shortName({ usage }: Flag): string | undefined {
  return /^-\w/.exec(usage)?.[0];
}

export function takesValue({ usage }: Flag): boolean {
  return /[>\]]$/.test(usage);
}

export function variableOf(flag: Flag): string {
  return `TFK8S_${longName(flag).slice(2).replaceAll("-", "_").toUpperCase()}`;
}
