{{- $name := include "operator.name" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels: {{- include "operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [querycluster.dev]
    resources:
      - queryclusters
      - queryclusters/scale
      - queryclusters/status
      - querydefaults
      - queryjobs
      - queryjobs/status
      - queryschedules
      - queryschedules/status
    verbs: [get, list, watch]
---
# QueryDefaults bind every namespace, so they are the platform's alone to write.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels: {{- include "operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [querycluster.dev]
    resources: [queryclusters, queryjobs, queryschedules]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [querycluster.dev]
    resources: [queryclusters/scale]
    verbs: [get, update, patch]
