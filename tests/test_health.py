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


def test_a_watch_that_stays_silent_about_a_change_is_a_fault_until_it_speaks():
    health = Health(clock := Clock())
    clock.now = 10_000
    assert health.faults() == []  # silence alone may be an idle cluster
    health.list_found_news(health.watch_events)
    clock.now += 121
    assert health.faults() == ["the watch is stuck"]
    health.watch_delivered()
    assert health.faults() == []


def test_a_list_that_only_raced_the_watch_is_no_fault():
    health = Health(clock := Clock())
    before = health.watch_events
    health.watch_delivered()
    health.list_found_news(before)
    clock.now = 10_000
    assert health.faults() == []
