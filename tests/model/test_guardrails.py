import pytest

from sg_operator.model.normalise import normalise
from sg_operator.model.policy.address_limit import AddressLimit
from sg_operator.model.rule import Rule
from tests.support import spec_cases
from tests.support.builders.specs import ingress, rule

RAILS = AddressLimit.of(["10.0.0.0/9", "10.128.0.1/9", "2001:db8::/32"], [80, 81, 443])


def allowed(spec):
    return [RAILS.allows(Rule(each.traffic, each.peer)) for each in normalise(spec).rules]


def from_anywhere(*service):
    return ingress(rule(*service, ipRanges=[{"cidrIP": "0.0.0.0/0"}]))


def ssh(**peers):
    return ingress(rule("tcp", 22, **peers))


@pytest.mark.parametrize(
    "spec",
    [
        ssh(ipRanges=[{"cidrIP": "10.0.0.0/8"}]),  # it spans two trusted ranges
        ssh(ipv6Ranges=[{"cidrIPv6": "2001:db8:1::/48"}]),
        ssh(userIDGroupPairs=[{"groupID": spec_cases.GROUP}]),
        from_anywhere("tcp", 80, 81),
        from_anywhere("udp", 443),
        spec_cases.prefix_list(),  # on a public port
    ],
)
def test_allowed(spec):
    assert allowed(spec) == [True]


@pytest.mark.parametrize(
    "spec",
    [
        ssh(ipRanges=[{"cidrIP": "0.0.0.0/1"}, {"cidrIP": "128.0.0.0/1"}]),
        ssh(ipRanges=[{"cidrIP": "10.0.0.1/7"}]),
        ssh(ipv6Ranges=[{"cidrIPv6": "::/0"}, {"cidrIPv6": "::ffff:10.0.0.0/104"}]),
        ssh(prefixListIDs=[{"prefixListID": spec_cases.PREFIX_LIST}]),
        from_anywhere("tcp", 80, 443),
        from_anywhere("all"),
        from_anywhere(50),
        from_anywhere("icmp", 80, 80),
    ],
)
def test_refused(spec):
    assert set(allowed(spec)) == {False}
