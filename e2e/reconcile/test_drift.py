"""A change made in EC2 is noticed, shown as it is, and undone."""

from e2e.stack.wait import eventually
from tests.support.account import MANAGED_TAG, tags_of
from tests.support.builders.specs import OFFICE, ingress, tags, tcp

pytest_plugins = ["e2e.support.fixtures"]

SPEC = tags(team="shop") | {
    "ingressRules": [
        tcp(443, ipRanges=[{"cidrIP": OFFICE, "description": "office"}]),
        tcp(7946, userIDGroupPairs=[{"description": "gossip"}]),
    ],
    "egressRules": [tcp(5432)],
}
HTTPS, GOSSIP = f"in tcp 443 {OFFICE} (office)", "in tcp 7946 self (gossip)"
DATABASE = f"out tcp 5432 {OFFICE}"


def test_each_kind_of_change_in_ec2_is_undone(objects, account):
    ec2 = account.client

    def modify(group, rule_id, **fields):
        ec2.modify_security_group_rules(
            GroupId=group,
            SecurityGroupRules=[{"SecurityGroupRuleId": rule_id, "SecurityGroupRule": fields}],
        )

    def https_with(**change):
        rule = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIpv4": OFFICE}
        rule |= {"Description": "office"} | change
        return lambda group, ids: modify(group, ids[HTTPS], **rule)

    gossip = {"IpProtocol": "tcp", "FromPort": 7946, "ToPort": 7946}
    changes = {
        "ingress-added": lambda group, _: account.open_port(group, 22),
        "egress-added": lambda group, _: account.open_port(group, 22, egress=True),
        "ingress-revoked": lambda group, ids: ec2.revoke_security_group_ingress(
            GroupId=group, SecurityGroupRuleIds=[ids[HTTPS]]
        ),
        "egress-revoked": lambda group, ids: ec2.revoke_security_group_egress(
            GroupId=group, SecurityGroupRuleIds=[ids[DATABASE]]
        ),
        "protocol": https_with(IpProtocol="udp"),
        "from-port": https_with(FromPort=1),
        "to-port": https_with(ToPort=65535),
        "peer": https_with(CidrIpv4="0.0.0.0/0"),
        "description": https_with(Description="mine now"),
        "description-cleared": https_with(Description=""),
        "pair-description": lambda group, ids: modify(
            group, ids[GOSSIP], **gossip, ReferencedGroupId=group, Description="mine now"
        ),
        "tag-changed": lambda group, _: ec2.create_tags(
            Resources=[group], Tags=[{"Key": "team", "Value": "other"}]
        ),
        "tag-removed": lambda group, _: ec2.delete_tags(Resources=[group], Tags=[{"Key": "team"}]),
        "rule-tag-removed": lambda _, ids: ec2.delete_tags(
            Resources=[ids[HTTPS]], Tags=[{"Key": MANAGED_TAG}]
        ),
    }
    objects.apply(dict.fromkeys(changes, SPEC))
    objects.wait_for("Synced")
    groups, before = account.group_ids(), account.rules()

    for name, change in changes.items():
        change(groups[name], before[name])

    def all_is_as_declared():
        assert account.lines() == {name: {HTTPS, GOSSIP, DATABASE} for name in changes}
        teams = {name: tags_of(group).get("team") for name, group in account.groups().items()}
        assert teams == dict.fromkeys(changes, "shop")
        rules = account.raw_rules(*groups.values())
        assert [rule for rule in rules if MANAGED_TAG not in tags_of(rule)] == []
        return True

    def status_has_the_new_ids():
        for name, obj in objects.all().items():
            ids = {rule["securityGroupRuleID"] for rule in obj["status"]["rules"]}
            assert ids == set(after[name].values()), name
        return True

    eventually(all_is_as_declared)
    after = account.rules()
    eventually(status_has_the_new_ids)
    objects.wait_for("Synced")

    replaced = dict.fromkeys(["ingress-revoked", "protocol", "from-port", "to-port", "peer"], HTTPS)
    replaced["egress-revoked"] = DATABASE
    for name in changes:
        new_ids = {line for line in after[name] if after[name][line] != before[name][line]}
        assert new_ids <= {replaced.get(name)}, name


def test_status_shows_what_ec2_has_while_it_differs_from_the_spec(objects, account, faults):
    def ports(obj):
        return sorted(rule["fromPort"] for rule in obj["status"]["rules"])

    objects.apply({"drifted": ingress(tcp(443)), "edited": ingress(tcp(443))})
    group_id = objects.wait_for("Synced")["drifted"]["status"]["id"]

    with faults.deny("*", when=lambda call: call.is_write):
        account.open_port(group_id, 22)
        objects.apply({"edited": ingress(tcp(443), tcp(8443))})
        denied = objects.wait_for("AccessDenied")
        assert (ports(denied["drifted"]), ports(denied["edited"])) == ([22, 443], [443])

    synced = objects.wait_for("Synced")
    assert (ports(synced["drifted"]), ports(synced["edited"])) == ([443], [443, 8443])
