{{/* 55 characters leave room for "-metrics". */}}
{{- define "sg-operator.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "sg-operator.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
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
