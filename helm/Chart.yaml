apiVersion: v2
name: sg-operator
description: A Kubernetes operator for AWS EC2 security groups
type: application
version: 0.2.0
appVersion: 0.2.0
# The -0 admits versions with a suffix, such as v1.30.4-eks-a737599.
kubeVersion: ">=1.30.0-0"
