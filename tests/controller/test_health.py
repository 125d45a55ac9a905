from sg_operator.controller.health import Health


class Clock:
    now = 0

    def __call__(self):
        return self.now


def test_work_that_never_ends_is_a_fault_until_it_does():
    health = Health(clock := Clock())
    with health.working_on("the sweep"):
        clock.now = 899
        assert health.faults() == []
        clock.now = 901
        assert health.faults() == ["the sweep is stuck"]
    assert health.faults() == []
