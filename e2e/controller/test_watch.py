"""The watch outlasts an etcd restore, a re-created CRD and a deleted namespace.

The sweep is an hour away, so only the watch can bring news. The cluster is this module's own.
"""

import asyncio
import json

import pytest

from e2e.stack.cluster import RELEASE, RELEASE_NAMESPACE, Cluster
from e2e.stack.operator import VALUES
from e2e.stack.relay import Relay
from e2e.stack.wait import eventually
from e2e.support.classes import Classes, groups_in
from e2e.support.crds import stand_in_crd
from e2e.support.objects import Objects
from sg_operator.controller.sources import stream
from sg_operator.model.stored.kinds import EVERYWHERE, NAMESPACES
from tests.support.account import Account
from tests.support.builders.specs import OFFICE, ingress, tags, tcp

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = pytest.mark.strict_ec2

NO_SWEEP = {"driftInterval": 3600}
KOPFS_FINALIZER = "kopf.zalando.org/KopfFinalizerMarker"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.install_chart(VALUES)
        yield cluster


@pytest.fixture
def objects(cluster, namespace):
    return Objects(cluster, namespace)


def within_a_minute(check):
    return eventually(check, timeout=60)


def wait_for_port(account, name, port):
    within_a_minute(lambda: account.lines().get(name) == {f"in tcp {port} {OFFICE}"})


def watch_up(operator, kind="SecurityGroup", **labels):
    return operator.metric("sg_operator_watch_up", kind=kind, **labels)


def reports_down(operator, namespace=""):
    series = f'sg_operator_watch_up{{exported_namespace="{namespace}",kind="SecurityGroup"}} 0'
    return series in operator.get("/metrics")


def apply(cluster, manifest):
    cluster.kubectl("apply", "-f-", stdin=json.dumps(manifest))


def test_after_an_etcd_restore_every_kind_is_followed_again(
    cluster, own_operator, objects, account, faults
):
    namespace, classes = objects.namespace, Classes(cluster)
    vpc_id, another_vpc = faults.backend.seed_vpc(), faults.backend.seed_vpc()

    def set_vpc(vpc_id):
        status = f"--patch={json.dumps({'status': {'vpcID': vpc_id}})}"
        objects.kubectl("patch", "vpc", "main", "--subresource=status", "--type=merge", status)

    def team():
        return groups_in(faults.backend, namespace)["web"].tags["team"]

    apply(cluster, stand_in_crd("ec2.services.k8s.aws/v1alpha1", "VPC", "vpcs"))
    vpc = {"apiVersion": "ec2.services.k8s.aws/v1alpha1", "kind": "VPC"}
    vpc["metadata"] = {"name": "main", "namespace": namespace}
    eventually(lambda: apply(cluster, vpc) or True)
    set_vpc(vpc_id)
    operator = own_operator(values=NO_SWEEP | {"classes": True}).start()
    cluster.kubectl("label", "namespace", namespace, "tier=open")
    selective = {"namespaceSelector": {"matchLabels": {"tier": "open"}}}
    classes.apply(default=tags(team="before"), selective=selective)
    objects.apply({"web": ingress(tcp(443)), "edited": ingress(tcp(443))})
    objects.apply({"in-vpc": {"vpcRef": {"from": {"name": "main"}}}})
    objects.apply({"selected": {"className": "selective"}})
    objects.wait_for("Synced")
    snapshot = cluster.back_up_etcd()

    objects.apply({"web": ingress(tcp(22)), "edited": ingress(tcp(22))})
    classes.apply(default=tags(team="after"))
    generation = objects.wait_for("Synced")["edited"]["metadata"]["generation"]
    eventually(lambda: team() == "after")
    # Enough writes that the restored revision stays behind the last one that the watch saw.
    filler = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"filler-{n}"}}
        for n in range(100)
    ]
    apply(cluster, {"apiVersion": "v1", "kind": "List", "items": filler})
    objects.kubectl("annotate", "sg,vpc", "--all", "seen=late")

    with operator.process.frozen():  # so that it never finds the API server away
        cluster.restore_etcd(snapshot)
        eventually(objects.all)
        objects.apply({"edited": ingress(tcp(80))})
        assert objects.all()["edited"]["metadata"]["generation"] == generation
    wait_for_port(account, "web", 443)
    wait_for_port(account, "edited", 80)
    within_a_minute(lambda: team() == "before")

    within_a_minute(lambda: operator.metric("sg_operator_watch_up") == 6)
    objects.apply({"web": ingress(tcp(8443))})
    set_vpc(another_vpc)
    cluster.kubectl("label", "namespace", namespace, "tier-")
    wait_for_port(account, "web", 8443)
    objects.wait_for("ImmutableFieldChanged", only=["in-vpc"])
    objects.wait_for("PolicyViolation", only=["selected"])


