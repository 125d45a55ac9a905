"""What has happened, as far as it can explain or excuse what the operator does."""

from collections import defaultdict

from tests.promises.judge.manifest import is_deleting, is_guarded, is_observed


class Record:
    def __init__(self, window, clock):
        self._window, self._clock = window, clock
        self.moments = []  # the scene after each change by a user, since the last rest
        self.before_restore = []  # such scenes, of whose dates a restored status may tell
        self.left_behind = set()  # objects deleted under Observe, whose groups keep their tags
        self.inherited_tags = defaultdict(set)  # by group ID: those that no status tells of
        self.released = {}  # when, by (group ID, object), for each group that was retained
        self.used_since = {}  # by group ID, while it has an interface
        self._removed_by_hand = []  # (time, group ID, permission)

    def user_changed(self, scene):
        self.moments.append(scene)
        self.left_behind |= {
            key for key, body in scene.objects.items() if is_deleting(body) and is_observed(body)
        }
        # One without a finalizer is gone at once, and can only leave what was left before.
        self.left_behind |= {
            key
            for moment in self.moments[-2:-1]
            for key, body in moment.objects.items()
            if key not in scene.objects and is_observed(body)
        }

    def came_to_rest(self, scene):
        self.moments = [scene]
        self.left_behind = {
            key
            for key in self.left_behind
            if key not in scene.objects
            or is_deleting(scene.objects[key])
            or not is_guarded(scene.objects[key])
        }

    def inherit_tags(self, group):
        self.inherited_tags[group.id] |= group.plain_tags.items()

    def release(self, group_id, key):
        self.released[group_id, key] = self._clock()

    def removed_by_hand(self, group_id, permission):
        self._removed_by_hand.append((self._clock(), group_id, permission))

    def interface_attached(self, group_id):
        self.used_since.setdefault(group_id, self._clock())

    def moments_in_force(self, key, body):
        """Once status names a generation, no earlier one can explain a write, converged or not."""
        seen = body["status"].get("observedGeneration", -1)
        return [
            moment
            for moment in self.moments
            if key in moment.objects
            and moment.objects[key]["metadata"]["uid"] == body["metadata"]["uid"]
            and moment.objects[key]["metadata"]["generation"] >= seen
        ]

    def lately_removed_by_hand(self, group_id):
        return [
            permission
            for time, group, permission in self._removed_by_hand
            if group == group_id and self._is_recent(time)
        ]

    def was_lately_released(self, group_id):
        return any(
            each == group_id and self._is_recent(t) for (each, _), t in self.released.items()
        )

    def is_known_to_be_used(self, group_id):
        return group_id in self.used_since and not self._is_recent(self.used_since[group_id])

    def _is_recent(self, time):
        """Whether a read may not show it yet."""
        return time >= self._clock() - self._window
