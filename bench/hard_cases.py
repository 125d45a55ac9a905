"""Shapes in which each object's work could touch all the others', measured in virtual time."""

from functools import partial
from math import ceil

from bench.report import Row
from bench.side_by_side import Stage, compare, growth_row
from bench.simulation import Simulation, collecting_only_new_objects
from tests.support.builders import specs
from tests.support.builders.manifests import group, rule_set
from tests.support.world import restores

_MESH = {"mesh": "yes"}
_TEN_MINUTES = 600


def measure(scale):
    growth = {}
    for name, case, few, many, rounds in _CASES:
        few, many = round(few * scale), round(many * scale)
        for verb, seconds in compare(case, few, many, ceil(rounds * scale)).items():
            growth[f"{verb} {name}, {many:,} over {few:,}"] = seconds
    sizes = round(90 * scale), round(900 * scale)  # near the most rules that EC2 allows a group
    fullest = {"sizes": sizes, "seconds": compare(edit_rule_sets, *sizes)["edit"]}
    blocked = blocked_mesh(max(3, round(50 * scale)))
    return {"growth": growth, "fullest": fullest, "blocked": blocked}


def edit_rule_sets(count, share_a_group=True, **settings):
    with Simulation(**settings) as simulation:
        ec2 = simulation.world.ec2
        seeded = [ec2.seed_group(f"theirs-{n}", max_rules=1000).id for n in range(count)]
        targets = seeded[:1] * count if share_a_group else seeded

        def apply(first_port):
            simulation.apply(
                rule_set(f"extra-{n}", target, specs.ingress(specs.tcp(first_port + n)))
                for n, target in enumerate(targets)
            )

        apply(1000)
        simulation.settle()
        yield Stage("edit", simulation, partial(apply, 11_000))


def create_mesh(count):
    with Simulation(ec2={"rule_quota": 1000}) as simulation:
        yield Stage("create", simulation, lambda: simulation.apply(_mesh(count)))


def restore(count):
    manifests = [group(f"live-{n}", specs.ingress(specs.tcp(443))) for n in range(count)]
    with Simulation() as simulation:
        simulation.apply(manifests)
        simulation.settle()
        restores.lose_cluster(simulation.world, drift_interval=86400)
        yield Stage("restore", simulation, partial(simulation.apply, manifests))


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
        with collecting_only_new_objects(), resting.meter() as at_rest, deleting.meter() as blocked:
            for simulation in [resting, deleting] * 10:  # in turn, since a machine's speed drifts
                simulation.run(_TEN_MINUTES / 10)
        reasons = {deleting.world.reason(body["metadata"]["name"]) for body in others}
        assert reasons == {"DeletionBlocked"}, reasons
    return {"groups": count, "at_rest": at_rest, "blocked": blocked}


def _mesh(count):
    entry = specs.from_groups(443, specs.selector(**_MESH))
    return [group(f"node-{n}", specs.ingress(entry), labels=_MESH) for n in range(count)]


_with_the_brake = partial(edit_rule_sets, removal_budget=1_000_000)
_CASES = (  # each with its two sizes, and more rounds if it is short
    ("rule sets on different groups", partial(edit_rule_sets, share_a_group=False), 100, 1000, 2),
    ("rule sets on one group", edit_rule_sets, 20, 200, 8),
    ("rule sets on one group with the brake on", _with_the_brake, 20, 200, 4),
    ("groups that all select each other", create_mesh, 32, 100, 2),  # ten times the rules
    ("groups", restore, 1000, 10_000, 1),
)


def rows(result, _tofu):
    for name, seconds in result["growth"].items():
        yield growth_row(f"CPU to {name}", *seconds)
    (few, many), (small, large) = result["fullest"]["sizes"], result["fullest"]["seconds"]
    label = f"CPU of one edit among {few} rule sets on one group, and among {many}"
    yield Row(label, None, f"{1000 * small / few:.1f} and {1000 * large / many:.1f} ms")
    mesh = result["blocked"]
    ratio = mesh["blocked"]["cpu_seconds"] / mesh["at_rest"]["cpu_seconds"]
    label = f"CPU of a mesh of {mesh['groups']} whose deletion is blocked, over that at rest"
    yield Row(label, "2.0 x", f"{ratio:.1f} x", met=ratio <= 2)
