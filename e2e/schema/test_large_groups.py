"""The largest list that the CRD takes, and the first that it does not."""

import pytest

from e2e.support.conditions import ready
from tests.support.builders.specs import OFFICE, ingress, ranges, tcp

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = [pytest.mark.strict_ec2, pytest.mark.chart_values(driftInterval=3600)]

HOSTS = [f"10.0.{number // 250}.{number % 250}/32" for number in range(1000)]


def test_a_thousand_rules_converge_and_an_edit_touches_one(objects, account, faults, monkeypatch):
    monkeypatch.setattr(faults.backend, "rule_quota", 1000)
    ports = range(1, 1001)
    objects.apply({"large": ingress(*map(tcp, ports))})
    status = objects.wait_for("Synced")["large"]["status"]
    before = account.rules()["large"]
    assert set(before) == {f"in tcp {port} {OFFICE}" for port in ports}
    assert (status["ingressRuleCount"], status["egressRuleCount"]) == (1000, 0)

    mark = faults.mark()
    objects.apply({"large": ingress(*map(tcp, reversed(ports[1:])))})
    objects.wait_for("Synced")
    del before[f"in tcp 1 {OFFICE}"]
    assert account.rules()["large"] == before
    assert [each.action for each in faults.writes(since=mark)] == ["RevokeSecurityGroupIngress"]


def test_a_thousand_rules_stall_at_the_default_quota(objects, account):
    objects.apply({"large": ingress(tcp(443, **ranges(*HOSTS)))})

    assert "quota" in ready(objects.wait_for("QuotaExceeded")["large"])["message"]
    assert len(account.lines()["large"]) == 60


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ([tcp(port) for port in range(1001)], "at most 1000"),
        ([tcp(80, **ranges(*HOSTS)), tcp(443, **ranges(*HOSTS)), tcp(22)], "split the group"),
    ],
    ids=["1001 rules", "2001 peers"],
)
def test_one_past_a_limit_is_refused_at_apply(objects, rules, complaint):
    result = objects.apply({"large": ingress(*rules)}, check=False)

    assert "spec.ingressRules" in result.stderr
    assert complaint in result.stderr
    assert objects.all() == {}
