"""One reconcile of one object: what it has learnt and done so far, and its writes of status."""

from collections.abc import Iterator
from contextlib import contextmanager

from sg_operator.ec2.errors import AwsError
from sg_operator.kube.client import KubeError
from sg_operator.kube.events import Event
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, ProblemError, Reason
from sg_operator.model.plan import Change
from sg_operator.model.stored.conditions import with_conditions
from sg_operator.model.stored.group import Resource
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.placement import place
from sg_operator.reconcile.warnings import as_lines, events_for, warnings_of

_SAVE_TRIES = 5


class Attempt:
    def __init__(self, context: Context, resource: Resource) -> None:
        self.context = context
        self.resource = resource  # as it was at the start
        self.stored = resource  # as it was at our last write
        placement = place(context, resource)
        self.status = placement.status  # as it will be stored
        self.ec2, self.permit = placement.ec2, placement.permit
        self.group_class = placement.group_class
        self.owner = context.owner(resource)
        self.memory = context.memory(resource)
        self.problems: list[Problem] = []
        self.warnings = list(warnings_of(context, resource))
        self.changes: list[Change] = []
        self.events: list[Event] = []
        self.disturbed: set[Key] = set()  # other objects that must now be reconciled
        self.held = 0  # removals
        self.released = False

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except ProblemError as error:
            self.problems.append(error.problem)
        except AwsError as error:
            self.problems.append(error.problem())

    async def ensure_finalizer(self) -> None:
        if not self.stored.has_finalizer and not self.stored.deleting:
            self.stored = await self.context.objects.add_finalizer(self.stored)

    async def release(self) -> None:
        await self.context.objects.remove_finalizer(self.stored)
        self.released = True

    async def save(self) -> None:
        """Store the status if it has changed. What it says of EC2 holds despite a user's edit."""
        objects = self.context.objects
        for tries_left in reversed(range(_SAVE_TRIES)):
            if self.status == self.stored.status:
                return
            try:
                self.stored = await objects.set_status(self.stored, self.status)
                return
            except KubeError as error:
                if not error.conflict or not tries_left:
                    raise
                current = await objects.reload(self.stored)
                if current.status != self.stored.status:
                    raise
                self.stored = current

    async def save_if_unedited(self) -> None:
        """Store the status, and prove that the live object is still the one that was read."""
        objects, expected = self.context.objects, self.stored.version
        if self.status != self.stored.status:
            self.stored = await objects.set_status(self.stored, self.status)
        elif (await objects.reload(self.stored)).version != expected:
            raise KubeError.outdated()
        if self.stored.generation != self.resource.generation:
            raise KubeError.outdated()

    def show_progress(self, message: str) -> None:
        """Leave an error of this generation in place, so that retries do not make it flicker."""
        if self.resource.is_ready or self.status.observed_generation != self.resource.generation:
            self._set_conditions([Problem(Reason.PROGRESSING, message)])

    async def conclude(self) -> None:
        """Turn the problems into conditions, and store the status."""
        stored = self.stored.status
        only_lag = bool(self.problems) and all(each.inconclusive for each in self.problems)
        unchanged = not (self.changes or self.resource.deleting) and self.status.id == stored.id
        if only_lag and unchanged and self.stored.is_ready:
            return
        self._set_conditions(self.problems)
        self.status = self.status.but(warnings=as_lines(self.warnings))
        await self.save()
        self.events += events_for(stored.warnings, self.stored.status.warnings)
        before, after = stored.ready, self.status.ready
        if after is None or after.reason in (Reason.SYNCED, Reason.PROGRESSING):
            return
        if before is None or (before.reason, before.message) != (after.reason, after.message):
            warning = after.reason != Reason.CHANGES_PENDING
            self.events.append(Event(after.reason, after.message, warning))

    def _set_conditions(self, problems: list[Problem]) -> None:
        generation, now = self.resource.generation, self.context.clock.now()
        self.status = with_conditions(self.status, problems, generation, now)
