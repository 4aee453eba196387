# Runs with guardrails and json from the platform, and spark of its own.
apiVersion: querycluster.dev/v1alpha1
kind: QueryJob
metadata:
  name: daily
spec:
  cluster: analytics
  session:
    extensions: [spark]
  parameters:
    day: "1995-03-15"
  previewRows: 1
  sql: |
    SELECT count(*) AS late_items, last_day(max(l_shipdate)) AS month_end
    FROM late_items WHERE l_shipdate = $day
