"""Who may see and change what on the strict server: IAM policies, and shared VPCs.

On AWS these would need roles and a second account, so they run only here.
"""

import pytest
from botocore.exceptions import ClientError

from tests.contract.sandbox import OK, Sandbox, code, tag_list, tcp, update
from tests.support.server import OPERATOR_KEY
from tests.support.strict_ec2 import ACCOUNT, Rule

PARTICIPANT = "444455556666"
DENIED = "UnauthorizedOperation"
EVERYTHING = {"Effect": "Allow", "Action": "*", "Resource": "*"}
GROUPS = "arn:aws:ec2:*:*:security-group/*"


@pytest.fixture
def ec2(server, backend):
    return Sandbox(server.client(access_key=OPERATOR_KEY))


def only_groups_tagged(key, value):
    condition = {"StringEquals": {f"aws:ResourceTag/{key}": value}}
    rules = EVERYTHING | {"Resource": "arn:aws:ec2:*:*:security-group-rule/*"}
    return {"Statement": [EVERYTHING | {"Resource": GROUPS, "Condition": condition}, rules]}


class TestIam:
    def test_a_policy_binds_its_principal_in_real_calls_and_dry_runs(self, server, backend, ec2):
        ours, other = backend.seed_group("a", tags={"team": "a"}).id, backend.seed_group("b").id
        backend.enforce(only_groups_tagged("team", "a"), OPERATOR_KEY)

        assert code(ec2.authorize, other, tcp(1)) == DENIED
        assert code(ec2.authorize, other, tcp(1), DryRun=True) == DENIED
        assert code(ec2.authorize, ours, tcp(1), DryRun=True) == "DryRunOperation"
        assert code(ec2.authorize, ours, tcp(1)) == OK
        assert code(Sandbox(server.client(access_key="another")).authorize, other, tcp(1)) == OK

    def test_an_explicit_deny_wins_and_says_where_it_is(self, backend, ec2):
        deny = {"Effect": "Deny", "Action": "ec2:Delete*", "Resource": "*"}
        backend.enforce({"Statement": [EVERYTHING]})
        backend.enforce({"Statement": [EVERYTHING, deny]}, ACCOUNT, kind="service control policy")

        with pytest.raises(ClientError, match="with an explicit deny in a service control policy"):
            ec2.delete(ec2.group())

    def test_tags_on_a_new_group_need_create_tags(self, backend, ec2):
        backend.enforce({"Statement": [EVERYTHING | {"Action": "ec2:Create*p"}]})
        ec2.vpc = backend.default_vpc_id()
        tags = [{"ResourceType": "security-group", "Tags": tag_list({"a": "b"})}]

        assert code(ec2.group) == OK
        with pytest.raises(ClientError, match="no identity-based policy allows the ec2:CreateTags"):
            ec2.group(TagSpecifications=tags)

    def test_only_modify_is_checked_against_the_referenced_group(self, backend, ec2):
        group, peer = backend.seed_group("a", tags={"team": "a"}).id, backend.seed_group("b").id
        backend.enforce(only_groups_tagged("team", "a"))
        rule_id = ec2.rule(group, tcp(1, peer))

        with pytest.raises(ClientError, match=f"{DENIED}.*security-group/{peer}"):
            ec2.modify(group, update(rule_id, 1, ReferencedGroupId=peer, Description="new"))
        ec2.client.update_security_group_rule_descriptions_ingress(
            GroupId=group, IpPermissions=[tcp(1, peer, Description="new")]
        )
        assert backend.group(group).rules[0].description == "new"
        assert code(ec2.modify, group, update(rule_id, 1, ReferencedGroupId=group)) == OK

    @pytest.mark.parametrize(("tags", "result"), [({"TEAM": "a"}, OK), ({"team": "A"}, DENIED)])
    def test_a_condition_ignores_the_case_of_keys_but_not_values(self, backend, ec2, tags, result):
        backend.enforce(only_groups_tagged("team", "a"))

        assert code(ec2.delete, backend.seed_group("a", tags=tags).id) == result

    def test_sts_refuses_a_role_but_never_the_callers_identity(self, server, backend):
        backend.enforce({"Statement": []})
        sts = server.client("sts", access_key=OPERATOR_KEY)
        role = {"RoleArn": f"arn:aws:iam::{PARTICIPANT}:role/a", "RoleSessionName": "test"}

        assert code(sts.assume_role, **role) == "AccessDenied"
        assert code(sts.get_caller_identity) == OK


class TestSharedVpc:
    @pytest.fixture
    def participant(self, server, backend, ec2):
        backend.share_vpc(ec2.vpc, PARTICIPANT)
        participant = Sandbox(server.client(access_key=PARTICIPANT))
        participant.vpc = ec2.vpc
        return participant

    def test_a_name_is_unique_for_each_account(self, ec2, participant):
        assert [code(each.group, "web") for each in (participant, ec2)] == [OK, OK]
        assert code(participant.group, "web") == "InvalidGroup.Duplicate"

    def test_only_the_owner_reads_the_others_groups(self, backend, ec2, participant):
        ours, theirs = ec2.group("web"), participant.group("web")
        backend.seed_group("web", account=PARTICIPANT)  # in a VPC of its own
        named = {"vpc-id": ["*"], "group-name": ["web"]}

        assert ec2.ids(named) == {ours, theirs}
        assert ec2.ids(named | {"owner-id": [ACCOUNT]}) == {ours}
        assert ec2.describe(theirs)["OwnerId"] == PARTICIPANT
        assert ec2.rules(theirs, egress=True)[0]["GroupOwnerId"] == PARTICIPANT
        assert participant.ids({"vpc-id": [ec2.vpc]}) == {theirs}

    def test_the_owner_cannot_change_a_participants_group(self, backend, ec2, participant):
        theirs = participant.group()
        before = backend.group(theirs, account=PARTICIPANT)

        assert code(ec2.authorize, theirs, tcp(1)) != OK
        assert code(ec2.client.create_tags, Resources=[theirs], Tags=tag_list({"a": "b"})) != OK
        assert code(ec2.delete, theirs) != OK
        assert backend.group(theirs, account=PARTICIPANT) == before

    def test_another_accounts_rule_goes_stale_and_stops_no_delete(self, backend, ec2, participant):
        ours, theirs = ec2.group(), participant.group()
        participant.authorize(theirs, tcp(1, ours, UserId=ACCOUNT))
        own = backend.seed_group("own", ec2.vpc, rules=[Rule("ingress", "tcp", 1, 1, ours)]).id

        assert code(ec2.delete, ours) == "DependencyViolation"
        ec2.delete(own)
        assert code(ec2.delete, ours) == OK
        assert participant.rules(theirs)[0]["ReferencedGroupInfo"] == {"GroupId": ours}
