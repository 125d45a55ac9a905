"""Fleets that are harder than the usual one: large groups, and objects that refer to others."""

from bench import fleet, sweeps
from bench.rig import for_each, wait_for
from e2e.stack.operator import VALUES
from sg_operator.model.base.names import MANAGED_TAG
from sg_operator.model.live import Owner
from tests.support.builders import specs
from tests.support.builders.manifests import address_set, group, rule_set
from tests.support.strict_ec2 import Rule

_MANAGED = {MANAGED_TAG: "true"}
_OFFICE = "192.168.0.0/24"
_VPC = "172.31.0.0/16"
_EXPORTING = {"exports": {"configMaps": True}}
_SELECTORS = 3
_RULE_SET_SHARE = 10  # one object in this many


def wide(rig, scale):
    return _with_large_groups(rig, round(1000 * scale), 60)


def deep(rig, scale):
    return _with_large_groups(rig, round(200 * scale), 500)


def references(rig, scale):
    """Each SecurityGroup has selectors, a set, two lookups and an export."""
    small, large = round(100 * scale), round(1000 * scale)
    with rig.another() as small_rig:
        _settle_references(small_rig, small)
        _settle_references(rig, large)
        results = sweeps.side_by_side(small_rig, rig, **_EXPORTING)
    results["small"]["objects"], results["large"]["objects"] = small, large
    return results


def _settle_references(rig, count):
    bastion = rig.backend.seed_group("bastion", tags={"role": "bastion"}, account=rig.account).id
    rig.api.create(address_set("office", _OFFICE))
    _seed_references(rig, count, bastion)
    with rig.operator(driftInterval=2, **_EXPORTING) as operator:
        wait_for(_is_settled(operator))


def _with_large_groups(rig, count, size):
    def seed(number):
        body = fleet.with_ranges(f"live-{number}", size, network=number % 256)
        cidrs = [e["cidrIP"] for rule in body["spec"]["ingressRules"] for e in rule["ipRanges"]]
        rules = [_tcp(443, each) for each in cidrs]
        its = fleet.seed_group(rig.backend, rig.account, f"live-{number}", rules)
        fleet.seed_object(rig.api, rig.account, body, its)

    for_each(seed, range(count))
    return sweeps.alone(rig) | {"rules_each": size}


def _seed_references(rig, count, bastion):
    """EC2 already has every rule, so that the operator need only write status and exports."""
    names = fleet.names("live", count - count // _RULE_SET_SHARE)
    groups = [fleet.seed_group(rig.backend, rig.account, name, []) for name in names]

    def seed(number):
        peers = [(number + step + 1) % len(names) for step in range(_SELECTORS)]
        rules = [_tcp(8000, groups[each].id) for each in peers]
        rules += [_tcp(443, _OFFICE), _tcp(53, _VPC), _tcp(22, bastion)]
        rig.backend.add_rules(groups[number].id, rules, account=rig.account)
        spec = specs.ingress(
            *(specs.from_groups(8000, specs.selector(app=names[each])) for each in peers),
            specs.from_sets(443, "office"),
            specs.tcp(53, vpcCIDRs=True),
            specs.from_groups(22, specs.tagged(role="bastion")),
        ) | {"export": {"configMapName": names[number]}}
        body = group(names[number], spec, labels={"app": names[number]})
        fleet.seed_object(rig.api, rig.account, body, groups[number])

    for number in range(len(names)):
        seed(number)
    for name in fleet.names("live", count, len(names)):
        tags = _MANAGED | Owner(VALUES["clusterName"], fleet.NAMESPACE, name).tags
        theirs = rig.backend.seed_group(name, rules=[_tcp(443, _OFFICE, tags)], account=rig.account)
        rig.api.create(rule_set(name, theirs.id, specs.ingress(specs.from_sets(443, "office"))))


def _is_settled(operator):
    """Once two whole sweeps have passed with no reconcile."""
    quiet_since = {}

    def check():
        swept = operator.metric("sg_operator_sweeps_total")
        since = quiet_since.setdefault(operator.metric("sg_operator_reconciles_total"), swept)
        return swept >= since + 3

    return check


def _tcp(port, peer, tags=_MANAGED):
    return Rule("ingress", "tcp", port, port, peer, tags=tags)
