"""Tags on groups and rules."""

from tests.support.strict_ec2.context import invalid, no_rule
from tests.support.strict_ec2.wire import EC2Error


def tags_on_create(params, resource_type):
    tags = {}
    for specification in params.get("TagSpecifications", ()):
        if (sent := specification.get("ResourceType")) != resource_type:
            raise invalid(f"'{sent}' is not a valid taggable resource type for this operation.")
        tags |= _read(specification.get("Tags", ()))
    return _within_limit(tags)


def create(context, params):
    added = _read(params["Tags"])
    _retag(context, params["Resources"], lambda tags: _within_limit({**tags, **added}))


def delete(context, params):
    named = {tag.get("Key", ""): tag.get("Value") for tag in params.get("Tags", ())}
    for key in named:
        _check_key(key)

    def goes(key, value):
        if not named:
            return not key.startswith("aws:")
        return key in named and named[key] in (None, value)

    _retag(context, params["Resources"], lambda t: {k: v for k, v in t.items() if not goes(k, v)})


def _retag(context, resource_ids, change):
    if len(resource_ids) > 1000:
        raise invalid("A request may not name more than 1000 resources")
    changed, rule_ids = {}, set()
    for each in resource_ids:
        if each.startswith("sgr-"):
            rule_ids.add(each)
        elif each.startswith("sg-"):
            group = context.group(each)
            changed[each] = group._replace(tags=change(group.tags))
        else:
            raise EC2Error("InvalidID", f"The ID '{each}' is not valid")
    for group in context.region.groups.now.values():
        if not rule_ids:
            break
        if group.id in context.visible_groups and (found := rule_ids & context.rules(group).keys()):
            rules = (r._replace(tags=change(r.tags)) if r.id in found else r for r in group.rules)
            changed[group.id] = changed.get(group.id, group)._replace(rules=tuple(rules))
            rule_ids -= found
    if rule_ids:
        raise no_rule(min(rule_ids))
    for group in changed.values():
        context.region.groups.put(group)


def _read(shapes):
    tags = {tag.get("Key", ""): tag.get("Value", "") for tag in shapes}
    for key, value in tags.items():
        _check_key(key)
        if len(value) > 256:
            raise invalid("Tag value exceeds the maximum length of 256 characters")
    return tags


def _check_key(key):
    if key.startswith("aws:"):
        raise invalid("Tag keys starting with 'aws:' are reserved for internal use")
    if not 0 < len(key) <= 128:
        raise invalid("Tag key must have from 1 to 128 characters")


def _within_limit(tags):
    if sum(not key.startswith("aws:") for key in tags) > 50:
        message = "The maximum number of Tags for a resource has been reached."
        raise EC2Error("TagLimitExceeded", message)
    return tags


ACTIONS = {"CreateTags": create, "DeleteTags": delete}
