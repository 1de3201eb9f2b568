import numpy as np
import pytest

import stepbench as sb
from tests.problems.smf_formulas import Dense


def dynamic(k):
    return (k - 1) / (k + 2)


@pytest.mark.parametrize(
    ("options", "constants"),
    [
        ("", lambda k: (dynamic(k), dynamic(k), 1)),
        ("[alpha=0.3,scale=0.8]", lambda k: (0.3, 0.3, 1.25)),
        ("[beta=0.1]", lambda k: (dynamic(k), 0.1, 1)),
        ("[constants=theory]", lambda k: (0.4, 0.4, 1.5)),
        ("[constants=theory,alpha=0.8,beta=0.5]", lambda k: (0.8, 0.5, 5)),
    ],
)
def test_ipalm_follows_its_formula(small, options, constants):
    start = small.start(np.random.default_rng(0))
    now, before, data = [start[0], start[1].T], [start[0], start[1].T], [small.data, small.data.T]
    for k in range(1, 11):
        alpha, beta, tau_per_L = constants(k)
        for i in range(2):
            other, move = now[1 - i], now[i] - before[i]
            y, z = now[i] + alpha * move, now[i] + beta * move
            gradient = (z @ other.T - data[i]) @ other
            tau = tau_per_L * np.linalg.norm(other, 2) ** 2
            before[i], now[i] = now[i], np.maximum(y - gradient / tau, 0)
    W, H = sb.solve(small, f"ipalm{options}", start=start, iterations=10).point
    assert np.allclose(W, now[0], rtol=0, atol=1e-10)
    assert np.allclose(H, now[1].T, rtol=0, atol=1e-10)


def test_without_inertia_it_is_adaptive_bcd_and_with_it_ends_at_the_same_value():
    problem = Dense(max_norm={"W": 1.0}, nonnegative="H", rank=1).problem()
    plain, still, inertial = (
        sb.solve(problem, spec, iterations=300).trace.objective.to_numpy()
        for spec in ("adaptive-bcd", "ipalm[alpha=0]", "ipalm")
    )
    assert still == pytest.approx(plain, rel=1e-12)
    assert inertial[-1] == pytest.approx(plain[-1], rel=1e-8)


def test_an_inertia_of_one_is_refused():
    with pytest.raises(sb.InputError, match="alpha"):
        sb.solver("ipalm[alpha=1]")
