"""Optimizers of PyTorch and optax, against the loops that those libraries document."""

import functools
import json
import re
import sys
from collections import Counter

import numpy as np
import pytest

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.study.contracts.contract import solver_faults

torch, jax, optax, schedulefree = map(
    pytest.importorskip, ["torch", "jax", "optax", "schedulefree"]
)

STEPS = 100
TARGET = np.random.default_rng(0).normal(size=(5, 4))
NMF = "nmf-synthetic[samples=12,features=8,rank=2]"
SUM = "logistic-synthetic[samples=20,features=4]"


def loss(U, V):
    return ((U @ V - TARGET) ** 2).sum() / 2 + ((U**4).sum() + (V**4).sum()) / 4


class Factors(sb.Problem):
    def start(self, rng):
        return sb.Blocks([rng.normal(size=(5, 3)), rng.normal(size=(3, 4))])

    def objective(self, x):
        return loss(*x)

    def gradient(self, x):
        U, V = x
        return (U @ V - TARGET) @ V.T + U**3, U.T @ (U @ V - TARGET) + V**3


class Lasso(Factors):
    def prox(self, x, step):
        return sb.Blocks([np.sign(block) * np.maximum(abs(block) - step, 0) for block in x])


PROBLEM = Factors()
START = PROBLEM.start(np.random.default_rng(1))


def assert_same(solver, point, calls, steps=STEPS, atol=1e-10):
    run = sb.solve(PROBLEM, solver, start=START, iterations=steps)
    assert run.status == "budget", run.traceback
    for ours, theirs in zip(run.point, point, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=atol)
    assert {kind: run.rows[-1][kind] for kind in calls} == calls
    return run


def torch_loop(make, backward=True, closure=False):
    parameters = [torch.nn.Parameter(torch.tensor(block)) for block in START]
    optimizer, calls = make(parameters), Counter(values=0)

    def evaluate(values=1):
        x = [p.detach().numpy() for p in parameters]
        calls.update(values=values, gradients=1)
        for p, gradient in zip(parameters, map(torch.tensor, PROBLEM.gradient(x)), strict=True):
            p.grad = gradient.to_sparse() if type(optimizer) is torch.optim.SparseAdam else gradient
        return torch.tensor(loss(*x))

    getattr(optimizer, "train", int)()
    for _ in range(STEPS):
        optimizer.zero_grad()
        if backward:
            evaluate(values=0)
        optimizer.step(*[evaluate] * closure)
    getattr(optimizer, "eval", int)()
    return [p.detach().numpy() for p in parameters], calls


def classes(module):
    found = [getattr(module, name) for name in dir(module) if name != "Optimizer"]
    return [it for it in found if isinstance(it, type) and issubclass(it, torch.optim.Optimizer)]


@pytest.mark.parametrize("kind", [*classes(torch.optim), *classes(schedulefree)])
def test_every_class_gives_the_iterates_and_counts_of_its_own_loop(kind):
    needs = kind is torch.optim.LBFGS or "Closure" in kind.__name__
    expected = torch_loop(functools.partial(kind, lr=0.01), not needs, needs)
    assert_same(sb.solver(kind, lr=0.01), *expected)


class Polyak(torch.optim.Optimizer):
    """Reads the loss if it can, and else takes another step."""

    def __init__(self, params, lr=0.01):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self, closure=None):
        scale = 1.0 if closure is None else min(1.0, closure().item() / 50)
        for p in self.param_groups[0]["params"]:
            p -= self.defaults["lr"] * scale * p.grad


class Capped(Polyak):
    """Its cap binds on all but steep objectives."""

    def __init__(self, params, lr=0.05, **ignored):
        super().__init__(params, lr)

    @torch.no_grad()
    def step(self, closure=None):
        step, parameters = self.defaults["lr"], self.param_groups[0]["params"]
        if closure is not None:
            step = min(step, closure() / sum((p.grad**2).sum() for p in parameters))
        for p in parameters:
            p -= step * p.grad


