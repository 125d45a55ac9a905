apiVersion: v2
name: sg-operator
description: A Kubernetes operator for AWS EC2 security groups
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
