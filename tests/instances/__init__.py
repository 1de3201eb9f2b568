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


def labels_for(solver):
    """All, but a Hessian of blocks takes two gradients for each variable: there, the smallest."""
    if solver not in (
        "newton",
        "levenberg-marquardt",
        "rlqn",
        "newton-cg-rpcholesky",
        "trust-region",
    ):
        return LABELS
    smallest = ("nmf-flat", "cp-order-4", "smf-plain")
    return [label for label in LABELS if label in smallest or not instance(label).offers("block")]
