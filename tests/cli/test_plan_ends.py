"""`plan` shows a change of a rule's end as a change of access."""

from datetime import datetime

import pytest

from sg_operator.model.base.names import EXPIRY_TAG
from tests.support.builders.manifests import group, rule_set
from tests.support.builders.specs import ingress, ranges, ref, tcp, until
from tests.support.faults import TESTER_KEY
from tests.support.server import REGION
from tests.support.world.aws import Session
from tests.support.world.rollout import apply, as_stored, plan, roll_out, run

SOON, LATER = "2040-01-01T00:00:00Z", "2041-01-01T00:00:00Z"


def ssh(end, *more):
    return ingress(until(tcp(22, **ranges("0.0.0.0/0")), end), *more)


def moved_ends(said):
    def written(end):
        return end and f"{datetime.fromisoformat(end):%Y-%m-%dT%H:%M:%SZ}"

    return [
        (entry["name"], written(rule["expiresAt"]), written(rule["newExpiresAt"]))
        for entry in (*said["groups"], *said["ruleSets"])
        for rule in entry["changeEnd"]
    ]


@pytest.mark.parametrize("witness", ["base", "status", "tag"])
@pytest.mark.parametrize(
    ("old", "new", "is_exposure"),
    [(SOON, None, True), (SOON, LATER, True), (LATER, SOON, False), (None, SOON, False)],
)
def test_a_new_end_is_a_change(world, witness, old, new, is_exposure):
    apply(world, base := [group("web", ssh(old))])
    head = [group("web", ssh(new))]
    head = as_stored(world, head) if witness == "status" else head
    said = roll_out(world, base if witness == "base" else [], head)
    assert (said["result"], moved_ends(said)) == ("changes", [("web", old, new)])
    (web,) = said["groups"]
    assert (bool(web["exposures"]), web["pendingChanges"]) == (is_exposure, [])
    assert plan(world, [], [group("web", ssh(new))])["result"] == "unchanged"


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_the_line_has_both_ends(world, output):
    apply(world, base := [group("web", ssh(SOON))])
    said = run(world, base, [group("web", ssh(None))], "plan", "-o", output)
    line = "~ ingress tcp 22 from 0.0.0.0/0 (until 2040-01-01 00:00:00 UTC -> permanent)"
    assert (said.exit_code, line in said.output, "1 to change" in said.output) == (2, True, True)


@pytest.mark.parametrize(
    ("before", "after", "moved"),
    [
        ([], [None], [("r", SOON, None)]),
        ([LATER], [None], [("r", LATER, None)]),
        ([None], [], [("web", None, SOON)]),
        ([None, SOON], [None, LATER], []),
    ],
    ids=["one joins", "one is edited", "one is pruned", "another outlasts the edit"],
)
def test_a_shared_rule_ends_with_its_last_object(world, before, after, moved):
    def files(ends):
        sharers = (
            rule_set(name, ref("web"), ssh(end)) for name, end in zip("rs", ends, strict=False)
        )
        return [group("web", ssh(SOON)), *sharers]

    apply(world, files(before))
    assert moved_ends(roll_out(world, files(before), files(after))) == moved


def test_a_rule_set_outside_the_files_moves_no_end(world):
    apply(world, [web := group("web", ssh(SOON)), rule_set("r", ref("web"), ssh(LATER))])
    assert plan(world, [web], [web])["result"] == plan(world, [], [web])["result"] == "unchanged"


@pytest.mark.parametrize("witness", ["base", "base of another edit", "status"])
def test_a_rule_that_only_lacks_its_tag_has_not_changed(world, witness):
    apply(world, base := [group("web", ssh(SOON))])
    world.operator.stop()
    (rule,) = world.ec2.groups()[world.group_id("web")].rules
    session = Session(REGION, lambda _, send: send(world.faults, TESTER_KEY))
    session.client("ec2").delete_tags(Resources=[rule.id], Tags=[{"Key": EXPIRY_TAG}])
    assert moved_ends(plan(world, [], base)) == [("web", None, SOON)]
    head = [group("web", ssh(SOON, tcp(80)))] if "edit" in witness else base
    said = (
        plan(world, [], as_stored(world, head)) if witness == "status" else plan(world, base, head)
    )
    assert (moved_ends(said), said["result"] == "changes") == ([], "edit" in witness)
