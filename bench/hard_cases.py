"""Shapes in which each object's work could touch all the others', measured in virtual time."""

from functools import partial
from statistics import mean

from bench.growth import growth_row
from bench.report import Row
from bench.simulation import Simulation
from tests.support.builders import specs
from tests.support.builders.manifests import group, rule_set
from tests.support.world import restores

_MESH = {"mesh": "yes"}
_TEN_MINUTES = 600
_ENOUGH_CPU_SECONDS = 20


def measure(scale):
    growth = {
        name: _in_turn(case, round(few * scale), round(many * scale), _ENOUGH_CPU_SECONDS * scale)
        for name, (case, (few, many)) in _CASES.items()
    }
    return {"growth": growth, "blocked": blocked_mesh(max(3, round(50 * scale)))}


def _in_turn(case, few, many, enough_seconds):
    """The CPU time of each run at two sizes, which alternate since a machine's speed drifts."""
    small, large = [], []
    while sum(large) < enough_seconds:
        for size, times in (few, small), (few, small), (many, large), (few, small), (few, small):
            times.append(case(size)["cpu_seconds"])
    return (few, small), (many, large)


def edit_rule_sets(count, share_a_group=False):
    with Simulation() as simulation:
        ec2 = simulation.world.ec2
        seeded = [ec2.seed_group(f"theirs-{n}", max_rules=1000).id for n in range(count)]
        targets = seeded[:1] * count if share_a_group else seeded
        for first_port in 1000, 11_000:
            with simulation.meter() as costs:
                simulation.apply(
                    rule_set(f"extra-{n}", target, specs.ingress(specs.tcp(first_port + n)))
                    for n, target in enumerate(targets)
                )
                simulation.settle()
    return costs


def create_mesh(count):
    with Simulation(ec2={"rule_quota": 1000}) as simulation, simulation.meter() as costs:
        simulation.apply(_mesh(count))
        simulation.settle()
    return costs


def restore(count):
    manifests = [group(f"live-{n}", specs.ingress(specs.tcp(443))) for n in range(count)]
    with Simulation() as simulation:
        simulation.apply(manifests)
        simulation.settle()
        restores.lose_cluster(simulation.world, drift_interval=86400)
        with simulation.meter() as costs:
            simulation.apply(manifests)
            simulation.settle()
    return costs


def blocked_mesh(count):
    """Ten minutes of a mesh at rest, and of one whose deletion a protected member blocks."""
    protected, *others = _mesh(count)
    protected["spec"]["deletionProtection"] = True
    with Simulation(drift_interval=30) as resting, Simulation(drift_interval=30) as deleting:
        for simulation in resting, deleting:
            simulation.apply([protected, *others])
            simulation.settle()
        deleting.delete([protected, *others])
        for simulation in resting, deleting:
            simulation.run(_TEN_MINUTES)
        with resting.meter() as at_rest, deleting.meter() as blocked:
            for simulation in [resting, deleting] * 10:  # in turn, since a machine's speed drifts
                simulation.run(_TEN_MINUTES / 10)
        reasons = {deleting.world.reason(body["metadata"]["name"]) for body in others}
        assert reasons == {"DeletionBlocked"}, reasons
    return {"groups": count, "at_rest": at_rest, "blocked": blocked}


def _mesh(count):
    entry = specs.from_groups(443, specs.selector(**_MESH))
    return [group(f"node-{n}", specs.ingress(entry), labels=_MESH) for n in range(count)]


_CASES = {
    "edit rule sets on different groups": (edit_rule_sets, (100, 1000)),
    "edit rule sets on one group": (partial(edit_rule_sets, share_a_group=True), (20, 200)),
    "create groups that all select each other": (create_mesh, (32, 100)),  # ten times the rules
    "restore groups": (restore, (1000, 10_000)),
}


def rows(result, _tofu):
    for name, ((few, small), (many, large)) in result["growth"].items():
        label = f"CPU to {name}, {many:,} over {few:,}"
        yield growth_row(label, mean(small), mean(large))
    mesh = result["blocked"]
    ratio = mesh["blocked"]["cpu_seconds"] / mesh["at_rest"]["cpu_seconds"]
    label = f"CPU of a mesh of {mesh['groups']} whose deletion is blocked, over that at rest"
    yield Row(label, "2.0 x", f"{ratio:.1f} x", met=ratio <= 2)
