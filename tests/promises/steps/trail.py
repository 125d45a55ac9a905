"""CloudTrail's records reach the event queue, or not, at any time and in any order."""

import random
from dataclasses import replace

from tests.promises.steps.stage import Stage, step
from tests.support.fake_sqs import QUEUE_URL, record
from tests.support.world.sqs import record_of

# For each record, the seconds after which its copies arrive. With no delay, a record comes before
# its call is answered, and before a read that lags shows the change.
DELIVERIES = {
    "at once": lambda _: [0],
    "dropped": lambda _: [],
    "repeated": lambda chance: [0, 0, chance.uniform(0, 10)],
    "reordered": lambda chance: [chance.uniform(0, 10)],
}


class Trail(Stage):
    has_events, delivery = False, "dropped"

    def turn_events_on(self, delivery, seed):
        self.has_events, self.delivery, self._post_chance = True, delivery, random.Random(seed)
        self.ec2.observers.append(self._post_write)
        self.world.restart(event_queue_url=QUEUE_URL)

    @step
    def set_delivery(self, delivery):
        self.delivery = delivery

    @step
    def announce(self, position):
        """A record of a change that is yet to come, or never comes."""
        group_ids = sorted(self.ec2.groups(), reverse=True)  # the newest first
        self.world.sqs.send(record(group_ids[position % len(group_ids)]))

    def pass_time(self, seconds):
        """Whatever differs from the operator's last write was changed by hand."""
        if self.delivery != "dropped":
            now = self._true_groups()
            for group_id in sorted(now.keys() | self._groups.keys()):
                if now.get(group_id) != self._groups.get(group_id):
                    self._post(record(group_id))
        super().pass_time(seconds)

    def _post_write(self, request):
        """Half pass for a former leader's, so that hints come in the middle of reconciles."""
        is_former = self._post_chance.random() < 0.5
        self._post(record_of(replace(request, user_agent="former") if is_former else request))

    def _post(self, body):
        for delay in DELIVERIES[self.delivery](self._post_chance):
            self.world.loop.call_later(delay, self.world.sqs.send, body)