class Sharp(Polyak):
    """Reads a gradient, and then asks for another."""

    @torch.no_grad()
    def step(self, closure=None):
        shifts = {p: 0.01 * p.grad for p in self.param_groups[0]["params"]}
        for p, shift in shifts.items():
            p += shift
        closure()
        for p, shift in shifts.items():
            p -= shift + self.defaults["lr"] * p.grad


class Noisy(Polyak):
    def step(self):
        for p in self.param_groups[0]["params"]:
            p.data = p.data - self.defaults["lr"] * (p.grad + torch.randn_like(p))


@pytest.mark.parametrize(
    ("make", "backward", "closure"),
    [
        (Polyak, False, True),
        (Capped, False, True),
        (Sharp, True, True),
        (Noisy, True, False),
        (functools.partial(torch.optim.LBFGS, line_search_fn="strong_wolfe"), False, True),
        (lambda ps: schedulefree.ScheduleFreeWrapper(torch.optim.SGD(ps)), True, False),
        (
            lambda ps: schedulefree.ScheduleFreeWrapperReference(torch.optim.SGD(ps)),
            True,
            False,
        ),
    ],
)
def test_own_optimizers_are_called_as_they_need(make, backward, closure):
    torch.manual_seed(0)
    assert_same(make, *torch_loop(make, backward, closure))


def test_polyaks_step_gets_single_samples_on_request():
    problem = sb.problem(SUM, sampler="cyclic")
    x = np.zeros(4)
    for row, label in zip(problem.data[:10], problem.labels[:10], strict=True):
        value = np.log1p(np.exp(-label * row @ x)) + problem.ridge / 2 * x @ x
        gradient = problem.ridge * x - label * row / (1 + np.exp(label * row @ x))
        x = x - min(9, value / (gradient @ gradient)) * gradient
    run = sb.solve(problem, sb.solver(Capped, lr=9, full_batch=False), iterations=10)
    np.testing.assert_allclose(run.point, x)
    assert "full gradients" in sb.solve(problem, Capped, iterations=1).message


def test_a_scheduler_steps_after_its_optimizer():
    def decaying(params, lr=0.01):
        return (sgd := torch.optim.SGD(params, lr)), torch.optim.lr_scheduler.StepLR(sgd, 1, 0.9)

    x = START
    for n in range(20):
        x = x - 0.01 * 0.9**n * sb.Blocks(PROBLEM.gradient(x))
    assert_same(decaying, x, {"gradients": 20}, steps=20)


def test_a_scheduler_may_watch_the_loss():
    def halving(params):
        sgd = torch.optim.SGD(params, 0.01)
        return sgd, torch.optim.lr_scheduler.ReduceLROnPlateau(sgd, "min", 0.5, 0, threshold=0.1)

    x, step, best = START, 0.01, np.inf
    for _ in range(12):
        value, x = loss(*x), x - step * sb.Blocks(PROBLEM.gradient(x))
        best, step = (value, step) if value < 0.9 * best else (best, step / 2)
    assert step < 0.01
    assert_same(halving, x, {"gradients": 12, "values": 12}, steps=12)


@pytest.mark.parametrize(("kind", "full"), [(torch.optim.AdamW, False), (torch.optim.LBFGS, True)])
def test_on_a_module_it_is_the_usual_training_loop(kind, full):
    def model():
        return torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Tanh(), torch.nn.Linear(3, 1))

    X, y, mean = torch.tensor(TARGET[:4]), torch.tensor(TARGET[4:].T), torch.nn.MSELoss()
    problem = sb.problem(
        "torch", model=model, loss=mean, data=X, labels=y, batch_size=2, sampler="cyclic"
    )
    module, calls = model().double(), []
    start = [p.detach().numpy().copy() for p in module.parameters()]
    optimizer = kind(module.parameters(), lr=0.1)

    def closure(rows):
        optimizer.zero_grad()
        (value := mean(module(X[rows]), y[rows])).backward()
        calls.append(value)
        return value.detach()

    for first in (0, 2, 0):
        optimizer.step(functools.partial(closure, slice(4) if full else slice(first, first + 2)))
    run = sb.solve(problem, sb.solver(kind, lr=0.1, full_batch=full), start=start, iterations=3)
    for ours, theirs in zip(run.point, module.parameters(), strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), rtol=0, atol=1e-10)
    counts = [run.rows[-1][name] for name in ("values", "gradients", "component_gradients")]
    assert counts == [len(calls) * n for n in ((1, 1, 2) if full else (0, 0, 1))]


