# docs/terraform.md explains how these blocks work together.
#
# nonsensitive(sensitive(x)) clears the mark whether or not x had one. Provisioners need that, since Terraform hides
# their progress when their settings hold anything sensitive. It never prints their environment.

locals {
  # Of the requests below and of what terraform_data.stack stores.
  format  = 1
  program = concat(var.command, ["terraform"])
  stack   = nonsensitive(sensitive({ name = var.name, namespace = var.namespace }))

  connection = sensitive(jsonencode({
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
  }))

  files = { paths = var.paths, templates = var.templates, recursive = var.recursive, kustomize = var.kustomize }

  all_vars = merge(var.vars, var.sensitive_vars)

  request = sensitive(jsonencode(merge(local.stack, local.files, {
    create_namespace = var.create_namespace
    manifests        = var.manifests
    vars             = var.vars
    sensitive_vars   = var.sensitive_vars
    read             = local.reads
    shown_reads      = local.shown_reads
    wait             = var.wait
    timeout          = var.timeout
    adopt            = var.adopt
    take_over        = var.take_over
    replace          = var.replace
    allow_delete     = var.allow_delete

    # JSON carries no marks, so what Terraform holds sensitive is listed.
    marked_vars      = [for name in nonsensitive(sensitive(keys(var.vars))) : name if issensitive(jsonencode(var.vars[name]))]
    marked_manifests = [for i in range(nonsensitive(sensitive(length(var.manifests)))) : "manifests[${i}]" if issensitive(var.manifests[i])]

    # Nor does it tell a set from a list, and a loop over a set has other keys.
    is_set = { for name in nonsensitive(sensitive(keys(local.all_vars))) : name => can(setunion(local.all_vars[name])) && !can(concat(local.all_vars[name])) }
  })))

  query = { format = local.format, request = local.request, connection = local.connection }
}

# Needs no cluster, so it is read during plan even when the cluster does not exist yet.
data "external" "files" {
  program = concat(local.program, ["digest"])
  query   = { format = local.format, request = sensitive(jsonencode(local.files)) }
}

# Only reads. If it referred to a resource here, Terraform would put it off until apply.
data "external" "plan" {
  program = concat(local.program, ["plan"])
  query   = local.query
}

# A destroy provisioner sees only its own resource, and Terraform prints whatever can be updated in that resource,
# sensitive or not. So the credentials get there encrypted, with a key that never changes and is never printed.
resource "terraform_data" "key" {
  triggers_replace = sensitive(uuid())

  lifecycle {
    ignore_changes = [triggers_replace]
  }
}

data "external" "seal" {
  program = concat(local.program, ["seal"])
  query   = { format = local.format, connection = local.connection, key = sensitive(terraform_data.key.triggers_replace) }
}

# Stands for the stack: destroying it deletes the objects. No change of input replaces it, and with no provisioner
# at creation it is never tainted.
resource "terraform_data" "stack" {
  input = {
    format     = local.format
    program    = local.program
    timeout    = var.timeout
    connection = data.external.seal.result.connection
  }

  # Fixed at creation. The token is here for when it is too short-lived to be sealed.
  triggers_replace = merge(local.stack, {
    # This reference also has the stack destroyed before whatever its inputs come from.
    predecessor = data.external.plan.result.owner
    secrets     = sensitive(jsonencode({ key = terraform_data.key.triggers_replace, host = var.host, token = var.token }))
  })

  lifecycle {
    ignore_changes = [triggers_replace]

    postcondition {
      condition     = self.triggers_replace.name == local.stack.name && self.triggers_replace.namespace == local.stack.namespace
      error_message = "The stack is ${self.triggers_replace.name} in namespace ${self.triggers_replace.namespace}, and its name and namespace cannot change. Set them back. Or, to delete all its objects and create them anew, run destroy with -target on this module, and then apply."
    }

    # Otherwise a new count, key or label would delete every object under the old address and create it again.
    postcondition {
      condition     = var.adopt || self.triggers_replace.predecessor == "" || self.triggers_replace.predecessor != data.external.plan.result.owner
      error_message = "The stack ${local.stack.name} in namespace ${local.stack.namespace} was applied from another module address, workspace or state. If this module's label, count or for_each key has changed, add a moved block. If it is another stack, give it another name. To take it from a state that no longer holds it, as after an apply that ended with this error, set adopt = true."
    }
  }

  provisioner "local-exec" {
    when        = destroy
    interpreter = self.input.program
    command     = "destroy"
    quiet       = true
    environment = {
      TFK8S_MODULE_FORMAT  = self.input.format
      TFK8S_MODULE_REQUEST = jsonencode({ name = self.triggers_replace.name, namespace = self.triggers_replace.namespace, timeout = self.input.timeout })
      TFK8S_MODULE_SEALED  = self.input.connection
      TFK8S_MODULE_SECRETS = nonsensitive(sensitive(self.triggers_replace.secrets))
      TFK8S_MODULE_OWNER   = self.id
    }
  }
}

# Stands for one run of apply. It has no destroy provisioner, so replacing it deletes nothing.
resource "terraform_data" "apply" {
  # One line for each object, so that Terraform's diff of this map is the list of changes.
  triggers_replace = merge(jsondecode(data.external.plan.result.marks), { "(owner)" = terraform_data.stack.id })

  lifecycle {
    # Here and not in the data sources, whose errors would block a destroy too.
    precondition {
      condition     = data.external.plan.result.ok == "true" && data.external.files.result.ok == "true"
      error_message = coalesce(data.external.plan.result.error, data.external.files.result.error, "none")
    }
  }

  provisioner "local-exec" {
    interpreter = local.program
    command     = "apply"
    quiet       = true
    environment = merge(
      { for name, value in local.query : "TFK8S_MODULE_${upper(name)}" => nonsensitive(sensitive(value)) },
      # In pieces, since one environment string holds only 128 KiB.
      { for i, piece in split(" ", data.external.plan.result.handover) : "TFK8S_MODULE_HANDOVER_${i}" => piece },
      { TFK8S_MODULE_DIGEST = data.external.files.result.digest, TFK8S_MODULE_OWNER = terraform_data.stack.id },
    )
  }
}

# Only reads, and is put off until after the apply whenever one is pending.
data "external" "read" {
  count      = length(local.reads) > 0 ? 1 : 0
  program    = concat(local.program, ["read"])
  query      = local.query
  depends_on = [terraform_data.apply]
}
