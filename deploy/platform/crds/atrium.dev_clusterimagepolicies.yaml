---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterimagepolicies.atrium.dev
spec:
  group: atrium.dev
  names:
    categories:
    - atrium
    kind: ClusterImagePolicy
    listKind: ClusterImagePolicyList
    plural: clusterimagepolicies
    singular: clusterimagepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.role
      name: Role
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterImagePolicy is the operator's policy for all tenants. Its Secrets are
          in the namespace atrium-system.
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
            description: ClusterImagePolicySpec is a policy, and whom it binds.
            properties:
              exempt:
                description: |-
                  Exempt images pass every policy, tenants' own too, and cost no registry
                  call. A policy that has these and no rules does nothing else.
                items:
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              mode:
                default: enforce
                description: Mode warn admits what enforce would refuse, with a warning.
                enum:
                - enforce
                - warn
                type: string
              pinDigests:
                default: true
                description: PinDigests adds the verified digest to a pod's image,
                  after its tag.
                type: boolean
              registrySecrets:
                description: RegistrySecrets name pull secrets to use besides the
                  pod's own.
                items:
                  description: LocalName names an object in the namespace of what
                    refers to it.
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
              role:
                default: floor
                description: |-
                  Role is floor, which no tenant can lower, or default, which binds only
                  tenants that have no ImagePolicy.
                enum:
                - floor
                - default
                type: string
              rules:
                items:
                  description: ImageRule is what some images must have. With no signers,
                    it allows them.
                  properties:
                    attestations:
                      items:
                        description: AttestationRule demands a signed in-toto attestation,
                          and judges what it says.
                        properties:
                          expression:
                            description: Expression is CEL over predicate and now,
                              and must be true.
                            maxLength: 8192
                            type: string
                          message:
                            description: Message is shown when the expression is false.
                            maxLength: 1024
                            type: string
                          name:
                            maxLength: 63
                            minLength: 1
                            type: string
                          predicateType:
                            description: PredicateType may be left out with sbom,
                              vulnerabilities or provenance.
                            type: string
                          provenance:
                            description: Provenance judges SLSA provenance.
                            properties:
                              builders:
                                description: Builders are the IDs that are allowed;
                                  by default, any.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                              sources:
                                description: Sources are the repositories' URLs that
                                  are allowed; by default, any.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                          sbom:
                            description: SBOM judges every SPDX and CycloneDX document.
                            properties:
                              bannedLicenses:
                                description: |-
                                  BannedLicenses are SPDX identifiers. GPL-3.0 covers its -only and -or-later,
                                  and a package is refused even if it offers another licence too.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                              bannedPackages:
                                items:
                                  description: BannedPackage is one version of a package,
                                    or all.
                                  properties:
                                    name:
                                      type: string
                                    version:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                          schema:
                            description: Schema is a JSON schema that the predicate
                              must fit.
                            properties:
                              inline:
                                maxLength: 262144
                                type: string
                              secret:
                                description: SecretKey is one value of a Secret, in
                                  the namespace of what refers to it.
                                properties:
                                  key:
                                    minLength: 1
                                    type: string
                                  name:
                                    description: LocalName names an object in the
                                      namespace of what refers to it.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: give either inline or secret
                              rule: has(self.inline) != has(self.secret)
                          signers:
                            description: Signers are those of the rule's who may attest
                              this; by default, any.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: set
                          vulnerabilities:
                            description: Vulnerabilities judges the newest SARIF report.
                            properties:
                              bannedIDs:
                                description: BannedIDs are names such as CVE-2021-44228.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                              bannedSeverities:
                                items:
                                  enum:
                                  - low
                                  - medium
                                  - high
                                  - critical
                                  type: string
                                type: array
                                x-kubernetes-list-type: set
                              maxAge:
                                description: MaxAge is how old the scan may be.
                                pattern: ^([0-9]{1,5}[hms]){1,3}$
                                type: string
                            type: object
                        required:
                        - name
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    images:
                      description: |-
                        Images are patterns of repositories, in which * stays within one part of
                        the name and ** does not. One may end in @sha256:DIGEST, and none in a tag.
                      items:
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      maxLength: 63
                      minLength: 1
                      type: string
                    signers:
                      items:
                        description: Signer is someone whose signature counts.
                        properties:
                          key:
                            description: Key is a cosign public key, as PEM.
                            properties:
                              inline:
                                maxLength: 262144
                                type: string
                              secret:
                                description: SecretKey is one value of a Secret, in
                                  the namespace of what refers to it.
                                properties:
                                  key:
                                    minLength: 1
                                    type: string
                                  name:
                                    description: LocalName names an object in the
                                      namespace of what refers to it.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: give either inline or secret
                              rule: has(self.inline) != has(self.secret)
                          keyless:
                            description: |-
                              KeylessSigner is an identity in a Sigstore certificate. A pattern is a regular
                              expression that must match the whole value.
                            properties:
                              identity:
                                type: string
                              identityPattern:
                                type: string
                              issuer:
                                type: string
                              issuerPattern:
                                type: string
                            type: object
                          name:
                            maxLength: 63
                            minLength: 1
                            type: string
                          notation:
                            description: NotationSigner is whoever some authorities
                              have certified.
                            properties:
                              certificates:
                                description: Certificates are the authorities, as
                                  PEM.
                                properties:
                                  inline:
                                    maxLength: 262144
                                    type: string
                                  secret:
                                    description: SecretKey is one value of a Secret,
                                      in the namespace of what refers to it.
                                    properties:
                                      key:
                                        minLength: 1
                                        type: string
                                      name:
                                        description: LocalName names an object in
                                          the namespace of what refers to it.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                                x-kubernetes-validations:
                                - message: give either inline or secret
                                  rule: has(self.inline) != has(self.secret)
                              subjects:
                                description: Subjects narrow that to some names, such
                                  as "C=US, ST=WA, O=Example".
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - certificates
                            type: object
                          trustedRoot:
                            description: |-
                              TrustedRoot is a Sigstore trusted_root.json, which keyless needs. A
                              signature must be in each kind of log that it lists.
                            properties:
                              inline:
                                maxLength: 262144
                                type: string
                              secret:
                                description: SecretKey is one value of a Secret, in
                                  the namespace of what refers to it.
                                properties:
                                  key:
                                    minLength: 1
                                    type: string
                                  name:
                                    description: LocalName names an object in the
                                      namespace of what refers to it.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: give either inline or secret
                              rule: has(self.inline) != has(self.secret)
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: give one of key, keyless and notation
                          rule: '[has(self.key), has(self.keyless), has(self.notation)].exists_one(given,
                            given)'
                      maxItems: 16
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    threshold:
                      description: |-
                        Threshold is how many different signers must have signed the image. It is
                        1 by default, and 0 asks only for the attestations.
                      format: int32
                      minimum: 0
                      type: integer
                  required:
                  - images
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              tenants:
                description: Tenants are those that it applies to. If there are none,
                  it applies to all.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              unmatched:
                default: deny
                description: Unmatched is what becomes of an image that no rule of
                  this policy matches.
                enum:
                - allow
                - deny
                type: string
            type: object
          status:
            description: ImagePolicyStatus is written by Atrium.
            properties:
              conditions:
                description: |-
                  Conditions holds Ready, which is false if the policy cannot be loaded and so
                  denies its images, and Pinned.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