def optax_loop(transformation, reads_value=False):
    @jax.jit
    def step(params, state, gradient, value):
        extra = {"value": value} if reads_value else {}
        updates, state = transformation.update(gradient, state, params, **extra)
        return optax.apply_updates(params, updates), state

    with jax.enable_x64(True):
        state = transformation.init(params := tuple(map(jax.numpy.asarray, START)))
        for _ in range(STEPS):
            x = list(map(np.asarray, params))
            params, state = step(params, state, PROBLEM.gradient(x), loss(*x))
        if isinstance(state, optax.contrib.ScheduleFreeState):
            params = optax.contrib.schedule_free_eval_params(state, params)
    return params, {"gradients": STEPS, "values": STEPS * reads_value}


@pytest.mark.parametrize(
    "factory",
    [
        *(optax.sgd, optax.adam, optax.adamw, optax.adagrad, optax.rmsprop, optax.lion),
        *(optax.lamb, optax.adabelief, optax.yogi, optax.contrib.schedule_free_adamw),
        optax.contrib.momo,
    ],
)
def test_optax_gives_the_iterates_and_counts_of_its_own_loop(factory):
    expected = optax_loop(factory(0.01), reads_value=factory is optax.contrib.momo)
    assert_same(sb.solver(factory, learning_rate=0.01), *expected)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("bounds", [None, [(0.9, 2)] * 3])
def test_optax_takes_the_gradients_of_a_jax_objective_as_they_are(bounds):
    quartic = {"objective": lambda x: (x**4).sum() / 4, "autodiff": "jax", "bounds": bounds}
    problem = sb.problem("function", start=(x := np.array([1.0, 1.5, 2.0])), **quartic)
    run = sb.solve(problem, sb.solver(optax.sgd, learning_rate=0.1), iterations=20)
    for _ in range(20):
        x = np.maximum(x - 0.1 * x**3, 0.9 if bounds else 0)
    np.testing.assert_allclose(run.point, x, rtol=1e-12)
    assert (run.rows[-1]["gradients"], run.rows[-1]["values"]) == (20, 0)


def test_no_step_of_optax_is_still_queued_when_the_clock_stops():
    def update(slope, state, params):
        return -slope, jax.numpy.sin(state @ state)

    slow = optax.GradientTransformation(lambda _: jax.numpy.ones((400, 400)), update)
    stepper = prepare("quartic", slow).after(3)
    assert all(array.is_ready() for array in jax.live_arrays())
    assert stepper.iteration == 3


def test_a_line_search_of_optax_calls_the_counted_oracle():
    lbfgs, calls = optax.lbfgs(), 1

    @jax.jit
    def step(params, state):
        value, grad = optax.value_and_grad_from_state(f := lambda x: loss(*x))(params, state=state)
        updates, state = lbfgs.update(grad, state, params, value=value, grad=grad, value_fn=f)
        return optax.apply_updates(params, updates), state

    with jax.enable_x64(True):
        state = lbfgs.init(params := tuple(map(jax.numpy.asarray, START)))
        for _ in range(15):  # later, rounding decides the search
            params, state = step(params, state)
            calls += int(state[-1].info.num_linesearch_steps)
    assert_same(lbfgs, params, {"values": calls, "gradients": calls}, steps=15)


