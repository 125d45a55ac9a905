"""`kubectl describe` tells what the operator did, and stays quiet while it does nothing."""

from tests.support.builders.specs import ingress, ranges, tcp

pytest_plugins = ["e2e.support.fixtures"]


def test_each_step_in_a_groups_life_gives_an_event(objects, account, faults):
    objects.apply({"web": ingress(tcp(443))})
    obj = objects.wait_for("Synced")["web"]
    created = objects.wait_for_event("web", "Created", obj["status"]["id"])
    assert created["involvedObject"]["uid"] == obj["metadata"]["uid"]

    objects.apply({"web": ingress(tcp(443), tcp(8443))})
    objects.wait_for_event("web", "RulesChanged", "8443")
    objects.wait_for("Synced")

    account.open_port(obj["status"]["id"], 2222)
    objects.wait_for_event("web", "DriftRepaired", "2222")

    with faults.deny("RevokeSecurityGroupIngress"):
        objects.apply({"web": ingress(tcp(443))})
        denied = objects.wait_for_event("web", "AccessDenied", "RevokeSecurityGroupIngress")
    assert (created["type"], denied["type"]) == ("Normal", "Warning")

    objects.delete("web")
    objects.wait_for_event("web", "Deleted", obj["status"]["id"])


def test_host_bits_give_one_warning_and_sweeps_give_no_event(objects, metrics):
    objects.apply({"web": ingress(tcp(443, **ranges("10.20.5.9/22")))})
    objects.wait_for("Synced")
    warning = objects.wait_for_event("web", "HostBitsCleared", "10.20.5.9/22")
    assert warning["type"] == "Warning"
    assert "10.20.4.0/22" in warning["message"]

    metrics.wait_for_sweeps(2)

    events = objects.events("web")
    assert [event["reason"] for event in events if event["type"] == "Warning"] == [
        warning["reason"]
    ]
    assert len({event["reason"] for event in events}) == len(events)
    assert {event.get("count", 1) for event in events} == {1}
