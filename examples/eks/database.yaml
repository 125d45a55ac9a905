# PostgreSQL, for the nodes and the bastion.
apiVersion: ec2.sg-operator.dev/v1alpha1
kind: SecurityGroup
metadata:
  name: eks-database
spec:
  vpcTags: {Name: prod}
  ingressRules:
    - ipProtocol: tcp
      ports: [5432]
      userIDGroupPairs:
        - {groupRef: {from: {name: eks-nodes}}, description: applications}
        - {groupRef: {from: {name: eks-bastion}}, description: maintenance}
