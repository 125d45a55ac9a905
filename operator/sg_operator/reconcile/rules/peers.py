"""What a group's references point to at this moment."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence

from sg_operator.ec2.cloud import Ec2
from sg_operator.model.base.key import Key
from sg_operator.model.declared import Declared, GroupName
from sg_operator.model.desired import (
    Desired,
    Member,
    Subject,
    keeping_unrestored,
    qualified_name,
    resolve,
    selected_earlier,
)
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.policy.permit import Permit
from sg_operator.model.stored.group import Resource
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.placement import ec2_for


class Peers:
    def __init__(
        self,
        context: Context,
        ec2: Ec2,
        resource: Resource,
        declared: Declared,
        group: LiveGroup,
        permit: Permit,
    ) -> None:
        self._permit = permit.in_vpc(group.vpc_id)
        self._context = context
        self._ec2 = ec2
        self._resource = resource
        self._declared = declared
        self._group = group
        self._subject = Subject(resource.key, group.id, group.name, group.account, ec2.region)
        self._ids_by_name = context.memory(resource).ids_by_name
        self._names_are_fresh = False

    @classmethod
    def of(cls, attempt: Attempt, declared: Declared, group: LiveGroup) -> "Peers":
        return cls(attempt.context, attempt.ec2, attempt.resource, declared, group, attempt.permit)

    async def look_up(self, live: Sequence[LiveRule]) -> Desired:
        """The desired rules, asking EC2 for whatever only it knows."""
        if not self._names_are_fresh:
            await self._look_up_names()
        earlier = selected_earlier(self._declared.rules, self._resolve(), live)
        groups = await asyncio.gather(*(self._read_peer(each) for each, _ in earlier))
        return self.from_memory(live, {each.id: each for each in groups if each})

    def from_memory(self, live: Sequence[LiveRule], groups: Mapping[str, LiveGroup]) -> Desired:
        """The desired rules, given `groups`: at least those of this cluster that `live` names."""
        return self._permit.police(self._with_unrestored(live, groups), live, self._declared.keep)

    async def _read_peer(self, live: LiveRule) -> LiveGroup | None:
        """Only a group's own account shows its tags."""
        context, group_id = self._context, live.rule.peer.value
        if live.user_id is None or live.user_id == self._group.account:
            return await self._ec2.find.group(group_id)
        if any(each.status.owned and each.status.id == group_id for each in context.store):
            return None  # its object is here, so that account need not be well
        ec2 = await ec2_for(context, live.user_id, self._ec2.region)
        return await ec2.find.group(group_id) if ec2 else None

    def _with_unrestored(
        self, live: Sequence[LiveRule], groups: Mapping[str, LiveGroup]
    ) -> Desired:
        desired = self._resolve()
        if not (earlier := selected_earlier(self._declared.rules, desired, live)):
            return desired
        journals = self._context.journals
        peers = {
            peer: journals.of(peer).group(groups[peer])
            for peer in {each.rule.peer.value for each, _ in earlier}
            if peer in groups and not journals.carries_no_traffic(peer)
        }
        return keeping_unrestored(desired, earlier, peers, self._group, self)

    def member(self, key: Key) -> Member | None:
        resource = self._context.store.get(key)
        return self._as_member(resource) if resource else None

    def members(self, namespace: str) -> Iterable[Member]:
        return map(self._as_member, self._context.store.in_namespace(namespace))

    def sees(self, namespace: str) -> bool:
        context = self._context
        return context.settings.watches(namespace) and namespace not in context.store.unlisted

    def id_named(self, name: str) -> str | None:
        return self._ids_by_name.get(name.lower())

    def _resolve(self) -> Desired:
        desired = resolve(self._declared.rules, self._subject, self)
        if not self._resource.deleting:
            return desired
        # A group that is itself being deleted gives up even its literal rules to a leaving peer.
        leaving = self._context.journals.carries_no_traffic
        rules = [each for each in desired.rules if not leaving(each.rule.peer.value)]
        return Desired(rules, desired.unresolved)

    def _as_member(self, resource: Resource) -> Member:
        group_id = resource.status.id
        empty = group_id is None or self._context.journals.carries_no_traffic(group_id)
        return Member(
            resource.key,
            resource.labels,
            None if empty else group_id,
            resource.status.owner_id,
            resource.status.region,
            leaving=resource.deleting and empty,
        )

    async def _look_up_names(self) -> None:
        names = {}
        for each in self._declared.rules:
            if isinstance(each.peer, GroupName):
                name, account = each.peer.name, self._subject.other_account(each)
                names[qualified_name(name.lower(), account)] = name, account
        names.pop(self._group.name.lower(), None)
        find, vpc_id = self._ec2.find, self._group.vpc_id
        groups = await asyncio.gather(
            *(find.group_named(name, vpc_id, account) for name, account in names.values())
        )
        for key, found in zip(names, groups, strict=True):
            if found and not self._context.journals.of(found.id).absent:
                self._ids_by_name[key] = found.id
            else:
                self._ids_by_name.pop(key, None)
        self._names_are_fresh = True
