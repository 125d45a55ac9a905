"""Only a change made outside Kubernetes is reported as drift."""

from tests.promises.judge.manifest import is_enforced, ready_of
from tests.promises.judge.verdicts import FalseDrift


def check_drift(scenario):
    """Judge the events since the last check. A stale read can look like another writer."""
    events, scenario.api.events = scenario.api.events, []
    for event in events:
        key = event["involvedObject"].get("namespace"), event["involvedObject"]["name"]
        excused = scenario.reads_were_stale or key in scenario.tampered
        if event["reason"] == "DriftRepaired" and not excused:
            raise FalseDrift(f"nobody touched the group of {key}, yet: {event['message']}")
    scenario.reads_were_stale = False
    scenario.tampered -= {
        key
        for key, body in scenario.holders.items()
        if is_enforced(body) and ready_of(body).get("reason") == "Synced"
    }
