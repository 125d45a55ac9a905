"""A cluster that is lost, and built again from its manifests."""


def lose_statuses(world):
    """The objects are back at once, without status."""
    world.operator.stop()
    for table in (world.api.objects, world.api.rule_sets):
        for key, body in table.items():
            table[key] = body | {"status": {"observedGeneration": -1}}
    world.restart()


def lose_cluster(world, **options):
    """The operator runs in a new cluster, to which the test restores what it likes."""
    world.operator.stop()
    world.api = world.new_cluster()
    world.operators.clear()
    world.operator = world.add_operator(**options)
    world.run(1)
