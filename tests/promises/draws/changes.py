"""What one pull request does to one object. A rest ends with a few, each compared with its plan."""

from hypothesis import strategies as st

from tests.promises.draws import values as some

# No rule may expire between a plan and its comparison.
_ends = st.sampled_from([None, None, None, -1, 3 * some.HOUR])
_rules = st.builds(lambda allow, until: allow._replace(until=until), some.rules, _ends)
_rule_lists = st.lists(_rules, max_size=4)
_objects = some.names | some.rule_set_names
_addresses = st.dictionaries(some.networks, _ends, max_size=3)
_handling = {
    "observe": some.seldom,
    "paused": some.seldom,
    "deletion_policy": some.deletion_policies,
}


def _change(action, names, optional=None, **options):
    return st.tuples(st.just(action), names, st.fixed_dictionaries(options, optional=optional))


_of_groups = {
    "rules": _rule_lists,
    "tier": some.tiers,
    "accepts": st.booleans(),
    "tags": some.tags,
    "keep": some.keep_rules,
}
_of_objects = st.one_of(
    _change("apply", some.names, _of_groups | _handling),
    _change("apply", some.rule_set_names, {"rules": _rule_lists} | _handling, target=some.targets),
    _change("apply", some.names, rules=_rule_lists),
    _change("resume", _objects),
    _change("delete", _objects),
    _change("adopt", some.names, group_name=some.group_names, by_name=st.booleans()),
    _change("apply_set", some.set_names, addresses=_addresses),
    _change("delete_set", some.set_names),
)
_of_classes = st.tuples(st.just("apply_class"), some.class_names, some.class_options)
changes = st.lists(_of_objects | _of_classes, min_size=1, max_size=3)
