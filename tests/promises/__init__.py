"""The promises, checked on random histories.

judge/     what must hold of raw objects and EC2's true state; knows nothing of the operator
steps/     what users, other writers and bad luck can do to a running operator
checks/    experiments that are run on the operator whenever it has come to rest
scenario   the steps and the checks together, with the judge watching
draws/     Hypothesis's choice of steps and of their arguments
machine    the draws together
patches    the only code that reaches into the operator: the sweep's shortcuts, and the mutants
specs      a short way to write manifests

A new field takes a word in `specs`, its meaning in `judge/reading`, and a draw. A new kind of event
takes a step and a draw.
"""
