"""The spec of an AddressSet, as written."""

from pydantic import Field

from sg_operator.model.spec.formats import Cidr, Text, Time
from sg_operator.model.spec.rules import MAX_ITEMS
from sg_operator.model.spec.written import KEEP_UNKNOWN, Written


class Address(Written):
    model_config = KEEP_UNKNOWN  # without its expiresAt, a range stays for good

    cidr: Cidr = Field(description="An IPv4 or IPv6 address with a mask, such as 10.20.0.0/16.")
    description: Text = Field("", description="The description of this range's rules in EC2.")
    expires_at: Time | None = Field(
        None, description="From this time (RFC 3339) on, the range is no longer in the set."
    )


class AddressSetSpec(Written):
    """Ranges that rules can name together, through addressSets."""

    model_config = KEEP_UNKNOWN  # an expiresAt may be misplaced here

    # Required, so that a misspelt or unfilled field cannot empty the set.
    addresses: list[Address] = Field(
        max_length=MAX_ITEMS, description="The ranges. Write [] for none."
    )
