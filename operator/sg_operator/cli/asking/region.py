"""Read what `audit` judges."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sg_operator.analysis.audit.findings import Kind
from sg_operator.analysis.firewall import Firewall, peers_of
from sg_operator.cli.asking.reads import Reads
from sg_operator.cli.remote.selection import Selection
from sg_operator.ec2.reader import MAX_FILTER_VALUES
from sg_operator.model.base.problem import some_of
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import PeerKind


class Region(NamedTuple):
    firewall: Firewall
    judged: Sequence[str]
    unchecked: Mapping[Kind, str]  # the kinds that may lack findings, each with the cause


async def read_region(reads: Reads, selection: Selection) -> Region:
    read = reads.account.read
    groups = await reads.groups({})
    groups |= {group_id: each.group for group_id, each in reads.applied.items()}
    # In a shared VPC, another account's groups are that account's to audit.
    judged = [each.id for each in await read.own(selection.among(groups.values(), reads.account))]
    are_many = len(judged) > MAX_FILTER_VALUES
    rules = await (_all_rules(reads, judged) if are_many else reads.rules(judged))
    using = read.interfaces({}) if are_many else read.interfaces_using(judged)
    interfaces = await reads.if_allowed("the network interfaces", using)
    list_ids = peers_of((each for its in rules.values() for each in its), PeerKind.PREFIX_LIST)
    lists = await reads.if_allowed("the prefix lists", read.prefix_lists(sorted(list_ids))) or {}
    entries = await reads.entries(list_ids)

    unweighed = sorted(list_ids - {each.id for each in lists.values() if each.weight})
    doubt = f"EC2 gives no size for {some_of(unweighed)}."
    unchecked = {Kind.NEAR_QUOTA: doubt} if unweighed else {}
    for what, failure in reads.failures.items():
        unchecked |= dict.fromkeys(
            _NEEDS.get(what, (Kind.OPEN_TO_INTERNET, Kind.REDUNDANT)), failure
        )
    in_use = frozenset().union(*(each.group_ids for each in interfaces or ()))
    firewall = Firewall(groups, rules, entries, lists, None if interfaces is None else in_use)
    return Region(firewall, judged, unchecked)


# The kinds that need each read. Any other read is of a prefix list's entries.
_NEEDS: dict[str, Sequence[Kind]] = {
    "the rules": [each for each in Kind if each is not Kind.UNUSED],
    "the network interfaces": [Kind.UNUSED],
    "the prefix lists": [Kind.NEAR_QUOTA],
}


async def _all_rules(reads: Reads, judged: Sequence[str]) -> dict[str, Sequence[LiveRule]]:
    found = await reads.if_allowed("the rules", reads.account.read.all_rules())
    return reads.with_applied(
        {} if found is None else {e: found.get(e, ()) for e in judged}, judged
    )
