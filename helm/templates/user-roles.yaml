{{- define "sg-operator.viewRules" -}}
- apiGroups: [ec2.sg-operator.dev]
  resources: [securitygroups, securitygrouprulesets, addresssets]
  verbs: [get, list, watch]
{{- end -}}

{{- /* Status is left out: it is the operator's record of what it owns. */}}
{{- define "sg-operator.editRules" -}}
- apiGroups: [ec2.sg-operator.dev]
  resources: [securitygroups, securitygrouprulesets, addresssets]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end -}}

{{- if .Values.userRoles.create }}
{{- if and .Values.userRoles.aggregate .Values.namespace }}
  {{- fail "userRoles.aggregate needs ClusterRoles: set it to false, or leave namespace empty" }}
{{- end }}
{{- range $role, $builtIn := dict "view" (list "view") "edit" (list "edit" "admin") }}
{{- $name := printf "%s-%s" (include "sg-operator.name" $) $role }}
{{- $rules := include (printf "sg-operator.%sRules" $role) $ }}
{{- include "sg-operator.role" (dict "root" $ "name" $name "namespaces" $.Values.namespace "rules" $rules "aggregateTo" ($.Values.userRoles.aggregate | ternary $builtIn list)) }}
{{- end }}
{{- end }}
