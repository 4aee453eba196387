apiVersion: v2
name: querycluster-operator
description: Distributed SQL on DataFusion, as a Kubernetes resource
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [sql, datafusion, arrow, operator]
icon: data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 8 8'%3E%3Cpath d='M1 1h2v2H1zm4 0h2v2H5zM3 5h2v2H3z'/%3E%3C/svg%3E
