"""The operator converges whichever way each unverified behaviour of EC2 turns out."""

import pytest

from tests.support.builders.specs import MISSING_GROUP, MISSING_VPC, OFFICE, ingress, ranges, tcp
from tests.support.strict_ec2 import Quirks
from tests.support.world import console

UNUSUAL = [
    {"ipProtocol": "icmpv6", "ipv6Ranges": [{"cidrIPv6": "::/0"}]},
    {"ipProtocol": "50"} | ranges(OFFICE),
    {"ipProtocol": "all"} | ranges("10.9.0.0/16"),
    tcp(22) | {"ipProtocol": "TCP"},
]
LINES = {"in icmpv6 ::/0", f"in 50 {OFFICE}", "in all 10.9.0.0/16", f"in tcp 22 {OFFICE}"}
SWITCHES = {
    "none": [],
    "all": Quirks.names(),
    **{name: [name] for name in Quirks.names()},
}


def described(port):
    return tcp(port, ipRanges=[{"cidrIP": OFFICE, "description": "office"}])


@pytest.mark.parametrize("switches", SWITCHES.values(), ids=SWITCHES)
def test_a_group_lives_its_whole_life(make_world, switches):
    world = make_world(ec2={"quirks": Quirks(**dict.fromkeys(switches, True))})
    world.apply("web", {"vpcID": MISSING_VPC})
    assert MISSING_VPC in world.wait_for("web", "AWSError")

    unknown = tcp(81, userIDGroupPairs=[{"groupID": MISSING_GROUP}])
    world.apply("web", ingress(*UNUSUAL, described(80), unknown, *map(described, (82, 83, 84))))
    world.wait_for("web", "ReferenceNotFound")

    # Reads still show two rules that are gone, so a description and a Revoke each fail halfway.
    world.run(10)
    for port in (82, 84):
        console.revoke(world, "web", f"in tcp {port} {OFFICE} (office)")
    world.lag(2)
    world.apply("web", ingress(*UNUSUAL, tcp(80), tcp(82)))
    world.settle()
    assert world.reason("web") == "Synced"
    assert console.lines(world, "web") == LINES | {f"in tcp 80 {OFFICE}", f"in tcp 82 {OFFICE}"}

    mark = world.faults.mark()
    world.restart()
    world.run(31)
    assert world.faults.writes(since=mark) == []

    world.delete("web")
    world.converge()
    assert console.groups(world) == []
