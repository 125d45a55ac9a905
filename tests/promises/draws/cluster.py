"""What surrounds the objects in Kubernetes: classes, outputs and restores."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from tests.promises.draws import values as some
from tests.promises.draws.base import Draws, with_objects


class Cluster(Draws):
    @precondition(lambda self: self.scenario.has_classes)
    @rule(name=st.sampled_from(["default", "team"]), options=some.class_options, pause=some.pauses)
    def apply_class(self, name, options, pause):
        self._step(self.scenario.apply_class, name, **options, pause=pause)

    @with_objects
    @rule(which=some.positions, export=some.exports, pods=st.booleans(), pause=some.pauses)
    def set_outputs(self, which, export, pods, pause):
        self._step(self.scenario.apply, self._pick(which), export=export, pods=pods, pause=pause)

    @precondition(lambda self: self.scenario.outputs)
    @rule(position=some.positions, pause=some.pauses)
    def delete_output(self, position, pause):
        self._step(self.scenario.delete_output, position, pause=pause)

    @with_objects
    @rule(with_status=st.booleans(), order=st.integers(0, 9), gap=some.pauses, pause=some.pauses)
    def restore(self, with_status, order, gap, pause):
        options = {"with_status": with_status, "order": order, "gap": gap}
        self._step(self.scenario.restore, **options, pause=pause)