def test_lookahead_is_judged_at_its_slow_parameters():
    fast = slow = START
    for n in range(1, 11):
        fast = fast - 0.01 * sb.Blocks(PROBLEM.gradient(fast))
        if n % 3 == 0:
            fast = slow = (fast + slow) / 2
    assert_same(optax.lookahead(optax.sgd(0.01), 3, 0.5), slow, {"gradients": 10}, steps=10)


def test_a_transformation_may_ask_for_further_gradients():
    sharp, x = optax.contrib.sam(optax.sgd(0.01), optax.sgd(0.002), opaque_mode=True), START
    for _ in range(5):
        x = x - 0.01 * sb.Blocks(PROBLEM.gradient(x + 0.002 * sb.Blocks(PROBLEM.gradient(x))))
    assert_same(sharp, x, {"gradients": 10, "values": 0}, steps=5)


def test_a_transformation_that_cannot_be_traced_still_runs():
    def update(gradient, state, params=None):
        return -1e-3 * gradient if gradient[0] != 0 else gradient, state

    run = sb.solve("rosenbrock", optax.GradientTransformation(lambda _: (), update), iterations=5)
    assert "not compiled" in run.message
    np.testing.assert_allclose(
        run.point, sb.solve("rosenbrock", "pgd[step=1e-3]", iterations=5).point
    )


@pytest.mark.parametrize("spec", ["torch.optim:SGD[lr=0.01]", "optax:sgd[learning_rate=0.01]"])
class TestOnOtherProblems:
    def test_a_step_on_a_finite_sum_is_a_visit(self, spec):
        ours, theirs = (sb.solve(SUM, s, iterations=50) for s in ("psgd[step=0.01,decay=0]", spec))
        np.testing.assert_allclose(theirs.point, ours.point, atol=1e-12)
        assert (theirs.visits, theirs.rows[-1]["component_gradients"]) == (50, 50)
        full = sb.solve(SUM, sb.solver(spec, full_batch=True), iterations=5)
        np.testing.assert_allclose(full.point, sb.solve(SUM, "pgd[step=0.01]", iterations=5).point)

    def test_constraints_are_met_by_projection(self, spec):
        ours, theirs = (sb.solve(NMF, s, iterations=30) for s in ("pgd[step=0.01]", spec))
        np.testing.assert_allclose(theirs.trace.objective, ours.trace.objective)
        assert theirs.rows[-1]["projections"] == 30
        assert "projection" in theirs.message

    @pytest.mark.parametrize("dtype", ["float64", "float32"])
    def test_it_keeps_the_contract_and_the_precision(self, spec, dtype):
        assert list(solver_faults(prepare(NMF, spec, dtype=dtype))) == []

    def test_it_is_a_tracked_case(self, spec):
        target = sb.solve("quartic", "pgd[step=0.01]", iterations=9).rows[-1]["objective"] * (
            1 + 1e-9
        )
        ours, theirs = (sb.Case("quartic", s, target, 12) for s in ("pgd[step=0.01]", spec))
        assert theirs.outcome()["gradients"] == ours.iterations == 9


@pytest.mark.parametrize(
    "spec",
    ["schedulefree:SGDScheduleFree[lr=0.5]", "optax.contrib:schedule_free_sgd[learning_rate=0.5]"],
)
def test_a_schedule_free_method_converges_within_constraints(spec):
    problem = sb.problem("box-quadratic[size=6,conditioning=2]")
    run = sb.solve(problem, spec, iterations=200)
    first, last = (row["objective"] - problem.optimum for row in (run.rows[0], run.rows[-1]))
    assert run.status == "budget"
    assert last < 1e-2 * first


def test_an_optimizer_cannot_write_into_the_problems_gradient():
    slope = np.ones(2)
    problem = sb.problem("function", objective=np.sum, gradient=lambda x: slope, start=np.zeros(2))
    sb.solve(problem, "schedulefree:SGDScheduleFree[weight_decay=0.5]", iterations=3)
    assert list(slope) == [1, 1]


