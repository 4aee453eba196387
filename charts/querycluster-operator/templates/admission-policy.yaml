{{- /* `helm upgrade --reuse-values` may bring values without this key. */ -}}
{{- if dig "admissionPolicy" "enabled" true .Values.AsMap -}}
{{- $name := include "operator.name" . -}}
# The operator makes pods, and a Service, as a QueryCluster says. Its author must be able to do the same.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "operator.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [querycluster.dev]
        apiVersions: ["*"]
        resources: [queryclusters]
        operations: [CREATE, UPDATE]
  # Labels and finalizers, which other controllers write, give nothing.
  matchConditions:
    - name: changes-the-spec
      expression: oldObject == null || object.?spec != oldObject.?spec
  variables:
    - name: service
      expression: object.?spec.?coordinator.?service.orValue({})
    - name: keepsService
      expression: oldObject != null && oldObject.?spec.?coordinator.?service.orValue({}) == variables.service
    - name: isExposed
      expression: >-
        variables.service.?type.orValue('ClusterIP') != 'ClusterIP' || size(variables.service.?annotations.orValue({})) > 0
  validations:
    - expression: authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: a QueryCluster chooses images, mounts and accounts, so its author must be allowed to create Pods in its namespace
    - expression: >-
        !variables.isExposed || variables.keepsService ||
        authorizer.group('').resource('services').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: to set spec.coordinator.service, the author must be allowed to create Services in the namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "operator.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
