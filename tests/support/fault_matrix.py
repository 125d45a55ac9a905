"""Plays a scenario once for each of its calls, with a mishap at that call."""


def at_each_call(names, mishap, play):
    """`names` are the calls of a clean run. `play` takes the mishap and a call's position."""
    for position, name in enumerate(names):
        try:
            play(mishap, position)
        except Exception as error:
            error.add_note(f"{mishap.value} at call {position}, {name}")
            raise
