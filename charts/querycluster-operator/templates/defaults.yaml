{{- with .Values.defaults -}}
apiVersion: querycluster.dev/v1alpha1
kind: QueryDefaults
metadata:
  name: {{ include "operator.name" $ }}
  labels: {{- include "operator.labels" $ | nindent 4 }}
spec:
  session: {{ toJson . }}
{{- end }}
