"""What users write: a module for each kind, the checks on it, and the CRDs made from it."""

from sg_operator.model.spec.group import *  # noqa: F403  (programs import these names from here)
