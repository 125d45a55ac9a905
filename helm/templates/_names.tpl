{{/* In a subchart, .Chart.Name is the alias. This turns sgOperator or sg_operator into sg-operator. */}}
{{- define "sg-operator.chartName" -}}
{{- regexReplaceAll "([a-z0-9])([A-Z])" .Chart.Name "${1}-${2}" | lower | replace "_" "-" -}}
{{- end -}}

{{/* 55 characters leave room for "-metrics". */}}
{{- define "sg-operator.name" -}}
{{- $chart := include "sg-operator.chartName" . -}}
{{- $name := contains $chart .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $chart) -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "sg-operator.selector" -}}
app.kubernetes.io/name: {{ include "sg-operator.chartName" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "sg-operator.labels" -}}
{{ include "sg-operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "sg-operator.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "sg-operator.name" .) -}}
{{- end -}}

{{- define "sg-operator.leaseName" -}}
{{- .Values.leaseName | default .Release.Name -}}
{{- end -}}

{{- define "sg-operator.leaseNamespace" -}}
{{- .Values.leaseNamespace | default .Release.Namespace -}}
{{- end -}}
