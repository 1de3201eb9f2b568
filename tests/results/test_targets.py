import pytest

import stepbench as sb
from stepbench.results.targets import Target


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (0.01, ("gap", 0.01, False)),
        ("1e-3", ("gap", 0.001, False)),
        ("objective = -5", ("objective", -5, False)),
        ("accuracy=0.9", ("accuracy", 0.9, True)),
        ("overlap>=0.99", ("overlap", 0.99, True)),
    ],
)
def test_a_target_reads_back_as_it_prints(given, meant):
    assert Target.parse(given) == Target.parse(str(Target.parse(given))) == meant


@pytest.mark.parametrize("given", [-1, "nan", "objective=", "gap>=0.1", "low", ""])
def test_a_wrong_target_is_refused(given):
    with pytest.raises(sb.InputError, match="wrong target"):
        Target.parse(given)
