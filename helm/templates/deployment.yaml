{{- $clusterName := required "clusterName is required: pass --set clusterName=NAME, with a name that no other cluster in the AWS account uses" .Values.clusterName }}
{{- $tags := list }}
{{- range $key, $value := .Values.defaultTags }}
  {{- if or (regexMatch "[,=]" $key) (contains "," $value) }}
    {{- fail (printf "defaultTags.%s: a default tag cannot hold a comma, nor its key an equals sign; put this tag in spec.tags" $key) }}
  {{- end }}
  {{- $tags = append $tags (printf "%s=%s" $key $value) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "sg-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sg-operator.labels" . | nindent 4 }}
spec:
  # There is no leader election, so the old pod must end before the new one starts.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "sg-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sg-operator.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sg-operator.name" . }}
      # A Service named sg-operator would otherwise set variables that start with SG_OPERATOR_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - {{ print "--cluster-name=" $clusterName | quote }}
            - {{ print "--listen=" .Values.listen | quote }}
            - {{ print "--drift-interval=" .Values.driftInterval | quote }}
            - {{ print "--consistency-window=" .Values.consistencyWindow | quote }}
            - {{ print "--log-format=" .Values.logFormat | quote }}
            - {{ print "--log-level=" .Values.logLevel | quote }}
            {{- with .Values.defaultDeletionPolicy }}
            - {{ print "--default-deletion-policy=" . | quote }}
            {{- end }}
            {{- if .Values.paused }}
            - --paused
            {{- end }}
            {{- range .Values.namespace }}
            - {{ print "--namespace=" . | quote }}
            {{- end }}
            {{- with .Values.ec2RateShare }}
            - {{ print "--ec2-rate-share=" . | quote }}
            {{- end }}
            {{- with .Values.defaultVpcId }}
            - {{ print "--default-vpc-id=" . | quote }}
            {{- end }}
            {{- with $tags }}
            - {{ print "--default-tags=" (join "," .) | quote }}
            {{- end }}
          env:
            {{- with .Values.region }}
            - name: AWS_REGION
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ splitList ":" .Values.listen | last }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
