"""Small instances of every problem. Each module here lists one family's in `INSTANCES`."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.util import find_spec

import pytest

import stepbench as sb

_OPTIONS = {
    label: options
    for module in pkgutil.iter_modules(__path__, prefix=f"{__name__}.")
    for label, options in import_module(module.name).INSTANCES.items()
}
LABELS = [label for label in _OPTIONS if label != "s2mpj" or find_spec("optiprofiler")]
NAMES = {spec.partition("[")[0] for spec, _ in _OPTIONS.values()}


@cache
def instance(label):
    if label == "s2mpj":
        pytest.importorskip("optiprofiler")
    spec, options = _OPTIONS[label]
    return sb.problem(spec, label=label, **options)


#: On blocks, these take the Hessian from differences, two gradients for each product.
SECOND_ORDER = ("newton", "levenberg-marquardt", "trust-region", "rlqn", "newton-cg-rpcholesky")


def labels_for(solver):
    """All, but for those only the smallest blocks. Undamped steps are chaotic on most of them."""
    if solver not in SECOND_ORDER:
        return LABELS
    smallest = ["nmf-flat"] + ["cp-order-4", "smf-plain"] * (solver != "newton")
    return [label for label in LABELS if label in smallest or not instance(label).offers("block")]


def takes_differences(solver, label):
    """Then only two thirds of the digits can agree."""
    return solver in SECOND_ORDER and instance(label).offers("block")
