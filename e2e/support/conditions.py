"""The kstatus convention, checked on every object that a test waits for."""

FINALIZER = "sg-operator.dev/finalizer"

_RECOVERABLE = ["Progressing", "AccessDenied", "Throttled", "AWSError", "ReferenceNotFound"]
_RECOVERABLE += ["NotConverging", "DeletionBlocked"]
_STALLED = [
    "InvalidSpec",
    "QuotaExceeded",
    "OwnershipConflict",
    "PolicyViolation",
    "ImmutableFieldChanged",
]
_STALLED += ["GroupNotFound"]
_TRUE_CONDITION = (
    {"Synced": "Ready"}
    | dict.fromkeys(_RECOVERABLE, "Reconciling")
    | dict.fromkeys(_STALLED, "Stalled")
)


def ready(obj):
    """The Ready condition for the object's present generation, or an empty dict."""
    status = obj.get("status", {})
    if status.get("observedGeneration") != obj["metadata"]["generation"]:
        return {}
    return next((each for each in status.get("conditions", []) if each["type"] == "Ready"), {})


def check_conditions(obj):
    """Only the condition that goes with the reason is true, and all are current."""
    conditions = obj["status"]["conditions"]
    reason = ready(obj)["reason"]
    true = [(each["type"], each["reason"]) for each in conditions if each["status"] == "True"]
    expected = [] if reason == "ChangesPending" else [(_TRUE_CONDITION[reason], reason)]
    assert true == expected, conditions
    assert ready(obj)["status"] == str(reason == "Synced"), conditions
    for each in conditions:
        assert each["observedGeneration"] == obj["metadata"]["generation"], conditions
        assert each["message"], conditions
        assert each["lastTransitionTime"], conditions
