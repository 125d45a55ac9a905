AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  A queue of the EC2 calls that change security groups, for one release of sg-operator.
  The account needs a CloudTrail trail that logs write management events in this region.

Resources:
  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      MessageRetentionPeriod: 300 # by then a sweep has found the change
      SqsManagedSseEnabled: true

  Rule:
    Type: AWS::Events::Rule
    Properties:
      Description: Successful calls that change a security group, its rules or their tags
      EventPattern:
        source: [aws.ec2]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventSource: [ec2.amazonaws.com]
          errorCode: [{exists: false}]
          $or:
            - eventName:
                - AssociateSecurityGroupVpc
                - AuthorizeSecurityGroupEgress
                - AuthorizeSecurityGroupIngress
                - CreateSecurityGroup
                - DeleteSecurityGroup
                - DisassociateSecurityGroupVpc
                - ModifySecurityGroupRules
                - RevokeSecurityGroupEgress
                - RevokeSecurityGroupIngress
                - UpdateSecurityGroupRuleDescriptionsEgress
                - UpdateSecurityGroupRuleDescriptionsIngress
            - eventName: [CreateTags, DeleteTags]
              requestParameters:
                resourcesSet:
                  items:
                    resourceId: [{prefix: sg-}, {prefix: sgr-}]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TheRuleMaySend
            Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnEquals: {"aws:SourceArn": !GetAtt Rule.Arn}
          - Sid: OnlyOverTls
            Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: !GetAtt Queue.Arn
            Condition:
              Bool: {"aws:SecureTransport": "false"}

Outputs:
  QueueUrl:
    Description: For the chart's eventQueueUrl, and for iam-policy --event-queue-url
    Value: !Ref Queue
