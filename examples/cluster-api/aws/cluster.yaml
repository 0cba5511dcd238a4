# A cluster on AWS, in one zone. It takes two variables: zone, and ami for an image with kubeadm 1.34.
# The API server is open to the internet. Narrow the rule api_in before you use this.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: edge
spec:
  clusterNetwork:
    pods: { cidrBlocks: [192.168.0.0/16] }
  infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: BridgeCluster, name: edge }
  controlPlaneRef: { apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: edge }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: BridgeCluster
metadata:
  name: edge
spec:
  resources:
    vpc:
      type: aws_vpc
      arguments: { cidr_block: 10.0.0.0/16, enable_dns_hostnames: true, tags: { Name: $(cluster.name) } }
    subnet:
      type: aws_subnet
      arguments:
        vpc_id: $(vpc.id)
        cidr_block: 10.0.0.0/20
        availability_zone: ${var.zone}
        map_public_ip_on_launch: true
    gateway:
      type: aws_internet_gateway
      arguments: { vpc_id: $(vpc.id) }
    route:
      type: aws_route
      arguments:
        route_table_id: $(vpc.main_route_table_id)
        destination_cidr_block: 0.0.0.0/0
        gateway_id: $(gateway.id)
    nodes:
      type: aws_security_group
      arguments: { name: $(cluster.name)-nodes, vpc_id: $(vpc.id) }
    nodes_in:
      type: aws_vpc_security_group_ingress_rule
      arguments: { security_group_id: $(nodes.id), ip_protocol: "-1", cidr_ipv4: $(vpc.cidr_block) }
    nodes_out:
      type: aws_vpc_security_group_egress_rule
      arguments: { security_group_id: $(nodes.id), ip_protocol: "-1", cidr_ipv4: 0.0.0.0/0 }
    front:
      type: aws_security_group
      arguments: { name: $(cluster.name)-api, vpc_id: $(vpc.id) }
    api_in:
      type: aws_vpc_security_group_ingress_rule
      arguments:
        { security_group_id: $(front.id), ip_protocol: tcp, from_port: 6443, to_port: 6443, cidr_ipv4: 0.0.0.0/0 }
    api_out:
      type: aws_vpc_security_group_egress_rule
      arguments: { security_group_id: $(front.id), ip_protocol: "-1", cidr_ipv4: $(vpc.cidr_block) }
    lb:
      type: aws_lb
      dependsOn: [gateway]
      arguments:
        name: $(cluster.name)-api
        load_balancer_type: network
        subnets: [$(subnet.id)]
        security_groups: [$(front.id)]
    api:
      type: aws_lb_target_group
      # With the client's address kept, a control plane machine could not reach itself through the load balancer.
      arguments:
        { name: $(cluster.name)-api, vpc_id: $(vpc.id), port: 6443, protocol: TCP, preserve_client_ip: "false" }
    listener:
      type: aws_lb_listener
      arguments:
        load_balancer_arn: $(lb.arn)
        port: $(api.port)
        protocol: TCP
        default_action: [{ type: forward, target_group_arn: $(api.arn) }]
  outputs:
    controlPlaneEndpoint: { host: $(lb.dns_name), port: $(listener.port) }
    failureDomains:
      - { name: $(subnet.availability_zone), controlPlane: true, attributes: { subnet: $(subnet.id) } }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: BridgeMachineTemplate
metadata:
  name: edge-control-plane-1
spec:
  template:
    spec:
      resources:
        server:
          type: aws_instance
          arguments:
            ami: ${var.ami}
            instance_type: t3.large
            subnet_id: $(failureDomain.subnet)
            vpc_security_group_ids: [$(cluster.nodes.id)]
            user_data_base64: $(machine.bootstrapDataGzipBase64)
            # Pods are one hop further away, so they cannot read the user data, which holds keys.
            metadata_options: [{ http_tokens: required, http_put_response_hop_limit: 1 }]
            tags: { Name: $(machine.name) }
        member:
          type: aws_lb_target_group_attachment
          arguments: { target_group_arn: $(cluster.api.arn), target_id: $(server.id) }
      outputs:
        providerID: aws:///$(server.availability_zone)/$(server.id)
        addresses:
          - { type: InternalIP, address: $(server.private_ip) }
          - { type: ExternalIP, address: $(server.public_ip) }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: BridgeMachineTemplate
metadata:
  name: edge-workers-1
spec:
  template:
    spec:
      resources:
        server:
          type: aws_instance
          arguments:
            ami: ${var.ami}
            instance_type: t3.large
            subnet_id: $(failureDomain.subnet)
            vpc_security_group_ids: [$(cluster.nodes.id)]
            user_data_base64: $(machine.bootstrapDataGzipBase64)
            # Pods are one hop further away, so they cannot read the user data, which holds keys.
            metadata_options: [{ http_tokens: required, http_put_response_hop_limit: 1 }]
            tags: { Name: $(machine.name) }
      outputs:
        providerID: aws:///$(server.availability_zone)/$(server.id)
        addresses:
          - { type: InternalIP, address: $(server.private_ip) }
          - { type: ExternalIP, address: $(server.public_ip) }
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: edge
spec:
  replicas: 1
  version: v1.34.3
  machineTemplate:
    spec:
      infrastructureRef:
        { apiGroup: infrastructure.cluster.x-k8s.io, kind: BridgeMachineTemplate, name: edge-control-plane-1 }
  kubeadmConfigSpec:
    initConfiguration:
      nodeRegistration: &node # cloud-init fills this in. It must equal the machine's providerID.
        kubeletExtraArgs: [{ name: provider-id, value: "aws:///{{ v1.availability_zone }}/{{ v1.instance_id }}" }]
    joinConfiguration:
      nodeRegistration: *node
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: edge-workers-1
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: [{ name: provider-id, value: "aws:///{{ v1.availability_zone }}/{{ v1.instance_id }}" }]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: edge-workers
spec:
  clusterName: edge
  replicas: 2
  selector:
    matchLabels: { pool: edge-workers }
  template:
    metadata:
      labels: { pool: edge-workers }
    spec:
      clusterName: edge
      version: v1.34.3
      failureDomain: ${var.zone}
      bootstrap:
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: edge-workers-1 }
      infrastructureRef:
        { apiGroup: infrastructure.cluster.x-k8s.io, kind: BridgeMachineTemplate, name: edge-workers-1 }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: edge
spec:
  clusterName: edge
  selector:
    matchLabels: { cluster.x-k8s.io/cluster-name: edge }
  checks:
    unhealthyNodeConditions:
      - { type: Ready, status: Unknown, timeoutSeconds: 300 }
    # The condition is also False while a machine is being created, so allow more time than that takes.
    unhealthyMachineConditions:
      - { type: InfrastructureReady, status: "False", timeoutSeconds: 600 }
