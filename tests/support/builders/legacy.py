"""A group that was there before the operator, and specs that take it over."""

from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.strict_ec2 import Rule
from tests.support.world import CLUSTER, NAMESPACE

ACK = "services.k8s.aws/"
PAUSED = {"sg-operator.dev/paused": "true"}
MATCHING = ingress(tcp(22), tcp(443))


def inbound(port, peer=OFFICE, description=""):
    return Rule("ingress", "tcp", port, port, peer, description)


def seed(world, *more_rules, name="legacy", **options):
    """A group with MATCHING's rules."""
    rules = [inbound(22), inbound(443), *more_rules]
    return world.ec2.seed_group(name, rules=rules, **options)


def adopting(group, mode="Enforce", previous=None):
    adopt = {"groupID": group.id} | ({"from": previous} if previous else {})
    return MATCHING | {"adopt": adopt, "mode": mode}


def adopting_by_name(group, mode="Enforce"):
    return MATCHING | {"name": group.name, "adopt": {"byName": True}, "mode": mode}


def owner_tags(name, cluster=CLUSTER):
    parts = {"cluster": cluster, "namespace": NAMESPACE, "name": name}
    return {f"sg-operator.dev/{key}": value for key, value in parts.items()}


def ownership(world, group_id):
    tags = world.ec2.group(group_id).tags
    return {key: tags[key] for key in tags if key.startswith("sg-operator.dev/")}


def rule_ids(group):
    return {each.identity: each.id for each in group.rules}


def ports(world, group_id):
    return sorted(each.from_port for each in world.ec2.group(group_id).rules)


def written(world, since=0):
    """The kinds of write that operators have sent to EC2."""
    return {each.action for each in world.faults.writes(since=since)}


def reason_in(api, name):
    conditions = api.objects[NAMESPACE, name]["status"].get("conditions", ())
    return next((each["reason"] for each in conditions if each["type"] == "Ready"), None)
