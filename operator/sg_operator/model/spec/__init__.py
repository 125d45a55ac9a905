"""What users write: a module for each kind, the checks on it, and the CRDs made from it."""

# Programs import these names from here.
from sg_operator.model.desired import MAX_PEERS as MAX_PEERS
from sg_operator.model.spec.group import *  # noqa: F403
from sg_operator.model.spec.rules import *  # noqa: F403
