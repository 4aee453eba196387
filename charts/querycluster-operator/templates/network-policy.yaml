{{- if (.Values.networkPolicy).enabled }}
{{- $namespaces := .Values.networkPolicy.namespaces | default .Values.watchNamespaces }}
{{- if not $namespaces }}
{{- fail "networkPolicy.enabled needs networkPolicy.namespaces or watchNamespaces: a policy holds in one namespace" }}
{{- end }}
{{- range $namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "operator.name" $ }}-workers
  namespace: {{ quote . }}
  labels: {{- include "operator.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: querycluster-operator, app.kubernetes.io/component: worker}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 50051}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/managed-by: querycluster-operator}
            matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [coordinator, worker]}]
    # Probes and metrics.
    - ports: [{port: 8080}]
{{- end }}
{{- end }}
