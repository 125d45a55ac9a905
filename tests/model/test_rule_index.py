"""The indexes of rules give what going through every rule gives, in far fewer steps."""

from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.live_index import By, IndexedRules, rules_having, rules_near, values_in
from sg_operator.model.rule import Direction, Peer, PeerKind, Rule, Traffic
from sg_operator.model.rule_index import RuleIndex

PEERS = {
    PeerKind.IPV4: ["0.0.0.0/0", "0.0.0.1/32", "10.0.0.0/8", "10.0.0.0/24", "10.0.1.0/24"],
    PeerKind.IPV6: ["::/0", "::1/128", "2001:db8::/32", "2001:db8:1::/48"],
    PeerKind.GROUP: ["sg-1", "sg-2"],
    PeerKind.PREFIX_LIST: ["pl-1"],
}
ports = st.lists(st.sampled_from([0, 1, 79, 80, 81, 84, 65535]), min_size=2, max_size=2).map(sorted)
services = st.one_of(
    st.builds(lambda name, span: (name, *span), st.sampled_from(["tcp", "udp"]), ports),
    st.sampled_from([("-1",), ("50",), ("icmp",), ("icmp", 8), ("icmp", 8, 0)]),
)
rules = st.builds(
    lambda direction, service, peer: Rule(Traffic(direction, *service), peer),
    st.sampled_from(Direction),
    services,
    st.sampled_from([Peer(kind, each) for kind, values in PEERS.items() for each in values]),
)


@given(st.sets(rules, max_size=30), rules)
def test_it_finds_exactly_the_rules_that_overlap_or_cover(known, rule):
    index = RuleIndex(known)
    assert set(index.overlapping(rule)) == {each for each in known if each.may_overlap(rule)}
    assert set(index.covering(rule)) == {each for each in known if each.covers(rule)}


@given(st.sets(rules, max_size=30), st.lists(rules, min_size=1, max_size=12))
def test_one_around_some_rules_gives_the_same_answers_for_those(known, asked):
    whole, index = RuleIndex(known), RuleIndex.around(asked, iter(known))
    for rule in asked:
        assert sorted(index.overlapping(rule)) == sorted(whole.overlapping(rule))
        assert sorted(index.covering(rule)) == sorted(whole.covering(rule))


owners = st.sampled_from([None, Owner("a", "b", "c"), Owner("a", "b", "d")])
ids = st.sampled_from([f"sgr-{number}" for number in range(8)])
live_rules = st.builds(
    LiveRule, ids, rules, owner=owners, kept_for=st.sampled_from([None, "b/c"]), tags=st.just(())
)


@given(
    st.lists(live_rules, max_size=8),
    st.lists(st.tuples(st.sets(ids), st.lists(live_rules, max_size=3)), max_size=4),
)
def test_indexed_live_rules_answer_as_a_list_does_and_an_update_leaves_them_alone(first, updates):
    versions = [(IndexedRules(first), first)]
    for gone, new in updates:
        indexed, plain = versions[-1]
        for key in list(By)[len(gone) :]:  # some are built before an update, and some after it
            values_in(indexed, key)
        staying = [live for live in plain if live.id not in gone]
        versions.append((indexed.updated(gone, new), [*staying, *new]))

    for (indexed, plain), key in product(versions, By):
        assert list(indexed) == plain
        assert set(values_in(indexed, key)) == values_in(plain, key)
        values = [key.value(live) for live in (*first[:2], *plain[-2:])]
        assert rules_having(indexed, key, values) == rules_having(plain, key, values)


@given(st.lists(live_rules, max_size=20), st.lists(rules, min_size=1, max_size=3))
def test_the_live_rules_near_some_others_include_all_that_overlap_them(known, asked):
    overlapping = {live for live in known if any(map(live.rule.may_overlap, asked))}
    assert overlapping <= set(rules_near(IndexedRules(known), asked))
