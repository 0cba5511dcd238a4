# What the bridge of 0.2.0 left in a cluster. Descriptions are cut from the CRD, and `record` is a Secret's key, unpacked.
# Later releases must carry on from this, so it never changes.
crd:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      bridge.tfk8s.io/type: random_uuid4
    name: randomuuid4s.random.tfk8s.io
  spec:
    conversion:
      strategy: None
    group: random.tfk8s.io
    names:
      categories:
        - bridged
      kind: RandomUuid4
      listKind: RandomUuid4List
      plural: randomuuid4s
      singular: randomuuid4
    scope: Namespaced
    versions:
      - additionalPrinterColumns:
          - jsonPath: .status.conditions[?(@.type=="Ready")].status
            name: Ready
            type: string
          - jsonPath: .status.conditions[?(@.type=="Ready")].reason
            name: Reason
            type: string
          - jsonPath: .status.conditions[?(@.type=="Ready")].message
            name: Message
            priority: 1
            type: string
          - jsonPath: .metadata.creationTimestamp
            name: Age
            type: date
        name: v1alpha1
        schema:
          openAPIV3Schema:
            properties:
              {
                spec:
                  {
                    properties:
                      {
                        arguments:
                          {
                            properties: { keepers: { additionalProperties: { type: string }, type: object } },
                            type: object,
                          },
                        argumentsFrom:
                          {
                            items:
                              {
                                properties:
                                  {
                                    path: { type: string },
                                    secretKeyRef:
                                      {
                                        properties:
                                          {
                                            key: { type: string },
                                            name:
                                              {
                                                maxLength: 253,
                                                pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$',
                                                type: string,
                                              },
                                          },
                                        required: [name, key],
                                        type: object,
                                      },
                                  },
                                required: [path, secretKeyRef],
                                type: object,
                              },
                            type: array,
                          },
                        consent: { type: string },
                        deletionPolicy: { enum: [Keep, Delete], type: string },
                        importId: { type: string },
                        writeSecret:
                          {
                            maxLength: 253,
                            pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$',
                            type: string,
                          },
                      },
                    type: object,
                  },
                status:
                  {
                    properties:
                      {
                        conditions:
                          {
                            items:
                              {
                                properties:
                                  {
                                    lastTransitionTime: { type: string },
                                    message: { type: string },
                                    observedGeneration: { type: integer },
                                    reason: { type: string },
                                    status: { type: string },
                                    type: { type: string },
                                  },
                                type: object,
                              },
                            type: array,
                          },
                        observedGeneration: { type: integer },
                        observedSecrets: { additionalProperties: { type: string }, type: object },
                        record: { properties: { secret: { type: string }, uid: { type: string } }, type: object },
                        writtenSecret: { type: string },
                      },
                    type: object,
                  },
              }
            type: object
        served: true
        storage: true
        subresources:
          status: {}
