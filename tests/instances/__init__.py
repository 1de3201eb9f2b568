"""Small instances of every problem. Each module here lists one family's in `INSTANCES`."""

import pkgutil
from functools import cache
from importlib import import_module

import stepbench as sb

_OPTIONS = {
    label: options
    for module in pkgutil.iter_modules(__path__, prefix=f"{__name__}.")
    for label, options in import_module(module.name).INSTANCES.items()
}
LABELS = list(_OPTIONS)
NAMES = {spec.partition("[")[0] for spec, _ in _OPTIONS.values()}


@cache
def instance(label):
    spec, options = _OPTIONS[label]
    return sb.problem(spec, label=label, **options)
