# A public load balancer: HTTPS from anywhere, and only the application's port onwards.
apiVersion: ec2.sg-operator.dev/v1alpha1
kind: SecurityGroup
metadata:
  name: web
  labels: {role: load-balancer}
spec:
  description: Public load balancer
  tags:
    - {key: team, value: shop}
  ingressRules:
    - ipProtocol: tcp
      fromPort: 443
      toPort: 443
      ipRanges:
        - {cidrIP: 0.0.0.0/0, description: HTTPS}
      ipv6Ranges:
        - {cidrIPv6: "::/0", description: HTTPS}
  egressRules:
    - ipProtocol: tcp
      fromPort: 8080
      toPort: 8080
      ipRanges:
        - {cidrIP: 10.0.0.0/16, description: application subnets}
