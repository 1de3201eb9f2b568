import pytest

import stepbench as sb
from stepbench.tracking import Case, TargetMissed

SMALL = "nmf-synthetic[samples=30,features=20,rank=3]"


@pytest.mark.parametrize("solver", ["mu", "sklearn-mu"])
def test_the_count_is_exact_between_checkpoints(solver):
    before, at = (sb.solve(SMALL, "mu", iterations=n).rows[-1]["objective"] for n in (36, 37))
    assert Case(SMALL, solver, target=(before + at) / 2).iterations == 37


def test_a_missed_target_raises():
    with pytest.raises(TargetMissed, match="after 5 iterations"):
        _ = Case(SMALL, "mu", target=0, budget=5).iterations
