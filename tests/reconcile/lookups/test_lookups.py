"""Names in place of IDs: they are followed as they change, and a doubtful one changes nothing."""

from collections import Counter

import pytest

from tests.support.builders.specs import OFFICE, from_groups, ingress, ranges, rule, tagged, tcp
from tests.support.strict_ec2 import Rule
from tests.support.world import console

CLOUDFRONT = "com.amazonaws.global.cloudfront.origin-facing"
VPC_BLOCK = "172.31.0.0/16"
SWEEP = 32


def by_name(port, name):
    return tcp(port, prefixListIDs=[{"prefixListName": name}])


def test_respelling_a_live_group_writes_nothing_to_ec2(world):
    ec2, vpc_id = world.ec2, world.ec2.default_vpc_id()
    ec2.change_vpc(vpc_id, tags={"Name": "prod"})
    nodes = ec2.seed_group("nodes", tags={"role": "nodes"}).id
    cloudfront = ec2.seed_prefix_list(55, name=CLOUDFRONT, owner="AWS")
    office = {"ipRanges": [{"cidrIP": OFFICE, "description": "staff"}]}
    literal = ingress(
        tcp(22, **office),
        rule("tcp", 8000, 8100, **office),
        tcp(53, **ranges(VPC_BLOCK)) | {"expiresAt": (tomorrow := world.time_in(86400))},
        tcp(443, prefixListIDs=[{"prefixListID": cloudfront}]),
        from_groups(80, {"groupID": nodes}, {}),
    )
    world.apply("web", literal | {"vpcID": vpc_id})
    world.settle()
    mark = world.faults.mark()

    respelt = ingress(
        rule("tcp", ports=[22, "8000-8100"], addressSets=[{"name": "office"}], description="staff"),
        tcp(53, vpcCIDRs=True, expiresAt=tomorrow),
        by_name(443, CLOUDFRONT),
        from_groups(80, tagged(role="nodes"), {"self": True}),
    )
    world.apply("web", respelt | {"vpcTags": {"Name": "prod"}})
    world.run(5)
    world.apply_set("office", OFFICE)
    world.settle()
    assert (world.reason("web"), world.faults.writes(since=mark)) == ("Synced", [])


def test_the_vpcs_associated_blocks_are_followed_within_a_sweep(world):
    world.apply("web", ingress(tcp(53, vpcCIDRs=True)))
    world.settle()
    blocks = {"100.64.0.0/16": "associated", "2001:db8::/56": "associated", OFFICE: "disassociated"}
    world.ec2.change_vpc(world.ec2.default_vpc_id(), more_blocks=blocks)
    world.run(SWEEP)
    assert set(console.group(world, "web").peers()) == {VPC_BLOCK, "100.64.0.0/16", "2001:db8::/56"}
    assert world.events("web")[-1]["reason"] == "RulesChanged"


def test_a_second_group_that_takes_the_tag_gets_no_access_and_the_first_loses_none(world):
    first = world.ec2.seed_group("first", tags={"role": "nodes"}).id
    world.apply("db", ingress(from_groups(5432, tagged(role="nodes"))))
    world.settle()
    before = console.rules(world, "db")
    second = world.ec2.seed_group("second", tags={"role": "nodes"}).id
    assert f"({first}, {second})" in world.wait_for("db", "ReferenceNotFound", within=SWEEP)
    world.restart()
    world.run(400)
    assert console.rules(world, "db") == before

    world.ec2.set_tags(first, {})
    world.wait_for("db", "Synced", within=SWEEP)
    assert console.lines(world, "db") == {f"in tcp 5432 {second}"}


@pytest.mark.parametrize("value", ["a*", "a?", "a\\", "", "é ü", "*", "x" * 256])
def test_a_tag_value_is_plain_text(world, value):
    wanted = world.ec2.seed_group("wanted", tags={"k8s:role*": value, "env": ""}).id
    for number, other in enumerate(["ab", "a", "A*", "e u", "x" * 255]):
        world.ec2.seed_group(f"other-{number}", tags={"k8s:role*": other, "env": ""})
    world.apply("db", ingress(from_groups(5432, {"groupTags": {"k8s:role*": value, "env": ""}})))
    world.converge()
    assert console.lines(world, "db") == {f"in tcp 5432 {wanted}"}


def test_only_this_accounts_groups_in_this_vpc_are_candidates(world):
    ec2, tags = world.ec2, {"role": "nodes"}
    ec2.share_vpc(ec2.default_vpc_id(), "222233334444")
    ec2.seed_group("theirs", ec2.default_vpc_id(), tags=tags, account="222233334444")
    ec2.seed_group("elsewhere", ec2.seed_vpc(), tags=tags)
    world.apply("db", ingress(from_groups(5432, tagged(**tags))))
    assert "no such group in the VPC" in world.wait_for("db", "ReferenceNotFound")


