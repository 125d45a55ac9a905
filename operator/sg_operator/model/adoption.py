"""Whether an object may take over a group."""

from dataclasses import dataclass

from sg_operator.model.live import LiveGroup, Owner
from sg_operator.model.problem import Problem, Reason


@dataclass(frozen=True, slots=True)
class Adoption:
    group_id: str | None = None  # None adopts by name
    previous: Owner | None = None

    def conflict(self, group_id: str, holder: Owner | None, adopter: Owner) -> Problem | None:
        if holder in (None, adopter, self.previous):
            return None
        return Problem(
            Reason.OWNERSHIP_CONFLICT,
            f"{group_id} belongs to {holder}. To take it over, set spec.adopt.from to {holder}.",
        )

    def not_found(self, region: str) -> Problem:
        return Problem(
            Reason.GROUP_NOT_FOUND,
            f"There is no {self.group_id} in {region} that this account owns, and a group that is"
            " adopted by ID is never created. Correct spec.adopt.groupID, or remove spec.adopt to"
            " get a new group.",
        )


def name_taken(group: LiveGroup) -> Problem:
    unowned = "has no owner: it was made elsewhere, or retained when its object was deleted"
    holder = f"belongs to {group.owner}" if group.owner else unowned
    return Problem(
        Reason.OWNERSHIP_CONFLICT,
        f'The name "{group.name}" in {group.vpc_id} is taken by {group.id}, which {holder}.'
        " Choose another spec.name, or take the group over with spec.adopt.",
    )
