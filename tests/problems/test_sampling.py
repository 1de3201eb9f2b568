import networkx as nx
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import stepbench as sb
from stepbench.core.points import inner, map_point
from stepbench.core.visits import Visits
from stepbench.problems.sampling.graphs import GRAPHS
from stepbench.problems.sampling.samplers import make_sampler
from tests.instances import instance
from tests.instances.sampling import INSTANCES

DATA = np.random.default_rng(0).normal(size=(8, 3))
LABELS = np.array([0, 1, 1, 0, 1, 0, 0, 1])


def draw(sampler, count, seed=0, batch=10**6):
    visits, taken = Visits(sampler.stream(np.random.default_rng(seed))), []
    while len(taken) < count:
        taken += visits.take(min(batch, count - len(taken))).tolist()
    return np.array(taken)


@pytest.mark.parametrize(
    ("name", "graph", "hitting", "target"),
    [
        ("iid", None, 50, 50),
        ("cyclic", None, 50, 25.5),
        ("walk", "complete", 50, 49.02),
        ("walk", "cycle", 25 * 25, (50**2 - 1) / 6 + 1),
        ("walk", "lonely", 49**2, 95.119),
        ("metropolis", "lonely", 2450, 97.04),
    ],
)
def test_hitting_and_target_times(name, graph, hitting, target):
    sampler = make_sampler(name, 50, graph)
    assert (sampler.hitting_time, sampler.target_time) == pytest.approx((hitting, target), rel=1e-5)


def test_times_are_shown_and_refused_past_the_limit():
    assert "hitting time 2401" in repr(sb.problem("logistic-graph[graph=lonely]"))
    large = sb.problem("logistic-graph[graph=cycle,nodes=2001,rows=1,features=2]")
    assert "up to 2,000 nodes" in sb.solve(large, "mc-sag", iterations=5).message
    assert sb.solve(large, "mc-sag[hitting_time=1e6]", iterations=5).status == "budget"


@pytest.mark.parametrize("graph", GRAPHS)
def test_walks_follow_edges_at_the_right_frequencies(graph):
    walk, metropolis = (make_sampler(name, 9, graph) for name in ("walk", "metropolis"))
    network = nx.Graph(map(tuple, walk.details()["edges"]))
    visits, degrees = draw(walk, 200_000), np.array([network.degree[v] for v in range(9)])
    assert all(map(network.has_edge, visits[:500], visits[1:]))
    assert_allclose(np.bincount(visits) / 200_000, degrees / degrees.sum(), atol=0.01)
    assert_allclose(np.bincount(draw(metropolis, 200_000)) / 200_000, 1 / 9, atol=0.01)


def test_a_users_transition_matrix_is_followed():
    matrix = np.array([[0.1, 0.9, 0], [0.2, 0.3, 0.5], [1, 0, 0]])
    visits, counts = draw(make_sampler(None, 3, matrix), 100_000), np.zeros((3, 3))
    np.add.at(counts, (visits[:-1], visits[1:]), 1)
    assert_allclose(counts / counts.sum(axis=1, keepdims=True), matrix, atol=0.01)


@given(st.integers(0, 99), st.integers(3, 40), st.integers(1, 50))
def test_orders_and_batching(seed, count, batch):
    samplers = {name: make_sampler(name, count) for name in ("iid", "cyclic", "reshuffle")}
    for sampler in [*samplers.values(), make_sampler("walk", count, "cycle")]:
        assert np.array_equal(draw(sampler, 200, seed, batch), draw(sampler, 200, seed))
    assert np.array_equal(draw(samplers["cyclic"], 200), np.arange(200) % count)
    epochs = draw(samplers["reshuffle"], 30 * count, seed).reshape(30, count)
    assert (np.sort(epochs) == np.arange(count)).all()
    assert (epochs != epochs[0]).any()


@pytest.mark.parametrize("label", INSTANCES)
def test_gradients_match_differences_and_average_the_components(label):
    problem, rng = instance(label), np.random.default_rng(1)
    x = map_point(lambda a: a + 0.1 * rng.random(a.shape), problem.start(rng))
    direction = map_point(lambda a: rng.normal(size=a.shape), x)
    slope = (
        problem.objective(x + 1e-5 * direction) - problem.objective(x - 1e-5 * direction)
    ) / 2e-5
    parts = [inner(problem.component_gradient(x, v), direction) for v in range(problem.components)]
    assert [inner(problem.gradient(x), direction), np.mean(parts)] == pytest.approx(
        [slope] * 2, rel=1e-5
    )


