"""Read what `audit` judges."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sg_operator.analysis.audit.findings import Kind
from sg_operator.analysis.firewall import Firewall, peers_of
from sg_operator.cli.queries.reads import Reads
from sg_operator.cli.remote.selection import Selection
from sg_operator.ec2.reader import MAX_FILTER_VALUES
from sg_operator.model.base.problem import some_of
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import PeerKind


class Region(NamedTuple):
    """What `audit` has read, the IDs of the groups to judge, and what it cannot check."""

    firewall: Firewall
    judged: Sequence[str]
    unchecked: Mapping[Kind, str]  # the kinds that may lack findings, each with the cause


async def read_region(reads: Reads, selection: Selection) -> Region:
    """Read every group of the region, and the rules, interfaces and lists of the selected ones."""
    read = reads.account.read
    groups = await reads.groups({})
    groups |= {group_id: applied.group for group_id, applied in reads.applied.items()}
    # In a shared VPC, another account's groups are that account's to audit.
    judged = [group.id for group in await read.own(selection.among(groups.values(), reads.account))]
    are_many = len(judged) > MAX_FILTER_VALUES
    rules = await (_all_rules(reads, judged) if are_many else reads.rules(judged))
    using = read.interfaces({}) if are_many else read.interfaces_using(judged)
    interfaces = await reads.if_allowed("the network interfaces", using)
    list_ids = peers_of(
        (live for group_rules in rules.values() for live in group_rules), PeerKind.PREFIX_LIST
    )
    lists = await reads.if_allowed("the prefix lists", read.prefix_lists(sorted(list_ids))) or {}
    entries = await reads.entries(list_ids)

    unweighed = sorted(
        list_ids - {prefix_list.id for prefix_list in lists.values() if prefix_list.weight}
    )
    doubt = f"EC2 gives no size for {some_of(unweighed)}."
    unchecked = {Kind.NEAR_QUOTA: doubt} if unweighed else {}
    for what, failure in reads.failures.items():
        unchecked |= dict.fromkeys(
            _NEEDS.get(what, (Kind.OPEN_TO_INTERNET, Kind.REDUNDANT)), failure
        )
    in_use = frozenset().union(*(interface.group_ids for interface in interfaces or ()))
    firewall = Firewall(groups, rules, entries, lists, None if interfaces is None else in_use)
    return Region(firewall, judged, unchecked)


# The kinds that need each read. Any other read is of a prefix list's entries.
_NEEDS: dict[str, Sequence[Kind]] = {
    "the rules": [kind for kind in Kind if kind is not Kind.UNUSED],
    "the network interfaces": [Kind.UNUSED],
    "the prefix lists": [Kind.NEAR_QUOTA],
}


async def _all_rules(reads: Reads, judged: Sequence[str]) -> dict[str, Sequence[LiveRule]]:
    """The rules of the judged groups, from a read of the whole region: fewer calls for many."""
    found = await reads.if_allowed("the rules", reads.account.read.all_rules())
    return reads.with_applied(
        {} if found is None else {group_id: found.get(group_id, ()) for group_id in judged}, judged
    )