@pytest.mark.parametrize(
    "form",
    [list, iter, torch.nn.ParameterList, lambda ps: [jax.numpy.asarray(p.tolist()) for p in ps]],
)
def test_a_solver_may_yield_parameters_or_jax_arrays(form):
    def halve(problem, x, rng):
        yield form([torch.nn.Parameter(torch.tensor(block) / 2) for block in x])

    np.testing.assert_allclose(sb.solve(PROBLEM, halve, start=START).point[1], START[1] / 2, 1e-6)


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ("torch.optim:Adam[learning_rate=1]", "unknown option of Adam 'learning_rate'"),
        (functools.partial(torch.optim.SGD, momentun=1), "did you mean 'momentum'"),
        (functools.partial(Capped, lrr=1), "did you mean 'lr'"),
        ("torch.optim:Adam[betas=[0.9,0.99]]", "square brackets make a grid"),
        ("torch.optim.Adam", "write torch.optim:Adam"),
        ("optax:adam", "needs the option 'learning_rate'"),
        (torch.optim.SGD([torch.zeros(1)]), "give the class"),
    ],
)
def test_wrong_input_is_refused(solver, message):
    with pytest.raises(sb.InputError, match=message):
        sb.solve("rosenbrock", solver)


@pytest.mark.parametrize(
    ("problem", "solver", "status", "message"),
    [
        ("rosenbrock", "torch.optim:Adam[lr=-1]", "error", "Invalid learning rate"),
        (
            "completion[rows=9,columns=9,rank=1]",
            "torch.optim:SGD",
            "skipped",
            "of the point's own form",
        ),
        ("rosenbrock", "torch.optim:Muon", "skipped", "matrices only"),
        (Lasso(), "torch.optim:SGD", "skipped", "nonsmooth"),
    ],
)
def test_a_misfit_says_why(problem, solver, status, message):
    run = sb.solve(problem, solver, iterations=2)
    assert (run.status, message in run.message) == (status, True), run.message


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "optax", None)
    with pytest.raises(sb.InputError, match=r"pip install 'stepbench\[jax\]'"):
        sb.solver("optax:adam")


OWN = """import torch

class Signs(torch.optim.Optimizer):
    def __init__(self, params, lr=1e-6, fails=False):
        super().__init__(params, {"lr": lr, "fails": fails})
        self.hoard = torch.ones(10**7)

    @torch.no_grad()
    def step(self, closure=None):
        assert not self.defaults["fails"]
        for p in self.param_groups[0]["params"]:
            p -= self.defaults["lr"] * p.grad.sign()
"""


def test_a_study_tunes_measures_and_explains_a_class_in_a_file(tmp_path):
    (file := tmp_path / "own.py").write_text(OWN)
    solvers = [f"{file}:Signs", f"{file}:Signs[fails=true,lr=1]"]
    results = sb.run(NMF, solvers, seeds=1, iterations=5, tune=True, trials=3, settle=0)
    sound, failed = (results.runs.set_index("status").loc[s] for s in ("budget", "error"))
    assert json.loads(sound.solver_options)["lr"] > 1e-6
    assert sound.memory == pytest.approx(4e7, rel=0.1)
    assert f'"{file}", line 10, in step\n    assert not' in failed.traceback
    assert "With a projection onto the constraints added after each step: Signs" in str(
        results.table()
    )
    latex = str(results.table("iterations", format="latex", labels={"Signs": "Ours"}))
    assert re.search(r"\\caption{.*With a projection.*Ours", latex)


def test_a_label_that_the_users_function_gives_is_kept(tmp_path):
    (file := tmp_path / "own.py").write_text(
        "import stepbench\ndef make(label='valley', n=2):\n"
        "    return stepbench.problem('rosenbrock', size=n, label=label)\n"
        "def plain(): return make(None)"
    )
    names = [sb.problem(f"{file}:{spec}").name for spec in ("make", "make[n=3]", "plain")]
    assert names == ["valley", "valley[n=3]", "plain"]
