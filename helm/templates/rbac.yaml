{{- $name := include "sg-operator.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sg-operator.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "sg-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [ec2.sg-operator.dev]
    resources: [securitygroups]
    verbs: [get, list, watch, patch]  # patch is for the finalizer
  - apiGroups: [ec2.sg-operator.dev]
    resources: [securitygroups/status]
    verbs: [patch]
  - apiGroups: [ec2.services.k8s.aws]  # ACK's VPC objects, which vpcRef names
    resources: [vpcs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "sg-operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
