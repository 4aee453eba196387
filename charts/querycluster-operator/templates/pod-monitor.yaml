{{- if (.Values.podMonitor).enabled }}
{{- $labels := merge (include "operator.labels" . | fromYaml) (.Values.podMonitor.labels | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "operator.name" . }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "operator.selector" . | nindent 6 }}
  podMetricsEndpoints: [{port: http}]
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "operator.name" . }}-clusters
  labels: {{ toJson $labels }}
spec:
  namespaceSelector: {{ if .Values.watchNamespaces }}{matchNames: {{ toJson .Values.watchNamespaces }} }{{ else }}{any: true}{{ end }}
  selector:
    matchLabels: {app.kubernetes.io/managed-by: querycluster-operator}
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [coordinator, worker]}]
  podTargetLabels: [querycluster.dev/cluster, app.kubernetes.io/component]
  podMetricsEndpoints: [{port: http}]
{{- end }}
