"""The tracked cases. Each module here lists one family's in `CASES`, a line per case."""

import pkgutil
from importlib import import_module

from stepbench.tracking import Case

CASES: dict[str, Case] = {
    case.name: case
    for module in pkgutil.iter_modules(__path__, prefix=f"{__name__}.")
    for case in import_module(module.name).CASES
}
