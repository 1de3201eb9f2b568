import json
import math

import numpy as np
import pytest

import stepbench as sb
from benchmarks.scripts.defaults import compare
from stepbench.options import Count, Share
from stepbench.reports.reproduce import reproduction
from stepbench.study.tuning.scores import Curve, scores
from stepbench.study.tuning.tuner import Tuner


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
    for fact in ("edge of its grid", "Not tuned: pgd[step=0.3].", "not tuned: options fixed"):
        assert fact in results.table()
    assert "tune=True, trials=5" in reproduction(results.runs)[0]


def search(solvers, cost, budget=16):
    """Tune without running: a trial reaches the optimum after `cost(**settings)` iterations."""
    given = [sb.solver(it) for it in (solvers if isinstance(solvers, list) else [solvers])]
    tuner, tried = Tuner(sb.problem(Bowl(optimum=0.0)), "it", given, budget, range(7, 10)), []
    while trials := tuner.ask():
        for trial in trials:
            spent = cost(**trial.settings)
            curve = Curve(
                np.array([0, spent]), np.array([1.0, 0 if spent < math.inf else 2]), False
            )
            tuner.tell(trial, [curve] * 3)
            tried.append(trial.settings)
    winner, summary = tuner.choice()
    return winner.settings, json.loads(summary), tried


def distance(value, best):
    return 1 + abs(math.log(value / best))


@pytest.mark.parametrize("best", [1e-9, 3e-5, 0.02, 40, 1e5])
def test_the_search_moves_past_an_edge_that_wins(best):
    winner, summary, tried = search(mine, lambda step: distance(step, best))
    assert best / 2.5 < winner["step"] < best * 2.5
    assert len(tried) == len({it["step"] for it in tried}) == 16
    assert "at the edge of its grid" not in summary


def test_where_every_step_in_the_range_blows_up_the_search_leaves_it():
    winner, *_ = search(mine, lambda step: 1 / step if step < 1e-7 else math.inf)
    assert 1e-8 < winner["step"] < 1e-7
    winner, summary, _ = search(mine, lambda step: math.inf)
    assert (winner["step"], summary["doubt"]) == (0.01, "no trial lowered the objective")


def test_no_option_but_a_step_is_guessed():
    def guarded(problem, x, rng, *, safeguard=0.99, alpha=0.25, lr=0.1): ...

    _, summary, tried = search(guarded, lambda **settings: 1 / math.prod(settings.values()))
    assert {(it["safeguard"], it["alpha"]) for it in tried} == {(0.99, 0.25)}
    assert summary["not tuned"] == "safeguard and alpha"
    _, summary, tried = search(sb.solver(guarded, lr=1), lambda **_: 1)
    assert (tried, summary) == ([], {"not tuned": "no range for safeguard or alpha"})


def test_what_may_be_a_safeguard_or_a_factor_of_growth_keeps_its_side_of_one():
    *_, tried = search(lambda problem, x, rng, *, alpha=0.9: x, lambda alpha: 1 / alpha)
    assert 0.95 < max(it["alpha"] for it in tried) < 1
    *_, tried = search(lambda problem, x, rng, *, eta=2.0: x, lambda eta: eta)
    assert 1 < min(it["eta"] for it in tried) < 1.2


@pytest.mark.parametrize(
    ("kind", "given", "passed", "limit"),
    [
        (float, sb.Range(0.1, 0.5), 0.5, 1),
        (float, sb.Range(0.1, 0.5, limits=(0, 0.6)), 0.5, 0.6),
        (float, sb.Range(0.1, 0.5, limits=(0, math.inf)), 10, math.inf),
        (float, sb.Range(1, 100, lambda problem, start: 0.1, limits=(0, 2)), 1.5, 2),
        (Share, sb.Range(1, 100, lambda problem, start: 0.1), 0.8, 1),
        (Count, sb.Range(1, 50), 30, 51),
        (int, sb.Range(1, 50, limits=(0, 100)), 50, 100),
    ],
)
def test_the_search_stays_within_hard_limits(kind, given, passed, limit):
    @sb.declare(tune={"weight": given})
    def solver(problem, x, rng, *, weight: kind = None): ...

    *_, tried = search(solver, lambda weight: 1 / (weight or 1e-9))
    values = [it["weight"] for it in tried[1:]]
    assert passed < max(values) < limit
    assert {type(value) for value in values} == {int if kind in (Count, int) else float}


@pytest.mark.parametrize("seed", range(5))
def test_several_options_share_one_budget(seed):
    best_step, best_odds = 10 ** np.random.default_rng(seed).uniform([-3, 0], [-1, 2])
    ranges = {"step": sb.Range(1, 100, lambda problem, start: 1e-3), "beta": sb.Range(0.5, 0.99)}
    solver = sb.declare(tune=ranges)(lambda problem, x, rng, *, step=1, beta=0.1: x)

    def cost(step, beta):
        return distance(step, best_step) * distance(beta / (1 - beta), best_odds)

    winner, _, tried = search(solver, cost)
    assert len(tried) == 16
    assert cost(**winner) < 2
    assert {it["step"] for it in search(sb.solver(solver, step=0.5), cost)[2]} == {0.5}


