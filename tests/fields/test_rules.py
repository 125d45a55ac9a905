"""What must know of each kind of peer, and of each field of a rule once it is normalised."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args

import pytest

from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import DeclaredRule, Reference
from sg_operator.model.desired import Desired, DesiredRule
from sg_operator.model.group.choose import Choice
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.request import Request
from sg_operator.model.group.snapshot import Peers, Snapshot
from sg_operator.model.lookup import Lookup, PrefixListName, VpcBlocks
from sg_operator.model.policy.permit import Permit
from sg_operator.model.rule import SELF, Rule
from sg_operator.model.stored.kinds import GROUPS
from sg_operator.reconcile.referrers import Referrers
from tests.fields.spec_fields import ENTRY, GROUP_ID, REFERENCE, SELECTOR, TAGS, TRAFFIC

# No object decides what these mean, so only a sweep can find that it has changed.
ONLY_IN_EC2 = {VpcBlocks, PrefixListName}
# Each of these means the SecurityGroup or the AddressSet named a.
DEPENDENT_PEERS = [
    {"userIDGroupPairs": [{"groupName": "a"}]},
    {"userIDGroupPairs": [{"groupRef": REFERENCE}]},
    {"userIDGroupPairs": [{"groupSelector": SELECTOR}]},
    {"userIDGroupPairs": [{"groupTags": TAGS}]},
    {"groups": ["a"]},
    {"groups": ["ns/a"]},
    {"addressSets": [{"name": "a"}]},
]


def group_with(entry):
    body = {"metadata": {"name": "web", "namespace": "ns"}, "spec": {"ingressRules": [entry]}}
    return GROUPS.parse(body, None)


def test_every_kind_of_peer_is_listed_here():
    listed = {type(group_with(TRAFFIC | peer).declared.rules[0].peer) for peer in DEPENDENT_PEERS}
    assert listed | ONLY_IN_EC2 == {*get_args(Reference), *get_args(Lookup)}


@pytest.mark.parametrize("peer", DEPENDENT_PEERS, ids=str)
def test_a_change_to_a_peers_object_wakes_the_referrer(peer):
    referrer, referrers = group_with(TRAFFIC | peer), Referrers()
    referrers.update(None, referrer)
    body = {
        "metadata": {"name": "a", "namespace": "ns", "labels": TAGS},
        "spec": {"tags": [{"key": key, "value": value} for key, value in TAGS.items()]},
        "status": {"id": GROUP_ID, "name": "a"},
    }
    group = GROUPS.parse(body, None)
    woken = referrers.affected_by(None, group)
    woken |= referrers.of_set(group.key._replace(kind="AddressSet"))
    assert woken == {referrer.key}, "see reconcile/referrers.py"


def test_the_sweep_plans_a_rule_again_if_it_has_any_field_but_the_plainest():
    declared = group_with(ENTRY).declared
    optional = DeclaredRule._fields[3:]
    variants = {name: declared.rules[0]._replace(**{name: "set"}) for name in optional}
    skipped = [
        n for n, rule in variants.items() if replace(declared, rules=(rule,)).is_self_contained
    ]
    assert skipped == ["description", "user_id", "tags"]


def test_the_digest_covers_each_field_of_a_desired_rule_whose_change_could_pass_for_drift():
    """A set or a lookup can change a desired rule while the generation stays the same."""
    resource, now = group_with(ENTRY), datetime(2030, 1, 1, tzinfo=UTC)
    request = Request(resource, Settings("cluster"), "eu-west-1", Permit(), now)
    snapshot = Snapshot(request, Choice.refusal(resource.status), Peers(), now)
    (declared,) = resource.declared.rules
    wanted = DesiredRule(Rule(declared.traffic, declared.peer))
    others = dict.fromkeys(DesiredRule._fields, "set") | {"rule": wanted.rule._replace(peer=SELF)}

    def digest(**changes):
        return GroupPlan(snapshot, Desired([wanted._replace(**changes)])).digest

    left_out = [name for name, value in others.items() if digest(**{name: value}) == digest()]
    # EC2 derives the account from the peer, and a new end changes only a tag, which is no drift.
    assert left_out == ["user_id", "expires_at"], "see GroupPlan.digest"
