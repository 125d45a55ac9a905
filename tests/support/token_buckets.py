"""EC2's documented request limits, as (burst, refill per second)."""

_DESCRIBE = (100, 20)
_UNBOUNDED_DESCRIBE = (50, 10)
_WRITE = (50, 5)
_LIMITS = {
    "CreateTags": (100, 10),
    "DeleteTags": (100, 10),
    "ModifyNetworkInterfaceAttribute": (100, 5),
    "DescribeStaleSecurityGroups": (20, 5),
    "DescribeSecurityGroupReferences": (20, 5),
}
_STS_ACTIONS = ("GetCallerIdentity", "AssumeRole", "AssumeRoleWithWebIdentity")


class TokenBuckets:
    """One for each access key, region and action. Each starts full."""

    def __init__(self, limits):
        self._limits = _LIMITS | limits
        self._levels = {}

    def refuses(self, call):
        """Take a token for the call, or say that there is none."""
        if call.action in _STS_ACTIONS:
            return False
        burst, refill = limit = self._limits.get(call.action) or _usual_limit(call)
        bucket = call.access_key, call.region, call.action, limit
        tokens, then = self._levels.get(bucket, (burst, call.time))
        tokens = min(burst, tokens + (call.time - then) * refill)
        empty = tokens < 1 - 1e-9  # a wait of exactly 1 / refill must not fail on rounding
        self._levels[bucket] = (tokens if empty else tokens - 1), call.time
        return empty


def _usual_limit(call):
    if call.is_write:
        return _WRITE
    if call.action in ("DescribeSecurityGroups", "DescribeNetworkInterfaces") and not any(
        name.startswith(("Filter.", "MaxResults", "GroupId.", "NetworkInterfaceId."))
        for name in call.params
    ):
        return _UNBOUNDED_DESCRIBE
    return _DESCRIBE
