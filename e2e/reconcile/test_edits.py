"""An edit of any mutable field reaches EC2, and touches nothing else."""

from tests.support.account import tags_of
from tests.support.builders.specs import OFFICE, ingress, ranges, tags, tcp

pytest_plugins = ["e2e.support.fixtures"]

ANYWHERE = {"ipProtocol": "-1"} | ranges("0.0.0.0/0")


def test_each_field_of_a_rule_can_be_edited_in_either_direction(
    objects, account, faults, peer_group, prefix_list
):
    peer = peer_group["GroupId"]
    ports = {"fromPort": 80, "toPort": 90}
    edits = {
        "protocol": (tcp(80) | {"ipProtocol": "udp"}, f"udp 80 {OFFICE}"),
        "from-port": (tcp(80) | {"fromPort": 70}, f"tcp 70..80 {OFFICE}"),
        "to-port": (tcp(80) | ports, f"tcp 80..90 {OFFICE}"),
        "ipv4": (tcp(80, **ranges("10.20.0.0/15")), "tcp 80 10.20.0.0/15"),
        "ipv6": (tcp(80, ipv6Ranges=[{"cidrIPv6": "2001:db8::/48"}]), "tcp 80 2001:db8::/48"),
        "list": (tcp(80, prefixListIDs=[{"prefixListID": prefix_list}]), f"tcp 80 {prefix_list}"),
        "group": (tcp(80, userIDGroupPairs=[{"groupID": peer}]), f"tcp 80 {peer}"),
        "self": (tcp(80, userIDGroupPairs=[{}]), "tcp 80 self"),
    }

    def both_ways(rule):
        return {"ingressRules": [rule, tcp(22)], "egressRules": [rule]}

    ssh = f"in tcp 22 {OFFICE}"
    objects.apply(dict.fromkeys(edits, both_ways(tcp(80))))
    objects.wait_for("Synced")
    before, mark = account.rules(), faults.mark()

    objects.apply({name: both_ways(rule) for name, (rule, _) in edits.items()})
    synced, after = objects.wait_for("Synced"), account.rules()

    for name, (_, line) in edits.items():
        status = synced[name]["status"]
        assert set(after[name]) == {f"in {line}", f"out {line}", ssh}
        assert after[name][ssh] == before[name][ssh]
        assert {rule["securityGroupRuleID"] for rule in status["rules"]} == {*after[name].values()}
        assert (status["ingressRuleCount"], status["egressRuleCount"]) == (2, 1)
        writes = [call.action for call in faults.writes(since=mark) if call.mentions(status["id"])]
        for direction in ("Ingress", "Egress"):
            assert [action for action in writes if action.endswith(direction)] == [
                f"AuthorizeSecurityGroup{direction}",
                f"RevokeSecurityGroup{direction}",
            ]

    objects.apply(dict.fromkeys(edits, both_ways(tcp(80))))
    objects.wait_for("Synced")
    assert account.lines() == {name: set(rules) for name, rules in before.items()}


def test_a_description_is_set_changed_and_cleared_in_place(objects, account, faults, prefix_list):
    """aws-cloudformation/cloudformation-coverage-roadmap#2259."""

    def spec(**text):
        peers = {
            "ipRanges": [{"cidrIP": OFFICE} | text],
            "ipv6Ranges": [{"cidrIPv6": "2001:db8::/48"} | text],
            "prefixListIDs": [{"prefixListID": prefix_list} | text],
            "userIDGroupPairs": [text],
        }
        portless = [{"ipProtocol": protocol} | peers for protocol in ("-1", "50")]
        return {"ingressRules": [tcp(443, **peers)], "egressRules": portless}

    objects.apply({"web": spec()})
    objects.wait_for("Synced")
    plain, mark = account.rules()["web"], faults.mark()
    assert len(plain) == 12

    for text in ("old", "new"):
        objects.apply({"web": spec(description=text)})
        status = objects.wait_for("Synced")["web"]["status"]
        assert account.rules()["web"] == {f"{line} ({text})": id_ for line, id_ in plain.items()}
        assert {rule["description"] for rule in status["rules"]} == {text}

    objects.apply({"web": spec()})
    objects.wait_for("Synced")
    assert account.rules()["web"] == plain
    assert {call.action for call in faults.writes(since=mark)} == {
        "UpdateSecurityGroupRuleDescriptionsIngress",
        "UpdateSecurityGroupRuleDescriptionsEgress",
    }


def test_removing_the_key_revokes_the_last_rule(objects, account):
    """hashicorp/terraform-provider-aws#4399."""
    objects.apply({"web": {"ingressRules": [tcp(443)], "egressRules": [tcp(443)]}})
    objects.wait_for("Synced")

    objects.apply({"web": {}})

    status = objects.wait_for("Synced")["web"]["status"]
    assert account.lines() == {"web": set()}
    assert (status["ingressRuleCount"], status["egressRuleCount"]) == (0, 0)
    assert not status.get("rules")


def test_the_default_egress_goes_unless_it_is_declared(objects, account, faults, vpc):
    """aws-controllers-k8s/community#1766 and crossplane-contrib/provider-aws#296."""
    mark = faults.mark()
    objects.apply(
        {
            "absent": {},
            "empty": {"egressRules": []},
            "dual-stack": {"vpcID": vpc},
            "declared": {"egressRules": [ANYWHERE]},
            "half-declared": {"vpcID": vpc, "egressRules": [ANYWHERE]},
        }
    )
    declared = objects.wait_for("Synced")["declared"]["status"]["id"]

    none = {name: set() for name in ["absent", "empty", "dual-stack"]}
    kept = {name: {"out all 0.0.0.0/0"} for name in ["declared", "half-declared"]}
    assert account.lines() == none | kept
    assert faults.calls("AuthorizeSecurityGroupEgress", since=mark) == []
    [rule] = account.raw_rules(declared)
    assert "sg-operator.dev/managed" in tags_of(rule)


def test_tags_are_added_changed_and_removed_but_only_the_operators_own(objects, account):
    objects.apply({"web": tags(team="shop", tier="web") | ingress(tcp(443))})
    group_id = objects.wait_for("Synced")["web"]["status"]["id"]
    account.client.create_tags(Resources=[group_id], Tags=[{"Key": "audit", "Value": "2024"}])
    before = tags_of(account.groups()["web"])
    assert (before.pop("team"), before.pop("tier")) == ("shop", "web")
    assert "Name" in before

    objects.apply({"web": tags(team="payments", flag="") | ingress(tcp(443))})
    objects.wait_for("Synced")
    assert tags_of(account.groups()["web"]) == before | {"team": "payments", "flag": ""}

    objects.apply({"web": ingress(tcp(443))})
    objects.wait_for("Synced")
    assert tags_of(account.groups()["web"]) == before
