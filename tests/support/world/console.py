"""EC2 as it really is, and as someone at the console changes it."""

from tests.support.strict_ec2 import Rule


def groups(world, **where):
    """Every group but the VPCs' default ones, whatever its tags."""
    return [each for each in world.ec2.groups(**where).values() if each.name != "default"]


def group_ids(world):
    return [each.id for each in groups(world)]


def group(world, name):
    (found,) = (each for each in groups(world) if each.tags.get("sg-operator.dev/name") == name)
    return found


def rules(world, name):
    """The IDs of an object's rules, by a line such as `in tcp 80 10.0.0.0/8 (office)`."""
    return {_line(each): each.id for each in group(world, name).rules}


def lines(world, name):
    return set(rules(world, name))


def open_port(world, name, port, cidr="0.0.0.0/0"):
    world.ec2.add_rules(world.group_id(name), [Rule("ingress", "tcp", port, port, cidr)])


def revoke(world, name, line):
    world.ec2.remove_rules(world.group_id(name), [rules(world, name)[line]])


def gaps(world, name, *any_of):
    """A list that gains each of the operator's writes after which none of these lines exists."""
    found = []

    def check(call):
        if not lines(world, name) & set(any_of):
            found.append(call)

    world.after_write.append(check)
    return found


def actions(calls):
    return [each.action for each in calls]


def _line(rule):
    ports = dict.fromkeys(str(each) for each in (rule.from_port, rule.to_port) if each != -1)
    words = [
        "in" if rule.direction == "ingress" else "out",
        "all" if rule.protocol == "-1" else rule.protocol,
        "..".join(ports),
        rule.peer,
        rule.description and f"({rule.description})",
    ]
    return " ".join(filter(None, words))


def rules_in(world, group_id):
    """As `rules`, for any group."""
    return {_line(each): each.id for each in world.ec2.group(group_id).rules}


def makers(world, group_id):
    """The names in the tags of a group's rules, by the rule's first port."""
    tags = {each.from_port: each.tags for each in world.ec2.group(group_id).rules}
    return {
        port: each["sg-operator.dev/name"]
        for port, each in tags.items()
        if "sg-operator.dev/name" in each
    }
