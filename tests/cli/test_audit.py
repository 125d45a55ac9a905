"""`audit`: each kind of finding, its forms and its exit codes."""

import json

import pytest

from tests.support.builders.manifests import group
from tests.support.builders.specs import ingress, ranges, tcp
from tests.support.strict_ec2 import Rule
from tests.support.world import commands
from tests.support.world.world import CLUSTER


def tcp_from(peer, first, last=None):
    return Rule("ingress", "tcp", first, last or first, peer)


def audit(world, *flags, **options):
    return commands.run(world, "audit", *flags, **options)


def findings(world, *flags, **options):
    found = json.loads(audit(world, "-o", "json", *flags, **options).stdout)["findings"]
    return {(each["kind"], each["groupName"]): each for each in found}


@pytest.fixture
def account(world):
    ec2 = world.ec2
    peer, gone = ec2.seed_group("peer").id, ec2.seed_group("gone").id
    for name, rules in {
        "halves": [tcp_from("0.0.0.0/1", 22), tcp_from("128.0.0.0/1", 20, 30)],
        "web": [tcp_from("0.0.0.0/0", 443), tcp_from(peer, 1)],
        "twice": [tcp_from("10.0.0.0/8", 1, 9), tcp_from("10.1.0.0/16", 5)],
        "stale": [tcp_from(gone, 1)],
        "full": [tcp_from(ec2.seed_prefix_list(48, entries=["10.0.0.0/8"]), 1)],
        "roomy": [tcp_from(ec2.seed_prefix_list(47), 1)],
    }.items():
        ec2.attach(ec2.seed_group(name, rules=rules).id)
    ec2.remove_group(gone)
    ec2.seed_group("``` idle", tags={"team": "a"})
    return world


def test_it_finds_each_kind_worst_first_and_nothing_else(account):
    found = findings(account)
    assert list(found) == [
        ("open-to-internet", "halves"),
        ("default-group", "default"),
        ("stale", "stale"),
        ("near-quota", "full"),
        ("unused", "``` idle"),
        ("redundant", "twice"),
    ]
    assert found["open-to-internet", "halves"]["message"] == "Open to the internet: tcp 22."
    assert [each["peer"] for each in found["redundant", "twice"]["rules"]] == ["10.1.0.0/16"]
    assert "launch template" in found["unused", "``` idle"]["remedy"]
    assert "````text" in audit(account, "-o", "markdown").stdout


def test_flags_choose_the_groups_the_ports_and_the_exit_code(account):
    assert list(findings(account, "--tag", "team=a")) == [("unused", "``` idle")]
    opened = {name for kind, name in findings(account, "--allowed-ports", "22") if "open" in kind}
    assert opened == {"web"}
    for flags, code in (
        ([], 0),
        (["--fail-on", "stale", "--fail-on", "unused"], 2),
        (["--fail-on", "stale", "--tag", "team=a"], 0),
        (["--fail-on", "typo"], 1),
        (["--tag", "team=typo"], 1),
        (["--allowed-ports", "http"], 1),
    ):
        assert audit(account, *flags).exit_code == code


def test_without_a_permission_it_says_what_is_unchecked_and_passes_no_gate(account):
    with account.faults.fail("DescribeNetworkInterfaces", "UnauthorizedOperation", times=None):
        assert "unused" not in {kind for kind, _ in findings(account, key="reader")}
        result = audit(account, key="reader")
        assert audit(account, "--fail-on", "unused", key="reader").exit_code == 1
    assert (result.exit_code, "Not fully checked: unused" in result.stdout) == (0, True)


def test_with_files_it_judges_what_they_would_leave(world):
    ssh = ingress(tcp(22, **ranges("0.0.0.0/0")))
    world.apply("old", ssh)
    world.settle()
    manifests = [group("old"), group("new", ssh)]
    found = findings(world, "--cluster-name", CLUSTER, "-f", "-", manifests=manifests)
    (opened,) = (each for (kind, _), each in found.items() if kind == "open-to-internet")
    assert (opened["owner"], opened["rules"][0]["id"]) == (f"{CLUSTER}/default/new", None)
