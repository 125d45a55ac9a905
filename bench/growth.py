"""How the CPU of the operator and of each command grows, on a drawn estate and on ten times it."""

import json
import sys
from functools import cache, partial
from itertools import pairwise

import yaml

from bench.children import COMMAND, run_in_turn
from bench.estate import TEAMS, Estate, edited
from bench.side_by_side import Stage, compare, growth_row
from bench.simulation import NO_SWEEP, Simulation, key_of
from sg_operator.model.base.names import RECONCILE_ANNOTATION
from tests.support import flow_logs
from tests.support.builders import terraform
from tests.support.flow_logs import Connection, Host
from tests.support.server import OPERATOR_KEY, EC2Server
from tests.support.world import CLUSTER, restores
from tests.support.world.vendors import HOST, Vendors

_SETTINGS = {"classes": True, "source_hosts": (HOST,), "removal_budget": 1_000_000}
_RANGES = [f"198.51.{number}.0/24" for number in range(0, 8, 2)]
_vendors = cache(Vendors)  # the estates of one process share them


def measure(seed, scale, folder):
    print(f"The estate's seed is {seed}", file=sys.stderr)
    teams = max(1, round(TEAMS * scale))
    seconds = compare(partial(_stages, seed), teams, 10 * teams)
    few, small = _command_times(seed, teams, folder / "small", turns=3)  # short times vary more
    many, large = _command_times(seed, 10 * teams, folder / "large", turns=1)
    seconds |= {name: (small[name], large[name]) for name in large}
    return {"seed": seed, "objects": (few, many), "seconds": seconds}


def _stages(seed, teams):
    with Simulation(**_SETTINGS) as simulation:
        estate = Estate(simulation.world.ec2, seed, teams)
        for name, begin in _life(simulation, estate, _vendors()):
            yield Stage(name, simulation, begin)


def _life(simulation, estate, vendors):
    """What happens to an estate, from its creation to its deletion."""
    world, manifests = simulation.world, list(map(edited, estate.manifests))

    def publish():
        vendors.publish([*_RANGES[1:], "203.0.113.0/24"])
        body = next(body for body in manifests if "source" in body["spec"])
        annotations = {RECONCILE_ANNOTATION: "now"}
        world.api.apply(key_of(body), body["spec"], annotations=annotations, kind=body["kind"])

    def sweep():
        world.restart(drift_interval=30)
        simulation.run(240)

    def restore():
        restores.lose_cluster(world, drift_interval=NO_SWEEP, **_SETTINGS)
        simulation.apply(manifests)

    def take_over():
        successor = {"cluster_name": "green", "take_over_from": CLUSTER}
        restores.lose_cluster(world, drift_interval=NO_SWEEP, **successor, **_SETTINGS)
        simulation.apply(manifests)

    def expire():
        world.clock_error += 12 * 3600

    vendors.publish(_RANGES)
    yield "create", lambda: simulation.apply(estate.manifests)
    yield "edit", lambda: simulation.apply(manifests)
    yield "a vendor's change", publish
    yield "restart and sweeps", sweep
    yield "restore", restore
    yield "takeover", take_over
    yield "expiry", expire
    yield "delete", lambda: simulation.delete(manifests)


def _command_times(seed, teams, folder, turns):
    """How many objects an estate has, and the CPU time of each command on it."""
    folder.mkdir()
    with Vendors() as vendors, Simulation(**_SETTINGS) as simulation:
        vendors.publish(_RANGES)
        estate = Estate(simulation.world.ec2, seed, teams)
        simulation.apply(estate.manifests)
        simulation.settle()
        commands = _commands(simulation.world, estate, folder)
        with EC2Server(simulation.world.faults) as server:
            costs, _ = run_in_turn(server, commands, turns, OPERATOR_KEY)
    return len(estate.manifests), {name: cost["cpu_seconds"] for name, cost in costs.items()}


def _commands(world, estate, folder):
    """Each command's words, for the world's EC2 with a host in each group."""
    hosts = [
        Host(address, world.ec2.attach(group_id, addresses=[address]))
        for group_id, address in zip(world.ec2.groups(), estate.addresses, strict=False)
    ]
    files = _write_files(world, estate, hosts, folder)
    settings = "--cluster-name", CLUSTER, "--classes"
    change = *settings, "--base", files["base"], "-f", files["edited"]
    everything, logs = ("--vpc-id", world.ec2.default_vpc_id()), ("--flow-logs", files["logs"])
    commands = {
        "validate": ("validate", "-f", files["base"]),
        "plan": ("plan", *settings, "-f", files["base"]),
        "plan --base": ("plan", *change),
        "plan --flow-logs": ("plan", *change, *logs),
        "reach -f": ("reach", hosts[-1].address, hosts[-2].address, "--port", "8000", *change),
        "audit": ("audit",),
        "audit -f --only-new": ("audit", "--only-new", *change),
        "audit --flow-logs": ("audit", *logs),
        "inventory": ("inventory", "-o", "json"),
        "graph": ("graph", *everything),
        "graph -f": ("graph", "-f", files["base"]),
        "export": ("export", *everything, "--take-over", "--portable"),
        "export --from-terraform": ("export", "--from-terraform", files["state"], "--take-over"),
    }
    return {name: (COMMAND, *words) for name, words in commands.items()}


def _write_files(world, estate, hosts, folder):
    def with_list(body):
        """The commands take a vendor's list from its set's status."""
        if "source" not in body["spec"]:
            return body
        return json.loads(json.dumps(world.api.sets[key_of(body)]))

    base = list(map(with_list, estate.manifests))
    resources = (
        terraform.Instance(terraform.GROUP, "all", group_id, key=number)
        for number, group_id in enumerate(world.ec2.groups())
    )
    texts = {
        "base": yaml.dump_all(base, Dumper=yaml.CSafeDumper),
        "edited": yaml.dump_all(map(edited, base), Dumper=yaml.CSafeDumper),
        "state": terraform.state_file(*resources),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    pairs = pairwise(hosts)
    connections = (Connection(*pair, port) for pair in pairs for port in range(8000, 8020))
    flow_logs.write(folder / "logs", (each for one in connections for each in one.records()))
    return {name: folder / name for name in (*texts, "logs")}


def rows(result, _tofu):
    few, many = result["objects"]
    sizes = f"{many:,} objects over {few:,}, seed {result['seed']}"
    for name, seconds in result["seconds"].items():
        yield growth_row(f"CPU of {name}, {sizes}", *seconds)
