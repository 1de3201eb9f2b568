"""Loops with a callback, SciPy's minimizers, and the global random generators."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import optimize

import stepbench as sb
from stepbench.core.callbacks import reported

START = np.array([-1.2, 1.0])


def descend(problem, x, callback, *, step=1e-3):
    while True:
        x -= step * problem.gradient(x)
        callback(x)


def custom_method(fun, x0, jac, callback, rate=1e-3, **_):
    while True:
        x0 = x0 - rate * jac(x0)
        callback(optimize.OptimizeResult(x=x0))


def passing_on(fun, x0, **options):
    return custom_method(fun, x0, **options)


def test_a_loop_runs_once_and_is_ended():
    events = []

    def fit(problem, x, callback):
        events.append("began")
        try:
            descend(problem, x, callback)
        except Exception:
            events.append("caught")
        finally:
            events.append("ended")

    run = sb.solve("rosenbrock", sb.with_callback(fit), iterations=200)
    assert events == ["began", "ended"]
    assert list(run.trace.gradients) == list(run.trace.iteration)
    np.testing.assert_allclose(
        run.point, sb.solve("rosenbrock", "pgd[step=1e-3]", iterations=200).point
    )


def test_a_forgotten_run_may_be_collected_inside_another():
    forgotten = [reported(lambda callback: [callback(n) for n in range(9)])]
    next(forgotten[0])
    assert list(reported(lambda callback: [callback(1), forgotten.clear(), callback(2)])) == [1, 2]


@pytest.mark.parametrize(
    "solver",
    [
        sb.solver(sb.with_callback(descend), step=5e-4),
        sb.solver(optimize.minimize, method=custom_method, rate=5e-4),
        sb.solver(optimize.minimize, method=custom_method, options={"rate": 5e-4}),
        sb.solver(optimize.minimize, method=passing_on, rate=5e-4),
        f"scipy.optimize:minimize[method={__name__}:custom_method,rate=5e-4]",
    ],
)
def test_options_reach_a_loop_and_a_custom_method(solver):
    run, plain = (sb.solve("rosenbrock", s, iterations=30) for s in (solver, "pgd[step=5e-4]"))
    np.testing.assert_allclose(run.trace.objective, plain.trace.objective, rtol=1e-12)
    assert run.rows[-1]["gradients"] == 30


@pytest.mark.parametrize(
    "method", ["BFGS", "CG", "Nelder-Mead", "TNC", "trust-constr", "trust-ncg"]
)
def test_scipys_methods_give_their_own_iterates_and_counts(method):
    calls, seen = [], []

    def callback(x, *_):
        seen.append((x.copy(), len(calls)))

    given = {} if method == "Nelder-Mead" else {"jac": optimize.rosen_der}
    given |= {"hessp": optimize.rosen_hess_prod} if method == "trust-ncg" else {}
    optimize.minimize(
        lambda x: calls.append(x) or optimize.rosen(x),
        START,
        method=method,
        callback=callback,
        **given,
    )
    run = sb.solve("rosenbrock", f"scipy.optimize:minimize[method={method}]", iterations=6)
    np.testing.assert_allclose(run.point, seen[5][0], rtol=1e-6)
    assert run.rows[-1]["values"] == seen[5][1]


@pytest.mark.parametrize("solver", ["scipy-lbfgs", "scipy.optimize:minimize[method=BFGS]"])
def test_a_minimizer_may_start_at_the_solution(solver):
    assert sb.solve("rosenbrock", solver, start=np.ones(2)).status == "budget"


def test_the_step_of_a_custom_method_is_tuned_unless_it_is_fixed():
    free = sb.solver(optimize.minimize, method=custom_method, label="free")
    fixed = sb.solver(free, options={"rate": 1e-3}, label="fixed")
    results = sb.run("quartic", [free, fixed], seeds=1, iterations=5, tune=True, trials=4, settle=0)
    runs = results.runs.set_index("solver")
    assert runs.objective["free"] < runs.objective["fixed"]


def test_a_minimizer_takes_a_box_or_is_skipped():
    spec = "nmf-synthetic[samples=8,features=6,rank=2]"
    run = sb.solve(spec, "scipy.optimize:minimize[method=L-BFGS-B,maxcor=3]", iterations=9)
    assert run.status == "budget"
    assert run.rows[-1]["objective"] < run.rows[0]["objective"] / 2
    assert sb.solve(spec, "scipy.optimize:minimize[method=BFGS]").status == "skipped"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sb.solver("scipy.optimize:minimize[method=BGFS]"), "did you mean 'bfgs'"),
        (lambda: sb.solver("scipy.optimize:minimize[method=CG,gtoll=1]"), "options: gtoll"),
        (lambda: sb.solver(sb.with_callback(descend), stpe=1), "did you mean 'step'"),
        (lambda: sb.solver(optimize.minimize, method=custom_method, rat=1), "did you mean 'rate'"),
        (lambda: sb.solver(custom_method), r"write scipy.optimize:minimize\[method="),
        (lambda: sb.solver(descend), "wrap it in stepbench.with_callback"),
        (lambda: sb.with_callback(lambda problem, x: x), "problem, start, callback"),
    ],
)
def test_wrong_input_is_refused(make, message):
    with pytest.raises(sb.InputError, match=message):
        make()


def from_a_thread(problem, x, callback):
    with ThreadPoolExecutor() as pool:
        pool.submit(callback, x).result()


def fails_late(problem, x, callback):
    for n in (3, 2, 1, 0):
        callback(x * (1 / n))


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda problem, x, callback: x, "without calling the callback"),
        (from_a_thread, "from the thread"),
        (fails_late, f'{__file__}", line {fails_late.__code__.co_firstlineno + 2}'),
    ],
)
def test_a_failing_loop_says_why(fit, message):
    run = sb.solve("rosenbrock", sb.with_callback(fit))
    assert run.status == "error"
    assert message in run.traceback


def test_the_seed_fixes_the_global_generators_and_nobody_else_moves_them():
    legacy = np.random

    def noise(problem, x, callback, seed):
        while True:
            callback(np.array([legacy.normal(), random.random() + seed]))

    legacy.seed(99)
    run = sb.solve("rosenbrock", sb.with_callback(noise), seed=7, iterations=45)
    assert legacy.rand() == np.random.RandomState(99).rand()
    metrics = {"draw": lambda problem, x: legacy.normal() + random.random()}
    watched = sb.solve(
        "rosenbrock", sb.with_callback(noise), seed=7, iterations=45, metrics=metrics
    )
    python = random.Random(7)
    expected = [
        np.random.RandomState(7).normal(size=45)[-1],
        [python.random() for _ in range(45)][-1] + 7,
    ]
    assert list(run.point) == list(watched.point) == expected
