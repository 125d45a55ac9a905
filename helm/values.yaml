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
# Delete or Retain: what deleting an object does to its group, unless it says so or adopted it.
defaultDeletionPolicy: Delete
# If true, every group is only observed, and deletions wait.
paused: false
# The namespaces to watch, such as [shop, billing]. Empty means all. Never give one to two releases.
namespace: []
# The share of EC2's request buckets to use, from 0.01 to 1. The whole account draws on them.
ec2RateShare: 1
# Where the pod serves /metrics, /healthz and /readyz.
listen: 0.0.0.0:8080
# json or text.
logFormat: json
# debug, info, warning or error.
logLevel: info

crds:
  # Only one release in a cluster can own the CRDs. Set this to false in the others.
  install: true

image:
  # Build the Dockerfile, push it, and name it here.
  repository: sg-operator
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

serviceAccount:
  # For IRSA: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/sg-operator"}
  annotations: {}

# More environment variables, in the form that a container takes.
extraEnv: []

resources:
  requests: {cpu: 50m, memory: 256Mi}
  limits: {memory: 512Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
