{{- $name := include "sg-operator.name" . }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- mergeOverwrite (include "sg-operator.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "sg-operator.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- mergeOverwrite (include "sg-operator.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
{{- /* The job is the Service's name, so each release alerts on its own series. */}}
spec: {{- .Files.Get "files/alerts.yaml" | replace "sg-operator-metrics" (print $name "-metrics") | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- mergeOverwrite (include "sg-operator.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  sg-operator.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
