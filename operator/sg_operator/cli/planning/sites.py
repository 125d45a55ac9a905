"""Sort the objects by account and region, and find each one's group there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from more_itertools import map_reduce

from sg_operator.cli.files.governance import permit_of
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.planning.choices import Chosen, choose_groups
from sg_operator.cli.planning.deletions import Deletion, plan_deletions
from sg_operator.cli.planning.targets import choose_targets
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND, OWNER_TAGS, RULE_SET_KIND
from sg_operator.model.base.settings import Settings
from sg_operator.model.group.tags import wanted_tags
from sg_operator.model.live import LiveGroup


class Site(NamedTuple):
    """The objects of one account and region."""

    account: Account
    owned: Mapping[Key, Sequence[LiveGroup]]  # once the deletions are made
    chosen: Sequence[Chosen]
    rule_sets: Sequence[Chosen]
    deletions: Sequence[Deletion]


async def read_sites(
    files: Manifests, base: Manifests, settings: Settings, home: Account
) -> list[Site]:
    async def by_account(
        given: Manifests, manifests: list[Manifest]
    ) -> dict[Account, list[Manifest]]:
        policies = (permit_of(given, each, settings.classes).policy for each in manifests)
        accounts = iter([await home.under(each) for each in policies])
        return map_reduce(manifests, lambda _: next(accounts))

    removed = [each for each in (*base.groups, *base.rule_sets) if not files.has(each.key)]
    staying = await by_account(files, [*files.groups, *files.rule_sets])
    going = await by_account(base, removed)
    earlier_tags = {
        each.key: wanted_tags(each.declared, settings, permit_of(base, each, settings.classes))
        for each in base.groups
        if not each.resource.handling.observe
    }
    sites = []
    for account in [*dict.fromkeys([*staying, *going])] or [home]:
        local = settings if account is home else replace(settings, default_vpc_id=None)
        owned = await account.groups_by_owner(settings.cluster_name)
        deletions = await plan_deletions(base, files, going.get(account, []), local, account, owned)
        _prune(account, owned, deletions)
        blocked = [each.manifest for each in deletions if each.blockers]  # and so still enforced
        of_kind = map_reduce([*staying.get(account, []), *blocked], lambda each: each.key.kind)
        groups = await choose_groups(
            files, of_kind.get(KIND, []), local, account, owned, earlier_tags
        )
        targets = of_kind.get(RULE_SET_KIND, [])
        rule_sets = await choose_targets(files, targets, local, account, groups, owned)
        sites.append(Site(account, owned, groups, rule_sets, deletions))
    return sites


def _prune(
    account: Account, owned: dict[Key, list[LiveGroup]], deletions: Sequence[Deletion]
) -> None:
    """The rest is planned on what the deletions leave. An observer's group keeps its tags."""
    for each in deletions:
        if each.group and not (each.blockers or each.request.only_observes):
            plain = {key: text for key, text in each.group.tags.items() if key not in OWNER_TAGS}
            retained = replace(each.group, tags=plain) if each.action == "retain" else None
            account.pruned[each.group.id] = retained
            del owned[each.manifest.key]
