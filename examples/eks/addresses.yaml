# The ranges that several groups admit. An edit here reaches them all.
apiVersion: ec2.sg-operator.dev/v1alpha1
kind: AddressSet
metadata:
  name: office
spec:
  addresses:
    - {cidr: 198.51.100.0/24, description: head office}
    - {cidr: 203.0.113.64/26, description: branch office}
    - {cidr: "2001:db8:10::/48", description: head office}
