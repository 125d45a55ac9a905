"""`plan` prints, Observe reports and Enforce makes the same rule changes."""

import json

from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from sg_operator.model.base.names import API_VERSION, KIND
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import DEFAULT_EGRESS, Direction, Traffic
from tests.support.builders.legacy import owner_tags
from tests.support.builders.specs import ref, selector
from tests.support.spec_cases import GROUP, PREFIX_LIST
from tests.support.strategies import OWN_ID, live_rules, meanings, spellings
from tests.support.strict_ec2 import ACCOUNT, Rule
from tests.support.strict_ec2.state import default_egress
from tests.support.world import NAMESPACE, World
from tests.support.world.commands import plan_json

LABELS = {"app": "peer"}
MANAGED = {"sg-operator.dev/managed": "true"}
ADOPT = {"adopt": {"groupID": OWN_ID}}
# The spec's extra fields, and the tags of the group that is there already, if one is.
STARTS = {
    "new": ({}, None),
    "owned": ({}, owner_tags("web")),
    "adopted by ID": (ADOPT, {}),
    "adopted by name": ({"adopt": {"byName": True}}, {}),
    "restored after an adoption": (ADOPT, owner_tags("web")),
}
PAIRS = [ref("peer"), selector(**LABELS), {"groupName": "peer"}, ref("missing")]
KEEP = [{"description": "*"}, {"description": "?*", "direction": "egress"}, {"groupID": GROUP}]
UNDECLARED_BESIDE_UNRESOLVED = (
    {"egressRules": [{"ipProtocol": "all", "userIDGroupPairs": [ref("missing")]}]},
    [LiveRule("sgr-0", DEFAULT_EGRESS[0])],
)


@st.composite
def cases(draw):
    meaning = draw(meanings())
    spec = draw(spellings(meaning)) | {"name": "web"}
    spec["keepRules"] = draw(st.lists(st.sampled_from(KEEP), max_size=2))
    for way in draw(st.sets(st.sampled_from(Direction)).map(sorted)):
        rule = {"ipProtocol": "all", "userIDGroupPairs": [draw(st.sampled_from(PAIRS))]}
        spec.setdefault(f"{way}Rules", []).append(rule)
    return {"ingressRules": [], "egressRules": []} | spec, draw(live_rules(meaning))


@settings(
    max_examples=80,
    derandomize=True,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],  # shrinking whole worlds takes minutes
    suppress_health_check=[HealthCheck.too_slow],
)
@given(cases(), st.sampled_from(list(STARTS)), st.booleans())
@example(UNDECLARED_BESIDE_UNRESOLVED, "adopted by ID", False)
@example(UNDECLARED_BESIDE_UNRESOLVED, "owned", False)
@example(UNDECLARED_BESIDE_UNRESOLVED, "restored after an adoption", False)
def test_plan_observe_and_enforce_agree(case, start, dual_stack):
    with World() as world:
        spec, peer, before = set_up(world, *case, start, dual_stack)
        printed = planned(world, spec, peer)

        world.apply("peer", peer, labels=LABELS)
        world.converge()
        world.apply("web", spec | {"mode": "Observe"})
        world.run(2)
        reported = rule_changes(world.status("web").get("pendingChanges", []))
        assert world.faults.writes() == []

        world.apply("web", spec | {"mode": "Enforce"})
        world.run(2)
        assert world.reason("web") in ("Synced", "ReferenceNotFound"), world.message("web")
        group = world.ec2.group(world.group_id("web"))
        made = differences(before, group, start == "new")
        assert printed == reported == made


def set_up(world, spec, live, start, dual_stack):
    """Return the spec with real IDs, a spec that observes a peer, and the rules to start from."""
    ec2, (fields, tags) = world.ec2, STARTS[start]
    vpc_id = ec2.seed_vpc(ipv6=dual_stack)
    ids = {GROUP: ec2.seed_group("peer", vpc_id).id, PREFIX_LIST: ec2.seed_prefix_list(1)}
    if tags is None:
        ids[OWN_ID], before = ids[GROUP], default_egress(ec2.region().vpcs[vpc_id])
    else:
        ids[OWN_ID] = ec2.seed_group("web", vpc_id, tags=tags).id
        before = ec2.add_rules(ids[OWN_ID], [stored(each, ids) for each in live])

    def with_real_ids(node):
        real = {key: ids[value] for key, value in node.items() if str(value) in ids}
        return node | real | ({"userID": ACCOUNT} if "userID" in node else {})

    spec = json.loads(json.dumps(spec | fields), object_hook=with_real_ids) | {"vpcID": vpc_id}
    return spec, {"adopt": {"groupID": ids[GROUP]}, "mode": "Observe"}, before


def stored(live, ids):
    (direction, *service), peer = live.rule
    tags = MANAGED if live.managed else {}
    return Rule(direction.value, *service, ids.get(peer.value, peer.value), live.description, tags)


def planned(world, spec, peer):
    def manifest(name, spec, **metadata):
        metadata |= {"name": name, "namespace": NAMESPACE}
        return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}

    items = [manifest("web", spec | {"mode": "Enforce"}), manifest("peer", peer, labels=LABELS)]
    # The operator will see them without a status too.
    said = plan_json(world, [item | {"status": {"observedGeneration": -1}} for item in items])
    groups = {each["name"]: each for each in said["groups"]}
    assert "web" in groups, said
    return rule_changes(groups["web"]["pendingChanges"])


def rule_changes(lines):
    return sorted(each for each in lines if each.startswith(("add ", "describe ", "remove ")))


def differences(before, group, is_new):
    """From EC2's true state. A rule that was replaced by its like counts as two changes."""

    def by_id(rules):
        # A new group's first rules cannot be seen before the operator acts on them.
        return {each.identity if is_new else each.id: each for each in rules}

    def line(rule):
        traffic = Traffic(Direction(rule.direction), *rule.identity[1:4])
        return traffic.with_peer("self" if is_new and rule.peer == group.id else rule.peer)

    old, new = by_id(before), by_id(group.rules)
    return sorted(
        [f"add {line(new[key])}" for key in new.keys() - old.keys()]
        + [f"remove {line(old[key])}" for key in old.keys() - new.keys()]
        + [
            f'describe {line(new[key])} as "{new[key].description}"'
            for key in old.keys() & new.keys()
            if old[key].description != new[key].description
        ]
    )
