# Required. It goes into every group's ownership tags, so it must be unique among the clusters
# that share an AWS account, and must not change afterwards.
clusterName: ""

# The AWS region. May be empty if something else sets AWS_REGION in the pod, as IRSA does.
region: ""

# Seconds between two comparisons of all groups with EC2.
driftInterval: 30
# Seconds for which EC2's reads may lag a write.
consistencyWindow: 300
# The VPC of a SecurityGroup that names none. Empty means the region's default VPC.
defaultVpcId: ""
# Tags for every group, such as {team: platform}.
defaultTags: {}
# Delete or Retain: what deleting an object does to a group that it created, unless it says so.
defaultDeletionPolicy: Delete
# Only observe every group, and let deletions wait.
paused: false
# The namespaces to watch, with a Role in each. Empty means all, with a ClusterRole. Never give one
# to two releases.
namespace: []
# Require a SecurityGroupClass for every group. This adds a ClusterRole for classes and namespaces.
classes: false
# The share of EC2's request buckets to use, from 0.01 to 1.
ec2RateShare: 1
# Where the pod serves /metrics, /healthz and /readyz. In an IPv6 cluster, write "[::]:8080".
listen: 0.0.0.0:8080
# json or text.
logFormat: json
# debug, info, warning or error. Audit lines are always logged.
logLevel: info

exports:
  # Grant what spec.export needs: reading and writing ConfigMaps in the watched namespaces.
  configMaps: false
  # Grant what spec.podSelector needs: the same for EKS's SecurityGroupPolicies.
  podPolicies: false

# One replica leads and the others stand by.
replicaCount: 2
# Without it there can be only one replica, which is stopped before its successor starts.
leaderElect: true
# The Lease's namespace. Empty means the release's.
leaseNamespace: ""
# The Lease's name. Empty means the release's.
leaseName: ""

image:
  # Build the Dockerfile, push it, and name it here.
  repository: sg-operator
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:...; it takes the tag's place.
  digest: ""
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
# Such as [{name: registry}].
imagePullSecrets: []

crds:
  # False in every release of a cluster but one, or if you apply crds/ yourself.
  install: true

serviceAccount:
  # False to use one that exists.
  create: true
  # Empty means one named after the release. Pod Identity's association needs this name.
  name: ""
  # For IRSA: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/sg-operator"}
  annotations: {}
# Without IRSA or Pod Identity: a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
credentialsSecret: ""

userRoles:
  # A view and an edit role for people. They are bound to nobody.
  create: true
  # Add them to Kubernetes' own view, edit and admin roles, so that whoever may edit a namespace
  # may write firewall rules.
  aggregate: false

# The request covers about 1,000 groups and the limit about 5,000.
resources:
  requests: {cpu: 50m, memory: 256Mi}
  limits: {memory: 512Mi}

podDisruptionBudget:
  # It is made only for more than one replica.
  enabled: true
  # A number or a percentage.
  maxUnavailable: 1
# Empty spreads the replicas over nodes and zones where that is possible.
topologySpreadConstraints: []
# As in a pod's spec.
affinity: {}
# As in a pod's spec.
nodeSelector: {}
# As in a pod's spec.
tolerations: []
# As in a pod's spec.
priorityClassName: ""
# More labels for the pods.
podLabels: {}
# More annotations for the pods.
podAnnotations: {}
# More environment variables, in the form that a container takes.
extraEnv: []
# More volumes, such as one with a CA bundle.
extraVolumes: []
# Where to mount them.
extraVolumeMounts: []

serviceMonitor:
  # Needs the Prometheus Operator's CRDs.
  enabled: false
  # How often to scrape.
  interval: 30s
  # The labels by which your Prometheus selects it.
  labels: {}
prometheusRule:
  # The alerts of docs/runbook.md. Needs the Prometheus Operator's CRDs.
  enabled: false
  # The labels by which your Prometheus selects it.
  labels: {}
dashboard:
  # A ConfigMap with the Grafana dashboard.
  enabled: false
  # The labels by which Grafana's sidecar finds it.
  labels: {grafana_dashboard: "1"}

networkPolicy:
  # Let in only scrapes, and let out only DNS, HTTPS and Pod Identity's agent.
  enabled: false
  # Who may scrape, as a NetworkPolicy's `from`. Empty means anyone.
  metricsFrom: []
  # More egress rules, such as one for a proxy.
  extraEgress: []
