"""One operator process outlasts the API server and EC2 going away, and loses nothing."""

import pytest

from e2e.stack.wait import eventually
from e2e.support.conditions import FINALIZER
from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.server import REGION

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = pytest.mark.strict_ec2

HTTP, HTTPS = f"in tcp 80 {OFFICE}", f"in tcp 443 {OFFICE}"
SWEEP_FAILED = f"the sweep of {REGION} failed"


@pytest.fixture
def untouched(cluster, operator, objects, account):
    """Three Ready objects. Afterwards, the process and the bystander's rules are the same."""
    process = operator.process
    objects.apply(dict.fromkeys(("untouched", "edited", "deleted"), ingress(tcp(80))))
    objects.wait_for("Synced")
    rules = account.rules()["untouched"]
    yield
    cluster.start_api_server()
    assert process.running
    assert account.rules()["untouched"] == rules


def edit_delete_and_create(objects):
    objects.kubectl("delete", "sg", "deleted", "--wait=false")
    objects.apply({"edited": ingress(tcp(443)), "created": ingress(tcp(443))})


def check_all_three_took_effect(objects, account):
    objects.delete("deleted")
    synced = objects.wait_for("Synced")
    assert {name: obj["status"]["id"] for name, obj in synced.items()} == account.group_ids()
    assert account.lines() == {"untouched": {HTTP}, "edited": {HTTPS}, "created": {HTTPS}}

    objects.apply({"edited": ingress(tcp(80), tcp(443))})  # only a live watch delivers this
    objects.wait_for("Synced")
    assert account.lines()["edited"] == {HTTP, HTTPS}


@pytest.mark.usefixtures("untouched")
def test_work_under_way_when_the_api_server_dies_is_finished(
    cluster, operator, objects, account, faults, metrics
):
    def stop_api_server(_call):
        cluster.stop_api_server()
        return True

    mark = faults.mark()
    lost = faults.drop_reply("CreateSecurityGroup", when=stop_api_server)
    with operator.process.frozen():
        edit_delete_and_create(objects)
    eventually(lambda: lost.hits)
    metrics.wait_for_sweeps(5)  # longer than the consistency window
    operator.get("/healthz")  # raises if a kubelet would restart the pod

    cluster.start_api_server()
    check_all_three_took_effect(objects, account)
    assert [each.code for each in faults.calls("CreateSecurityGroup", since=mark)].count("OK") == 1


@pytest.mark.usefixtures("untouched")
def test_changes_made_before_the_watch_is_back_are_not_missed(cluster, operator, objects, account):
    with operator.process.frozen():
        cluster.stop_api_server()
        cluster.start_api_server()
        eventually(objects.all)
        edit_delete_and_create(objects)

    check_all_three_took_effect(objects, account)


@pytest.mark.usefixtures("untouched")
def test_changes_made_while_ec2_is_cut_off_apply_when_it_is_back(ec2, operator, objects, account):
    before = account.group_ids()
    with ec2.cut_off():
        edit_delete_and_create(objects)
        waiting = objects.wait_for("AWSError", only=["edited", "deleted", "created"])
        failed = operator.log.count(SWEEP_FAILED)
        eventually(lambda: operator.log.count(SWEEP_FAILED) >= failed + 2)
        operator.get("/healthz")  # raises if a kubelet would restart the pod
        assert waiting["deleted"]["metadata"]["finalizers"] == [FINALIZER]
        assert {name: objects.all()[name]["status"]["id"] for name in before} == before

    check_all_three_took_effect(objects, account)
    assert account.group_ids()["edited"] == before["edited"]
