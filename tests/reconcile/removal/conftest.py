"""What is removed, goes: one file for each thing that might keep a rule in EC2."""

import pytest


@pytest.fixture
def eks(world):
    """The ID of a group that no object owns."""
    return world.ec2.seed_group("eks", tags={"role": "nodes"}).id