objects:
  - apiVersion: v1
    data:
      value: bWFkZS11cC1Uejkx
    kind: Secret
    metadata:
      name: input
      uid: 00250fd9-2d69-45d5-8e9d-dd654619689c
    type: Opaque
  - apiVersion: v1
    data:
      id: ZTVlMjkzZTUtY2Y1Yi00ODM1LThmNmItMjI2OGExZThlZDFm
      keepers: eyJhIjoiJChkYXRlKSIsImIiOiJtYWRlLXVwLVR6OTEifQ==
      result: ZTVlMjkzZTUtY2Y1Yi00ODM1LThmNmItMjI2OGExZThlZDFm
    kind: Secret
    metadata:
      name: ready
      ownerReferences:
        - apiVersion: random.tfk8s.io/v1alpha1
          controller: true
          kind: RandomUuid4
          name: ready
          uid: b11387e7-e715-4ce2-a3ee-fabe064e7209
      uid: 3b3488d4-1c07-4236-b834-a25e58e00eab
    type: Opaque
  - apiVersion: random.tfk8s.io/v1alpha1
    kind: RandomUuid4
    metadata:
      finalizers:
        - tfk8s.io/bridge
      generation: 1
      name: ready
      uid: b11387e7-e715-4ce2-a3ee-fabe064e7209
    spec:
      arguments:
        keepers:
          a: $(date)
      argumentsFrom:
        - path: keepers.b
          secretKeyRef:
            key: value
            name: input
      deletionPolicy: Delete
      writeSecret: ready
    status:
      conditions:
        - lastTransitionTime: "2027-01-02T12:35:00Z"
          message: The real resource matches the arguments.
          observedGeneration: 1
          reason: UpToDate
          status: "True"
          type: Ready
      observedGeneration: 1
      observedSecrets:
        input: "3712"
      record:
        secret: old-state/randomuuid4.old-objects.ready.232846b3bf73d628
        uid: 8a59c2c8-bba7-45bf-a5ed-eb253f153bdf
      writtenSecret: ready
  - apiVersion: random.tfk8s.io/v1alpha1
    kind: RandomUuid4
    metadata:
      generation: 2
      name: stalled
      uid: 0dc9c07e-3f87-4d2a-b498-82afe63560e8
    spec:
      arguments:
        keepers:
          a: "2"
    status:
      conditions:
        - lastTransitionTime: "2027-01-02T12:35:00Z"
          message: |-
            The provider cannot change keepers in place.
            Undo the change. Or, to destroy the real resource, with all its data, and create it again, set spec.consent to ok-2817d6b475adf463.
          observedGeneration: 2
          reason: ReplacementNeeded
          status: "False"
          type: Ready
        - lastTransitionTime: "2027-01-02T12:35:00Z"
          message: |-
            The provider cannot change keepers in place.
            Undo the change. Or, to destroy the real resource, with all its data, and create it again, set spec.consent to ok-2817d6b475adf463.
          observedGeneration: 2
          reason: ReplacementNeeded
          status: "True"
          type: Stalled
      observedGeneration: 2
      record:
        secret: old-state/randomuuid4.old-objects.stalled.181e815415d5ee54
        uid: a25e323a-a36c-4322-a752-4c3d056e81d2
records:
  - apiVersion: v1
    kind: Secret
    metadata:
      annotations:
        tfk8s.io/bridge-object: RandomUuid4/ready
      labels:
        tfk8s.io/bridge-namespace: old-objects
      name: randomuuid4.old-objects.ready.232846b3bf73d628
      uid: 8a59c2c8-bba7-45bf-a5ed-eb253f153bdf
    type: tfk8s.io/bridge-record
    record: '{"nonce":"cc06a0a3b9cdd8c826ed0f607793c823","instance":{"schemaVersion":0,"attributes":"{\"id\":\"e5e293e5-cf5b-4835-8f6b-2268a1e8ed1f\",\"keepers\":{\"a\":\"$(date)\",\"b\":\"made-up-Tz91\"},\"result\":\"e5e293e5-cf5b-4835-8f6b-2268a1e8ed1f\"}"},"settled":{"uid":"b11387e7-e715-4ce2-a3ee-fabe064e7209","generation":1,"arguments":"6e413f20ac5c6c98"},"format":1,"type":"random_uuid4"}'
  - apiVersion: v1
    kind: Secret
    metadata:
      annotations:
        tfk8s.io/bridge-object: RandomUuid4/stalled
      labels:
        tfk8s.io/bridge-namespace: old-objects
      name: randomuuid4.old-objects.stalled.181e815415d5ee54
      uid: a25e323a-a36c-4322-a752-4c3d056e81d2
    type: tfk8s.io/bridge-record
    record: '{"nonce":"93dc14668de7ec1b80158f81019ded84","instance":{"schemaVersion":0,"attributes":"{\"id\":\"5b63335a-e419-4dad-86ec-6b61884111b6\",\"keepers\":{\"a\":\"1\"},\"result\":\"5b63335a-e419-4dad-86ec-6b61884111b6\"}"},"settled":{"uid":"0dc9c07e-3f87-4d2a-b498-82afe63560e8","generation":1,"arguments":"b7b8719cc6f242fb"},"format":1,"type":"random_uuid4"}'
lease:
  apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: tfk8s-bridge.random.old-objects
  spec:
    acquireTime: "2027-01-02T12:34:59.783000Z"
    holderIdentity: process 25574 on old-pod (665046b2)
    leaseDurationSeconds: 15
    renewTime: "2027-01-02T12:34:59.783000Z"
