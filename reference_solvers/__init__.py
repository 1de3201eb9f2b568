"""Reference solvers. Each family is a package whose `REGISTRY` names its solvers.

Modules named `outside_*` adapt another library's solvers, so that a peer stands in the same table.
"""
