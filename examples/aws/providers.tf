# terraform init installs the provider here. Terraform does nothing else.
terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}
