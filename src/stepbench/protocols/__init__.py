"""What a problem is, and the capabilities that it may offer to a solver: one module each."""

import pkgutil
from importlib import import_module

#: Every operation that a solver may ask of a problem, with the kind of work that it counts as.
OPERATIONS: dict[str, str | None] = {
    name: kind
    for module in pkgutil.iter_modules(__path__, prefix=f"{__name__}.")
    for name, kind in getattr(import_module(module.name), "OPERATIONS", {}).items()
}
