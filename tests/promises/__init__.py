"""The five promises, checked on random histories.

oracle     which packets a spec or a group allows; knows nothing of the operator
referee    the promises, and what the contract excuses, in the oracle's terms
specs      a short way to write rules
scenario   what users and EC2 can do to a running operator, with the referee watching
machine    Hypothesis's choice of those steps
"""
