apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsVpc
metadata:
  name: net
spec:
  deletionPolicy: Delete
  arguments:
    cidr_block: 10.0.0.0/16
    tags: { Name: net }
  outputs: [id]
---
apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsSubnet
metadata:
  name: a
spec:
  deletionPolicy: Delete
  references:
    vpc: { kind: AwsVpc, name: net }
  arguments:
    vpc_id: $(vpc.id)
    cidr_block: 10.0.1.0/24
    availability_zone: us-east-1a
    tags: { Name: a }
---
apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsSubnet
metadata:
  name: b
spec:
  deletionPolicy: Delete
  references:
    vpc: { kind: AwsVpc, name: net }
  arguments:
    vpc_id: $(vpc.id)
    cidr_block: 10.0.2.0/24
    availability_zone: us-east-1b
    tags: { Name: b }
---
apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsSecurityGroup
metadata:
  name: web
spec:
  deletionPolicy: Delete
  references:
    vpc: { kind: AwsVpc, name: net }
  arguments:
    name: web
    vpc_id: $(vpc.id)
    tags: { Name: web }
---
apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsVpcSecurityGroupIngressRule
metadata:
  name: https
spec:
  deletionPolicy: Delete
  references:
    group: { kind: AwsSecurityGroup, name: web }
    vpc: { kind: AwsVpc, name: net }
  arguments:
    security_group_id: $(group.id)
    cidr_ipv4: $(vpc.cidr_block)
    ip_protocol: tcp
    from_port: 443
    to_port: 443
---
apiVersion: aws.tfk8s.io/v1alpha1
kind: AwsVpcSecurityGroupEgressRule
metadata:
  name: https
spec:
  deletionPolicy: Delete
  references:
    group: { kind: AwsSecurityGroup, name: web }
    ingress: { kind: AwsVpcSecurityGroupIngressRule, name: https }
  arguments:
    security_group_id: $(group.id)
    cidr_ipv4: 0.0.0.0/0
    ip_protocol: tcp
  # A number cannot be written as $(...) among the arguments.
  argumentsFromReferences:
    from_port: $(ingress.from_port)
    to_port: $(ingress.to_port)
