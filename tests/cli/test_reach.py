"""`reach`: its ends, its advice, its exit codes, and what it does without a permission."""

import json

import pytest

from tests.support.builders.manifests import group, rule_set
from tests.support.builders.specs import from_groups, ingress, ranges, ref, tcp
from tests.support.strict_ec2 import Rule
from tests.support.world import commands
from tests.support.world.world import CLUSTER

OUT = Rule("egress", "-1", -1, -1, "0.0.0.0/0")
INSTANCE = "i-0123456789abcdef0"


def tcp_from(peer, port=5432):
    return Rule("ingress", "tcp", port, port, peer)


@pytest.fixture
def web(world):
    return world.ec2.seed_group("web", rules=[OUT]).id


@pytest.fixture
def db(world, web):
    return world.ec2.seed_group("db", rules=[tcp_from(web), tcp_from("172.31.1.0/24", 22)]).id


@pytest.fixture
def reach(world):
    def run(source, target, *flags, port=5432, **options):
        return commands.run(world, "reach", source, target, "--port", str(port), *flags, **options)

    return run


def test_every_kind_of_end_is_found_in_at_most_ten_calls(world, reach, web, db):
    interface = world.ec2.attach(web, addresses=["172.31.1.5"], instance_id=INSTANCE)
    world.ec2.attach(db, addresses=["172.31.2.5"], public_ip="54.0.0.1")
    for source in (web, "web", interface, INSTANCE, "172.31.1.5"):
        for target, code in ((db, 0), ("172.31.2.5", 0), ("54.0.0.1", 3)):
            mark = world.faults.mark()
            result = reach(source, target, key="reader")
            assert (result.exit_code, world.faults.writes(since=mark)) == (code, [])
            assert len(world.faults.calls(since=mark)) <= 10
    assert world.ec2.group(db).rules[0].id in result.stdout
    assert "not routes, network ACLs or NAT" in result.stdout


@pytest.mark.parametrize(
    ("source", "code"),
    [("172.31.1.9", 0), ("172.31.1.0/25", 0), ("172.31.0.0/16", 3), ("web", 3), ("internet", 2)],
)
def test_a_range_that_is_admitted_in_part_depends(reach, db, source, code):
    assert reach(source, "db", port=22).exit_code == code


def test_a_block_names_its_side_the_nearest_miss_and_a_rule_that_ends_it(world, reach, web):
    world.apply("db", ingress(from_groups(5433, {"groupID": web}), tcp(80)))
    world.settle()
    answer = json.loads(reach("web", "default/db", "-o", "json").stdout)
    inbound = answer["ingress"]
    assert (answer["result"], answer["egress"]["result"]) == ("blocked", "allowed")
    assert (inbound["result"], inbound["nearestMiss"]["fromPort"]) == ("blocked", 5433)
    world.apply("db", ingress(*inbound["add"]["ingressRules"]))
    world.settle()
    assert reach("web", "default/db").exit_code == 0
    assert "Egress of" in (back := reach("default/db", "web")).stdout
    assert (back.exit_code, "add this to the egressRules" in back.stdout) == (2, True)


def test_a_pull_request_can_assert_that_the_internet_cannot_reach_the_database(world, reach):
    def exit_code(*manifests, source="internet"):
        flags = "--cluster-name", CLUSTER, "-f", "-"
        return reach(source, "default/db", *flags, manifests=manifests).exit_code

    everyone = ingress(tcp(5432, **ranges("0.0.0.0/0")))
    closed = group("db", ingress(from_groups(5432, ref("app")))), group("app")
    assert (exit_code(*closed), exit_code(group("db", everyone))) == (2, 0)
    assert exit_code(*closed, rule_set("more", ref("db"), everyone)) == 0
    assert exit_code(group("db", ingress(tcp(5432, **ranges("8.8.8.0/24"))))) == 3
    assert exit_code(group("db", {"tpyo": 1})) == exit_code(closed[0]) == 1
    world.apply("db", everyone)
    world.settle()
    assert exit_code(*closed) == 2
    assert exit_code(group("db", {"mode": "Observe"})) == 0


def test_what_it_may_not_read_makes_it_depend(world, reach, web):
    listed = world.ec2.seed_prefix_list(5, entries=["10.1.0.0/16"])
    world.ec2.seed_group("db", rules=[tcp_from(listed)])
    assert [reach(each, "db").exit_code for each in ("10.1.0.1", "10.2.0.1")] == [0, 2]
    for action in (
        "GetManagedPrefixListEntries",
        "DescribeNetworkInterfaces",
        "DescribeSecurityGroupRules",
    ):
        with world.faults.fail(action, "UnauthorizedOperation", times=None):
            result = reach("10.2.0.1", "db", key="reader")
        assert (result.exit_code, f"needs ec2:{action}" in result.stdout) == (3, True)


def test_the_read_only_policy_is_enough(world, reach):
    printed = commands.run(world, "iam-policy", "--cluster-name", CLUSTER, "--read-only").stdout
    world.ec2.enforce(json.loads(printed), "reader")
    listed = world.ec2.seed_prefix_list(5, entries=["10.1.0.0/16"])
    world.ec2.seed_group("db", rules=[tcp_from(listed)])
    assert reach("10.1.0.1", "db", key="reader").exit_code == 0
    audit = commands.run(world, "audit", "-o", "json", key="reader")
    assert json.loads(audit.stdout)["unchecked"] == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["web", "db"], "Give --port"),
        (["web", "--port", "1"], "Missing argument"),
        (["web", "db", "--port", "65536"], "not in the range"),
        (["web", "db", "--port", "300", "--protocol", "icmp"], "is the type"),
        (["web", "db", "--port", "1", "--protocol", "tpc"], "is not tcp"),
        (["w*", "db", "--port", "1"], 'there is no "w*"'),
        (["10.0.0.1/8", "db", "--port", "1"], "host bits"),
        (["default", "db", "--port", "1"], "give its ID, or --vpc-id"),
        (["internet", "10.0.0.1", "--port", "1"], "nothing to judge"),
        (["web", "db", "--port", "1", "-f", "-"], "needs --cluster-name"),
    ],
)
def test_a_bad_question_exits_with_one(world, db, arguments, said):
    world.ec2.seed_vpc()
    result = commands.run(world, "reach", *arguments)
    assert (result.exit_code, said in result.stderr) == (1, True), result.stderr
