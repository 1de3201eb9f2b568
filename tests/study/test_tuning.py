import json

import pytest

import stepbench as sb
from stepbench.study.tuning import _trials


class Bowl(sb.Problem):
    """A step s shrinks x by 1 - s, so the best step is the nearest to 1."""

    def start(self, rng):
        return 1 + rng.random(3)

    def objective(self, x):
        return x @ x / 2

    def gradient(self, x):
        return x

    def project(self, x):
        return x

    def lipschitz(self, x):
        return 8.0


def mine(problem, x, rng, *, step=0.01):
    while True:
        x = x - step * problem.gradient(x)
        yield x


def test_tuning_is_equal_held_out_and_shown(tmp_path):
    grids = [
        "pgd[step=[0.1,0.5,0.9,1.5,3],label=wide]",
        "pgd[step=[0.01,0.02,0.05,0.1,0.2],label=narrow]",
    ]
    results = sb.run(
        Bowl(optimum=0.0),
        [*grids, "pgd", mine, "pgd[step=0.3]"],
        seeds=2,
        iterations=30,
        tune=True,
        out=tmp_path,
    )
    runs = results.runs.drop_duplicates("solver").set_index("solver")
    assert list(runs.index) == ["wide", "narrow", "pgd", "mine", "pgd[step=0.3]"]
    assert json.loads(runs.tuned["wide"]) == {"step": "0.9", "trials": "5"}
    assert json.loads(runs.tuned["narrow"])["at the edge of its grid"] == "step"
    assert "not tuned" in runs.tuned["pgd[step=0.3]"]
    trials = sb.load(tmp_path / "tuning").runs
    assert not set(trials.seed) & set(results.runs.seed)
    assert list(trials.groupby(trials.solver.str.partition("[")[0]).size()) == [15] * 4
    for name in ("pgd", "mine"):
        tried = [
            json.loads(o).get("step", 0)
            for o in trials.solver_options[trials.solver.str.startswith(name)]
        ]
        assert json.loads(runs.solver_options[name])["step"] == min(tried, key=lambda s: abs(s - 1))
    assert "edge of its grid" in results.table()


def test_a_range_must_name_an_option():
    with pytest.raises(sb.InputError, match="did you mean 'step'"):
        sb.declare(tune={"stpe": sb.Range(1, 2)})(lambda problem, x, rng, *, step=1: x)


def test_declared_ranges_are_searched_together(small):
    ranges = {"step": sb.Range(1, 100, unit=lambda problem, start: 1e-3), "damp": sb.Range(0.1, 1)}
    solver = sb.solver(sb.declare(tune=ranges)(lambda problem, x, rng, *, step=1, damp=1: x))
    default, *others = _trials(small, [solver], 9)
    assert default.options == {}
    for option, (least, most) in {"step": (1e-3, 0.1), "damp": (0.1, 1)}.items():
        tried = {other.options[option] for other in others}
        assert len(tried) == 8
        assert least < min(tried) < max(tried) < most
    fixed = _trials(small, [sb.solver(solver, step=0.5)], 9)
    assert {other.options["step"] for other in fixed} == {0.5}


def test_a_fixed_start_is_declared_in_the_caption():
    results = sb.run(
        ["rosenbrock", "quartic"], "pgd[step=[1e-3,1e-4]]", seeds=1, iterations=5, tune=True
    )
    said = ["on the reported start" in json.loads(tuned) for tuned in results.runs.tuned]
    assert said == [True, False]
