"""The oracle is the judge of everything else here, so its own verdicts are pinned."""

import pkgutil
import subprocess
import sys

import pytest

from tests.promises import judge
from tests.promises.judge.oracle import OWNER_TAGS, Group, Packet, Permission
from tests.promises.judge.reading import Reading
from tests.promises.judge.scene import Scene

WEB, DB = ("shop", "web"), ("shop", "db")
GROUPS = {
    f"sg-{name}": Group(
        f"sg-{name}", name, dict(zip(OWNER_TAGS, ("test", "shop", name), strict=True)), {}
    )
    for name in ("web", "db")
}


def reading(**rule):
    objects = {
        DB: {"metadata": {}, "spec": {"ingressRules": [rule]}},
        WEB: {"metadata": {"labels": {"tier": "web"}}, "spec": {}},
    }
    return Reading(DB, Scene("test", objects, GROUPS), "sg-db")


@pytest.mark.parametrize(
    ("change", "admitted"),
    [
        ({}, True),
        ({"port": 82}, True),
        ({"port": 83}, False),
        ({"port": 79}, False),
        ({"protocol": "udp"}, False),
        ({"direction": "egress"}, False),
        ({"address": "10.0.1.1"}, False),
        ({"address": "2001:db8::1"}, False),
    ],
)
def test_a_rule_admits_its_own_ports_and_addresses(change, admitted):
    rule = {"ipProtocol": 6, "fromPort": 80, "toPort": 82, "ipRanges": [{"cidrIP": "10.0.0.9/24"}]}
    [permission] = reading(**rule).permissions
    packet = Packet("ingress", "tcp", 80, "10.0.0.1", None)._replace(**change)
    assert permission.admits(packet) is admitted


@pytest.mark.parametrize(
    ("pair", "peers"),
    [
        ({}, {"sg-db"}),
        ({"groupID": "sg-web"}, {"sg-web"}),
        ({"groupID": "sg-gone"}, set()),
        ({"groupName": "WEB"}, {"sg-web"}),
        ({"groupRef": {"from": {"name": "web"}}}, {"sg-web"}),
        ({"groupRef": {"from": {"name": "web", "namespace": "other"}}}, set()),
        ({"groupSelector": {"matchLabels": {"tier": "web"}}}, {"sg-web"}),
        ({"groupSelector": {"matchLabels": {"tier": "none"}}}, set()),
    ],
)
def test_a_pair_means_the_groups_that_it_names(pair, peers):
    permissions = reading(ipProtocol="all", userIDGroupPairs=[pair]).permissions
    assert permissions == {Permission("ingress", "-1", -1, -1, peer) for peer in peers}


def test_the_judges_share_no_code_with_the_operator(pytestconfig):
    modules = [f"{judge.__name__}.{each.name}" for each in pkgutil.iter_modules(judge.__path__)]
    program = f"import sys, {', '.join(modules)}; sys.exit('sg_operator' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=pytestconfig.rootpath).returncode == 0
    )
