"""The zoo's networks, against scikit-learn and against their invariants."""

import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

import stepbench as sb
from stepbench.study.contracts.problem_contract import problem_faults

SMALL = {"samples": 130, "side": 7, "hidden": (6, 4), "batch_size": 25}


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_the_objective_and_the_scores_are_those_of_scikit_learns_network(activation):
    problem = sb.problem("mlp-mnist", activation=activation, ridge=0.01, **SMALL)
    x = sb.solve(problem, "adam", iterations=50).point
    peer = MLPClassifier((6, 4), activation=activation)
    peer.partial_fit(problem.data, problem.labels.argmax(axis=1), classes=range(10))
    peer.coefs_, peer.intercepts_ = x[::2], x[1::2]
    (data, labels), measures = problem.held_out, problem.verdict(x)
    penalty = 0.005 * sum(np.sum(block**2) for block in x)
    loss = log_loss(problem.labels, peer.predict_proba(problem.data))
    assert [problem.objective(x), measures["objective"]] == pytest.approx([loss + penalty] * 2)
    assert measures["test_loss"] == pytest.approx(log_loss(labels, peer.predict_proba(data)))
    assert measures["accuracy"] == peer.score(data, labels.argmax(axis=1))


@pytest.mark.parametrize("name", ["mlp-mnist", "mlp-mnist[activation=relu]", "orthogonal-mnist"])
def test_gradients_match_differences_and_uneven_minibatches_add_up(name):
    problem = sb.problem(name, **SMALL)
    assert (len(problem.data), problem.components) == (104, 5)
    assert list(problem_faults(problem)) == []
    x = problem.start(np.random.default_rng(0))
    values, gradients = zip(
        *(problem.component_value_and_gradient(x, v) for v in range(5)), strict=True
    )
    assert np.mean(values) == pytest.approx(problem.objective(x), rel=1e-13)
    for mean, full in zip(sum(gradients) / 5, problem.gradient(x), strict=True):
        assert np.allclose(mean, full, rtol=0, atol=1e-14)


@pytest.mark.parametrize("solver", ["psgd", "saga", "rgd", "auto"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_orthogonal_layers_stay_orthogonal(solver, dtype):
    run = sb.solve(sb.problem("orthogonal-mnist", **SMALL), solver, iterations=10, dtype=dtype)
    assert run.status == "budget"
    assert run.rows[-1]["objective"] < run.rows[0]["objective"]
    for weights in run.point[:4:2]:
        assert np.allclose(weights.T @ weights, np.eye(weights.shape[1]), atol=1e-10)
    if solver == "rgd":
        assert run.rows[-1]["component_gradients"] == 10 * 5


def test_no_solver_gets_the_held_out_samples():
    def peeks(problem, x, rng):
        assert problem.held_out is None
        yield x

    problem = sb.problem("mlp-mnist", **SMALL)
    assert sb.solve(problem, peeks).status == "budget"
    assert not {*map(bytes, problem.data)} & {*map(bytes, problem.held_out[0])}


def test_sorting_by_digit_changes_the_components_but_not_their_mean():
    mixed, ordered = (sb.problem("mlp-mnist", by_digit=flag, **SMALL) for flag in (False, True))
    x = mixed.start(np.random.default_rng(0))
    assert ordered.objective(x) == pytest.approx(mixed.objective(x))
    assert np.all(np.diff(ordered.labels.argmax(axis=1)) >= 0)


def test_a_layer_too_wide_to_be_orthogonal_is_refused():
    with pytest.raises(sb.InputError, match="49 inputs cannot have 50 orthonormal columns"):
        sb.problem("orthogonal-mnist[side=7,hidden=50]")
