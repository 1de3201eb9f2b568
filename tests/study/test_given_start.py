import numpy as np
import pytest

import stepbench as sb
from stepbench.catalog.trials import prepare


def test_a_study_starts_where_it_is_told_and_keeps_other_starts_apart(small, tmp_path, capsys):
    W, H = small.start(np.random.default_rng(7))

    def study(start, solver="hals"):
        results = sb.run(small, solver, start=start, seeds=1, iterations=3, settle=0, out=tmp_path)
        return results.runs.iloc[0], "Reused" in capsys.readouterr().err

    given, _ = study((W, -H))
    alone = sb.solve(small, "hals", start=(W, -H), iterations=3)
    assert (given.objective, given.message) == (alone.rows[-1]["objective"], alone.message)
    assert "projected" in given.message
    assert study([np.asfortranarray(W), (-H).tolist()])[1]
    assert not study((W, H))[1]
    assert not study(None)[1]
    stored = sb.load(tmp_path)
    assert stored.runs.solver.nunique() == 3
    assert "from the default start" in str(stored.table())


def test_a_start_that_does_not_fit_is_refused_before_any_run(small):
    with pytest.raises(sb.InputError, match=r"wrong start for small: expected a tuple of 2"):
        sb.run(["rosenbrock[size=2]", small], "pgd", start=[0.5, 0.5])


def test_a_given_start_replaces_only_what_a_problem_says_of_its_own():
    walk = sb.problem("logistic-graph[graph=lonely,nodes=4,rows=1,features=2]")
    assert "unevenly" in prepare(walk, "psgd", start=np.ones(2)).problem.note
    outside = sb.problem(
        "function", objective=np.sum, gradient=np.ones_like, start=[2.0], bounds=[(0, 1)]
    )
    assert "projected" in outside.note
    assert prepare(outside, "pgd", start=np.array([0.5])).problem.note == ""
