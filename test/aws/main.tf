# The resources of examples/aws, for Terraform.
variable "ami" {}

resource "aws_vpc" "net" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = "net" }
}

resource "aws_subnet" "a" {
  vpc_id            = aws_vpc.net.id
  cidr_block        = "10.0.1.0/24"
  availability_zone = "us-east-1a"
  tags              = { Name = "a" }
}

resource "aws_subnet" "b" {
  vpc_id            = aws_vpc.net.id
  cidr_block        = "10.0.2.0/24"
  availability_zone = "us-east-1b"
  tags              = { Name = "b" }
}

resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.net.id
  tags   = { Name = "web" }
}

resource "aws_vpc_security_group_ingress_rule" "https" {
  security_group_id = aws_security_group.web.id
  cidr_ipv4         = aws_vpc.net.cidr_block
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}

resource "aws_vpc_security_group_egress_rule" "https" {
  security_group_id = aws_security_group.web.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "tcp"
  from_port         = aws_vpc_security_group_ingress_rule.https.from_port
  to_port           = aws_vpc_security_group_ingress_rule.https.to_port
}

resource "aws_s3_bucket" "assets" {
  bucket_prefix = "assets-"
  tags          = { Name = "assets" }
}

resource "aws_iam_role" "web" {
  name = "web"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "read-assets" {
  name = "read-assets"
  role = aws_iam_role.web.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "${aws_s3_bucket.assets.arn}/*" }]
  })
}

resource "aws_iam_instance_profile" "web" {
  name = "web"
  role = aws_iam_role.web.name
}

resource "aws_instance" "web" {
  ami                    = var.ami
  instance_type          = "t3.micro"
  subnet_id              = aws_subnet.a.id
  vpc_security_group_ids = [aws_security_group.web.id]
  iam_instance_profile   = aws_iam_instance_profile.web.name
  user_data              = <<-SCRIPT
    #!/bin/sh
    echo "Started at $(date) in ${aws_subnet.a.availability_zone}" > /etc/motd
  SCRIPT
  tags                   = { Name = "web" }

  lifecycle {
    ignore_changes = [tags["Owner"]]
  }
}
