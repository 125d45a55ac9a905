{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "sg-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sg-operator.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow  # or a broken pod would block a node's drain
  selector:
    matchLabels: {{- include "sg-operator.selector" . | nindent 6 }}
{{- end }}
