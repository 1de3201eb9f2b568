"""The tracked cases. Each module here lists one family's in `CASES`, a line per case."""

import pkgutil
from dataclasses import replace
from importlib import import_module

from stepbench.tracking import Case

_ON_NUMPY = [
    case
    for module in pkgutil.iter_modules(__path__, prefix=f"{__name__}.")
    for case in import_module(module.name).CASES
]
# Every timed case has a twin for the GPU, which is skipped where there is none.
_ON_CUPY = [replace(case, backend="cupy") for case in _ON_NUMPY if case.timed]

CASES: dict[str, Case] = {case.name: case for case in _ON_NUMPY + _ON_CUPY}
