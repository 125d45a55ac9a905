"""The filters and pages of the Describe actions."""

import re
from itertools import islice

from tests.support.strict_ec2.context import invalid
from tests.support.strict_ec2.wire import EC2Error


def check_limits(params):
    filters = params.get("Filters", [])
    values = [value for each in filters for value in each.get("Values", ())]
    if len(filters) > 50 or len(values) > 200:
        message = "The maximum number of filter values specified on a single call is 200"
        raise EC2Error("FilterLimitExceeded", message)
    if any(len(value) > 255 for value in values):
        raise EC2Error("FilterLimitExceeded", "The maximum length for a filter value is 255")


def matcher(params, fields):
    """A predicate for the call's filters. `fields` maps a filter's name to a record's values."""
    check_limits(params)
    filters = params.get("Filters", [])
    tests = [(_field(each["Name"], fields), _accepts(each.get("Values", ()))) for each in filters]
    return lambda record: all(any(map(accepts, field(record))) for field, accepts in tests)


def named_groups(params, groups):
    """The groups, less those that a filter of plain IDs rules out, without a pass over them all."""
    for each in params.get("Filters", []):
        if each["Name"] == "group-id" and not _has_pattern(ids := each.get("Values", ())):
            return {group_id: groups[group_id] for group_id in ids if group_id in groups}
    return groups


def split(params, name):
    """Parameters with only the filters of that name, and with only the others."""
    filters = params.get("Filters", [])
    return (
        {"Filters": [each for each in filters if each["Name"] == name]},
        {"Filters": [each for each in filters if each["Name"] != name]},
    )


def _field(name, fields):
    if name.startswith("tag:") and "tag-key" in fields:
        key = name.removeprefix("tag:")
        return lambda record: [record.tags[key]] if key in record.tags else []
    if name not in fields:
        raise invalid(f"The filter '{name}' is invalid")
    return fields[name]


def _has_pattern(values):
    return any(re.search(r"[*?\\]", value) for value in values)


def _accepts(values):
    if not _has_pattern(values):
        return set(values).__contains__
    patterns = [_tokens(value) for value in values]
    return lambda text: any(_glob(pattern, text) for pattern in patterns)


def _tokens(value):
    return re.findall(r"\\.|.", value, re.DOTALL)


def _glob(tokens, text):
    """Not a regex, where a run of optional characters backtracks exponentially.

    Bit n of `reached` says that the tokens so far can match the first n characters.
    """
    reached, every = 1, (2 << len(text)) - 1
    for token in tokens:
        if token == "*":
            reached = every & -(reached & -reached)
        elif token == "?":
            reached = every & (reached | reached << 1)
        else:
            reached = (reached & sum(1 << n for n, c in enumerate(text) if c == token[-1])) << 1
        if not reached:
            return False
    return bool(reached >> len(text))


def page(context, params, after, *, ids=None, sizes=range(5, 1001)):
    """One page, and the next one's token. `after(key)` yields later (key, item) pairs in order."""
    size = params.get("MaxResults")
    if size is not None and params.get(ids):
        message = f"The parameter {ids} cannot be used with the parameter maxResults"
        raise EC2Error("InvalidParameterCombination", message)
    if size is not None and size not in sizes:
        raise invalid(
            f"Value ( {size} ) for parameter maxResults is invalid. "
            f"Expecting a value from {sizes[0]} to {sizes[-1]}."
        )
    kind, _, cursor = params.get("NextToken", "next:").partition(":")
    if kind not in ("next", "full"):
        raise EC2Error("InvalidPaginationToken", "The pagination token is not valid")
    if size is None:
        return [item for _, item in after(cursor)], None
    if context.ec2.empty_pages and params.get("Filters") and kind == "next":
        return [], f"full:{cursor}"
    size = min(size, context.ec2.page_size)
    found = list(islice(after(cursor), size + 1))
    token = f"next:{found[size - 1][0]}" if len(found) > size else None
    return [item for _, item in found[:size]], token


def select(context, params, records, fields, **options):
    """A page of the records, a mapping by ID, that pass the call's filters."""
    matches = matcher(params, fields)

    def after(cursor):
        return ((k, records[k]) for k in sorted(records) if k > cursor and matches(records[k]))

    return page(context, params, after, **options)
