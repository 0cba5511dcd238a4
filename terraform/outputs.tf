locals {
  reads       = nonsensitive(sensitive(merge(var.read, var.sensitive_read)))
  hidden      = nonsensitive(sensitive(keys(var.sensitive_read)))
  shown_reads = [for name, text in local.reads : name if !contains(local.hidden, name) && !can(regex("(?i)^secrets?\\.?/", text))]

  # A value whose object the plan leaves alone stays known, so that what uses it is not replaced.
  settled = jsondecode(data.external.plan.result.settled)
  values  = { for name, _ in local.reads : name => contains(keys(local.settled), name) ? local.settled[name] : data.external.read[0].result[name] }
}

output "values" {
  description = "What read asked for, except from Secrets."
  value       = { for name, value in local.values : name => value if contains(local.shown_reads, name) }
  depends_on  = [terraform_data.apply]
}

output "sensitive_values" {
  description = "What sensitive_read asked for, and what read asked for from Secrets, with their data decoded."
  value       = { for name, value in local.values : name => value if !contains(local.shown_reads, name) }
  sensitive   = true
  depends_on  = [terraform_data.apply]
}
