# Generated from crds/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queryclusters.querycluster.dev
spec:
  group: querycluster.dev
  names:
    categories:
    - querycluster
    kind: QueryCluster
    plural: queryclusters
    shortNames:
    - qc
    singular: querycluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.workers
      name: Workers
      type: string
    - jsonPath: .status.endpoint
      name: Endpoint
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A distributed SQL endpoint over Delta and Iceberg tables, and Parquet, CSV and
          JSON files.
        properties:
          spec:
            description: "A distributed SQL endpoint: a coordinator that serves Arrow Flight SQL, and its workers."
            properties:
              audit:
                description: >-
                  Has each coordinator write one line of JSON to its standard output for each
                  statement and each refused sign-in.
                type: boolean
              catalogs:
                description: Directories and Iceberg REST catalogs, whose tables need no entry of their own.
                items:
                  description: A place that lists tables. Their names are `catalog.schema.table`.
                  properties:
                    credentialsSecret:
                      description: "For `iceberg`: a Secret with the key `token`, or with `client-id` and `client-secret`."
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    location:
                      description: "For `directory`: a URL inside `storage`, under which each SCHEMA/TABLE/ is a table."
                      maxLength: 2048
                      nullable: true
                      type: string
                    name:
                      description: Lower-case letters, digits, `_` and `-`. Declared tables are in `main`.
                      maxLength: 63
                      minLength: 1
                      type: string
                    rowFilters:
                      description: >-
                        As a table's rowFilter. A row must pass every filter whose pattern matches its
                        table.
                      items:
                        properties:
                          filter:
                            description: >-
                              An SQL condition on the table's columns. A table that lacks one of them cannot
                              be read.
                            minLength: 1
                            type: string
                          tables:
                            description: "`schema.table`, `schema.*` or `*`, in any case."
                            type: string
                        required:
                        - filter
                        - tables
                        type: object
                      type: array
                    scope:
                      description: "For `iceberg`: the OAuth scope to ask for. Default: catalog."
                      nullable: true
                      type: string
                    tokenUri:
                      description: "For `iceberg`: where a client id and secret are exchanged for a token. Default: the server's /v1/oauth/tokens."
                      nullable: true
                      type: string
                    type:
                      description: "`directory`, or `iceberg` for an Iceberg REST catalog."
                      enum:
                      - directory
                      - iceberg
                      type: string
                    uri:
                      description: "For `iceberg`: the server's URL, without /v1. Its tables' files must be inside `storage`."
                      maxLength: 2048
                      nullable: true
                      type: string
                    warehouse:
                      description: "For `iceberg`: which of the server's warehouses is meant."
                      nullable: true
                      type: string
                    writable:
                      description: >-
                        Allows SQL to make, change and drop its schemas, tables and views. Their
                        storage must be writable too.
                      type: boolean
                  required:
                  - name
                  - type
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              coordinator:
                description: The pods that take queries and plan them.
                nullable: true
                properties:
                  podTemplate:
                    description: Merged over spec.podTemplate.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  replicas:
                    description: How many coordinators stand behind the Service. Default 1.
                    format: int32
                    maximum: 64.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  resources:
                    description: >-
                      The container's resources. Its threads, memory pool and spill space follow the
                      limits.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "The most cpu, memory and ephemeral-storage that the container may use. Default: the node's."
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "What the scheduler sets aside, such as cpu and memory. Default: 100m of cpu."
                        type: object
                    type: object
                  service:
                    description: The Service in front of the coordinators.
                    nullable: true
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations for the Service, such as those of a cloud load balancer.
                        type: object
                      type:
                        description: ClusterIP (the default), NodePort or LoadBalancer.
                        enum:
                        - ClusterIP
                        - NodePort
                        - LoadBalancer
                        - null
                        nullable: true
                        type: string
                    type: object
                type: object
              disruptionBudgets:
                description: "Set to false to bring your own PodDisruptionBudgets: a pod that two select cannot be evicted."
                nullable: true
                type: boolean
              history:
                description: "Keeps the queries that have ended in storage, so that they outlive their coordinator. Absent: only in its memory."
                nullable: true
                properties:
                  location:
                    description: A directory in writable `storage`, as a URL. Each cluster needs its own.
                    type: string
                required:
                - location
                type: object
              image:
                description: "The image of every pod. Absent: the chart's workerImage, which follows chart upgrades."
                minLength: 1
                nullable: true
                type: string
              jobs:
                description: >-
                  The pods of the cluster's QueryJobs. Each sends the SQL to a coordinator, and
                  waits for the outcome.
                nullable: true
                properties:
                  podTemplate:
                    description: Merged over spec.podTemplate.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  resources:
                    description: "The container's resources. Default: requests of 100m and 64Mi, and limits of 200m and 128Mi."
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "The most cpu, memory and ephemeral-storage that the container may use. Default: the node's."
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "What the scheduler sets aside, such as cpu and memory. Default: 100m of cpu."
                        type: object
                    type: object
                type: object
              limits:
                description: Limits on queries.
                nullable: true
                properties:
                  maxConcurrentQueries:
                    description: How many queries each coordinator runs at once. Default 16.
                    format: uint32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  maxQueuedQueries:
                    description: How many more it keeps waiting; the rest get RESOURCE_EXHAUSTED. Default 200.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  queryTimeout:
                    description: "A request fails this long after it came; waiting and reading its result count. Absent: no limit."
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}(ms|s|m|h|d) ?)+$')
                  workerWaitTimeout:
                    description: >-
                      How long a query waits for the first of its configured workers before it fails.
                      Default 2m.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}(ms|s|m|h|d) ?)+$')
                type: object
              oidc:
                description: >-
                  Lets people sign in with the tokens of an OpenID Connect provider. With it, a
                  QueryJob must name a user.
                nullable: true
                properties:
                  audience:
                    description: What the aud claim of a token must have. A token for clientId is taken too.
                    type: string
                  caCertificate:
                    description: In PEM, an authority to trust for the provider, besides the system's.
                    nullable: true
                    type: string
                  clientId:
                    description: "The client under which the console and `qc login` sign people in. Default: the audience."
                    nullable: true
                    type: string
                  clientSecret:
                    description: "That client's secret, for the console. Absent: it is a public client."
                    nullable: true
                    properties:
                      key:
                        description: "The Secret's key. Default: token."
                        nullable: true
                        type: string
                      secretName:
                        description: A Secret in the cluster's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - secretName
                    type: object
                  consoleUrl:
                    description: "The console's address as browsers see it. Default: the host that each request names."
                    nullable: true
                    type: string
                  groups:
                    description: Who may sign in. Someone in none of these is refused.
                    items:
                      properties:
                        name:
                          description: As the provider names it.
                          type: string
                        profiles:
                          description: |-
                            The profiles that its members may pick. The first one of their first group is the default. Absent: the
                            cluster's layer, every table, and no raw path.
                          items:
                            type: string
                          type: array
                      required:
                      - name
                      type: object
                    maxItems: 500
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  groupsClaim:
                    description: "The claim that lists the user's groups. Default: groups."
                    nullable: true
                    type: string
                  headers:
                    additionalProperties:
                      type: string
                    description: >-
                      Locked passthrough headers, each with the claim that is its value. A token
                      without the claim is refused.
                    type: object
                  issuer:
                    description: The provider's URL, exactly as the iss claim of its tokens has it.
                    type: string
                  scopes:
                    description: "What the console and `qc login` ask for, besides openid. Default: email and profile."
                    items:
                      type: string
                    nullable: true
                    type: array
                  userClaim:
                    description: "The claim that names the user. Default: sub."
                    nullable: true
                    type: string
                required:
                - audience
                - issuer
                type: object
              plugins:
                description: |-
                  Libraries whose extensions a session can name; none is active until one does. A change
                  replaces the pods.
                items:
                  description: >-
                    A shared library with extensions. It is native code, with all the rights of the
                    pod.
                  properties:
                    image:
                      description: |-
                        An image that holds the file, and needs nothing else. Absent: the pod's own image, or one of
                        its volumes. `querycluster local` ignores it.
                      maxLength: 1024
                      minLength: 1
                      nullable: true
                      pattern: ^\S+$
                      type: string
                    path:
                      description: The file's absolute path.
                      maxLength: 1024
                      pattern: ^(/[^/\x00]+)+$
                      type: string
                  required:
                  - path
                  type: object
                maxItems: 32
                type: array
              podTemplate:
                description: |-
                  Merged over the operator's and the platform's template for every pod. Containers, volumes and env merge by
                  name, and tolerations add up; the main container is named querycluster.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              postgres:
                description: Opens port 5432 for the Postgres protocol. `{}` is enough.
                nullable: true
                properties:
                  maxConnections:
                    description: How many signed-in connections each coordinator keeps at once. Default 2000.
                    format: uint32
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
              profiles:
                additionalProperties:
                  description: A layer that clients choose by name.
                  properties:
                    access:
                      description: "What the profile's users may read and write. Absent: every table, and no raw path."
                      nullable: true
                      properties:
                        modify:
                          description: |-
                            The tables and views of writable catalogs that may be made, changed and dropped: `catalog.schema.name`,
                            `catalog.schema.*` or `catalog.*`. It does not allow reading them. Absent: none.
                          items:
                            type: string
                          type: array
                        read:
                          description: "Directories in `storage` that CREATE EXTERNAL TABLE may read, as URLs. Absent: none."
                          items:
                            type: string
                          type: array
                        tables:
                          description: |-
                            The tables and views that may be read: `name`, `schema.name`, `schema.*` or `*` for declared ones,
                            and `catalog.schema.name`, `catalog.schema.*` or `catalog.*`. Absent: all that are declared.
                            A view may read what its users may not.
                          items:
                            type: string
                          nullable: true
                          type: array
                        write:
                          description: "Directories in writable `storage` that COPY may write, and that may be read too. Absent: none."
                          items:
                            type: string
                          type: array
                      type: object
                    limits:
                      description: "The profile's share of the cluster. Absent: only the cluster's limits hold."
                      properties:
                        maxConcurrentQueries:
                          description: How many queries of this profile each coordinator runs at once. The others wait.
                          format: uint32
                          minimum: 1.0
                          nullable: true
                          type: integer
                        queryMemory:
                          description: >-
                            The memory that one query may hold in each process, such as 2Gi. Beyond it the
                            query spills, or fails.
                          minimum: 0.0
                          nullable: true
                          pattern: ^[0-9]{1,6}(\.[0-9]{1,6})?(k|[KMGT]i?)$|^[0-9]{1,18}$
                          x-kubernetes-int-or-string: true
                        queryTimeout:
                          description: >-
                            A request fails this long after it came, or after the cluster's queryTimeout if
                            that is shorter.
                          maxLength: 32
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 500ms, 30s, 1h30m or 7d
                            rule: self.matches('^([0-9]{1,6}(ms|s|m|h|d) ?)+$')
                      type: object
                    session:
                      description: The profile's layer, merged after the cluster's. Its headers are always locked.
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
                  type: object
                description: Further layers, of which a client picks one with the x-qc-profile header.
                maxProperties: 64
                type: object
              serviceAccountName:
                description: |-
                  An existing ServiceAccount for coordinators, workers and jobs, for cloud identity. The operator
                  binds to it what the coordinator needs.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              session:
                description: The cluster's layer of every session, merged after the platform's QueryDefaults.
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
              storage:
                description: The only places that SQL may touch.
                items:
                  description: A place that SQL may touch.
                  properties:
                    credentialsSecret:
                      description: |-
                        A Secret with the store's keys, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                        Absent: the pod's cloud identity.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    name:
                      description: Names this entry in messages.
                      maxLength: 63
                      minLength: 1
                      type: string
                    options:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: Options of the store's client, such as endpoint and region. Not for secrets.
                      type: object
                    url:
                      description: "The root: file:///path, s3://bucket/path, gs://bucket/path or az://container/path."
                      maxLength: 1024
                      type: string
                    volume:
                      description: >-
                        What to mount at the url's path in coordinators and workers. `querycluster
                        local` ignores it.
                      nullable: true
                      properties:
                        configMap:
                          description: A ConfigMap whose keys are small files.
                          nullable: true
                          properties:
                            defaultMode:
                              description: "defaultMode is optional: mode bits used to set permissions on created files by default. Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511. YAML accepts both octal and decimal values, JSON requires decimal values for mode bits. Defaults to 0644. Directories within the path are not affected by this setting. This might be in conflict with other options that affect the file mode, like fsGroup, and the result can be other mode bits set."
                              format: int32
                              type: integer
                            items:
                              description: >-
                                items if unspecified, each key-value pair in the Data field of the referenced
                                ConfigMap will be projected into the volume as a file whose name is the key and
                                content is the value. If specified, the listed keys will be projected into the
                                specified paths, and unlisted keys will not be present. If a key is specified which
                                is not present in the ConfigMap, the volume setup will error unless it is marked
                                optional. Paths must be relative and may not contain the '..' path or start with
                                '..'.
                              items:
                                description: Maps a string key to a path within a volume.
                                properties:
                                  key:
                                    description: key is the key to project.
                                    type: string
                                  mode:
                                    description: "mode is Optional: mode bits used to set permissions on this file. Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511. YAML accepts both octal and decimal values, JSON requires decimal values for mode bits. If not specified, the volume defaultMode will be used. This might be in conflict with other options that affect the file mode, like fsGroup, and the result can be other mode bits set."
                                    format: int32
                                    type: integer
                                  path:
                                    description: >-
                                      path is the relative path of the file to map the key to. May not be an absolute
                                      path. May not contain the path element '..'. May not start with the string '..'.
                                    type: string
                                required:
                                - key
                                - path
                                type: object
                              type: array
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: optional specify whether the ConfigMap or its keys must be defined
                              type: boolean
                          required:
                          - name
                          type: object
                        csi:
                          description: An inline volume of a CSI driver.
                          nullable: true
                          properties:
                            driver:
                              description: >-
                                driver is the name of the CSI driver that handles this volume. Consult with
                                your admin for the correct name as registered in the cluster.
                              type: string
                            fsType:
                              description: >-
                                fsType to mount. Ex. "ext4", "xfs", "ntfs". If not provided, the empty value is
                                passed to the associated CSI driver which will determine the default filesystem
                                to apply.
                              type: string
                            nodePublishSecretRef:
                              description: >-
                                nodePublishSecretRef is a reference to the secret object containing sensitive
                                information to pass to the CSI driver to complete the CSI NodePublishVolume and
                                NodeUnpublishVolume calls. This field is optional, and  may be empty if no secret
                                is required. If the secret object contains more than one secret, all secret
                                references are passed.
                              properties:
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                              required:
                              - name
                              type: object
                            readOnly:
                              description: >-
                                readOnly specifies a read-only configuration for the volume. Defaults to false
                                (read/write).
                              type: boolean
                            volumeAttributes:
                              additionalProperties:
                                type: string
                              description: >-
                                volumeAttributes stores driver-specific properties that are passed to the CSI
                                driver. Consult your driver's documentation for supported values.
                              type: object
                          required:
                          - driver
                          type: object
                        hostPath:
                          description: A directory of the node. The baseline Pod Security level does not allow it.
                          nullable: true
                          properties:
                            path:
                              description: "path of the directory on the host. If the path is a symlink, it will follow the link to the real path. More info: https://kubernetes.io/docs/concepts/storage/volumes#hostpath"
                              type: string
                            type:
                              description: "type for HostPath Volume Defaults to \"\" More info: https://kubernetes.io/docs/concepts/storage/volumes#hostpath"
                              type: string
                          required:
                          - path
                          type: object
                        nfs:
                          description: An NFS export. The restricted Pod Security level does not allow it.
                          nullable: true
                          properties:
                            path:
                              description: "path that is exported by the NFS server. More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs"
                              type: string
                            readOnly:
                              description: "readOnly here will force the NFS export to be mounted with read-only permissions. Defaults to false. More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs"
                              type: boolean
                            server:
                              description: "server is the hostname or IP address of the NFS server. More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs"
                              type: string
                          required:
                          - path
                          - server
                          type: object
                        persistentVolumeClaim:
                          description: "A claim that every pod can mount: on several nodes, ReadOnlyMany or ReadWriteMany."
                          nullable: true
                          properties:
                            claimName:
                              description: "claimName is the name of a PersistentVolumeClaim in the same namespace as the pod using this volume. More info: https://kubernetes.io/docs/concepts/storage/persistent-volumes#persistentvolumeclaims"
                              type: string
                            readOnly:
                              description: readOnly Will force the ReadOnly setting in VolumeMounts. Default false.
                              type: boolean
                          required:
                          - claimName
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of persistentVolumeClaim, nfs, hostPath, csi and configMap
                        rule: "[has(self.persistentVolumeClaim), has(self.nfs), has(self.hostPath), has(self.csi), has(self.configMap)].exists_one(given, given)"
                    writable:
                      description: Lets COPY write here.
                      type: boolean
                  required:
                  - name
                  - url
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .url
                    message: must start with file:///, s3://, gs:// or az://
                    rule: self.url.matches('^(file:///|(s3a?|gs|az|abfss?)://[^/])')
                  - fieldPath: .volume
                    message: only file:/// storage has a volume
                    rule: "!has(self.volume) || self.url.startsWith('file:')"
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              suspend:
                description: Stops every pod, and keeps everything else.
                type: boolean
              tables:
                description: Tables over files in `storage`.
                items:
                  description: A table over files.
                  properties:
                    columns:
                      description: "The columns in the files. Absent: inferred from the files."
                      items:
                        description: A column and its type.
                        properties:
                          name:
                            description: The column's name, exactly as the files or directories spell it.
                            minLength: 1
                            type: string
                          type:
                            description: An SQL type, such as BIGINT, VARCHAR, DATE or DECIMAL(15,2).
                            type: string
                        required:
                        - name
                        - type
                        type: object
                      type: array
                    format:
                      description: |-
                        parquet, csv, json, delta or iceberg. Absent: a Delta or Iceberg table is recognised, and other
                        files go by their extension.
                      enum:
                      - parquet
                      - csv
                      - json
                      - delta
                      - iceberg
                      - null
                      nullable: true
                      type: string
                    location:
                      description: The URL of a file or a directory, inside one of the `storage` entries.
                      maxLength: 2048
                      minLength: 1
                      type: string
                    name:
                      description: "`table` or `schema.table`. As in SQL, case is ignored unless a part is in double quotes."
                      maxLength: 256
                      minLength: 1
                      type: string
                    options:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: >-
                        Options of the format's reader, such as `delimiter`, `has_header`, `skip_rows`
                        or `encoding` for CSV.
                      type: object
                    partitionBy:
                      description: "Hive partition columns (`name=value` directories), outermost first. Absent: inferred, as text."
                      items:
                        description: A column and its type.
                        properties:
                          name:
                            description: The column's name, exactly as the files or directories spell it.
                            minLength: 1
                            type: string
                          type:
                            description: An SQL type, such as BIGINT, VARCHAR, DATE or DECIMAL(15,2).
                            type: string
                        required:
                        - name
                        - type
                        type: object
                      type: array
                    refreshInterval:
                      description: >-
                        The longest that a query may go on without seeing files that were added or
                        replaced. Default 30s.
                      maxLength: 32
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 500ms, 30s, 1h30m or 7d
                        rule: self.matches('^([0-9]{1,6}(ms|s|m|h|d) ?)+$')
                    rowFilter:
                      description: |-
                        An SQL condition on the table's columns, such as `tenant = request_header('x-tenant')`. Every
                        reader sees only the rows for which it is true, and is refused if a header that it reads is missing.
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - location
                  - name
                  type: object
                maxItems: 10000
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              tls:
                description: >-
                  Puts all client ports behind TLS. Coordinators and workers use mutual TLS in
                  any case.
                nullable: true
                properties:
                  secretName:
                    description: A Secret with tls.crt and tls.key, as cert-manager writes it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - secretName
                type: object
              users:
                description: >-
                  Clients with tokens of their own, besides the admin. Once there is one, a
                  QueryJob must name one.
                items:
                  description: A client with a token of its own.
                  properties:
                    allowJobs:
                      description: >-
                        Lets anyone who may create a QueryJob or QuerySchedule in this namespace run
                        jobs as this user.
                      type: boolean
                    auth:
                      description: "How the user proves who they are. Absent: the user cannot connect, and is only for jobs."
                      nullable: true
                      properties:
                        token:
                          description: Sent as a bearer token, or as the password of Basic authentication.
                          properties:
                            key:
                              description: "The Secret's key. Default: token."
                              nullable: true
                              type: string
                            secretName:
                              description: A Secret in the cluster's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - secretName
                          type: object
                      required:
                      - token
                      type: object
                    name:
                      description: Letters, digits and -_.@; `admin` is taken.
                      maxLength: 128
                      pattern: ^[-_.@A-Za-z0-9]+$
                      type: string
                    profiles:
                      description: |-
                        The profiles that the user may pick; the first is the default. Absent: the cluster's layer,
                        every table, and no raw path.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              views:
                description: Named queries.
                items:
                  description: A named query.
                  properties:
                    name:
                      description: "`view` or `schema.view`. As in SQL, case is ignored unless a part is in double quotes."
                      maxLength: 256
                      minLength: 1
                      type: string
                    sql:
                      description: One SELECT statement. It may read tables and other views, declared in any order.
                      minLength: 1
                      type: string
                  required:
                  - name
                  - sql
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              workerPools:
                description: More workers, each pool a Deployment of its own that inherits from `workers`.
                items:
                  properties:
                    name:
                      description: Names the pool's Deployment and labels its pods.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    podTemplate:
                      description: Merged over spec.workers.podTemplate.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    replicas:
                      description: How many workers the pool runs.
                      format: int32
                      maximum: 10000.0
                      minimum: 0.0
                      type: integer
                    resources:
                      description: Merged over spec.workers.resources, by resource name.
                      nullable: true
                      properties:
                        limits:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "The most cpu, memory and ephemeral-storage that the container may use. Default: the node's."
                          type: object
                        requests:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "What the scheduler sets aside, such as cpu and memory. Default: 100m of cpu."
                          type: object
                      type: object
                  required:
                  - name
                  - replicas
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              workers:
                description: The pods that scan and compute. Declaring them turns distribution on.
                nullable: true
                properties:
                  autoscaling:
                    description: "In place of `replicas`: as many workers as the queries and their scans call for."
                    nullable: true
                    properties:
                      idleTimeout:
                        description: How long a worker stays after it was last needed. Default 10m.
                        maxLength: 32
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 30s, 1h30m or 7d
                          rule: self.matches('^([0-9]{1,6}(ms|s|m|h|d) ?)+$')
                      max:
                        description: The most workers.
                        format: uint16
                        maximum: 10000.0
                        minimum: 1.0
                        type: integer
                      min:
                        description: "The fewest workers. Default 0: the cluster sleeps, and a query wakes it."
                        format: uint16
                        maximum: 10000.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      workersPerQuery:
                        description: How many workers each running or waiting query calls for. Default 1.
                        format: uint16
                        maximum: 10000.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                    required:
                    - max
                    type: object
                    x-kubernetes-validations:
                    - message: min must not be more than max
                      rule: "!has(self.min) || self.min <= self.max"
                  podTemplate:
                    description: Merged over spec.podTemplate.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  replicas:
                    description: "How many workers to run; `kubectl scale` sets this. Absent: none."
                    format: int32
                    maximum: 10000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  resources:
                    description: >-
                      The container's resources. Its threads, memory pool and spill space follow the
                      limits.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "The most cpu, memory and ephemeral-storage that the container may use. Default: the node's."
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "What the scheduler sets aside, such as cpu and memory. Default: 100m of cpu."
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set replicas or autoscaling, never both
                  rule: "!has(self.replicas) || !has(self.autoscaling)"
            type: object
          status:
            description: What the operator has observed.
            nullable: true
            properties:
              conditions:
                description: |-
                  Ready, ConfigValid, CoordinatorReady, WorkersReady and Progressing; CatalogsReady if there are catalogs, and
                  NodesReady while a pod is on a lost node.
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
              defaults:
                description: What has become of each QueryDefaults that selects the cluster.
                items:
                  properties:
                    message:
                      description: Why it is not taken.
                      nullable: true
                      type: string
                    name:
                      description: The name of the QueryDefaults.
                      type: string
                    revision:
                      description: The revision whose coordinator has refused it.
                      nullable: true
                      type: string
                    state:
                      description: >-
                        Pending, Taken, Refused if it is at fault, or Conflict if the cluster's own
                        spec breaks one of its locks.
                      enum:
                      - Pending
                      - Taken
                      - Refused
                      - Conflict
                      type: string
                    version:
                      description: A digest of the spec that this is about.
                      type: string
                  required:
                  - name
                  - state
                  - version
                  type: object
                type: array
              effectiveLimits:
                description: Each limit that the platform or the cluster sets or locks.
                items:
                  properties:
                    lockedBy:
                      description: The QueryDefaults that locks it.
                      nullable: true
                      type: string
                    name:
                      description: The field's path.
                      type: string
                    source:
                      description: platform or cluster. Absent if the field is locked, but not set.
                      nullable: true
                      type: string
                    sourceName:
                      description: The name of the QueryDefaults or cluster.
                      nullable: true
                      type: string
                    value:
                      description: The value of a limit.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              effectivePodTemplate:
                description: Each field that a QueryDefaults or spec.podTemplate sets or locks.
                items:
                  properties:
                    lockedBy:
                      description: The QueryDefaults that locks it.
                      nullable: true
                      type: string
                    name:
                      description: The field's path.
                      type: string
                    source:
                      description: platform or cluster. Absent if the field is locked, but not set.
                      nullable: true
                      type: string
                    sourceName:
                      description: The name of the QueryDefaults or cluster.
                      nullable: true
                      type: string
                    value:
                      description: The value of a limit.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              effectiveSession:
                description: The platform's layers and the cluster's, merged, as they are being served.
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
              endpoint:
                description: The Flight SQL address, inside the Kubernetes cluster.
                nullable: true
                type: string
              hasBeenReady:
                description: >-
                  Whether it has been Ready since it was made or resumed. Until then, Ready waits
                  for every worker.
                type: boolean
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              replicas:
                description: The pods of spec.workers, for the scale subresource.
                format: int32
                nullable: true
                type: integer
              revision:
                description: >-
                  Identifies the image, plugins and mounts of the pods. A query runs on pods of
                  one revision.
                nullable: true
                type: string
              selector:
                description: Selects the pods of spec.workers, for the scale subresource.
                nullable: true
                type: string
              upgradingTo:
                description: >-
                  The chart's workerImage, from when the cluster's turn to take it comes until it
                  is Ready with it.
                nullable: true
                type: string
              workers:
                description: The workers in use and those requested, pools included, as in 2/3.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: QueryCluster
        type: object
        x-kubernetes-validations:
        - message: "the name also names a Service: at most 63 lower-case letters, digits and '-', starting with a letter"
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.workers.replicas
        statusReplicasPath: .status.replicas
      status: {}
