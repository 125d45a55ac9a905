"""A change that keeps coming back is reported, and tried only once a sweep."""

import pytest

from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.world import console

SSH = f"in tcp 22 {OFFICE}"
AUTHORIZE = "AuthorizeSecurityGroupIngress"


def reopen(world):
    if "in tcp 23 0.0.0.0/0" not in console.lines(world, "web"):
        console.open_port(world, "web", 23)


def close(world):
    if SSH in console.lines(world, "web"):
        console.revoke(world, "web", SSH)


@pytest.mark.parametrize("delay", [0, 5], ids=["at once", "a little later"])
@pytest.mark.parametrize(
    ("undo", "change"),
    [
        (reopen, "remove ingress tcp 23 from 0.0.0.0/0"),
        (close, f"add ingress tcp 22 from {OFFICE}"),
    ],
    ids=["reopens a port", "closes a port"],
)
def test_another_writer_is_reported_and_not_fought(world, undo, change, delay):
    world.apply("web", ingress(tcp(22)))
    world.converge()
    world.after_write.append(lambda _: world.loop.call_later(delay, undo, world))
    undo(world)
    assert change in world.wait_for("web", "NotConverging")

    mark = world.faults.mark()
    # An addition that no read has shown may be lag, so its next try waits out the window.
    world.run(360)
    assert 1 <= len(world.faults.writes(since=mark)) <= 360 / 30
    assert world.reason("web") == "NotConverging"

    world.after_write.clear()
    world.converge()
    assert console.lines(world, "web") == {SSH}


def test_drift_with_clean_sweeps_between_is_only_drift(world):
    world.apply("web", ingress(tcp(22)))
    world.converge()
    for _ in range(4):
        reopen(world)
        world.run(65)
        assert console.lines(world, "web") == {SSH}
    assert "NotConverging" not in {each["reason"] for each in world.events("web")}


def test_a_rule_that_reads_back_in_another_form_is_reported_and_kept(world):
    def respelling(environ, start_response):
        reply = b"".join(world.ec2(environ, start_response))
        return [reply.replace(OFFICE.encode(), b"10.20.0.0/17")]

    world.faults.backend = respelling
    world.apply("web", ingress(tcp(22)))
    message = world.wait_for("web", "NotConverging")
    assert OFFICE in message
    assert "10.20.0.0/17" in message

    mark = world.faults.mark()
    world.run(240)
    writes = console.actions(world.faults.writes(since=mark))
    assert set(writes) <= {AUTHORIZE}
    assert len(writes) <= 8
    assert world.reason("web") == "NotConverging"
