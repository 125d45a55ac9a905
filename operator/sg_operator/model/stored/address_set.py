"""An AddressSet object, reduced to what a reconcile needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from sg_operator.model.base.names import SET_KIND
from sg_operator.model.declared import FieldError, InvalidSpecError
from sg_operator.model.lookup import Answer, Failure, Match
from sg_operator.model.mistakes.find import address_set_warnings
from sg_operator.model.mistakes.last_applied import as_written
from sg_operator.model.rule import Peer
from sg_operator.model.spec.address_set import Address, AddressSetSpec
from sg_operator.model.spec.parse import parse_written
from sg_operator.model.stored.resource import Resource, metadata_of, size_and_digest, spec_of
from sg_operator.model.stored.salvage import read_derived_status
from sg_operator.model.stored.status import AddressSetStatus


@dataclass(frozen=True, slots=True)
class AddressSet(Resource):
    status: AddressSetStatus
    ranges: tuple[Match, ...]  # as written, repeats and expired ones included

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: object = None) -> Self:
        spec, annotations = spec_of(body), body["metadata"].get("annotations", {})
        addresses: list[Address] = []
        errors: tuple[FieldError, ...] = ()
        try:
            addresses = parse_written(AddressSetSpec, spec).addresses
        except InvalidSpecError as invalid:
            errors = invalid.errors
        written = {} if errors else as_written(spec, annotations)
        return cls(
            **metadata_of(body, SET_KIND),
            spec_digest=size_and_digest(spec)[1],
            errors=errors,
            warnings=address_set_warnings(written, annotations),
            status=read_derived_status(AddressSetStatus, body.get("status")),
            ranges=tuple(
                Match(Peer.of_range(each.cidr), each.description.strip(), each.expires_at)
                for each in addresses
            ),
        )

    @property
    def answer(self) -> Answer:
        return (
            Failure("that set is invalid; its conditions say why") if self.errors else self.ranges
        )

    @property
    def dates(self) -> Mapping[str, datetime]:
        ends = (each.expires_at for each in self.ranges)
        return {f"spec.addresses[{at}].expiresAt": end for at, end in enumerate(ends) if end}
