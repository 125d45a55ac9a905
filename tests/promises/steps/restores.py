"""The cluster is lost, and its objects come back one by one under a running operator."""

import random

from tests.promises.judge.manifest import is_deleting
from tests.promises.steps.stage import WINDOW, Stage, step
from tests.support.world.api_server import copy_of


class Restores(Stage):
    @step
    def restore(self, *, with_status, order=0, gap=1):
        """As Velero does it: with new UIDs, and outputs that have no owner references.

        `order` seeds the order of objects and classes, and `gap` is the seconds between two.
        """
        api = self.api
        if any(map(is_deleting, api.objects.values())):
            return  # a backup leaves those out, which is to remove their finalizers by hand
        self.world.operator.stop()
        self.pass_time(WINDOW)
        backup = {(kind, key): e for kind, table in api.tables.items() for key, e in table.items()}
        self.unrestored = {key: _restored(body, with_status) for key, body in backup.items()}
        for table in api.tables.values():
            table.clear()
        for path, output in self.outputs.items():
            api.others[path] = copy_of(output)
            api.others[path]["metadata"].pop("ownerReferences", None)
        if not with_status:
            for group in self.scene.groups.values():
                self.record.inherit_tags(group)
        self.record.before_restore += self.record.moments
        self.record.came_to_rest(self.scene)  # the next process knows of no earlier spec

        self.world.restart()
        for key in random.Random(order).sample(sorted(backup), len(backup)):
            self.pass_time(gap)
            api.store(key[1], self.unrestored.pop(key))


def _restored(body, with_status):
    body = copy_of(body)
    body["metadata"]["uid"] += "-restored"
    return body if with_status else body | {"status": {"observedGeneration": -1}}
