"""What nobody has verified on AWS. Off is the likelier behaviour; a client must survive both."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Quirks:
    # An unknown VPC gives InvalidVpcId.NotFound, not InvalidVpcID.NotFound.
    unknown_vpc_code_varies: bool = False
    # GroupIds with known and unknown IDs gives the known groups, not an error.
    mixed_ids_succeed: bool = False
    # A call that fails keeps what it did before it met the rule at fault.
    partial_authorize: bool = False
    partial_revoke: bool = False
    partial_modify: bool = False
    # Authorize takes more than 1,000 rules in a call.
    authorize_takes_any_size: bool = False
    # Modify may make a rule equal to another.
    modify_allows_duplicates: bool = False
    modify_keeps_omitted_description: bool = False
    # ICMPv6 reads back as 58.
    icmpv6_reads_as_number: bool = False
    # TCP reads back as TCP.
    protocol_keeps_case: bool = False
    # The protocol "all" is taken for -1, not refused.
    all_is_a_protocol: bool = False
    # DescribeSecurityGroupRules gives no ports, not -1, for a protocol such as 50.
    other_protocols_omit_ports: bool = False

    @classmethod
    def names(cls):
        return [field.name for field in fields(cls)]