@pytest.mark.parametrize("label", ["logistic-sparse", "logistic-graph"])
def test_hessians_match_differences_and_respect_the_bounds(label):
    problem = instance(label)
    x = np.random.default_rng(0).normal(size=problem.data.shape[1])
    H = scipy.optimize.approx_fprime(x, problem.gradient)
    assert_allclose(problem.hessian(x), H, atol=1e-6)
    assert_allclose(problem.hessian_product(x, x), H @ x, atol=1e-6)
    assert_allclose(problem.hessian_diagonal(x), np.diag(H), atol=1e-6)
    assert np.linalg.norm(problem.hessian(0 * x), 2) <= problem.lipschitz(x)
    parts = [
        scipy.optimize.approx_fprime(0 * x, problem.component_gradient, 1e-7, v)
        for v in range(problem.components)
    ]
    assert max(np.linalg.norm(part, 2) for part in parts) == pytest.approx(
        problem.component_lipschitz, rel=1e-5
    )


def test_the_logistic_objective_and_its_labels():
    x = np.array([400.0, -2, 1])
    expected = np.logaddexp(0, -(2 * LABELS - 1) * (DATA @ x)).mean() + 0.05 * x @ x
    for labels in (LABELS, 2 * LABELS - 1, LABELS + 1, np.array(["no", "yes"])[LABELS]):
        problem = sb.problem("logistic", data=DATA, labels=labels, ridge=0.1)
        assert problem.objective(x) == pytest.approx(expected, rel=1e-14)


def test_the_dictionary_objective_is_that_of_exact_codes():
    problem = sb.problem("nmf-graph[nodes=3,images=1,sparsity=0]")
    W = problem.start(np.random.default_rng(0))
    squares = sum(scipy.optimize.nnls(W, row)[1] ** 2 for row in problem.data)
    assert problem.objective(W) == pytest.approx(squares / 2 / 3, rel=1e-10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"graph": nx.disjoint_union(nx.path_graph(4), nx.path_graph(4))},
            "disconnected, in 2 parts",
        ),
        ({"graph": nx.path_graph(8, nx.DiGraph)}, "disconnected"),
        ({"graph": scipy.sparse.eye_array(8)}, "disconnected"),
        ({"graph": np.full((8, 8), 0.1)}, "row 0 sums to 0.8"),
        ({"graph": np.full((8, 8), 0.25) - np.eye(8)}, "negative"),
        ({"graph": nx.path_graph(5)}, "5 nodes, but there are 8"),
        ({"graph": "cicle"}, "did you mean 'cycle'"),
        ({"graph": "cycle", "sampler": "iid"}, "follows no graph"),
        ({"sampler": "walk"}, "needs the option graph"),
        ({"sampler": "shuffle"}, "choose from"),
        ({"nodes": [0, 0, 2, 2, 3, 3, 3, 3]}, "node 1 is empty"),
        ({"nodes": [0, 0, 1, 1, 2, 2, 2, 2], "graph": nx.path_graph(4)}, "node 3 is empty"),
        ({"labels": np.zeros(8)}, "one class"),
        ({"labels": np.arange(8) % 3}, "3 classes"),
        ({"ridge": -1}, "ridge=-1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.problem("logistic", **{"data": DATA, "labels": LABELS, **options})


@given(
    st.integers(2, 40),
    st.integers(1, 40),
    st.sampled_from([1e-9, 1.0, 1e9]),
    st.sampled_from([np.asarray, scipy.sparse.csr_array]),
)
def test_the_lipschitz_constant_of_logistic_is_the_least_one(samples, features, scale, storage):
    data = scale * np.random.default_rng(samples).normal(size=(samples, features))
    problem = sb.problem("logistic", data=storage(data), labels=np.arange(samples) % 2, ridge=0)
    least = np.linalg.norm(data, 2) ** 2 / (4 * samples)
    assert least * (1 - 1e-12) <= problem.lipschitz(np.ones(features)) <= least * 1.0002
