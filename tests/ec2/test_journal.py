"""A read that is kept for others shows every later write, as a new but lagging read would."""

import math

from hypothesis import given
from hypothesis import strategies as st

from sg_operator.ec2.journal import Journal
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.rule import Direction, Peer, Rule, Traffic
from tests.support.virtual_time import in_virtual_time

HEIR = Owner("test", "default", "heir")


def on_port(port, rule_id):
    traffic = Traffic(Direction.INGRESS, "tcp", port, port)
    return LiveRule(rule_id, Rule(traffic, Peer.of_range("10.0.0.0/8")))


READ = [on_port(port, f"sgr-{port}") for port in range(1, 4)]
NEW = [on_port(port, f"sgr-{port}") for port in range(4, 6)]
WRITES = {
    "authorize": lambda journal, live: journal.authorized([live.rule], [live]),
    "revoke": lambda journal, live: journal.revoked([live]),
    "hand over": lambda journal, live: journal.handed_over([live], HEIR),
    "mark": lambda journal, live: journal.marked([live]),
    "retag": lambda journal, live: journal.retagged([live], {"team": "shop"}),
    "describe": lambda journal, live: journal.modified(live, live._replace(description="new")),
    "rewrite": lambda journal, live: journal.modified(live, on_port(80, live.id)),
}


@given(st.lists(st.tuples(st.sampled_from(list(WRITES)), st.integers(0, 4), st.booleans())))
@in_virtual_time
async def test_a_kept_read_shows_each_write_however_often_it_is_used(steps):
    sharing, reading = Journal(300, -math.inf), Journal(300, -math.inf)
    reading.is_blank = False
    sharing.keep_read(READ, began=0, until=300)
    for write, number, is_used in steps:
        live = NEW[number % 2] if write == "authorize" else [*READ, *NEW][number]
        for journal in sharing, reading:
            WRITES[write](journal, live)
        if is_used:
            sharing.reuse_read(after=-1)

    assert sorted(sharing.reuse_read(after=-1)) == sorted(reading.merge_rules(READ))
