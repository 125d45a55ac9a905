"""The writes that a reconcile makes. Each goes into the journal, whatever its outcome."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.ec2.gate import WriteWithdrawnError
from sg_operator.ec2.journal import Journals
from sg_operator.ec2.writer import Writer
from sg_operator.model.base.names import CREATOR_TAG, MANAGED_TAG, OWNER_TAGS, TAKEN_FROM_TAG
from sg_operator.model.desired import DesiredRule
from sg_operator.model.group.tags import tags_at_creation
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.live_index import By, rules_having, values_in


class Changes:
    def __init__(self, writer: Writer, journals: Journals) -> None:
        self._writer = writer
        self._journals = journals
        self._record = journals.record

    async def create_group(
        self,
        owner: Owner,
        name: str,
        description: str,
        vpc_id: str,
        tags: Mapping[str, str],
        max_rules: int | None,
    ) -> str:
        with self._tagging(owner):
            tags = tags_at_creation(tags, name, owner)
            group_id = await self._writer.create_group(name, description, vpc_id, tags, max_rules)
        self._record(group_id).created()
        self._journals.record_new_group(owner, group_id)
        return group_id

    async def claim(
        self, group_id: str, owner: Owner, previous: Owner | None, tags: Mapping[str, str]
    ) -> None:
        """Put the `tags` that name an owner. It counts before the call, so a rival here sees it."""
        earlier = self._journals.of(group_id).claimant
        if TAKEN_FROM_TAG in tags:
            self._record(group_id).in_doubt()  # the other cluster's last writes may not show yet
        self._record(group_id).changed_hands(previous, owner)
        try:
            with self._tagging(owner):
                await self._writer.put_tags(group_id, tags)
        except (AwsError, WriteWithdrawnError) as error:
            in_doubt = isinstance(error, AwsError) and error.fault is Fault.IN_DOUBT
            if not in_doubt and earlier != owner:
                self._record(group_id).changed_hands(None, None)
            raise
        self._journals.record_new_group(owner, group_id)

    async def take_over_rules(
        self, group_id: str, rules: Sequence[LiveRule], owner: Owner, cluster: str
    ) -> None:
        """Tag rules for a rule set, as taken from its namesake in another cluster."""
        self._record(group_id).in_doubt()  # that cluster's last writes may not show yet
        await self._writer.tag_rules(group_id, rules, owner, {TAKEN_FROM_TAG: cluster})
        self._record(group_id).handed_over(rules, owner)
        self._record(group_id).retagged(rules, {TAKEN_FROM_TAG: cluster})

    async def release(self, group: LiveGroup, owner: Owner) -> None:
        taken = [TAKEN_FROM_TAG] if group.taken_from else []
        await self._writer.remove_tags(group.id, [*OWNER_TAGS, CREATOR_TAG, *taken])
        self._record(group.id).changed_hands(owner, None)

    async def delete_group(self, group_id: str) -> None:
        await self._writer.delete_group(group_id)
        self._record(group_id).absent = True

    async def set_max_rules(self, group_id: str, value: int | None) -> None:
        try:
            await self._writer.set_max_rules(group_id, value)
        except AwsError as error:
            if error.fault is Fault.IN_DOUBT:
                self._record(group_id).in_doubt()
            raise

    async def put_tags(self, group_id: str, tags: Mapping[str, str]) -> None:
        await self._writer.put_tags(group_id, tags)
        self._record(group_id).tagged(tags)

    async def remove_tags(self, group_id: str, keys: Sequence[str]) -> None:
        await self._writer.remove_tags(group_id, keys)
        self._record(group_id).tagged(dict.fromkeys(keys))

    async def authorize(
        self,
        group_id: str,
        rules: Sequence[DesiredRule],
        shown: Sequence[LiveRule] = (),
        owner: Owner | None = None,
    ) -> None:
        """Add rules of one direction and one `batch_key`.

        `shown` is the last read. If that has one of these rules and EC2 adds it, the read was
        stale. A rule set's new rules get the tag taken-from of its others, which may all be
        replaced before the cluster that it names has seen it.
        """
        forms = {wanted.rule for wanted in rules}
        own = rules_having(shown, By.OWNER, [owner]) if owner else []
        taken_from = next((live.taken_from for live in own if live.taken_from), None)
        try:
            reply = await self._writer.authorize(group_id, rules, owner, taken_from)
        except AwsError as error:
            exists = error.fault is Fault.DUPLICATE and len(rules) == 1
            if exists:
                self._record(group_id).authorized(forms)
            if owner and (exists or error.fault is Fault.IN_DOUBT):
                self._record(group_id).suspect(owner, forms.difference(values_in(shown, By.FORM)))
            raise
        self._record(group_id).authorized(forms, reply)
        self._record(group_id).superseded(rules_having(shown, By.FORM, forms))

    async def revoke(self, group_id: str, rules: Sequence[LiveRule]) -> None:
        with self._cutting(group_id):
            await self._writer.revoke(group_id, rules)
        self._record(group_id).revoked(rules)

    async def mark_managed(self, group_id: str, rules: Sequence[LiveRule]) -> None:
        await self._writer.mark_managed(group_id, rules)
        self._record(group_id).marked(rules)

    async def retag(
        self, group_id: str, rules: Sequence[LiveRule], key: str, value: str | None
    ) -> None:
        try:
            await self._writer.retag_rules(group_id, rules, key, value)
        except AwsError as error:
            if error.fault is Fault.DENIED:
                self._record(group_id).retag_denied()
            raise
        self._record(group_id).retagged(rules, {key: value})

    async def put_rule_tags(
        self, group_id: str, rules: Sequence[LiveRule], tags: Mapping[str, str]
    ) -> None:
        await self._writer.put_rule_tags(group_id, rules, tags)
        self._record(group_id).retagged(rules, tags)

    async def remove_rule_tags(
        self, group_id: str, rules: Sequence[LiveRule], keys: Sequence[str]
    ) -> None:
        await self._writer.remove_rule_tags(group_id, rules, keys)
        self._record(group_id).retagged(rules, dict.fromkeys(keys))

    async def hand_over(self, group_id: str, rules: Sequence[LiveRule], heir: Owner | None) -> None:
        """Tag rules for another rule set or, with no `heir`, for the group's own object."""
        if heir:
            await self._writer.tag_rules(group_id, rules, heir)
        else:
            await self._writer.untag_rules(group_id, rules, OWNER_TAGS)
        self._record(group_id).handed_over(rules, heir)

    async def retain(self, group_id: str, rules: Sequence[LiveRule]) -> None:
        """Leave a rule set's rules as if someone else had made them."""
        await self._writer.untag_rules(group_id, rules, [*OWNER_TAGS, MANAGED_TAG])
        self._record(group_id).handed_over(rules, None)
        self._record(group_id).marked(rules, is_managed=False)

    async def describe(self, group_id: str, targets: Sequence[LiveRule]) -> None:
        await self._writer.describe(group_id, targets)
        for target in targets:
            self._record(group_id).modified(target, target)

    async def rewrite(
        self, group_id: str, live: LiveRule, target: LiveRule, last_rewrite_time: datetime
    ) -> None:
        """Modify a rule in place into `target`.

        `last_rewrite_time` is the time that status gives for that.
        """
        self._record(group_id).known_rewrite = last_rewrite_time
        with self._cutting(group_id):
            await self._writer.modify(group_id, [target])
        self._record(group_id).modified(live, target)

    @contextmanager
    def _tagging(self, owner: Owner) -> Iterator[None]:
        """Wrap a call that puts ownership tags on a group.

        Unless it surely failed, note that `owner` may have a group that reads do not show yet.
        """
        try:
            yield
        except AwsError as error:
            if error.fault is Fault.IN_DOUBT:
                self._journals.record_tagging(owner)
            raise
        self._journals.record_tagging(owner)

    @contextmanager
    def _cutting(self, group_id: str) -> Iterator[None]:
        """Around a call that removes or modifies rules: note it if its effect is unknown."""
        try:
            yield
        except AwsError as error:
            # EC2 may have applied part of a batch, or may not know a rule that reads show.
            if error.about_content or error.fault is Fault.IN_DOUBT:
                self._record(group_id).in_doubt()
            raise
