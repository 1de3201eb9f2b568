import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepbench.results.tails import remaining_fall

STEPS = np.arange(1.0, 257)


@given(st.floats(0.1, 3), st.floats(-10, 10))
def test_what_is_left_of_a_power_law_is_never_underrated(power, floor):
    left = STEPS**-power
    estimate = remaining_fall(STEPS, floor + left, 0.0)
    assert estimate >= left[-1] * (1 - 1e-6)
    assert power > 1 or estimate == pytest.approx(left[-1], rel=1e-6)


@given(st.floats(0.9, 0.99999))
def test_nor_is_that_of_a_linear_rate(factor):
    assert remaining_fall(STEPS, factor**STEPS, 0.0) >= factor ** STEPS[-1]


def test_a_steady_fall_and_a_flat_run_that_is_not_stationary_have_no_end():
    assert remaining_fall(STEPS, -np.log(STEPS) - STEPS, 0.0) == math.inf
    assert remaining_fall(STEPS, np.ones_like(STEPS), 0.9) == math.inf


def test_a_stop_ends_the_fall_only_at_a_stationary_point():
    assert remaining_fall(STEPS, 1 / STEPS, 1e-9, stopped=True) < 1e-12
    assert remaining_fall(STEPS, 1 / STEPS, 1e-4, stopped=True) == pytest.approx(1 / STEPS[-1])
