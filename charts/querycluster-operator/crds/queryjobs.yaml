# Generated from crds/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queryjobs.querycluster.dev
spec:
  group: querycluster.dev
  names:
    categories:
    - querycluster
    kind: QueryJob
    plural: queryjobs
    shortNames:
    - qjob
    singular: queryjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.rows
      name: Rows
      type: integer
    - jsonPath: .status.duration
      name: Duration
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: SQL that runs once on a QueryCluster.
        properties:
          spec:
            description: SQL that runs once on a QueryCluster. Only `cancel` can be changed afterwards.
            properties:
              cancel:
                description: Set to true to stop the job.
                type: boolean
              cluster:
                description: The QueryCluster, in this namespace, that runs the SQL. The job waits for it.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              parameters:
                description: "Text, numbers or true/false, bound as values: $name in an expression, ${name} in a COPY target."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              previewRows:
                description: >-
                  How many rows of the last statement to show in status.preview, as far as 4 kB
                  go. Default 0.
                format: int32
                maximum: 100.0
                minimum: 0.0
                nullable: true
                type: integer
              profile:
                description: "One of the cluster's profiles. Absent: the user's first."
                maxLength: 253
                nullable: true
                type: string
              retries:
                description: >-
                  How many more times to run the SQL after a failure, even one whose outcome is
                  unknown. Default 0.
                format: int32
                maximum: 100.0
                minimum: 0.0
                nullable: true
                type: integer
              session:
                description: The job's layer, merged after the platform's, the cluster's and the profile's.
                properties:
                  extensions:
                    description: "Extensions to activate, after those of earlier layers. Built in: guardrails, json, spark, trino."
                    items:
                      type: string
                    type: array
                  forwardHeaders:
                    description: Names of client headers that pass through to workers. No others do.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: a header name has only letters, digits, '-', '_' and '.'
                      rule: self.all(name, name.matches('^[-_.A-Za-z0-9]+$'))
                    - message: "these header names are reserved: grpc-*, x-qc-*, x-datafusion-distributed-config-*, distributed.*, querycluster.*, authorization, connection, content-encoding, content-length, content-type, cookie, host, keep-alive, proxy-authorization, proxy-connection, set-cookie, te, transfer-encoding, upgrade, user-agent"
                      rule: >-
                        self.all(name,
                        !name.matches('(?i)^(authorization|connection|content-encoding|content-length|content-type|cookie|host|keep-alive|proxy-authorization|proxy-connection|set-cookie|te|transfer-encoding|upgrade|user-agent|grpc-.*|x-qc-.*|x-datafusion-distributed-config-.*|distributed[.].*|querycluster[.].*)$'))
                  headers:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    description: >-
                      Fixed headers, sent to workers on every call. Names ignore case. A later layer
                      wins.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a header name has only letters, digits, '-', '_' and '.'
                      rule: self.all(name, name.matches('^[-_.A-Za-z0-9]+$'))
                    - message: "these header names are reserved: grpc-*, x-qc-*, x-datafusion-distributed-config-*, distributed.*, querycluster.*, authorization, connection, content-encoding, content-length, content-type, cookie, host, keep-alive, proxy-authorization, proxy-connection, set-cookie, te, transfer-encoding, upgrade, user-agent"
                      rule: >-
                        self.all(name,
                        !name.matches('(?i)^(authorization|connection|content-encoding|content-length|content-type|cookie|host|keep-alive|proxy-authorization|proxy-connection|set-cookie|te|transfer-encoding|upgrade|user-agent|grpc-.*|x-qc-.*|x-datafusion-distributed-config-.*|distributed[.].*|querycluster[.].*)$'))
                  locked:
                    description: What later layers may not change.
                    properties:
                      extensions:
                        description: >-
                          Extensions that stay active (or inactive) as they are. This locks their
                          settings too.
                        items:
                          type: string
                        type: array
                      headers:
                        description: Headers that keep their value.
                        items:
                          type: string
                        type: array
                      settings:
                        description: >-
                          Settings that keep their value. A trailing * matches every setting that starts
                          the same way.
                        items:
                          type: string
                        type: array
                    type: object
                  settings:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: >-
                      Settings by their full name, such as datafusion.execution.time_zone. A later
                      layer wins.
                    type: object
                  withoutExtensions:
                    description: Extensions of earlier layers to leave out.
                    items:
                      type: string
                    type: array
                type: object
              sql:
                description: One statement, or several with semicolons between them.
                maxLength: 100000
                minLength: 1
                type: string
              timeout:
                description: "The job fails this long after its creation; waiting and retries count. Absent: no limit."
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 30s, 1h30m or 7d
                  rule: self.matches('^([0-9]{1,6}(ms|s|m|h|d) ?)+$')
              ttlAfterFinished:
                description: "The QueryJob is deleted this long after it ends. Absent: it stays."
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 30s, 1h30m or 7d
                  rule: self.matches('^([0-9]{1,6}(ms|s|m|h|d) ?)+$')
              user:
                description: One of the cluster's users, with allowJobs. Required once the cluster has users.
                maxLength: 128
                nullable: true
                type: string
            required:
            - cluster
            - sql
            type: object
            x-kubernetes-validations:
            - message: "cluster is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.cluster) ? has(oldSelf.cluster) && self.cluster == oldSelf.cluster : !has(oldSelf.cluster)"
            - message: "parameters is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.parameters) ? has(oldSelf.parameters) && self.parameters == oldSelf.parameters : !has(oldSelf.parameters)"
            - message: "previewRows is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.previewRows) ? has(oldSelf.previewRows) && self.previewRows == oldSelf.previewRows : !has(oldSelf.previewRows)"
            - message: "profile is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.profile) ? has(oldSelf.profile) && self.profile == oldSelf.profile : !has(oldSelf.profile)"
            - message: "retries is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.retries) ? has(oldSelf.retries) && self.retries == oldSelf.retries : !has(oldSelf.retries)"
            - message: "session is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.session) ? has(oldSelf.session) && self.session == oldSelf.session : !has(oldSelf.session)"
            - message: "sql is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.sql) ? has(oldSelf.sql) && self.sql == oldSelf.sql : !has(oldSelf.sql)"
            - message: "timeout is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.timeout) ? has(oldSelf.timeout) && self.timeout == oldSelf.timeout : !has(oldSelf.timeout)"
            - message: "ttlAfterFinished is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.ttlAfterFinished) ? has(oldSelf.ttlAfterFinished) && self.ttlAfterFinished == oldSelf.ttlAfterFinished : !has(oldSelf.ttlAfterFinished)"
            - message: "user is immutable: only cancel can be changed; make a new QueryJob"
              rule: "has(self.user) ? has(oldSelf.user) && self.user == oldSelf.user : !has(oldSelf.user)"
          status:
            description: What the operator has observed.
            nullable: true
            properties:
              attempts:
                default: 0
                description: How many times the SQL has been started.
                format: int32
                type: integer
              completionTime:
                description: When the job ended.
                format: date-time
                nullable: true
                type: string
              conditions:
                description: >-
                  Complete and Failed. While both are False, their reason says what the job waits
                  for.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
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
              duration:
                description: The time from startTime to completionTime.
                nullable: true
                type: string
              effectiveSession:
                description: All the layers, merged, as they were when the last attempt started.
                nullable: true
                properties:
                  extensions:
                    description: The active extensions, in the order in which they apply.
                    items:
                      type: string
                    type: array
                  forwardHeaders:
                    description: The client headers that pass through.
                    items:
                      type: string
                    type: array
                  headers:
                    additionalProperties:
                      type: string
                    description: The fixed passthrough headers.
                    type: object
                  locked:
                    description: What later layers may not change.
                    properties:
                      extensions:
                        description: >-
                          Extensions that stay active (or inactive) as they are. This locks their
                          settings too.
                        items:
                          type: string
                        type: array
                      headers:
                        description: Headers that keep their value.
                        items:
                          type: string
                        type: array
                      settings:
                        description: >-
                          Settings that keep their value. A trailing * matches every setting that starts
                          the same way.
                        items:
                          type: string
                        type: array
                    type: object
                  settings:
                    additionalProperties:
                      type: string
                    description: The settings that some layer set.
                    type: object
                  sources:
                    description: The layer that each extension, setting and header came from.
                    items:
                      properties:
                        kind:
                          description: extension, setting or header.
                          type: string
                        name:
                          description: The entry's name.
                          type: string
                        source:
                          description: platform, cluster, profile or job.
                          type: string
                        sourceName:
                          description: The name of the QueryDefaults, cluster, profile or job.
                          type: string
                      required:
                      - kind
                      - name
                      - source
                      - sourceName
                      type: object
                    type: array
                type: object
              error:
                description: Why the job, or its last attempt, failed.
                nullable: true
                type: string
              lastFailureTime:
                description: When the last failed attempt ended, while the job waits to retry.
                format: date-time
                nullable: true
                type: string
              phase:
                default: Pending
                description: Pending, Running, Succeeded or Failed.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                type: string
              preview:
                description: The first rows, as text by column name. A NULL is left out.
                items:
                  additionalProperties:
                    type: string
                  type: object
                type: array
              previewTruncated:
                description: Whether the preview has fewer rows than were asked for because they did not fit.
                type: boolean
              progress:
                description: How far the running attempt has come. It is renewed about every five seconds.
                nullable: true
                properties:
                  endedTasks:
                    default: 0
                    description: Those of them that have ended.
                    format: int64
                    type: integer
                  memoryBytes:
                    default: 0
                    description: The memory that its operators hold now, on all pods.
                    format: int64
                    type: integer
                  scanPercent:
                    description: >-
                      How much of its files the current statement has read, from 0 to 100. Absent if
                      it reads none.
                    format: int64
                    nullable: true
                    type: integer
                  scannedBytes:
                    default: 0
                    description: The bytes that have been read from storage.
                    format: int64
                    type: integer
                  spilledBytes:
                    default: 0
                    description: The bytes that have been written to spill files.
                    format: int64
                    type: integer
                  tasks:
                    default: 0
                    description: The tasks that have started.
                    format: int64
                    type: integer
                type: object
              progressTime:
                description: When the progress was as shown.
                format: date-time
                nullable: true
                type: string
              queryId:
                description: >-
                  The id, in system.queries, of the attempt that is running or ran last. It is
                  its pod's UID.
                nullable: true
                type: string
              rows:
                description: The rows that the last statement returned or wrote.
                format: int64
                nullable: true
                type: integer
              startTime:
                description: When the first attempt started.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: QueryJob
        type: object
        x-kubernetes-validations:
        - message: the name may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
