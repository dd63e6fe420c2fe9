---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: blueprints.atrium.dev
spec:
  group: atrium.dev
  names:
    categories:
    - atrium
    kind: Blueprint
    listKind: BlueprintList
    plural: blueprints
    singular: blueprint
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Ready
      type: string
    - jsonPath: .status.appliedCommit
      name: Commit
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Blueprint keeps a folder of a Git repository applied to a cluster.
          Deleting it leaves what it applied.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: BlueprintSpec says what to apply, and where. Its Secrets
              are in atrium-system.
            properties:
              adopt:
                description: Adopt takes over objects that are in another inventory.
                type: boolean
              allowDeletion:
                description: 'AllowDeletion consents to deleting cloud resources,
                  namespaces, volumes and CRDs: each as KIND/NAME, or all.'
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              dependsOn:
                description: DependsOn names the Blueprints that must be ready first.
                items:
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              git:
                description: GitSource is a folder at a branch, a tag or a commit.
                properties:
                  path:
                    description: Path is a blueprint's folder, or a kpt or kustomize
                      package.
                    type: string
                  ref:
                    description: Ref is by default the repository's main branch.
                    type: string
                  secret:
                    description: Secret has the keys username and password.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  url:
                    description: URL is an HTTP or HTTPS one, or a path on the server's
                      machine.
                    maxLength: 2048
                    pattern: ^(https?://[^@/]+/|file:///|/)
                    type: string
                required:
                - url
                type: object
              interval:
                default: 1m
                description: Interval is the time between looks for a new commit and
                  for drift.
                pattern: ^([0-9]{1,5}(ms|[hms])){1,3}$
                type: string
              kubeconfig:
                description: Kubeconfig is another cluster's. It may name no program
                  and no file.
                properties:
                  key:
                    minLength: 1
                    type: string
                  name:
                    description: LocalName names an object in the namespace of what
                      refers to it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - key
                - name
                type: object
              suspend:
                description: Suspend leaves the cluster alone.
                type: boolean
            required:
            - git
            type: object
          status:
            description: BlueprintStatus is written by Atrium.
            properties:
              appliedCommit:
                description: AppliedCommit is the last one that was applied. Its drift
                  is repaired even while a newer one is refused.
                type: string
              conditions:
                description: Conditions holds Ready, whose reason is Applied, Progressing,
                  Refused, Failed, Waiting or Suspended.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastChange:
                description: LastChange is when Atrium last changed the cluster.
                format: date-time
                type: string
              objects:
                description: Objects counts those of that commit.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
