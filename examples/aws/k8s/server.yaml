apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsS3Bucket
metadata:
  name: assets
spec:
  deletionPolicy: Delete
  arguments:
    bucket_prefix: assets-
    tags: { Name: assets }
  outputs: [bucket, arn]
---
apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsIamRole
metadata:
  name: web
spec:
  deletionPolicy: Delete
  arguments:
    name: web
    assume_role_policy: |
      {
        "Version": "2012-10-17",
        "Statement": [{ "Effect": "Allow", "Action": "sts:AssumeRole", "Principal": { "Service": "ec2.amazonaws.com" } }]
      }
---
apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsIamRolePolicy
metadata:
  name: read-assets
spec:
  deletionPolicy: Delete
  references:
    role: { kind: AwsIamRole, name: web }
    bucket: { kind: AwsS3Bucket, name: assets }
  arguments:
    name: read-assets
    role: $(role.name)
    policy: |
      {
        "Version": "2012-10-17",
        "Statement": [{ "Effect": "Allow", "Action": "s3:GetObject", "Resource": "$(bucket.arn)/*" }]
      }
---
apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsIamInstanceProfile
metadata:
  name: web
spec:
  deletionPolicy: Delete
  references:
    role: { kind: AwsIamRole, name: web }
  arguments:
    name: web
    role: $(role.name)
---
apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsInstance
metadata:
  name: web
spec:
  deletionPolicy: Delete
  references:
    subnet: { kind: AwsSubnet, name: a }
    group: { kind: AwsSecurityGroup, name: web }
    profile: { kind: AwsIamInstanceProfile, name: web }
  arguments:
    ami: ${var.ami}
    instance_type: t3.micro
    subnet_id: $(subnet.id)
    vpc_security_group_ids: [$(group.id)]
    iam_instance_profile: $(profile.name)
    user_data: |
      #!/bin/sh
      echo "Started at $(date) in $(subnet.availability_zone)" > /etc/motd
    tags: { Name: web }
  # Something else may tag the instance with its owner.
  ignoreChanges: ['tags["Owner"]']
  outputs: [id, private_ip]
