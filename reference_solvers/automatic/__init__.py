"""The solver that chooses among the others."""

REGISTRY = {"auto": "auto:auto"}
