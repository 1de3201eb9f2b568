import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepbench.kernels.projections import project_box_ball
from tests.strict_backend import StrictBackend


def draw(seed):
    rng = np.random.default_rng(seed)
    lower, upper = -rng.random(6), rng.random(6)
    centre = np.clip(rng.normal(size=6), lower, upper)
    return 2 * rng.normal(size=6), centre, 2 * rng.random(), lower, upper


def dykstra(point, centre, radius, lower, upper):
    for_box = for_ball = 0
    for _ in range(2000):
        boxed = np.clip(point + for_box, lower, upper)
        for_box += point - boxed
        move = boxed + for_ball - centre
        point = centre + move * radius / max(np.linalg.norm(move), radius)
        for_ball += boxed - point
    return point


@pytest.mark.parametrize("seed", range(8))
def test_it_is_the_limit_of_dykstras_method(seed):
    assert project_box_ball(np, *draw(seed)) == pytest.approx(dykstra(*draw(seed)), abs=1e-8)


@given(st.integers(0, 10**6), st.sampled_from([1e-30, 1.0, 1e30]))
def test_it_is_feasible_and_idempotent_in_any_units(seed, unit):
    point, centre, radius, lower, upper = (unit * part for part in draw(seed))
    nearest = project_box_ball(np, point, centre, radius, lower, upper)
    assert np.all((lower <= nearest) & (nearest <= upper))
    assert np.linalg.norm(nearest - centre) <= radius * (1 + 1e-12)
    again = project_box_ball(np, nearest, centre, radius, lower, upper)
    assert again / unit == pytest.approx(nearest / unit, abs=1e-12)


def test_edge_cases():
    point, centre = np.array([-9.0, 4.0]), np.array([0.0, 1.0])
    assert project_box_ball(np, point, centre, 0.0, 0.0).tolist() == [0, 1]
    assert project_box_ball(np, point, centre, np.inf, 0.0).tolist() == [0, 4]
    assert project_box_ball(np, point, centre, 90**0.5 / 3) == pytest.approx([-3, 2])
    strict = StrictBackend()
    nearest = project_box_ball(strict.xp, strict.asarray(point), strict.asarray(centre), 1.0, 0.0)
    assert strict.to_host(nearest) == pytest.approx([0, 2])
