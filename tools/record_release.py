"""Prints what a release stores in Kubernetes and EC2. This made 2f36883.json:

mkdir old && git archive 2f36883 | tar -x -C old
PYTHONPATH=old:old/operator .venv/bin/python tools/record_release.py > tests/upgrade/2f36883.json

It runs that commit's operator in that commit's test world, so the imports are that commit's too.
The version of this file that is in 2f36883 made cffa182.json.
"""

import json
from unittest.mock import patch

from click.testing import CliRunner

from sg_operator.cli.main import main
from tests.support.builders import legacy
from tests.support.builders.specs import (
    from_groups,
    from_sets,
    ingress,
    ranges,
    ref,
    rule,
    selector,
    tagged,
    tags,
    tcp,
)
from tests.support.strict_ec2 import ACCOUNT
from tests.support.world import CLUSTER, World
from tests.support.world.aws import Session

REGION = "us-east-1"
READS = ("Vpcs", "SecurityGroups", "SecurityGroupRules", "NetworkInterfaces")
REMOVAL_BUDGET = 5
LIST_BYTES = 2500  # in place of 300 kB, so that a small file can hold a list that is cut short
SOON = {"expiresAt": "2030-01-01T00:30:00Z"}  # past when the recording is made
LATER = {"expiresAt": "2030-01-03T00:00:00Z"}
REVERSED = rule("tcp", ports=["8100-8000"], **ranges("10.0.0.0/8"))


# Each story is a generator. The world settles at each `yield`, with the stories in step.


def sets_and_grants(world):
    world.apply_set("vpn", "192.0.2.1/32", {"cidr": "192.0.2.2/32"} | LATER)
    world.apply("granting", ingress(from_sets(443, "vpn"), tcp(22) | LATER, tcp(23) | SOON))
    adopted = legacy.seed(world, legacy.inbound(8080, description="by a controller"))
    world.apply("adopted", legacy.adopting(adopted) | {"keepRules": [{"description": "by *"}]})
    yield


def rule_sets(world):
    eks = world.ec2.seed_group("eks", tags={"role": "nodes"}, rules=[legacy.inbound(22)]).id
    world.apply_rules("first", eks, ingress(tcp(80), tcp(81)))
    world.apply("host", ingress(tcp(80), tcp(81), tcp(82) | LATER))
    yield
    nodes = ingress(tcp(22), tcp(80), from_sets(443, "vpn"), tcp(8443) | LATER)
    world.apply_rules("foreign", tagged(role="nodes"), nodes)
    world.apply_rules("sharing", eks, ingress(tcp(8443)))
    world.apply_rules("guest", ref("host"), ingress(tcp(80), tcp(81), tcp(82), tcp(83) | LATER))
    yield
    world.delete_rules("first")  # which hands port 80 over
    world.apply("host", ingress(tcp(80), tcp(82) | LATER))  # port 81 stays for the rule set


def rightly_kept(world):
    world.apply_set("lost", "198.51.100.1/32", {"cidr": "198.51.100.2/32"} | LATER)
    world.apply("missing-set", ingress(from_sets(443, "lost")))
    world.apply("holding", ingress(tcp(443)))
    world.apply("orphan", {"deletionProtection": True}, labels={"role": "old"})
    world.apply("selecting", ingress(from_groups(5432, selector(role="old"))))
    yield
    world.delete_set("lost")
    world.apply("holding", ingress(from_groups(443, ref("awaited"))))
    world.delete("orphan")


def lists_cut_short(world):
    for name in ("long", "long-lost"):
        addresses = (f"10.9.0.{number}/32" for number in range(13))
        world.apply_set(name, *addresses, {"cidr": "99.0.0.1/32"} | LATER)
        world.apply(name, ingress(from_sets(443, name)))
    yield
    world.delete_set("long-lost")


def removal_behind_a_dangling_reference(world):
    admin = rule("all", userIDGroupPairs=[ref("ops")])
    world.apply("ops")
    world.apply("dangling", ingress(admin, tcp(22, **ranges("0.0.0.0/0"))))
    yield
    world.delete("ops")
    yield
    world.apply("dangling", ingress(admin))


def removal_beside_a_missing_set(world):
    world.apply_set("staff", "203.0.113.1/32", "203.0.113.2/32")
    world.apply_set("partner", "203.0.113.9/32")
    world.apply("two-sets", ingress(from_sets(443, "staff", "partner")))
    yield
    world.delete_set("partner")
    yield
    world.apply_set("staff", "203.0.113.1/32")


def grant_with_an_ambiguous_target(world):
    world.ec2.seed_group("bastion", tags={"role": "bastion"})
    world.apply_rules("ambiguous", tagged(role="bastion"), ingress(tcp(22) | SOON, tcp(443)))
    yield
    world.apply("copycat", tags(role="bastion"))


def grant_in_an_invalid_spec(world):
    entries = tcp(22) | SOON, tcp(23) | LATER, tcp(443)
    world.apply("invalid", ingress(*entries))
    yield
    world.apply("invalid", ingress(*entries, REVERSED))


STORIES = (
    *(
        sets_and_grants,
        rule_sets,
        rightly_kept,
        lists_cut_short,
        removal_behind_a_dangling_reference,
    ),
    *(removal_beside_a_missing_set, grant_with_an_ambiguous_target, grant_in_an_invalid_spec),
)


def populate(world):
    world.apply("braked", ingress(*map(tcp, range(1, REMOVAL_BUDGET + 3))))
    stories = [story(world) for story in STORIES]
    for _ in range(3):
        for story in stories:
            next(story, None)
        world.settle()
    world.run(3600)
    world.apply("braked", ingress(tcp(1)))  # last, since a stopped cut stops those that follow
    world.settle()


def described(world):
    client = Session(REGION, lambda _, send: send(world.ec2, ACCOUNT)).client("ec2")
    return {each: client._make_api_call(f"Describe{each}", {})[each] for each in READS}


def printed_policy():
    targets = "--rules-on", "role=nodes", "--rules-on", "role=bastion"
    arguments = ["iam-policy", "--cluster-name", CLUSTER, "--adopt", *targets]
    return json.loads(CliRunner().invoke(main, arguments).stdout)


if __name__ == "__main__":
    with (
        patch("sg_operator.model.group.status_lists._LIST_BYTES", LIST_BYTES),
        World(removal_budget=REMOVAL_BUDGET) as world,
    ):
        world.ec2.enforce(policy := printed_policy(), ACCOUNT)
        populate(world)
        stored = {
            "time": world.clock().isoformat(),
            "namespaces": list(world.api.namespaces.values()),
            "objects": [body for table in world.api.tables.values() for body in table.values()],
            "otherPaths": world.api.others,
            "ec2": {ACCOUNT: described(world)},
            "policies": {ACCOUNT: policy},
        }
    print(json.dumps(stored, indent=1))
