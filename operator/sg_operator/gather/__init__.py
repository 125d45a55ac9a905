"""Read all that a plan is made from. Nothing here writes, or decides what is to change.

Enforce, Observe, the sweep and the commands all read through this package. They differ only in the
views that they pass: see views.py.
"""
