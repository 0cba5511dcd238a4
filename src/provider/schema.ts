// What users can write. `requestOf` turns a stack's inputs into the engine's options.
import type { Attribute, Attributes, Schema } from "../tfplugin/schema.ts";

const text = (description: string): Attribute => ({ type: "string", description });
const secret = (description: string): Attribute => ({ type: "string", description, sensitive: true });
const flag = (description: string): Attribute => ({ type: "bool", description });
const list = (description: string): Attribute => ({ type: ["list", "string"], description });
const map = (description: string): Attribute => ({ type: ["map", "string"], description });
const any = (description: string): Attribute => ({ type: "dynamic", description });
const computed = (attribute: Attribute): Attribute => ({ ...attribute, computed: true });

export const CONNECTION: Attributes = {
  host: text("The API server's URL."),
  cluster_ca_certificate: text("The server's CA, as PEM or in base64."),
  tls_server_name: text("The name in the server's certificate."),
  insecure: flag("Do not verify the server's certificate."),
  proxy_url: text("A proxy to reach the server through."),
  token: secret("A bearer token."),
  client_certificate: text("A client certificate, as PEM or in base64."),
  client_key: secret("The client certificate's key."),
  username: text("For basic authentication."),
  password: secret("The password of username."),
  exec: {
    description: "A credential plugin. Plan, apply and destroy each get a fresh token from it.",
    type: {
      api_version: text("The version of client.authentication.k8s.io that it speaks."),
      command: { ...text("The program. No shell reads it."), required: true },
      args: list("Its arguments."),
      env: { ...map("Variables to add to its environment."), sensitive: true },
    },
  },
  config_path: text("A kubeconfig file. An ambient one is never used."),
  config_context: text("The context of config_path."),
};

// `exec`, `cluster` and `chart` are dynamic so that arguments.ts can refuse a misspelt key. Terraform can hide a dynamic
// value only as a whole, so `cluster` is sensitive, and a chart's secrets are inputs beside `chart`.

export const PROVIDER: Schema = {
  description: "Applies Kubernetes manifests as stacks. The cluster is named in the kubernetes provider's words.",
  attributes: {
    ...CONNECTION,
    exec: any("A credential plugin, as command, args, env and api_version. Each run gets a fresh token from it."),
    allow_delete: list("Objects or tokens: the deletions that a guard holds back to allow when a stack is destroyed."),
    no_hooks: flag("Run no delete hooks when a stack is destroyed."),
    forget_if_gone: flag(
      "Drop a stack from the state if its cluster cannot be reached, or is another one when the stack is destroyed. An outage looks the same.",
    ),
  },
};

export const FILES: Attributes = {
  paths: list("Files, folders or https URLs. Relative paths start at the root module."),
  templates: list("Like paths, in Terraform's template language whatever their names end in."),
  raw: list("Like paths, with nothing rendered."),
  recursive: flag("Read subfolders too."),
  kustomize: text("A kustomization, built by kustomize or kubectl."),
  enable_helm: flag("Let the kustomization run helm."),
};

export const CHART_FILES: Attributes = {
  ref: { ...text("A folder, an archive, repo/name, an oci:// URL, or a name in repository."), required: true },
  repository: text("The URL of the repository or OCI registry that holds it."),
  dependency_update: flag("Fetch the dependencies that the chart's folder lacks."),
  values_files: list("Values files, which may hold ${var.NAME}."),
};

export const CHART: Attributes = {
  ...CHART_FILES,
  version: text("Its version. The default is the latest."),
  values: list("YAML strings, which win over values_files."),
  set: map("Single values by their paths, as for Helm's --set. They win over values."),
  set_string: map("Like set, with each value as text. They win over set."),
  repository_username: text("A user of the repository."),
  repository_ca_file: text("A file with the repository's CA."),
  verify: flag("Refuse a chart that is not signed."),
  keyring: text("A file with the public keys for verify."),
  skip_crds: flag("Leave out the chart's crds/."),
};

const READING: Attributes = {
  cluster: {
    ...any("The provider's connection arguments, for another cluster. Its credentials are kept in the state."),
    sensitive: true,
  },
  read: map('Live values to return, as NAME = "OBJECT:JSONPATH".'),
  sensitive_read: map("Like read, for values that must not be shown."),
  timeout: text('When to give up, as a duration or in seconds. The default is "5m".'),
  values: computed(map("What read asked for, except from Secrets.")),
  sensitive_values: {
    ...computed(map("What sensitive_read asked for, and what read asked for from Secrets, with their data decoded.")),
    sensitive: true,
  },
};

/** The format of a stack's state. When you raise it, add the migration to `upgradeState`. */
export const STATE_VERSION = 2;

