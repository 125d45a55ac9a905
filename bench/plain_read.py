"""Read what `audit` reads, with plain boto3 and the largest pages. Prints how much it found."""

import json

import boto3

_READS = {
    "SecurityGroups": "describe_security_groups",
    "SecurityGroupRules": "describe_security_group_rules",
    "NetworkInterfaces": "describe_network_interfaces",
}


def main():
    ec2, counts = boto3.client("ec2"), {}
    for key, method in _READS.items():
        pages = ec2.get_paginator(method).paginate(PaginationConfig={"PageSize": 1000})
        counts[key] = sum(len(page[key]) for page in pages)
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
