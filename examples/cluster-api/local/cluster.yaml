# A cluster to try the provider with, which needs no cloud: its servers are files in the bridge's folder.
# No kubelet starts, so the Machines become Provisioned and never Running. Remove a file in servers/ to lose a machine.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
  annotations:
    tfk8s.io/wait: condition=InfrastructureReady
spec:
  infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: BridgeCluster, name: demo }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: BridgeCluster
metadata:
  name: demo
spec:
  resources:
    network:
      type: local_file
      arguments:
        filename: $(cluster.name)/network
        content: 127.0.0.1
    balancer:
      type: local_file
      arguments:
        filename: $(cluster.name)/balancer
        content: listens on $(network.content)
  outputs:
    controlPlaneEndpoint: { host: $(network.content), port: 6443 }
    failureDomains:
      - { name: north, controlPlane: true, attributes: { rack: r1 } }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: BridgeMachineTemplate
metadata:
  name: demo-small
spec:
  template:
    spec:
      resources:
        server:
          type: local_sensitive_file
          arguments:
            filename: $(cluster.name)/servers/$(machine.name)
            content: $(machine.bootstrapData)
        member:
          type: local_file
          arguments:
            filename: $(cluster.name)/members/$(machine.name)
            content: $(server.filename) in $(failureDomain.rack), behind $(cluster.balancer.filename)
      outputs:
        providerID: local://$(server.filename)
        addresses:
          - { type: Hostname, address: $(machine.name) }
---
# A bootstrap provider would make this Secret.
apiVersion: v1
kind: Secret
metadata:
  name: demo-bootstrap
stringData:
  value: |
    #!/bin/sh
    echo "started at $(date)"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: demo-workers
  annotations:
    tfk8s.io/wait: none
spec:
  clusterName: demo
  replicas: 2
  selector:
    matchLabels: { pool: demo-workers }
  template:
    metadata:
      labels: { pool: demo-workers }
    spec:
      clusterName: demo
      failureDomain: north
      bootstrap: { dataSecretName: demo-bootstrap }
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: BridgeMachineTemplate, name: demo-small }
