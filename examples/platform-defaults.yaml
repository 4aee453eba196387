# What a platform team gives every cluster. Clusters and jobs add to it; none replaces it.
apiVersion: querycluster.dev/v1alpha1
kind: QueryDefaults
metadata:
  name: platform
spec:
  session:
    extensions: [guardrails, json]
    settings:
      guardrails.max_scan_bytes: 500Gi
    headers:
      x-region: eu-1
    forwardHeaders: [x-request-id]
    locked:
      extensions: [guardrails]
