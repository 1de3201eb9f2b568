"""`heavy-ball`, `adagrad` and `adam` against PyTorch, and on sets that are no boxes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import stepbench as sb
from tests.reference_solvers.test_sampling import BOWL, GRAPH, SPARSE, uncompiled

IN_TORCH = {
    "adam[step=0.02]": ("Adam", {}),
    "adam[step=0.02,beta1=0.5,beta2=0.9,epsilon=0.01]": (
        "Adam",
        {"betas": (0.5, 0.9), "eps": 0.01},
    ),
    "adagrad[step=0.02]": ("Adagrad", {}),
    "heavy-ball[step=0.02,momentum=0.8]": ("SGD", {"momentum": 0.8}),
}


@pytest.mark.parametrize("solver", IN_TORCH)
@pytest.mark.parametrize("spec", [GRAPH, BOWL, SPARSE, "box-quadratic[size=6]"])
def test_the_iterates_and_the_counts_are_those_of_pytorch(solver, spec):
    torch = pytest.importorskip("torch")
    kind, options = IN_TORCH[solver]

    def peer(problem, x, rng):
        weights = torch.from_numpy(x)
        optimizer = getattr(torch.optim, kind)([weights], lr=0.02, **options)
        while True:
            if problem.offers("visit"):
                weights.grad = torch.from_numpy(problem.component_gradient(x, problem.visit()))
            else:
                weights.grad = torch.from_numpy(problem.gradient(x))
            optimizer.step()
            x[:] = problem.project(x)
            yield x

    expected, counts = sb.solve(spec, peer, iterations=100), ["gradients", "component_gradients"]
    for problem in [spec] if spec.startswith("box") else [spec, uncompiled(spec)]:
        run = sb.solve(problem, solver, iterations=100)
        assert_allclose(run.point, expected.point, atol=1e-11)
        assert [run.rows[-1][kind] for kind in counts] == [expected.rows[-1][k] for k in counts]


@pytest.mark.parametrize("solver", ["adam", "adagrad", "heavy-ball"])
def test_by_default_the_compiled_loop_takes_the_generators_steps(solver):
    compiled, plain = (sb.solve(p, solver, iterations=100) for p in (GRAPH, uncompiled(GRAPH)))
    assert_allclose(compiled.point, plain.point, atol=1e-11)
    assert compiled.trace.component_gradients.equals(plain.trace.component_gradients)


@pytest.mark.parametrize("solver", ["adam", "adagrad"])
def test_on_a_ball_they_find_the_minimizer_and_not_a_scaled_one(solver):
    centre = np.array([3.0, 0.4])

    class Nearest(sb.Problem):
        def start(self, rng):
            return np.array([0.0, -0.5])

        def objective(self, x):
            return np.sum((x - centre) ** 2) / 2

        def gradient(self, x):
            return x - centre

        def project(self, x):
            return x / max(1, np.linalg.norm(x))

    point = sb.solve(Nearest(), solver, iterations=200).point
    assert_allclose(point, centre / np.linalg.norm(centre), atol=1e-4)
