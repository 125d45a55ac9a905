apiVersion: v1
kind: Service
metadata:
  name: {{ include "sg-operator.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sg-operator.labels" . | nindent 4 }}
spec:
  selector: {{- include "sg-operator.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: http
