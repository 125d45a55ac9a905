{{- define "sg-operator.rules" -}}
- apiGroups: [ec2.sg-operator.dev]
  resources: [securitygroups, securitygrouprulesets]
  verbs: [get, list, watch, patch]  # patch is for the finalizer
- apiGroups: [ec2.sg-operator.dev]
  resources: [addresssets]
  verbs: [get, list, watch]
- apiGroups: [ec2.sg-operator.dev]
  resources: [securitygroups/status, securitygrouprulesets/status, addresssets/status]
  verbs: [patch]
- apiGroups: [ec2.services.k8s.aws]  # ACK's VPC objects, which vpcRef names
  resources: [vpcs]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]  # patch counts a repeat
{{- if .Values.exports.configMaps }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, create, update, delete]
{{- end }}
{{- if .Values.exports.podPolicies }}
- apiGroups: [vpcresources.k8s.aws]
  resources: [securitygrouppolicies]
  verbs: [get, list, create, update, delete]
{{- end }}
{{- end -}}

{{- define "sg-operator.classRules" -}}
- apiGroups: [ec2.sg-operator.dev]
  resources: [securitygroupclasses]
  verbs: [list, watch, patch]  # patch is for the finalizers
- apiGroups: [ec2.sg-operator.dev]
  resources: [securitygroupclasses/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [namespaces]  # for their labels
  verbs: [list, watch]
{{- end -}}

{{- define "sg-operator.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]  # RBAC cannot narrow a create by name
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "sg-operator.leaseName" . | quote }}]
  verbs: [get, update]
{{- end -}}

{{- $name := include "sg-operator.name" . }}
{{- include "sg-operator.role" (dict "root" . "name" $name "bind" true "namespaces" .Values.namespace "rules" (include "sg-operator.rules" .)) }}
{{- if .Values.classes }}
{{- include "sg-operator.role" (dict "root" . "name" (print $name "-classes") "bind" true "rules" (include "sg-operator.classRules" .)) }}
{{- end }}
{{- if or .Values.leaderElect .Values.removalBudget }}
{{- include "sg-operator.role" (dict "root" . "name" (print $name "-lease") "bind" true "namespaces" (list (include "sg-operator.leaseNamespace" .)) "rules" (include "sg-operator.leaseRules" .)) }}
{{- end }}
