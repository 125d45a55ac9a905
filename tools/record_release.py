"""Prints what a release stores in Kubernetes and EC2. This made cffa182.json:

mkdir old && git archive cffa182 | tar -x -C old
PYTHONPATH=old:old/operator .venv/bin/python tools/record_release.py > tests/upgrade/cffa182.json

It runs that commit's operator in that commit's test world, so the imports are that commit's too.
"""

import json

from click.testing import CliRunner
from e2e.support.specs import from_groups, ingress, ranges, ref, selector, tags, tcp

from e2e.support.classes import PAYMENTS, class_manifest, role
from sg_operator.cli.main import main
from tests.reconcile import legacy
from tests.support.strict_ec2 import ACCOUNT
from tests.support.world import CLUSTER, Mishap, World
from tests.support.world.aws import Session

REGION = "us-east-1"
READS = ("Vpcs", "SecurityGroups", "SecurityGroupRules", "NetworkInterfaces")
PAYMENTS_CLASS = role(PAYMENTS) | tags(team="payments") | {"guardrails": {"publicPorts": [443]}}


def populate(world):
    world.api.others["/api/v1"] = {"resources": [{"name": "configmaps"}]}
    eks = {"resources": [{"name": "securitygrouppolicies"}]}
    world.api.others["/apis/vpcresources.k8s.aws/v1beta1"] = eks
    world.apply_class("default", {"allowAdoption": True})
    world.apply_class("payments", PAYMENTS_CLASS)

    office = tcp(443, ipRanges=[{"cidrIP": "10.20.0.0/16", "description": "office"}])
    ipv6 = tcp(443, ipv6Ranges=[{"cidrIPv6": "2001:db8::/48"}])
    peers = from_groups(80, ref("exporting") | {"description": "pods"}, selector(tier="old"), {})
    egress = {"egressRules": [{"ipProtocol": "all"} | ranges("10.0.0.0/8")]}
    world.apply("created", ingress(office, ipv6, peers) | egress | tags(team="shop"))
    adopted = legacy.seed(world, legacy.inbound(8080, description="by a controller"))
    keep = {"keepRules": [{"description": "by *"}]}
    world.apply("adopted", legacy.adopting(adopted) | keep, labels={"tier": "old"})
    observed = legacy.seed(world, legacy.inbound(3389), name="watched")
    world.apply("observed", legacy.adopting(observed, "Observe"))
    world.apply("classed", ingress(office) | {"className": "payments"})
    outputs = {"export": {"configMapName": "ids"}, "podSelector": {"matchLabels": {"app": "web"}}}
    world.apply("exporting", ingress(office) | outputs)
    for name in ("holding", "blocked"):
        world.apply(name, ingress(office))
    world.settle()

    world.apply("holding", ingress(from_groups(443, ref("awaited"))))
    world.ec2.attach(world.group_id("blocked"))
    world.delete("blocked")
    world.settle()

    crash = world.inject(Mishap.CRASH_AFTER, "CreateSecurityGroup")
    world.apply("half-created", ingress(office))
    world.run_until(lambda: crash.hits)


def described(world, account):
    client = Session(REGION, lambda _, send: send(world.ec2, account)).client("ec2")
    return {each: client._make_api_call(f"Describe{each}", {})[each] for each in READS}


def printed_policy(*options, stdin=None):
    arguments = ["iam-policy", "--cluster-name", CLUSTER, *options]
    return json.loads(CliRunner().invoke(main, arguments, stdin).stdout)


if __name__ == "__main__":
    with World(classes=True) as world:
        populate(world)
        classes = json.dumps(class_manifest("payments", PAYMENTS_CLASS))
        stored = {
            "time": world.clock().isoformat(),
            "namespaces": list(world.api.namespaces.values()),
            "objects": [*world.api.classes.values(), *world.api.objects.values()],
            "otherPaths": world.api.others,
            "ec2": {each: described(world, each) for each in (ACCOUNT, PAYMENTS)},
            "policies": {
                ACCOUNT: printed_policy("--adopt", "-f", "-", stdin=classes),
                PAYMENTS: printed_policy(),
            },
        }
    print(json.dumps(stored, indent=1))
