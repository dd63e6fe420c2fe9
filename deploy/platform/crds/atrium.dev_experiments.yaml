---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: experiments.atrium.dev
spec:
  group: atrium.dev
  names:
    categories:
    - atrium
    kind: Experiment
    listKind: ExperimentList
    plural: experiments
    singular: experiment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.stage
      name: Stage
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Experiment gives new versions a share of the traffic, and decides
          on the evidence.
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
            description: ExperimentSpec is the versions, and how to judge them.
            properties:
              deploymentPattern:
                description: |-
                  DeploymentPattern is progressive by default. blueGreen gives a candidate no
                  user's request until it has passed.
                enum:
                - progressive
                - fixedSplit
                - blueGreen
                type: string
              metrics:
                description: Metrics replaces the counts of the built-in router or
                  of the generated load.
                properties:
                  authorization:
                    description: Authorization holds the value of that header.
                    properties:
                      key:
                        minLength: 1
                        type: string
                      name:
                        description: LocalName names an object in the namespace of
                          what refers to it.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  format:
                    description: Format prometheus, the default, takes queries in
                      PromQL, and json in JSONPath.
                    enum:
                    - prometheus
                    - json
                    type: string
                  requests:
                    description: Requests is the query that counts them all.
                    type: string
                  url:
                    type: string
                required:
                - requests
                - url
                type: object
              objectives:
                description: Objectives are by default one, of at most 1% errors.
                items:
                  description: 'Objective limits the share of requests that are bad:
                    errors, or with slowerThan, slow ones.'
                  properties:
                    limit:
                      description: Limit is a percentage, such as 1%.
                      pattern: ^[0-9]{1,2}(\.[0-9]{1,6})?%$
                      type: string
                    name:
                      description: ShortName leaves room for what Atrium adds to it
                        in a host name or a label.
                      maxLength: 40
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    query:
                      description: Query counts the bad requests, if there are metrics.
                      type: string
                    slowerThan:
                      description: SlowerThan with a limit of 1% bounds the 99th percentile.
                      pattern: ^[0-9]{1,5}(ms|s|m)([0-9]{1,2}s)?$
                      type: string
                  required:
                  - limit
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              pace:
                description: Pace is an Experiment's steps and times.
                properties:
                  deadline:
                    description: Deadline is when it ends Inconclusive, not counting
                      any wait; 2h by default.
                    pattern: ^([0-9]{1,5}(ms|[hms])){1,3}$
                    type: string
                  drain:
                    description: Drain is how long a version's requests get to end
                      before its pods change; 10s by default.
                    pattern: ^([0-9]{1,5}(ms|[hms])){1,3}$
                    type: string
                  interval:
                    description: Interval is the time between looks at the evidence;
                      15s by default.
                    pattern: ^([0-9]{1,5}(ms|[hms])){1,3}$
                    type: string
                  maxWeight:
                    description: MaxWeight is the candidates' last weight together;
                      50 by default.
                    format: int32
                    maximum: 90
                    minimum: 1
                    type: integer
                  step:
                    description: Step is the first weight, and each rise, in percent;
                      10 by default.
                    format: int32
                    maximum: 90
                    minimum: 1
                    type: integer
                  stepTime:
                    description: StepTime is the least time at each weight; 1m by
                      default.
                    pattern: ^([0-9]{1,5}(ms|[hms])){1,3}$
                    type: string
                  warmUp:
                    description: WarmUp is a time at the start whose requests do not
                      count.
                    pattern: ^([0-9]{1,5}(ms|[hms])){1,3}$
                    type: string
                type: object
              reward:
                description: |-
                  Reward is what a candidate must have more of, per request, than the baseline.
                  Without metrics, each answer gives its own in the header Atrium-Reward.
                properties:
                  max:
                    description: Max is the most that one request can earn; 1 by default.
                    format: int64
                    minimum: 1
                    type: integer
                  query:
                    description: Query sums it, if there are metrics.
                    type: string
                type: object
              target:
                description: Target is what is released. A namespace's Experiments
                  on one target take turns.
                maxLength: 40
                pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                type: string
              tasks:
                description: Tasks run in order. After a crash, the one that was under
                  way runs again.
                properties:
                  finish:
                    description: Finish runs once the evidence is in.
                    items:
                      description: Task does exactly one thing.
                      properties:
                        approval:
                          description: Approval waits for `atrium release promote`.
                          type: object
                        http:
                          description: HTTP posts the Experiment's state as JSON.
                            Three failures fail the task.
                          properties:
                            authorization:
                              description: Authorization holds the value of that header.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                            url:
                              type: string
                            urlSecret:
                              description: URLSecret holds the URL instead.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          type: object
                        job:
                          description: Job is the spec of a Job that must succeed.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        load:
                          description: Load is generated requests. In a loop it lasts
                            as long as the Experiment runs.
                          properties:
                            body:
                              description: Body makes each request a POST.
                              maxLength: 65536
                              type: string
                            duration:
                              description: Duration is that of a start or finish task;
                                10s by default.
                              pattern: ^([0-9]{1,5}(ms|[hms])){1,3}$
                              type: string
                            headers:
                              additionalProperties:
                                type: string
                              type: object
                            path:
                              description: Path follows the origin, or each version's
                                URL.
                              pattern: ^/
                              type: string
                            perSecond:
                              description: PerSecond is 10 by default. Without a router,
                                each version gets that many.
                              format: int32
                              maximum: 1000
                              minimum: 1
                              type: integer
                            url:
                              description: URL is another router's address, to send
                                to instead.
                              type: string
                          type: object
                        promote:
                          description: Promote brings the baseline to the version
                            that won.
                          type: object
                        ready:
                          description: Ready waits for an object, for up to 10 minutes.
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                            name:
                              description: LocalName names an object in the namespace
                                of what refers to it.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          type: object
                        slack:
                          description: Slack posts its message to an incoming webhook,
                            and never fails.
                          properties:
                            authorization:
                              description: Authorization holds the value of that header.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                            url:
                              type: string
                            urlSecret:
                              description: URLSecret holds the URL instead.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          type: object
                        when:
                          description: When limits a finish task to "passed" or "failed".
                            Approval and promotion need a pass anyway.
                          enum:
                          - passed
                          - failed
                          type: string
                      type: object
                    maxItems: 16
                    type: array
                  loop:
                    description: Loop runs at each weight, and holds it until they
                      end. A rollback does not wait for them.
                    items:
                      description: Task does exactly one thing.
                      properties:
                        approval:
                          description: Approval waits for `atrium release promote`.
                          type: object
                        http:
                          description: HTTP posts the Experiment's state as JSON.
                            Three failures fail the task.
                          properties:
                            authorization:
                              description: Authorization holds the value of that header.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                            url:
                              type: string
                            urlSecret:
                              description: URLSecret holds the URL instead.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          type: object
                        job:
                          description: Job is the spec of a Job that must succeed.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        load:
                          description: Load is generated requests. In a loop it lasts
                            as long as the Experiment runs.
                          properties:
                            body:
                              description: Body makes each request a POST.
                              maxLength: 65536
                              type: string
                            duration:
                              description: Duration is that of a start or finish task;
                                10s by default.
                              pattern: ^([0-9]{1,5}(ms|[hms])){1,3}$
                              type: string
                            headers:
                              additionalProperties:
                                type: string
                              type: object
                            path:
                              description: Path follows the origin, or each version's
                                URL.
                              pattern: ^/
                              type: string
                            perSecond:
                              description: PerSecond is 10 by default. Without a router,
                                each version gets that many.
                              format: int32
                              maximum: 1000
                              minimum: 1
                              type: integer
                            url:
                              description: URL is another router's address, to send
                                to instead.
                              type: string
                          type: object
                        promote:
                          description: Promote brings the baseline to the version
                            that won.
                          type: object
                        ready:
                          description: Ready waits for an object, for up to 10 minutes.
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                            name:
                              description: LocalName names an object in the namespace
                                of what refers to it.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          type: object
                        slack:
                          description: Slack posts its message to an incoming webhook,
                            and never fails.
                          properties:
                            authorization:
                              description: Authorization holds the value of that header.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                            url:
                              type: string
                            urlSecret:
                              description: URLSecret holds the URL instead.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          type: object
                        when:
                          description: When limits a finish task to "passed" or "failed".
                            Approval and promotion need a pass anyway.
                          enum:
                          - passed
                          - failed
                          type: string
                      type: object
                    maxItems: 16
                    type: array
                  start:
                    description: Start runs once every version is ready, before any
                      traffic moves.
                    items:
                      description: Task does exactly one thing.
                      properties:
                        approval:
                          description: Approval waits for `atrium release promote`.
                          type: object
                        http:
                          description: HTTP posts the Experiment's state as JSON.
                            Three failures fail the task.
                          properties:
                            authorization:
                              description: Authorization holds the value of that header.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                            url:
                              type: string
                            urlSecret:
                              description: URLSecret holds the URL instead.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          type: object
                        job:
                          description: Job is the spec of a Job that must succeed.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        load:
                          description: Load is generated requests. In a loop it lasts
                            as long as the Experiment runs.
                          properties:
                            body:
                              description: Body makes each request a POST.
                              maxLength: 65536
                              type: string
                            duration:
                              description: Duration is that of a start or finish task;
                                10s by default.
                              pattern: ^([0-9]{1,5}(ms|[hms])){1,3}$
                              type: string
                            headers:
                              additionalProperties:
                                type: string
                              type: object
                            path:
                              description: Path follows the origin, or each version's
                                URL.
                              pattern: ^/
                              type: string
                            perSecond:
                              description: PerSecond is 10 by default. Without a router,
                                each version gets that many.
                              format: int32
                              maximum: 1000
                              minimum: 1
                              type: integer
                            url:
                              description: URL is another router's address, to send
                                to instead.
                              type: string
                          type: object
                        promote:
                          description: Promote brings the baseline to the version
                            that won.
                          type: object
                        ready:
                          description: Ready waits for an object, for up to 10 minutes.
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                            name:
                              description: LocalName names an object in the namespace
                                of what refers to it.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          type: object
                        slack:
                          description: Slack posts its message to an incoming webhook,
                            and never fails.
                          properties:
                            authorization:
                              description: Authorization holds the value of that header.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                            url:
                              type: string
                            urlSecret:
                              description: URLSecret holds the URL instead.
                              properties:
                                key:
                                  minLength: 1
                                  type: string
                                name:
                                  description: LocalName names an object in the namespace
                                    of what refers to it.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          type: object
                        when:
                          description: When limits a finish task to "passed" or "failed".
                            Approval and promotion need a pass anyway.
                          enum:
                          - passed
                          - failed
                          type: string
                      type: object
                    maxItems: 16
                    type: array
                type: object
              testingPattern:
                description: |-
                  TestingPattern is canary for two versions, ab and abn for two or more with a
                  reward, and conformance for one. By default it follows from those.
                enum:
                - canary
                - ab
                - abn
                - conformance
                type: string
              traffic:
                description: Traffic says what splits the requests.
                properties:
                  cookies:
                    description: Cookies reach the pods, by name. A final * matches
                      the rest.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                  headers:
                    description: Headers reach the pods, besides the standard ones.
                      Authorization does only if the origin is public.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                  match:
                    description: Match sends the requests with this header to the
                      first candidate, whatever its weight.
                    properties:
                      header:
                        minLength: 1
                        type: string
                      value:
                        minLength: 1
                        type: string
                    required:
                    - header
                    - value
                    type: object
                  name:
                    description: Name is that of the ReleaseRoute, HTTPRoute or VirtualService;
                      by default the target's.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  port:
                    description: Port is by default the first that a pod declares.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  public:
                    description: Public lets anyone in. Otherwise only those who may
                      view the tenant get in.
                    type: boolean
                  router:
                    enum:
                    - atrium
                    - gateway
                    - istio
                    - knative
                    - kserve
                    type: string
                  sticky:
                    description: Sticky keeps each user on one version, by their sign-in
                      or else by a cookie.
                    type: boolean
                required:
                - router
                type: object
              versions:
                description: Versions start with the baseline.
                items:
                  description: Version is an object in the cluster, a URL, or both.
                  properties:
                    copy:
                      description: |-
                        Copy names a copy of a Deployment to make and to test in its place, so that
                        the Deployment may change meanwhile.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    name:
                      maxLength: 63
                      minLength: 1
                      type: string
                    object:
                      description: Object must exist and be ready before the Experiment
                        starts.
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          description: LocalName names an object in the namespace
                            of what refers to it.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    url:
                      description: URL is where generated load goes, if there is no
                        built-in router.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
            required:
            - target
            - versions
            type: object
            x-kubernetes-validations:
            - message: an Experiment cannot be changed; make another
              rule: self == oldSelf
          status:
            description: ExperimentStatus is written by Atrium.
            properties:
              approval:
                description: Approval names the approval that it waits for.
                type: string
              endTime:
                format: date-time
                type: string
              message:
                description: 'Message is one sentence: what it waits for, or the verdict
                  and its reason.'
                type: string
              outcome:
                description: Outcome is an Experiment's verdict. The baseline serves
                  after each.
                type: string
              progress:
                description: Progress is the evidence and Atrium's place in the work,
                  in a form that is its own.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              stage:
                description: Stage is how far an Experiment has come.
                type: string
              startTime:
                description: StartTime is when the waiting ended.
                format: date-time
                type: string
              url:
                description: URL is that of the built-in router.
                type: string
              versions:
                items:
                  description: VersionStatus is one version's part in an Experiment.
                  properties:
                    backend:
                      description: Backend is what the router knows it as.
                      type: string
                    fingerprint:
                      description: Fingerprint identifies a version that is tested
                        without a copy.
                      type: string
                    image:
                      description: Image is that of its first container.
                      type: string
                    name:
                      type: string
                    requests:
                      description: Requests are those that have been counted.
                      format: int64
                      type: integer
                    weight:
                      description: Weight is its percentage of the traffic.
                      format: int32
                      type: integer
                  required:
                  - name
                  - requests
                  - weight
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              winner:
                description: Winner names a version.
                type: string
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
