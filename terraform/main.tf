# Terraform tells a provider nothing of sensitive marks, so this module does.
#
# nonsensitive(sensitive(x)) clears the mark whether or not x had one.

locals {
  has_chart = nonsensitive(sensitive(var.chart != null))
  # With try() or lookup(), one unknown value would make every member unknown.
  chart = merge(
    { ref = null, repository = null, dependency_update = null, values_files = null, values = null, set = null, set_string = null },
    var.chart,
  )
  chart_values = nonsensitive(sensitive(local.chart.values == null)) ? [] : local.chart.values
  chart_set    = merge({}, local.chart.set, local.chart.set_string)
}

# Read during plan, so that a saved plan keeps it.
data "tfk8s_files" "this" {
  paths       = var.paths
  templates   = var.templates
  recursive   = var.recursive
  kustomize   = var.kustomize
  raw         = var.raw
  enable_helm = var.enable_helm
  chart       = local.has_chart ? { ref = local.chart.ref, repository = local.chart.repository, values_files = local.chart.values_files, dependency_update = local.chart.dependency_update } : null
}

resource "tfk8s_stack" "this" {
  name             = var.name
  namespace        = var.namespace
  create_namespace = var.create_namespace

  paths          = var.paths
  templates      = var.templates
  recursive      = var.recursive
  kustomize      = var.kustomize
  raw            = var.raw
  enable_helm    = var.enable_helm
  expect_digest  = data.tfk8s_files.this.digest
  manifests      = var.manifests
  show_manifests = [for i in range(nonsensitive(sensitive(length(var.manifests)))) : !issensitive(var.manifests[i])]

  chart               = var.chart
  set_sensitive       = var.set_sensitive
  repository_password = var.repository_password
  secrets             = var.secrets
  rerender            = var.rerender
  show_chart_values = concat(
    [for i in range(nonsensitive(sensitive(length(local.chart_values)))) : issensitive(local.chart_values[i]) ? "" : "values[${i}]"],
    [for key in nonsensitive(sensitive(keys(local.chart_set))) : issensitive(local.chart_set[key]) ? "" : key],
  )

  vars           = var.vars
  sensitive_vars = var.sensitive_vars
  # With a filtering `if`, one unknown value would make the whole list unknown.
  show_vars = [for name in nonsensitive(sensitive(keys(var.vars))) : issensitive(jsonencode(var.vars[name])) ? "" : name]

  read            = var.read
  sensitive_read  = var.sensitive_read
  wait            = var.wait
  timeout         = var.timeout
  strict          = var.strict
  adopt           = var.adopt
  take_over       = var.take_over
  replace         = var.replace
  allow_delete    = var.allow_delete
  assume_complete = var.assume_complete

  history             = var.history
  rollback_on_failure = var.rollback_on_failure
  no_hooks            = var.no_hooks

  # With none of these set, the provider block names the cluster.
  cluster = {
    host                   = var.host
    cluster_ca_certificate = var.cluster_ca_certificate
    tls_server_name        = var.tls_server_name
    insecure               = var.insecure
    proxy_url              = var.proxy_url
    token                  = var.token
    client_certificate     = var.client_certificate
    client_key             = var.client_key
    username               = var.username
    password               = var.password
    exec                   = var.exec
    config_path            = var.config_path
    config_context         = var.config_context
  }
}
