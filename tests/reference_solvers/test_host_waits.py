"""No iteration of a fixed-step solver waits for the device."""

import sys

import array_api_strict
import pytest

import stepbench as sb
from stepbench.catalog.trials import prepare
from tests.instances import LABELS, instance
from tests.strict_backend import StrictBackend

FIXED_STEP = [
    *("block-pgd", "adaptive-bcd", "ipalm", "mu", "hals", "bcd", "bmm", "lpgd-warm"),
    *("pgd", "pgd-momentum", "pgd-adaptive", "frank-wolfe", "rgd", "inexact-rgd"),
    *("psgd", "sag", "mc-sag", "miso", "miso-mu", "saga", "svrg", "adam", "adagrad"),
]
_SUBSPACES = ("eigenspace-sparse", "eigenspace-synthetic", "completion", "orthogonal-mnist")
#: Pairings that do wait, with the reason.
WAITING = {
    # The projection or the retraction is an SVD or an eigendecomposition.
    **dict.fromkeys(["pgd", "pgd-momentum", "pgd-adaptive"], _SUBSPACES),
    "rgd": (*_SUBSPACES, "precision"),
    "inexact-rgd": ("completion", "orthogonal-mnist"),
    **dict.fromkeys(["psgd", "sag", "mc-sag", "miso", "saga", "svrg"], ("orthogonal-mnist",)),
}


@pytest.fixture
def waits(monkeypatch):
    """Where the source has read a device value, or called what cuSOLVER answers on the host."""
    found = []

    def watch(owner, name):
        def watched(*arguments, **keywords):
            file = (caller := sys._getframe(1)).f_code.co_filename
            if "strict_backend" not in file and "array_api_strict" not in file:
                found.append(f"{name} at {file}:{caller.f_lineno}")
            return original(*arguments, **keywords)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, watched)

    for name in ("__bool__", "__float__", "__int__", "__index__"):
        watch(type(array_api_strict.zeros(1)), name)
    for name in ("eigh", "eigvalsh", "svd", "svdvals"):
        watch(array_api_strict.linalg, name)
    watch(StrictBackend, "to_host")
    return found


def waits_after_set_up(problem, solver, waits):
    stepper = prepare(problem, solver, backend=StrictBackend()).begin()
    stepper.advance(2)
    waits.clear()
    stepper.advance(4)
    return sorted(set(waits))


@pytest.mark.parametrize("solver", FIXED_STEP)
def test_a_fixed_step_never_waits(solver, waits):
    found = {}
    for label in LABELS:
        try:
            found[label] = waits_after_set_up(instance(label), solver, waits)
        except sb.Unsupported:
            continue
    assert found, "it applies to no problem"
    waiting = {label: places for label, places in found.items() if places}
    assert set(waiting) == set(WAITING.get(solver, ())), waiting


def test_a_line_search_is_seen_to_wait(waits):
    assert waits_after_set_up(instance("box-quadratic"), "pgd-backtracking", waits)


def test_a_warm_projection_of_lpgd_waits_twice(waits):
    problem = sb.problem("smf-synthetic[samples=120,features=110,model=h]")
    stepper = prepare(problem, "lpgd[constants=theory]", backend=StrictBackend()).after(2)
    waits.clear()
    stepper.advance(6)
    assert len(waits) == 2 * 4  # for the Ritz values, and for their residuals