export const STACK: Schema = {
  version: STATE_VERSION,
  description: "A set of Kubernetes objects that is applied, pruned and destroyed together.",
  attributes: {
    name: { ...text("The stack's name. It cannot change while the stack exists."), required: true },
    namespace: text(
      'The home namespace: it holds the inventory, and objects that name no namespace. It cannot change while the stack exists. The default is "default".',
    ),
    create_namespace: flag("Create the home namespace if it is missing."),
    ...FILES,
    chart: any(`A Helm chart, as ${Object.keys(CHART).join(", ")}. The release is named after the stack.`),
    set_sensitive: {
      ...map("Like chart.set, for values that are never shown. They win over the rest."),
      sensitive: true,
    },
    repository_password: secret("The password of chart.repository_username. The default is TFK8S_CHART_PASSWORD."),
    repository_password_wo: {
      ...secret("Like repository_password, but kept in neither state nor plan. It takes ephemeral values."),
      writeOnly: true,
    },
    show_chart_values: any(
      'true, or a list of "values[0]" and keys of set and set_string: what a plan may show of the chart\'s values, even if Terraform marks them sensitive.',
    ),
    secrets: text('"keep" or "overwrite": what to do where an upgrade of the chart would lose a generated secret.'),
    rerender: text("Any text. When it changes, the chart is upgraded although its other inputs are unchanged."),
    expect_digest: text("The digest of a tfk8s_files. The apply is refused if the files no longer have it."),
    manifests: list("YAML strings."),
    show_manifests: any("true, or one bool for each of manifests: whether a plan may show its values."),
    vars: any("A map of values for ${var.NAME}. A plan hides the fields that they reach, unless show_vars names them."),
    show_vars: list("The names in vars whose values a plan may show. A provider cannot see which are sensitive."),
    sensitive_vars: { ...any("Like vars, for values that are never shown."), sensitive: true },
    vars_wo: {
      ...any("Like sensitive_vars, but kept in neither state nor plan. It takes ephemeral values."),
      sensitive: true,
      writeOnly: true,
    },
    wait: flag("Wait until the objects are ready. The default is true."),
    strict: flag("Also remove the fields that people have added with kubectl."),
    no_hooks: flag("Run no helm.sh/hook."),
    rollback_on_failure: flag("If the apply fails, put back what it changed."),
    history: {
      type: "number",
      description: "How many revisions to keep in the cluster, 0 for none. The default is 10.",
    },
    adopt: flag("Manage existing objects that nobody owns, and a stack that the command line applied."),
    take_over: list(
      "Objects to take from their owners, helm/RELEASE for a whole release, or tfk8s_stack/ID for this stack, if another resource has it.",
    ),
    replace: list("Objects to delete and create if the server refuses their update, and failed Jobs to run again."),
    allow_delete: list("Objects or tokens: the deletions that a guard holds back to allow."),
    assume_complete: list("Jobs that removed themselves unseen, to count as completed."),
    ...READING,

    id: computed(text("Names this resource as the stack's owner, in the inventory.")),
    cluster_uid: computed(text("Tells the cluster from others: the UID of kube-system, if that may be read.")),
    digest: computed(text("Of the files at the last change. It keeps a saved plan from applying other files.")),
    status: computed(text('How the last apply ended: "ready", "applied" if it did not wait, or "incomplete".')),
    data_lost: computed(list("The claims and volumes whose data this change deletes.")),
    chart_version: computed(text("The version of the chart that is installed.")),
    chart_changes: computed({
      type: ["map", ["object", { action: "string", objects: "string", fields: ["map", "string"] }]],
      description:
        "What this change does to the chart's objects. It is there for the plan to show, and a refresh empties it.",
    }),
    migrated_chart_set: {
      ...computed(map("The chart.set of a state from release 0.2.0, until the next update.")),
      sensitive: true,
    },
    objects: computed({
      type: ["map", ["map", "string"]],
      description: "Each object's fields by path, with secrets hidden. It is there for the plan to show.",
    }),
  },
};

export const VALUES: Schema = {
  description: "Reads values from live objects, and waits for those that are not there yet.",
  attributes: {
    name: text("A stack, whose objects can then be named without their namespaces."),
    namespace: text('The namespace of the stack, and of objects that name none. The default is "default".'),
    wait: flag("With false, a value that is not there yet is empty. The default is true."),
    ...READING,
  },
};

export const FILES_DIGEST: Schema = {
  description: "Digests manifest files during plan, for a stack's expect_digest. It needs no cluster.",
  attributes: {
    ...FILES,
    chart: { type: CHART_FILES, description: "The files of a stack's chart." },
    digest: computed(text("Of the files' contents, wherever they lie.")),
  },
};
