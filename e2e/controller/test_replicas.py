"""Two processes under one Lease. How long a takeover takes is the benchmark's to say."""

import signal

import pytest

from e2e.stack.cluster import RELEASE, RELEASE_NAMESPACE
from e2e.stack.wait import eventually
from e2e.support.objects import Objects
from e2e.support.replicas import Load, Replicas
from tests.support.builders.specs import OFFICE, ingress, tcp

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = pytest.mark.strict_ec2


@pytest.fixture(scope="module")
def replicas(cluster, shared_strict_ec2):
    with Replicas(cluster, shared_strict_ec2) as both:
        yield both
    cluster.kubectl("delete", "lease", RELEASE, f"--namespace={RELEASE_NAMESPACE}")


@pytest.fixture
def objects(replicas, cluster, namespace):
    replicas.elected()
    return Objects(cluster, namespace)


def terminate(leader, cluster):
    holder = lease(cluster)["holderIdentity"]
    assert leader.stop() == 0
    assert lease(cluster).get("holderIdentity") != holder, "it is released, and does not expire"


def kill(leader, _cluster):
    leader.kill()


def cut_off(leader, _cluster):
    leader.relay.cut = True


def lease(cluster):
    return cluster.get("lease", RELEASE, f"--namespace={RELEASE_NAMESPACE}")["spec"]


@pytest.mark.parametrize("mishap", [terminate, kill, cut_off])
def test_the_standby_takes_over_under_load(replicas, cluster, objects, account, faults, mishap):
    leader, standby = replicas.elected()
    mark = faults.mark()
    load = Load(objects, faults.backend)
    with load.running():
        busy = faults.mark()
        eventually(lambda: len(leader.writes(busy)) > 5)
        assert standby.writes(mark) == []
        assert standby.metric("sg_operator_groups") == 0
        standby.get("/healthz")

        mishap(leader, cluster)
        eventually(lambda: len(standby.writes(mark)) > 5, timeout=60)
        if leader.running:
            assert not leader.leads
            leader.get("/healthz")
            leader.relay.cut = False

    assert leader.writes(mark)[-1].time < standby.writes(mark)[0].time
    assert load.breaches == []
    eventually(lambda: account.lines() == load.wanted)


def test_a_frozen_leader_does_not_retry_its_write_when_it_wakes(replicas, objects, account, faults):
    leader, standby = replicas.elected()
    objects.apply({"web": ingress(tcp(22))})
    objects.wait_for("Synced")

    def freeze(_call):
        leader.process.send_signal(signal.SIGSTOP)
        return True

    action = "AuthorizeSecurityGroupIngress"
    throttled = faults.fail(action, "RequestLimitExceeded", times=1, when=freeze)
    try:
        objects.apply({"web": ingress(tcp(22), tcp(23))})
        eventually(lambda: throttled.hits)
        mark, lapses = faults.mark(), leader.log.count("lost the lead")
        objects.apply({"web": ingress(tcp(22), tcp(443))})
        eventually(lambda: standby.leads, timeout=60)
        objects.wait_for("Synced")
    finally:
        leader.process.send_signal(signal.SIGCONT)

    eventually(lambda: leader.log.count("lost the lead") > lapses)
    assert leader.writes(mark) == []
    assert account.lines() == {"web": {f"in tcp 22 {OFFICE}", f"in tcp 443 {OFFICE}"}}
