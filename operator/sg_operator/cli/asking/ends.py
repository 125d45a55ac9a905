"""Find what the words FROM and TO stand for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_network

import click

from sg_operator.analysis.internet import has_public_addresses
from sg_operator.analysis.reach.ends import INTERNET, End
from sg_operator.cli.asking.reads import Reads
from sg_operator.cli.output.terminal import printable
from sg_operator.ec2.reader import Filters, loosely
from sg_operator.model.base.names import NAME_TAG, NAMESPACE_TAG
from sg_operator.model.base.problem import some_of
from sg_operator.model.live import Interface, LiveGroup
from sg_operator.model.rule import Peer, PeerKind

_INTERFACE_FILTERS = {"eni": "network-interface-id", "i": "attachment.instance-id"}
_LIKE_AN_ADDRESS = re.compile(
    r"([0-9]+(\.[0-9]+){3}|[0-9a-f:]*::[0-9a-f:.]*|([0-9a-f]+:){6,}[0-9a-f.]+)(/[0-9.]*)?",
    re.IGNORECASE,
)


class UnreadEnd(Exception):
    """Without its interface, not even the groups of an end are known."""


@dataclass
class Ends:
    reads: Reads
    cluster: str | None
    vpc_id: str | None  # narrows names and addresses
    groups: dict[str, LiveGroup] = field(default_factory=dict)  # those that were named

    async def find(self, text: str) -> list[End]:
        if text == "internet":
            return [INTERNET]
        if _LIKE_AN_ADDRESS.fullmatch(text):
            return [await self._addresses(text)]
        if found := re.fullmatch("(eni|i)-[0-9a-f]{8,17}", text):
            if not (interfaces := await self._interfaces({_INTERFACE_FILTERS[found[1]]: [text]})):
                raise self._unknown(text)
            return [End.of_interface(each) for each in sorted(interfaces)]
        group = await self._group(text)
        self.groups[group.id] = group
        read = self.reads.account.read.vpcs({"vpc-id": [group.vpc_id]})
        blocks = [
            e for vpc in await self.reads.if_allowed("the VPCs", read) or () for e in vpc.blocks
        ]
        return [End(f'{group.id} ("{group.name}")', frozenset([group.id]), blocks)]

    async def _addresses(self, text: str) -> End:
        try:
            network = ip_network(text)
        except ValueError as error:
            raise click.UsageError(printable(f"{error}: correct the address.")) from error
        peer, address = Peer.of_range(text), str(network.network_address)
        if network.num_addresses > 1:
            return End(peer.value, frozenset(), [peer])
        names = ["ipv6-addresses.ipv6-address"]
        if peer.kind is PeerKind.IPV4:
            names = ["addresses.private-ip-address"]
            names += ["addresses.association.public-ip"] if has_public_addresses(peer) else []
        for name in names:
            found = [
                e for e in await self._interfaces({name: [address]}) if self._is_near(e.vpc_id)
            ]
            if len(found) > 1:
                raise _ambiguous(text, [f"{each.id} in {each.vpc_id}" for each in found])
            if found:
                return End.of_interface(found[0], peer)
        return End(address, frozenset(), [peer])

    async def _interfaces(self, filters: Filters) -> list[Interface]:
        read = self.reads.account.read.interfaces(filters)
        if (found := await self.reads.if_allowed("the network interfaces", read)) is None:
            raise UnreadEnd
        return found

    async def _group(self, text: str) -> LiveGroup:
        found: Sequence[LiveGroup] = ()
        if re.fullmatch("sg-[0-9a-f]+", text):
            found = await self._groups({"group-id": [text]}, lambda each: each.id == text)
        elif key := re.fullmatch("([-a-z0-9]+)/([-.a-z0-9]+)", text):
            found = await self._groups_of_object(key[1], key[2])
        if text and not found and not text.startswith("sg-"):  # which no name may
            named = await self._groups({"group-name": [loosely(text)]}, lambda e: e.name == text)
            found = [each for each in named if self._is_near(each.vpc_id)]
        if len(found) > 1:
            raise _ambiguous(text, [f"{each.id} in {each.vpc_id}" for each in found])
        if not found:
            raise self._unknown(text)
        return found[0]

    async def _groups(self, filters: Filters, test: Callable[[LiveGroup], bool]) -> list[LiveGroup]:
        groups = await self.reads.groups(filters)
        groups |= {group_id: each.group for group_id, each in self.reads.applied.items()}
        return list(filter(test, groups.values()))

    async def _groups_of_object(self, namespace: str, name: str) -> list[LiveGroup]:
        key = f"{namespace}/{name}"
        if written := [each.group for each in self.reads.applied.values() if each.key == key]:
            return [each for each in written if self._is_near(each.vpc_id)]
        tags = {f"tag:{NAMESPACE_TAG}": [namespace], f"tag:{NAME_TAG}": [name]}
        tagged = await self._groups(tags, lambda each: self._is_of_object(each, key))
        return await self.reads.account.read.own(tagged)  # others choose their groups' tags

    def _is_of_object(self, group: LiveGroup, key: str) -> bool:
        owner = group.owner
        is_ours = owner and self.cluster in (None, owner.cluster) and str(owner.key) == key
        return bool(is_ours) and self._is_near(group.vpc_id)

    def _is_near(self, vpc_id: str) -> bool:
        return self.vpc_id in (None, vpc_id)

    def _unknown(self, text: str) -> click.ClickException:
        return click.ClickException(
            f'there is no "{printable(text)}" in {self.vpc_id or self.reads.account.region}: give a'
            " group's ID or name, an object's namespace/name, the ID of an interface or an"
            " instance, an address, a CIDR or internet, and check AWS_REGION"
        )


def _ambiguous(text: str, candidates: Sequence[str]) -> click.ClickException:
    return click.ClickException(
        f'"{printable(text)}" could be {some_of(sorted(candidates))}: give its ID, or --vpc-id'
    )
