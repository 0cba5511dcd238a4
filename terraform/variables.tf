# The stack

variable "name" {
  description = "The stack's name. It cannot change while the stack exists."
  type        = string
  nullable    = false
}

variable "namespace" {
  description = "The home namespace: it holds the inventory, and objects that name no namespace. It cannot change while the stack exists."
  type        = string
  default     = "default"
  nullable    = false
}

variable "create_namespace" {
  description = "Create the home namespace if it is missing."
  type        = bool
  default     = false
  nullable    = false
}

# The manifests

variable "paths" {
  description = "Files, folders or https URLs. Relative paths start at the root module."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "templates" {
  description = "Like paths, in Terraform's template language whatever their names end in."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "raw" {
  description = "Like paths, with nothing rendered."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "recursive" {
  description = "Read subfolders too."
  type        = bool
  default     = false
  nullable    = false
}

variable "kustomize" {
  description = "A kustomization, built by kustomize or kubectl."
  type        = string
  default     = null
}

variable "enable_helm" {
  description = "Let the kustomization run helm."
  type        = bool
  default     = false
  nullable    = false
}

# An object type would silently drop a misspelt key, so the provider checks the keys of chart and exec.
variable "chart" {
  description = "A Helm chart, with the keys that tfk8s_stack takes. Values that Terraform marks sensitive stay so."
  type        = any
  default     = null
}

variable "set_sensitive" {
  description = "Like chart.set, for values that are never shown."
  type        = map(string)
  default     = null
  sensitive   = true
}

variable "repository_password" {
  description = "The password of chart.repository_username. The default is TFK8S_CHART_PASSWORD."
  type        = string
  default     = null
  sensitive   = true
}

variable "manifests" {
  description = "YAML strings."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "vars" {
  description = "A map of values for $${var.NAME}. Those that Terraform marks sensitive stay so."
  type        = any
  default     = {}
  nullable    = false
}

variable "sensitive_vars" {
  description = "A map of values for $${var.NAME} that are never shown."
  type        = any
  default     = {}
  nullable    = false
  sensitive   = true
}

# The run

variable "read" {
  description = "Live values to return, as NAME = \"OBJECT:JSONPATH\"."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "sensitive_read" {
  description = "Like read, for values that must not be shown."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "wait" {
  description = "Wait until the objects are ready."
  type        = bool
  default     = true
  nullable    = false
}

variable "timeout" {
  description = "When a plan, an apply or a destroy gives up, as a duration or in seconds."
  type        = string
  default     = "5m"
  nullable    = false
}

variable "rollback_on_failure" {
  description = "If the apply fails, put back what it changed."
  type        = bool
  default     = false
  nullable    = false
}

variable "history" {
  description = "How many revisions to keep in the cluster, 0 for none. The default is 10."
  type        = number
  default     = null
}

variable "adopt" {
  description = "Manage existing objects that nobody owns."
  type        = bool
  default     = false
  nullable    = false
}

variable "take_over" {
  description = "Objects to take from their owners."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "replace" {
  description = "Objects to delete and create if the server refuses their update, and failed Jobs to run again."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "allow_delete" {
  description = "Objects or tokens: the deletions to allow that a guard holds back."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "secrets" {
  description = "\"keep\" or \"overwrite\": what to do where an upgrade of the chart would lose a generated secret."
  type        = string
  default     = null
}

variable "rerender" {
  description = "Any text. When it changes, the chart is upgraded although its other inputs are unchanged."
  type        = string
  default     = null
}

variable "no_hooks" {
  description = "Run no helm.sh/hook."
  type        = bool
  default     = null
}

variable "assume_complete" {
  description = "Jobs that removed themselves unseen, to count as completed."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "strict" {
  description = "Also remove the fields that people have added with kubectl."
  type        = bool
  default     = false
  nullable    = false
}

# The cluster, in the kubernetes provider's words. With none of these, the tfk8s provider block names it.

variable "host" {
  description = "The API server's URL."
  type        = string
  default     = null
}

variable "cluster_ca_certificate" {
  description = "The server's CA, as PEM or in base64."
  type        = string
  default     = null
}

variable "tls_server_name" {
  description = "The name in the server's certificate."
  type        = string
  default     = null
}

variable "insecure" {
  description = "Do not verify the server's certificate."
  type        = bool
  default     = null
}

variable "proxy_url" {
  description = "A proxy to reach the server through."
  type        = string
  default     = null
}

variable "token" {
  description = "A bearer token. Prefer exec to a token that expires."
  type        = string
  default     = null
  sensitive   = true
}

variable "client_certificate" {
  description = "A client certificate, as PEM or in base64."
  type        = string
  default     = null
}

variable "client_key" {
  description = "Its key."
  type        = string
  default     = null
  sensitive   = true
}

variable "username" {
  description = "For basic authentication."
  type        = string
  default     = null
}

variable "password" {
  description = "Its password."
  type        = string
  default     = null
  sensitive   = true
}

variable "exec" {
  description = "A credential plugin, as command, args, env and api_version. Plan, apply and destroy each get a fresh token from it."
  type        = any
  default     = null
}

variable "config_path" {
  description = "A kubeconfig file."
  type        = string
  default     = null
}

variable "config_context" {
  description = "Its context."
  type        = string
  default     = null
}
