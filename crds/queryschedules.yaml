# Generated from crds/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queryschedules.querycluster.dev
spec:
  group: querycluster.dev
  names:
    categories:
    - querycluster
    kind: QuerySchedule
    plural: queryschedules
    shortNames:
    - qsched
    singular: queryschedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .spec.timeZone
      name: Timezone
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.active[0].name
      name: Active
      type: string
    - jsonPath: .status.lastScheduleTime
      name: Last Schedule
      type: date
    - jsonPath: .status.nextScheduleTime
      name: Next
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Creates QueryJobs at set times, as a CronJob creates Jobs.
        properties:
          spec:
            description: Creates QueryJobs at set times, as a CronJob creates Jobs.
            properties:
              concurrencyPolicy:
                default: Forbid
                description: "If an earlier job has not ended: Forbid (the default) waits for it, Allow starts beside it, Replace deletes it."
                enum:
                - Allow
                - Forbid
                - Replace
                type: string
              failedJobsHistoryLimit:
                description: How many failed jobs to keep. Default 1.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              jobTemplate:
                description: The spec of each job. Its SQL can also use the parameter $scheduled_time.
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
              schedule:
                description: >-
                  A cron expression of five fields, such as "30 2 * * *", or @hourly, @daily,
                  @weekly, @monthly or @yearly.
                maxLength: 500
                minLength: 1
                type: string
              startingDeadlineSeconds:
                description: "A job that cannot be created within this many seconds of its due time is left out. Absent: no limit."
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
              successfulJobsHistoryLimit:
                description: How many successful jobs to keep. Default 3.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              suspend:
                description: Set to true to create no more jobs. Those that exist go on.
                type: boolean
              timeZone:
                description: The time zone of the schedule, such as Europe/Paris. Default UTC.
                maxLength: 64
                nullable: true
                type: string
            required:
            - jobTemplate
            - schedule
            type: object
          status:
            description: What the operator has observed.
            nullable: true
            properties:
              active:
                description: The jobs that have not ended, oldest first.
                items:
                  properties:
                    name:
                      description: The name of the QueryJob.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              conditions:
                description: Ready. While it is False, no job is created, and its reason says why.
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
              lastMissedTime:
                description: The last due time that was left out.
                format: date-time
                nullable: true
                type: string
              lastScheduleTime:
                description: The last due time for which a job was created.
                format: date-time
                nullable: true
                type: string
              lastSuccessfulTime:
                description: When a job last ended successfully.
                format: date-time
                nullable: true
                type: string
              nextScheduleTime:
                description: The next due time. Absent while the schedule is suspended or invalid.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: QuerySchedule
        type: object
        x-kubernetes-validations:
        - message: >-
            the name may have at most 52 characters, since its jobs' names add a number to
            it
          rule: size(self.metadata.name) <= 52
    served: true
    storage: true
    subresources:
      status: {}
