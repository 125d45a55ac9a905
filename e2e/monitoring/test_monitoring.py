"""/metrics counts what really happened; /healthz and /readyz answer."""

from collections import Counter

import pytest

from e2e.stack.loopback import answers
from e2e.stack.wait import eventually
from tests.support.builders.specs import ingress, tcp

pytest_plugins = ["e2e.support.fixtures"]


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_a_running_operator_passes_its_probe(operator, path):
    assert answers(operator.url + path)


def test_the_metrics_follow_a_group_through_a_failure_drift_and_deletion(
    objects, account, faults, metrics
):
    metrics.wait_for_sweeps(1)
    start, mark = metrics.scrape(), faults.mark()

    def rise(name, **labels):
        return metrics.scrape().total(name, **labels) - start.total(name, **labels)

    with faults.deny("RevokeSecurityGroupEgress"):
        objects.apply({"web": ingress(tcp(80), tcp(443))})
        objects.wait_for("AccessDenied")
        eventually(lambda: rise("groups", reason="AccessDenied") == 1)
    group_id = objects.wait_for("Synced")["web"]["status"]["id"]
    eventually(lambda: rise("groups", reason="Synced") == 1)
    assert rise("groups", reason="AccessDenied") == 0
    assert rise("rule_changes_total") == 3  # two additions and the default egress
    assert rise("drift_repairs_total") == 0

    account.open_port(group_id, 22)
    eventually(lambda: rise("drift_repairs_total") == 1)
    assert rise("rule_changes_total") == 4

    objects.delete("web")
    eventually(lambda: rise("groups") == 0)

    end = metrics.scrape()
    for action, count in Counter(call.action for call in faults.writes(since=mark)).items():
        assert rise("ec2_calls_total", action=action) == count, action
    denials = [call for call in faults.calls(since=mark) if call.code == "UnauthorizedOperation"]
    assert rise("ec2_calls_total", code="UnauthorizedOperation") == len(denials)
    results = end.label_values("reconciles_total", "result")
    assert len([each for each in results if rise("reconciles_total", result=each)]) >= 2
    assert end.total("reconcile_duration_seconds_count") == end.total("reconciles_total")
    assert rise("reconcile_duration_seconds_sum") > 0


def test_an_ec2_outage_does_not_fail_the_liveness_probe(objects, faults, operator):
    objects.apply({"web": {}})
    objects.wait_for("Synced")

    with faults.deny("*") as outage:
        eventually(lambda: outage.hits >= 2)
        assert answers(f"{operator.url}/healthz")
