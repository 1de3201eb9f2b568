import pytest

import stepbench as sb
from stepbench.catalog.suites import get_suite
from stepbench.catalog.trials import prepare
from stepbench.core.specs import parse_spec
from stepbench.measure.budget import Budget
from stepbench.measure.driver import drive
from stepbench.problems.smooth.s2mpj import PUBLISHED_OPTIMA


@pytest.mark.parametrize(("name", "optimum"), PUBLISHED_OPTIMA.items())
def test_a_solver_of_ours_reaches_the_published_optimum(name, optimum):
    problem = sb.problem("s2mpj", name=name)
    solver = "pgd-momentum" if problem.constrained else "levenberg-marquardt"
    if name == "HATFLDB":  # its square roots are undefined outside the box, where momentum looks
        solver = "pgd-adaptive"
    run = drive(prepare(problem, solver), Budget(20_000, tolerance=1e-11))
    assert run.rows[-1]["infeasibility"] == 0
    assert run.rows[-1]["objective"] == pytest.approx(optimum, rel=1e-6, abs=1e-10 * (not optimum))


def test_general_constraints_are_refused_by_name():
    with pytest.raises(sb.InputError, match="HS6 has general constraints"):
        sb.problem("s2mpj[name=HS6]")


@pytest.mark.parametrize("name", ["ROSENBROK", "rosenbr"])
def test_an_unknown_name_is_refused_with_the_nearest(name):
    with pytest.raises(sb.InputError, match=f"'{name}'; did you mean 'ROSENBR'"):
        sb.problem("s2mpj", name=name)


def test_a_start_outside_the_box_is_reported():
    assert "projected" in sb.solve("s2mpj[name=HS45]", "pgd", iterations=1).message


def test_the_suite_holds_every_published_optimum():
    names = {p["name"] for spec in get_suite("s2mpj").problems for p in parse_spec(spec)[1]}
    assert len(names) >= 50
    assert set(PUBLISHED_OPTIMA) <= names
