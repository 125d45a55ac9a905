# SSH and ping from the office, under a name of your own choice in EC2.
apiVersion: ec2.sg-operator.dev/v1alpha1
kind: SecurityGroup
metadata:
  name: bastion
  labels: {role: bastion}
spec:
  name: shop-bastion  # the default is k8s/<cluster>/<namespace>/<name>
  description: SSH jump host
  ingressRules:
    - ipProtocol: tcp
      fromPort: 22
      ipRanges:
        - {cidrIP: 203.0.113.0/24, description: office}
    - ipProtocol: icmp
      fromPort: 8  # echo request, with any code
      ipRanges:
        - {cidrIP: 203.0.113.0/24, description: office}
  egressRules:
    - ipProtocol: tcp
      fromPort: 22
      userIDGroupPairs:
        - groupRef: {from: {name: workers}}
