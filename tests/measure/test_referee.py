"""The referee's own copy: on the device, or with compiled products, its verdicts are the host's."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse

import stepbench as sb
from stepbench.core.backend import NUMPY
from stepbench.core.backend_choice import get_backend
from stepbench.core.points import as_point, map_point
from stepbench.measure.budget import Budget
from stepbench.measure.referee import judge
from stepbench.problems.factorization.nmf import NMF
from stepbench.study import carrying_on, jobs
from tests.instances import LABELS, instance
from tests.strict_backend import StrictBackend

BACKENDS = pytest.mark.parametrize(
    "backend",
    [StrictBackend("float32"), pytest.param("cupy", marks=pytest.mark.gpu)],
    ids=["strict", "cupy"],
)
SMALL = "nmf-synthetic[samples=12,features=9,rank=2]"


def agree(found, expected):
    return found == pytest.approx(expected, rel=1e-9, abs=1e-13, nan_ok=True)


@BACKENDS
def test_the_device_gives_the_hosts_verdicts(backend):
    backend, rng, judged = get_backend(backend, "float32"), np.random.default_rng(0), set()
    for label in LABELS:
        problem = instance(label).for_seed(0)
        if (own := problem.for_referee(backend)) is problem:
            continue
        assert (own.backend.name, own.backend.dtype) == (backend.name, np.float64)
        start = as_point(problem.start(rng))
        outside = map_point(lambda a: a + 0.3 * rng.normal(size=a.shape), start)
        for x in (start, outside, 0 * start):
            with np.errstate(all="ignore"):
                assert agree(judge(own, x), judge(problem, x)), label
        judged.add(label)
    assert judged >= {"nmf-gaps", "cp-counts", "smf-cancer", "logistic", "eigenspace-sparse"}


@BACKENDS
@pytest.mark.parametrize("spec", [SMALL, "eigenspace-synthetic[size=8,rank=2]"])
def test_a_run_is_judged_on_the_device_whatever_it_does_to_its_data(backend, spec, monkeypatch):
    problem, backend, places = sb.problem(spec), get_backend(backend, "float32"), set()
    measure = type(problem).measure

    def noted(own, x):
        places.add(own.backend.name)
        return measure(own, x)

    def vandal(problem, x, rng):
        problem.data[...] = 0.0
        yield x

    with monkeypatch.context() as patch:
        patch.setattr(type(problem), "measure", noted)
        run = sb.solve(problem, vandal, iterations=1, backend=backend)
    assert (run.status, places) == ("budget", {backend.name})
    expected = judge(problem, run.point)
    assert agree({name: run.rows[-1][name] for name in expected}, expected)


def test_a_subclass_is_judged_on_the_host_unless_it_says_otherwise():
    class Mine(NMF):
        def measure(self, x):
            return super().measure(x) | {"largest": np.max(x[0])}

    zoo = sb.problem(SMALL)
    mine = Mine(**{field.name: getattr(zoo, field.name) for field in dataclasses.fields(zoo)})
    run = sb.solve(mine, "mu", iterations=1, backend=StrictBackend())
    assert run.rows[-1]["largest"] == run.point[0].max()


def test_a_full_device_leaves_the_judging_to_the_host():
    class Full(StrictBackend):
        def copy_in(self, value):
            if self.dtype == np.float64:
                raise MemoryError
            return super().copy_in(value)

    assert sb.solve(SMALL, "mu", iterations=1, backend=Full("float32")).status == "budget"


@pytest.mark.parametrize("options", [{}, {"l1": 0.1}])
@pytest.mark.parametrize("dense", [True, False])
def test_compiled_products_give_the_libraries_verdicts(dense, options):
    data = scipy.sparse.random_array((1500, 700), density=0.2, rng=0)
    problem = sb.problem("nmf", data=data.toarray() if dense else data, rank=20, **options)
    own, x = problem.for_referee(NUMPY), problem.start(np.random.default_rng(0))
    assert own is not problem
    assert agree(judge(own, x), judge(problem, x))


def test_a_large_problem_is_settled_on_the_device(monkeypatch):
    problem = sb.problem("logistic-synthetic[samples=12,features=3]")
    job = jobs.Job(sb.solver("pgd"), 0, Budget(1), StrictBackend("float32"), 1)
    carry_on = carrying_on.CarryOn(job, 1, 60.0, problem.start(np.random.default_rng(0)))
    on_host, places, measure = carry_on(problem), [], type(problem).measure
    monkeypatch.setattr(carrying_on, "_WORTH_A_DEVICE", 0)
    monkeypatch.setattr(
        type(problem), "measure", lambda own, x: places.append(own.backend) or measure(own, x)
    )
    assert carry_on(problem).value == pytest.approx(on_host.value, rel=1e-12)
    assert repr(places[-1]) == "<backend strict, float64>"
