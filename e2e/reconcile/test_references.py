"""References through kubectl. The sweep is an hour away, so only a watch can wake a referrer."""

import json

import pytest

from e2e.stack.wait import eventually
from e2e.support.conditions import ready
from e2e.support.crds import stand_in_crd
from tests.support.builders.specs import OFFICE, from_groups, ingress, ref, selector, tcp

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = [pytest.mark.strict_ec2, pytest.mark.chart_values(driftInterval=3600)]

ACK = "ec2.services.k8s.aws"
VPC_CRD = stand_in_crd(f"{ACK}/v1alpha1", "VPC", "vpcs")
IN_MAIN = {"vpcRef": {"from": {"name": "main"}}} | ingress(tcp(443))


class AckVpc:
    """The VPC object `main`, with the test in the part of ACK's controller."""

    def __init__(self, objects):
        self._kubectl = objects.kubectl

    def install(self):
        vpc = {"apiVersion": f"{ACK}/v1alpha1", "kind": "VPC", "metadata": {"name": "main"}}
        self._kubectl("create", "--filename=-", stdin=json.dumps(VPC_CRD))
        eventually(lambda: self._kubectl("create", "--filename=-", stdin=json.dumps(vpc)))

    def uninstall(self):
        self._kubectl("delete", "crd", f"vpcs.{ACK}", "--ignore-not-found")

    def set_id(self, vpc_id):
        patch = f"--patch={json.dumps({'status': {'vpcID': vpc_id}})}"
        self._kubectl("patch", f"vpcs.{ACK}", "main", "--subresource=status", "--type=merge", patch)


@pytest.fixture
def ack_vpc(objects):
    vpc = AckVpc(objects)
    yield vpc
    vpc.uninstall()


def wait_for_message(objects, name, text):
    eventually(lambda: text in ready(objects.all()[name]).get("message", ""))


def test_a_ready_referrer_is_woken_by_its_peer(objects, account, metrics):
    """A Ready object has no retry pending, so no timer can explain any of these steps."""

    def wait_for_rules(*lines):
        eventually(lambda: account.lines()["db"] == set(lines))
        objects.wait_for("Synced")

    eventually(lambda: metrics.scrape().total("sweeps_total") == 1)
    objects.apply({"db": ingress(from_groups(5432, selector(tier="web"))), "web": {}})
    web = objects.wait_for("Synced")["web"]["status"]["id"]
    assert account.lines()["db"] == set()

    objects.kubectl("label", "sg", "web", "tier=web")
    wait_for_rules(f"in tcp 5432 {web}")
    objects.kubectl("label", "sg", "web", "tier-")
    wait_for_rules()

    objects.apply({"db": ingress(from_groups(5432, ref("web")))})
    wait_for_rules(f"in tcp 5432 {web}")
    objects.delete("web")
    assert (
        f"{objects.namespace}/web" in ready(objects.wait_for("ReferenceNotFound")["db"])["message"]
    )
    assert account.lines() == {"db": set()}

    objects.apply({"web": {}})
    successor = objects.wait_for("Synced")["web"]["status"]["id"]
    assert account.lines()["db"] == {f"in tcp 5432 {successor}"}
    assert metrics.scrape().total("sweeps_total") == 1


def test_deleting_a_namespace_that_holds_a_cycle_finishes(cluster, objects, account, console):
    cluster.start_controller_manager()
    following = {"a": "b", "b": "c", "c": "a"}
    objects.apply({name: ingress(from_groups(80, ref(peer))) for name, peer in following.items()})
    objects.wait_for("Synced")
    ids = account.group_ids()
    assert account.lines() == {name: {f"in tcp 80 {ids[peer]}"} for name, peer in following.items()}

    cluster.kubectl("delete", "namespace", objects.namespace, "--timeout=90s")
    left = {group["GroupId"] for group in console.describe_security_groups()["SecurityGroups"]}
    assert left.isdisjoint(ids.values())


def test_a_missing_ack_crd_stops_only_the_objects_that_use_it(objects, account):
    objects.apply({"waiting": IN_MAIN, "plain": ingress(tcp(443))})

    waiting = objects.wait_for("ReferenceNotFound", only=["waiting"])["waiting"]
    assert f"spec.vpcRef: the CRD vpcs.{ACK} is not installed" in ready(waiting)["message"]
    objects.wait_for("Synced", only=["plain"])
    assert account.lines() == {"plain": {f"in tcp 443 {OFFICE}"}}
    objects.delete("waiting")


def test_a_group_follows_a_vpc_object_whose_crd_comes_and_goes(objects, account, ack_vpc, faults):
    vpc_id, another = faults.backend.seed_vpc(), faults.backend.seed_vpc()
    ack_vpc.install()
    objects.apply({"web": IN_MAIN})
    wait_for_message(objects, "web", "has no status.vpcID yet")
    assert account.groups() == {}

    ack_vpc.set_id(vpc_id)
    assert objects.wait_for("Synced")["web"]["status"]["vpcID"] == vpc_id
    group = account.groups()["web"]
    assert group["VpcId"] == vpc_id

    # Neither a Ready nor a stalled object has a retry pending, so these steps need the watch.
    ack_vpc.set_id(another)
    assert another in ready(objects.wait_for("ImmutableFieldChanged")["web"])["message"]
    ack_vpc.set_id(vpc_id)
    objects.wait_for("Synced")

    ack_vpc.uninstall()
    objects.wait_for("ReferenceNotFound")
    assert account.groups() == {"web": group}
    objects.apply({"plain": {}})
    objects.wait_for("Synced", only=["plain"])
