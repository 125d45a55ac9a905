"""The ways to fail."""


class BrokenPromise(AssertionError):
    def __init__(self, number, detail):
        super().__init__(f"promise {number}: {detail}")
        self.number = number


class NotConverged(AssertionError):
    """Time may yet mend it."""


class Overdue(NotConverged):
    """A rule that should have gone is there with no excuse, or is not reported."""

    def __init__(self, detail):
        super().__init__(f"promise 6: {detail}")


class OverBudget(AssertionError):
    """More was cut without approval than the brake's budget allows."""


class WrongPreview(AssertionError):
    """Observe or `plan` said one thing, and Enforce did another."""


class WrongSweep(AssertionError):
    """The sweep and a reconcile differ on whether an object is at rest."""


class FalseDrift(AssertionError):
    """The operator blamed another writer for a change that came from Kubernetes."""


def require(holds, promise, detail):
    if not holds:
        raise BrokenPromise(promise, detail)
