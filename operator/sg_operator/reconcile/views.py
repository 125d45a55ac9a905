"""What the operator gives the gatherer to read from: its store, and its own recent writes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from sg_operator.ec2.journal import Journals
from sg_operator.gather.views import Freshness
from sg_operator.kube.client import KubeClient
from sg_operator.kube.store import Store, StoreView
from sg_operator.kube.vpcs import VpcUnknownError, vpc_id_of
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import GROUP, SET_PLURAL
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.base.settings import Settings
from sg_operator.model.live import Owner
from sg_operator.model.lookup import Answer, Failure
from sg_operator.model.policy.placement import Placement, class_name_of, place_in_class
from sg_operator.model.stored.group_class import class_key
from sg_operator.model.stored.kinds import NAMESPACES
from sg_operator.model.stored.status import Intent, Status
from sg_operator.model.stored.with_rules import ResourceWithRules
from sg_operator.reconcile.backoffs import RefusedIntents
from sg_operator.reconcile.clock import Clock
from sg_operator.reconcile.pending_deletions import PendingDeletions

REWRITE_RECORD_LASTS = timedelta(seconds=15)  # one write of status serves the rewrites within it
_LONGEST_WRITE = timedelta(minutes=1)  # from its record in status until EC2 has it


class ClusterView(StoreView):
    """The objects that the operator watches."""

    def __init__(self, store: Store, client: KubeClient, settings: Settings) -> None:
        super().__init__(store)
        self._client, self._settings = client, settings

    def address_set(self, key: Key) -> Answer:
        """The ranges of an AddressSet, or the reason why the operator cannot see that set."""
        sets = self.store.address_sets
        if found := sets.get(key):
            return found.answer
        if not self._settings.watches(key.namespace):
            return Failure(f"the operator does not watch {key.namespace}; add it to --namespace")
        if not sets.is_installed:
            return Failure(f"the CRD {SET_PLURAL}.{GROUP} is not installed; apply crds/")
        if not sets.is_listed(key.namespace):
            return Failure(f"the operator may not list {SET_PLURAL}; grant that, as the chart does")
        return Failure("there is no such set; create it or correct the reference")

    def placement_of(self, resource: ResourceWithRules) -> Placement:
        """The class that governs an object, and so the account and region of its calls."""
        if not self._settings.classes:
            return Placement(resource.status, resource.status.place[1])
        group_class = self.store.classes.get(class_key(class_name_of(resource)))
        namespace = self.store.namespaces.get(Key("", resource.key.namespace, NAMESPACES.name))
        return place_in_class(resource, group_class, namespace.labels if namespace else None)

    async def vpc_id_of(self, key: Key) -> str | Problem:
        """The ID in an ACK VPC object, or the problem that keeps it from being read."""
        try:
            return await vpc_id_of(self._client, key)
        except VpcUnknownError as error:
            message = f"spec.vpcRef: {error}."
            if not self._settings.watches(key.namespace):
                message += f" The operator does not watch {key.namespace}: add it to --namespace."
            return Problem(Reason.REFERENCE_NOT_FOUND, message)

    def sees_groups_in(self, namespace: str) -> bool:
        """Whether the namespace is watched, and its SecurityGroups could be listed."""
        return self._settings.watches(namespace) and namespace not in self.store.unlisted

    def sees(self, key: Key) -> bool:
        """Whether the store can tell if this object exists."""
        cache = self.store.caches[key.kind]
        return cache.is_listed(key.namespace) or (cache is self.store and bool(cache.get(key)))

    def awaits_restore(self, kind: str) -> bool:
        """Whether the objects of a kind went with their CRD, and may still be restored."""
        return self.store.caches[kind].awaits_restore


@dataclass
class RecentWrites(Freshness):
    """What this process has lately written or found out, and what its predecessor may have."""

    _settings: Settings
    _clock: Clock
    _store: Store
    _journals: Journals
    _pending_deletions: PendingDeletions
    _refused: RefusedIntents

    def has_settled(self, written: datetime | None, margin: timedelta = timedelta()) -> bool:
        """Whether reads are sure to show a write made at that time. None stands for no write."""
        window = self._settings.consistency_window + margin
        return written is None or self._clock.age_of(written) > window

    def is_absent(self, group_id: str) -> bool:
        return self._journals.of(group_id).absent

    def note_absent(self, group_id: str) -> None:
        self._journals.record(group_id).absent = True

    def is_empty(self, group_id: str) -> bool:
        """Whether a group is deleted, or is unused and about to be, and so has no traffic."""
        return group_id in self._pending_deletions or self.is_absent(group_id)

    def may_be_stale(self, group_id: str) -> bool:
        """Whether a read of the group may predate a write that the journal lacks."""
        return self._journals.of(group_id).is_incomplete

    def removed_rule_ids(self, group_id: str) -> Collection[str]:
        return self._journals.of(group_id).removed_ids

    def may_have_rewrites(self, group_id: str, parties: Iterable[ResourceWithRules]) -> bool:
        """Whether a read of the group may hide that one of these objects modified a rule."""
        statuses = (party.status for party in parties)
        return self.may_be_stale(group_id) and any(map(self.is_rewrite_in_doubt, statuses))

    def is_rewrite_in_doubt(self, status: Status) -> bool:
        """True if reads may predate a rule's rewrite that is in status and not in the journal."""
        recorded = status.last_rewrite_time
        if recorded == self._journals.of(status.id or "").known_rewrite:
            return False
        return not self.has_settled(recorded, REWRITE_RECORD_LASTS + _LONGEST_WRITE)

    def may_retag(self, group_id: str) -> bool:
        return self._journals.of(group_id).may_retag

    def new_group_of(self, owner: Owner) -> str | None:
        return self._journals.new_group_of(owner)

    def may_hide_group_of(self, owner: Owner) -> bool:
        return self._journals.may_hide_group_of(owner)

    def may_hide_rules_of(
        self, rule_set: Owner, group_id: str, unseen: Mapping[str, str], shown: Collection[str]
    ) -> bool:
        """Whether the group may have a rule of this rule set that reads do not show yet.

        A rule that it made and that a read lacks has either been removed, or is too new. `unseen`
        are the recorded rules that the read lacks, as fingerprints by ID, and `shown` are the IDs
        that it has.
        """
        journal = self._journals.of(group_id)
        unseen = {**unseen, **journal.made_by(rule_set, besides=shown)}
        if new := {
            rule_id: form for rule_id, form in unseen.items() if journal.may_be_too_new(rule_id)
        }:
            self._journals.record(group_id).missed(rule_set, new)
        return self._journals.of(group_id).may_hide_rules_of(rule_set)

    def claimant_of(self, group_id: str) -> Owner | None:
        """The object of this cluster that tagged the group so lately that reads may not show it."""
        journal, owner = self._journals.of(group_id), self._store.owner_of(group_id)
        if owner and journal.is_incomplete and not self.has_settled(owner.status.owned_since):
            return journal.claimant or Owner(self._settings.cluster_name, *owner.key[:2])
        return journal.claimant

    def was_refused(self, key: Key, intent: Intent | None) -> bool:
        """Whether EC2 refused this intent, so that it is known to have had no effect."""
        return bool(self._refused.of(key, intent))
