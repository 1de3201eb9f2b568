from dataclasses import dataclass

import numpy as np
import pytest

import stepbench as sb
from stepbench.gate.adapters import adapter_for, cannot_be_a_solver


@dataclass(frozen=True)
class LeastSquares(sb.Problem):
    A: np.ndarray
    b: np.ndarray

    def start(self, rng):
        return np.zeros(2)

    def objective(self, x):
        return float(np.sum((self.A @ x - self.b) ** 2))


PROBLEM = LeastSquares(np.eye(2), np.ones(2))


@pytest.mark.parametrize(
    ("function", "is_foreign"),
    [
        (lambda A, b, x0=None, max_iter=100, tol=0.0: 0, True),
        (lambda A, b, x0, max_iter: 0, True),
        (lambda design, response, x0=None: 0, True),
        (lambda p, x, n, s: 0, False),
        (lambda p, x, rng=None: 0, False),
        (lambda *arguments: 0, False),
        (lambda problem: 0, False),
    ],
)
def test_a_librarys_function_is_told_without_calling_it(function, is_foreign):
    assert cannot_be_a_solver(function, PROBLEM) == is_foreign


def test_a_draft_uses_only_fields_that_the_problem_has():
    draft = adapter_for(lambda A, b, Y, x0=None, max_iter=9: 0, "theirs:lsq", PROBLEM)
    assert "A=problem.A,b=problem.b,Y=...,x0=start,max_iter=iterations," in "".join(draft.split())