def test_a_crd_that_is_deleted_and_applied_again_is_watched_again(
    cluster, own_operator, objects, account
):
    operator = own_operator(values=NO_SWEEP).start()
    eventually(lambda: watch_up(operator))
    name = "crd/securitygroups.ec2.sg-operator.dev"
    crd = cluster.get(name)
    crd["metadata"] = {key: crd["metadata"][key] for key in ("name", "labels", "annotations")}

    cluster.kubectl("delete", name)
    within_a_minute(lambda: reports_down(operator))
    cluster.kubectl("create", "-f-", stdin=json.dumps(crd))
    eventually(lambda: objects.apply({"web": ingress(tcp(443))}))
    wait_for_port(account, "web", 443)
    within_a_minute(lambda: watch_up(operator))


def test_edits_are_applied_while_the_watch_alone_is_refused(
    cluster, own_operator, objects, account
):
    operator = own_operator(values=NO_SWEEP)
    rules = cluster.get("clusterrole", RELEASE)["rules"]

    def grant(rules):
        patch = f"--patch={json.dumps({'rules': rules})}"
        cluster.kubectl("patch", "clusterrole", RELEASE, "--field-manager=helm", patch)

    grant([each | {"verbs": [v for v in each["verbs"] if v != "watch"]} for each in rules])
    try:
        operator.start()
        eventually(lambda: reports_down(operator))
        objects.apply({"web": ingress(tcp(443))})
        wait_for_port(account, "web", 443)
        assert reports_down(operator)
    finally:
        grant(rules)
    within_a_minute(lambda: watch_up(operator))


def test_another_kopf_operators_marks_are_left_alone(cluster, own_operator, objects, account):
    operator = own_operator(values=NO_SWEEP | {"classes": True})
    Classes(cluster).apply(default={})
    objects.apply({"web": ingress(tcp(443))})
    marks = {
        "finalizers": [KOPFS_FINALIZER],
        "annotations": {"kopf.zalando.org/last-handled-configuration": "not JSON"},
    }
    for target in ("sg/web", f"namespace/{objects.namespace}"):
        objects.kubectl(
            "patch", target, "--type=merge", f"--patch={json.dumps({'metadata': marks})}"
        )
    mark = len(cluster.service_account_requests())
    operator.start()
    objects.wait_for("Synced")
    eventually(lambda: watch_up(operator) and watch_up(operator, "Namespace"))

    objects.apply({"web": ingress(tcp(80))})
    assert KOPFS_FINALIZER in objects.wait_for("Synced")["web"]["metadata"]["finalizers"]
    requests = cluster.service_account_requests()[mark:]
    assert [each["requestURI"] for each in requests if each["responseStatus"]["code"] == 403] == []
    operator.stop()  # or cleaning up would wait for the other operator


def test_a_deleted_namespace_is_reported_and_the_others_carry_on(
    cluster, own_operator, objects, account, console
):
    cluster.start_controller_manager()
    cluster.kubectl("create", "namespace", "doomed")
    values = NO_SWEEP | {"namespace": ["doomed", objects.namespace], "leaderElect": True}
    leader, standby = own_operator(values=values), own_operator(values=values)
    leader.start()
    eventually(lambda: leader.metric("sg_operator_leader"))
    standby.start(beside=True)

    cluster.kubectl("delete", "namespace", "doomed", "--timeout=60s")
    leader.stop()
    objects.apply({"web": ingress(tcp(443))})
    wait_for_port(account, "web", 443)

    standby.restart()
    eventually(lambda: reports_down(standby, "doomed"))
    assert "in the namespace doomed is down" in standby.log
    eventually(lambda: watch_up(standby, exported_namespace=objects.namespace))

    cluster.kubectl("create", "namespace", "doomed")
    manifest = cluster.helm("get", "manifest", RELEASE, f"--namespace={RELEASE_NAMESPACE}").stdout
    roles = [each for each in manifest.split("\n---\n") if 'namespace: "doomed"' in each]
    cluster.kubectl("create", "-f-", stdin="\n---\n".join(roles))
    Objects(cluster, "doomed").apply({"back": ingress(tcp(80))})
    wait_for_port(Account(console, "doomed"), "back", 80)
    Objects(cluster, "doomed").delete("back")


def test_a_stream_outlasts_its_renewals_but_not_a_silent_network(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "_RENEW_SECONDS", 2)
    monkeypatch.setattr(stream, "_SLACK_SECONDS", 4)
    renewals = []
    observe = stream._Observer.__call__

    async def counting(observer, request, send):
        response = await observe(observer, request, send)
        renewals.extend(request.url.query.getall("watch", ()))
        return response

    monkeypatch.setattr(stream._Observer, "__call__", counting)

    async def follow(relay):
        streaming = asyncio.create_task(stream.stream(NAMESPACES, [EVERYWHERE], id, lambda: None))
        while len(renewals) < 3:
            await asyncio.wait([streaming], timeout=0.1)
            assert not streaming.done(), streaming.result()
        relay.cut = True
        return await asyncio.wait_for(streaming, 30)

    with Relay(int(cluster.url.rpartition(":")[2])) as relay:
        config = cluster.kubeconfig.read_text()
        (tmp_path / "config").write_text(
            config.replace(cluster.url, f"https://127.0.0.1:{relay.port}")
        )
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
        assert asyncio.run(follow(relay)).startswith(("no answer for 6 s", "the connection ended"))
