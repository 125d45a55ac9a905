"""The real operator in this process, between a fake API server and EC2, under virtual time.

    with World(ec2={...}, consistency_window=60) as world:   # or the fixtures `world`, `make_world`
        world.apply("web", spec)
        world.converge()

`ec2` holds keywords for `StrictEC2`. The other keywords are `Settings` (durations may be
seconds), or the operator's `region` and `access_key`. Nothing happens between calls that
pass time. An error that the operator logs, or that escapes a task, is raised from those calls.

Objects (each takes `namespace=`)
    apply(name, spec, labels=, annotations=), delete(name), get(name) (None once gone)
    status(name), group_id(name), events(name)
    ready(name), reason(name), message(name)   the Ready condition, if it is of this generation
    api   the `ApiServer`: objects, others (any body, by path), writes, events, store(key, body)

Classes (with `classes=True`)
    apply_class(name, spec), delete_class(name), get_class(name), api.label_namespace(name, labels)

Time
    now, run(seconds), run_until(condition, within=)
    wait_for(name, reason)   returns the message
    converge()               until every object is Ready, and every deleted one is gone
    settle(quiet=65)         until neither EC2 nor Kubernetes has changed for that long

EC2
    ec2, faults, client      the `StrictEC2`, its `FaultLayer`, and the tester's boto3 client
    lag(seconds)             every read is exactly that old; with `ec2.lag`, up to that old
    console                  a module that reads and changes an object's group by hand
    after_write              functions that get the fault layer's `Call` after each operator's write

Operators
    restart(**options)       a crash: all memory is gone, and nothing is sent on the way down
    operator                 stop(), restart(), watch_delay; process.context, .controller, .metrics
    streams=Streams()        an option: the real `Watch`, over streams that a test can interrupt
    add_operator(api=, **options), new_cluster()   a second operator, and an API server for it

Mishaps, at EC2 and Kubernetes alike
    calls                    every call so far, by `name`: "CreateSecurityGroup", "PATCH status"
    inject(mishap, name=None, skip=0, times=1, then=None)
        The `Mishap` strikes calls of that name, or of any, after the next `skip` of them. `then` is
        called right after each. A second after a crash, the operator starts again.
"""

from tests.support.world.calls import Mishap
from tests.support.world.world import CLUSTER, NAMESPACE, World

__all__ = ["CLUSTER", "NAMESPACE", "Mishap", "World"]
