# Nodes that talk to each other. A pair that names no group means this group.
apiVersion: ec2.sg-operator.dev/v1alpha1
kind: SecurityGroup
metadata:
  name: workers
spec:
  description: Worker nodes
  ingressRules:
    - ipProtocol: all
      userIDGroupPairs:
        - description: node to node
  egressRules:
    - ipProtocol: all
      ipRanges:
        - cidrIP: 0.0.0.0/0