def test_a_group_that_is_named_by_its_tags_is_not_deleted_from_under_the_rule(world):
    world.apply("db", ingress(from_groups(5432, tagged(role="nodes"))))
    world.apply("nodes", {"tags": [{"key": "role", "value": "nodes"}]})
    world.converge(within=5)
    world.delete("nodes")
    assert world.group_id("db") in world.wait_for("nodes", "DeletionBlocked")


def test_a_prefix_lists_name_means_one_of_awss_or_of_this_accounts(world):
    world.ec2.seed_prefix_list(5, name="partners", owner="222233334444")
    ours = world.ec2.seed_prefix_list(5, name="partners")
    world.ec2.seed_prefix_list(5, name="partners-old")
    world.apply("web", ingress(by_name(443, "partners")))
    world.converge()
    twin = world.ec2.seed_prefix_list(5, name="partners")
    assert f"({ours}, {twin})" in world.wait_for("web", "ReferenceNotFound", within=SWEEP)
    assert console.lines(world, "web") == {f"in tcp 443 {ours}"}


@pytest.mark.parametrize("action", ["DescribeVpcs", "DescribeManagedPrefixLists"])
def test_a_lookup_that_cannot_be_read_keeps_its_rules_and_stops_no_other(world, action):
    world.ec2.seed_prefix_list(5, name="partners")
    rules = tcp(53, vpcCIDRs=True), by_name(443, "partners")
    world.apply("web", ingress(*rules, tcp(22)))
    world.settle()
    before = console.rules(world, "web")
    world.faults.fail(action, "UnauthorizedOperation", times=None)
    world.restart()
    world.apply("web", ingress(*rules))
    assert f"ec2:{action}" in world.wait_for("web", "ReferenceNotFound")
    del before[f"in tcp 22 {OFFICE}"]
    assert console.rules(world, "web") == before


def test_a_group_is_made_in_the_tagged_vpc_and_never_moves(world):
    first, second = world.ec2.seed_vpc(), world.ec2.seed_vpc()
    world.apply("web", {"vpcTags": {"env": "prod"}})
    assert "no such VPC" in world.wait_for("web", "ReferenceNotFound")
    for each in (first, second):
        world.ec2.change_vpc(each, tags={"env": "prod"})
    world.run(SWEEP)
    assert (f"({first}, {second})" in world.message("web"), console.groups(world)) == (True, [])

    world.ec2.change_vpc(second, tags={})
    world.converge()
    world.ec2.change_vpc(first, tags={})
    world.ec2.change_vpc(second, tags={"env": "prod"})
    console.open_port(world, "web", 22)
    assert second in world.wait_for("web", "ImmutableFieldChanged", within=SWEEP)
    assert [(each.vpc_id, each.rules) for each in console.groups(world)] == [(first, ())]


def test_keep_rules_spares_peers_by_name_and_all_of_them_while_names_cannot_be_read(world):
    world.apply("nodes", {"keepRules": [{"groupName": "k8s-elb-*"}]})
    world.settle()
    balancer, other = (world.ec2.seed_group(name).id for name in ("K8s-elb-a1", "other"))
    rules = [Rule("ingress", "tcp", 80, 80, peer) for peer in (balancer, other, OFFICE)]
    world.ec2.add_rules(world.group_id("nodes"), rules)
    with world.faults.fail(
        "DescribeSecurityGroups",
        "InternalError",
        times=None,
        when=lambda call: call.mentions(other),
    ):
        world.wait_for("nodes", "ReferenceNotFound")
        assert console.group(world, "nodes").peers() == [balancer, other]
    world.wait_for("nodes", "Synced")
    assert console.group(world, "nodes").peers() == [balancer]


def test_a_sweep_renews_every_lookup_in_calls_that_all_objects_share(world):
    world.ec2.change_vpc(world.ec2.default_vpc_id(), tags={"env": "prod"})
    for number in range(60):
        world.ec2.seed_group(f"peer-{number}", tags={f"cluster/{number}": "owned"})
        world.ec2.seed_prefix_list(1, name=f"list-{number}")
        peer = {"groupTags": {f"cluster/{number}": "owned"}}
        rules = tcp(53, vpcCIDRs=True), by_name(443, f"list-{number}"), from_groups(80, peer)
        world.apply(f"g{number}", ingress(*rules) | {"vpcTags": {"env": "prod"}})
    world.converge()
    world.settle()
    earlier = len(world.calls)
    world.run(30)
    calls = Counter(each.name for each in world.calls[earlier:])
    assert calls["DescribeVpcs"] == 1
    assert 5 <= calls.total() <= 7, calls