def test_a_grid_goes_on_only_with_trials_to_spare():
    grid = [sb.solver(mine, step=step) for step in (0.001, 0.002, 0.004)]
    winner, summary, _ = search(grid, lambda step: distance(step, 1), budget=3)
    assert (winner["step"], summary["at the edge of its grid"]) == (0.004, "step")
    assert 0.4 < search(grid, lambda step: distance(step, 1), budget=10)[0]["step"] < 2.5


def winner_of(optimum, *trials):
    """Each trial has a list of objectives per seed, or one list for all three."""
    seeds = [trial if isinstance(trial, tuple) else (trial,) * 3 for trial in trials]
    curves = [[Curve(np.arange(len(v)), np.array(v, float), False) for v in own] for own in seeds]
    found = scores(curves, optimum, target=1e-3)
    return found.index(min(found))


@pytest.mark.parametrize("optimum", [0.0, None])
def test_the_winner_stays_at_the_target(optimum):
    steady, quick, climbing = [1, 0.1, 0.01, 1e-4, 1e-5], [1, 0, 0, 0, 0], [1, 0, 0, 0.1, 0.5]
    assert winner_of(optimum, steady, quick) == 1
    assert winner_of(optimum, climbing, steady) == 1
    assert winner_of(optimum, (quick, quick, climbing), steady) == 1
    assert winner_of(optimum, [1, 0, 0.1, 0.1, 0], steady) == 1
    assert winner_of(optimum, climbing, [1, 0.5, 0.2, 0.1, 0.05]) == 1


@pytest.mark.parametrize("optimum", [0.0, None])
def test_in_one_local_minimum_the_quicker_wins_and_else_the_lower(optimum):
    slow, quick = [1, 0.9, 0.6, 0.3 - 1e-12], [1, 0.31, 0.3, 0.3]
    assert winner_of(optimum, slow, quick) == 1
    assert winner_of(optimum, quick, [1, 0.9, 0.6, 0.2]) == 1


def test_without_an_optimum_the_choice_is_sound_alone_and_made_once(tmp_path, capsys):
    def damped(problem, x, rng, *, step=1e-4, safeguard=0.9):
        yield from mine(problem, x, rng, step=step)

    study = {"seeds": 1, "iterations": 8, "tune": True, "trials": 9, "settle": 0, "out": tmp_path}
    alone = sb.run(Bowl(), damped, **study).runs
    assert 0.4 < json.loads(alone.solver_options[0])["step"] < 1.6
    assert "leaves damped's safeguard at the default" in capsys.readouterr().err
    assert sb.run(Bowl(), [damped, "pgd"], **study).runs.tuned[0] == alone.tuned[0]
    assert len(sb.load(tmp_path / "tuning", superseded=True).runs) == 2 * 9 * 3


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"stpe": sb.Range(1, 2)}, "did you mean 'step'"),
        ({"step": sb.Range(0, 2)}, "0 < least < most"),
        ({"step": sb.Range(1, 2, limits=(0, 1))}, "passes its limits"),
        ({"step": sb.Range(1, 2, 3)}, "must be a function"),
        ({"step": 0.1}, "give stepbench.Range"),
    ],
)
def test_a_wrong_range_is_refused(ranges, message):
    with pytest.raises(sb.InputError, match=message):
        sb.declare(tune=ranges)(lambda problem, x, rng, *, step=1: x)


def test_a_wrong_budget_is_refused():
    with pytest.raises(sb.InputError, match="needs --tune"):
        sb.run("quartic", "pgd", trials=4)
    with pytest.raises(sb.InputError, match="3 points, more than trials=2"):
        sb.run("quartic", "pgd[step=[1,2,3]]", tune=True, trials=2)


def test_a_fixed_start_is_declared_in_the_caption():
    results = sb.run(
        ["rosenbrock", "quartic"], "pgd[step=[1e-3,1e-4]]", seeds=1, iterations=5, tune=True
    )
    said = ["on the reported start" in json.loads(tuned) for tuned in results.runs.tuned]
    assert said == [True, False]


def test_default_over_tuned_is_the_ratio_of_the_two_rates(tmp_path):
    problem = Bowl(optimum=0.0, target=1e-6)
    ((*_, ratio, is_bound, _),) = compare([problem], [mine], 100, tmp_path)
    step = float(json.loads(sb.load(tmp_path).runs.tuned.max())["step"])
    default, tuned = (math.ceil(math.log(1e-6) / math.log((1 - s) ** 2)) for s in (0.01, step))
    assert (ratio, is_bound) == (pytest.approx(default / tuned, rel=0.06), False)
