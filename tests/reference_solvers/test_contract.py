"""Every solver on every problem: it keeps the contract or is skipped, on every backend."""

import numpy as np
import pytest

import stepbench as sb
from benchmarks.cases import CASES
from stepbench.catalog import names as catalog
from stepbench.catalog.trials import prepare
from stepbench.core.points import arrays_of
from stepbench.problems import real
from stepbench.study.contracts.contract import solver_faults
from tests.instances import NAMES, instance, labels_for, takes_differences
from tests.strict_backend import StrictBackend

# Baselines are one-shot classifiers: they have no start, and minimize another objective.
SOLVERS = [name for name, home in catalog.registry("solver").items() if "_baselines:" not in home]
OURS = [name for name, home in catalog.registry("solver").items() if ".outside_" not in home]


@pytest.mark.parametrize("solver", SOLVERS)
def test_solver_keeps_the_contract(solver):
    faults = {}
    for label in labels_for(solver):
        try:
            faults[label] = list(solver_faults(prepare(instance(label), solver)))
        except sb.Unsupported:
            continue
    assert faults, "it applies to no problem"
    if solver == "scipy-trust-krylov":  # its C code seeds `rand` from the clock
        faults = {key: [f for f in found if "one seed" not in f] for key, found in faults.items()}
    assert not {label: found for label, found in faults.items() if found}


@pytest.mark.parametrize("solver", OURS)
@pytest.mark.parametrize(
    "backend",
    [StrictBackend(), pytest.param("cupy", marks=pytest.mark.gpu)],
    ids=["strict", "cupy"],
)
def test_other_backends_give_numpys_iterates(solver, backend, monkeypatch):
    if backend != "cupy":  # kernels in plain Python are slow, and test_referee.py has those
        monkeypatch.setattr("stepbench.measure.recorder.referees_copy", lambda problem, _: problem)
    compared = 0
    for label in labels_for(solver):
        expected = sb.solve(instance(label), solver, iterations=3)
        if expected.status == "skipped":
            continue
        run = sb.solve(instance(label), solver, iterations=3, backend=backend)
        if run.status == "skipped" and "numpy backend only" in run.message:
            continue
        assert run.status == expected.status, f"{label}: {run.message}\n{run.traceback}"
        # A block near 0 keeps the rounding of the other blocks, and a point near 0 the start's.
        size = np.linalg.norm([np.linalg.norm(block) for block in arrays_of(expected.point)])
        for ours, theirs in zip(arrays_of(run.point), arrays_of(expected.point), strict=True):
            share = 1e-6 if takes_differences(solver, label) else 1e-9
            assert np.linalg.norm(ours - theirs) <= share * size + 1e-15, label
        compared += 1
    assert compared


def test_every_problem_has_a_small_instance():
    # The real ones are `nmf`, `cp` and `smf` on other data. `torch` needs an extra.
    assert set(catalog.registry("problem")) - {*real.REGISTRY, "torch"} == NAMES


def test_every_solver_of_ours_is_tracked_by_asv():
    assert set(OURS) <= {case.solver.partition("[")[0] for case in CASES.values()}


def ignores_start(problem, start, iterations, seed):
    return sb.solve(
        "nmf-synthetic[samples=30,features=20,rank=3]", "mu", iterations=iterations
    ).point


def unseeded(problem, x, rng):
    while True:
        x = problem.project(x - 1e-3 * np.random.default_rng().random() * problem.gradient(x))
        yield x


def single_precision(problem, x, rng):
    while True:
        x = problem.project(x - 1e-3 * problem.gradient(x))
        yield tuple(block.astype(np.float32) for block in x)


def scales_the_data(problem, x, rng):
    problem.data[:] *= 1.01
    yield problem.project(x - 1e-3 * problem.gradient(x))


def idle(problem, x, rng):
    yield x


@pytest.mark.parametrize(
    ("solver", "fault"),
    [
        (sb.black_box(ignores_start), "ignores its start"),
        (unseeded, "one seed differ"),
        (single_precision, "float32"),
        (scales_the_data, "writes into"),
        (idle, "no progress"),
    ],
)
def test_the_contract_names_each_fault(small, solver, fault):
    (found,) = solver_faults(prepare(small, solver))
    assert fault in found


def test_forgetting_the_start_is_no_fault():
    def sgd(problem, x, rng):
        while True:
            x = x - 0.5 * problem.component_gradient(x, problem.visit())
            yield x

    problem = sb.problem("logistic-synthetic[samples=20,features=4,ridge=1]")
    assert list(solver_faults(prepare(problem, sgd, start=np.full(4, 9.0)))) == []
