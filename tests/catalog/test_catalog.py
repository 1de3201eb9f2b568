import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb
from stepbench.catalog import names as catalog
from stepbench.core.specs import format_spec, parse_spec

VALUES = st.one_of(
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.booleans(),
    st.tuples(st.integers(), st.integers()),
    st.from_regex(r"[a-z]+[ ,\[']?[a-z]\.csv", fullmatch=True),
)


@given(st.dictionaries(st.from_regex("[a-z_]+", fullmatch=True), VALUES, max_size=4))
def test_a_formatted_spec_reads_back(options):
    assert parse_spec(format_spec("some-name", options)) == ("some-name", [options])


def test_lists_make_a_grid():
    names = [
        solver.name for solver in catalog.solvers(["mu[rho=[0, 1e-8], floor=[1,2]]", "mu", "mu"])
    ]
    assert names == [
        "mu[floor=1,rho=0]",
        "mu[floor=2,rho=0]",
        "mu[floor=1,rho=1e-08]",
        "mu[floor=2,rho=1e-08]",
        "mu",
    ]


def test_keywords_labels_and_numpy_numbers():
    assert sb.solver("pgd", step=np.float64(0.1)).name == "pgd[step=0.1]"
    assert sb.solver("pgd[step=0.1]", label="PGD").name == "PGD"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("HALS", "did you mean 'hals'"),
        ("pgd[stp=1]", "did you mean 'step'"),
        ("hals[step=1]", "there are none"),
        ("pgd[step=-1]", "step=-1: expected float > 0"),
        ("pgd[step=fast]", "step='fast'"),
        ("pgd[step=1", "must end with"),
        ("pgd[step]", "option=value"),
        ("pgd[step=1,step=2]", "given twice"),
        ("pgd[step=[]]", "is empty"),
        ("pgd[step=[1,2]]", "grid of 2"),
        (f"mu[rho={list(range(200))},floor={list(range(200))}]", "the limit is"),
        (lambda x: x, r"\(problem, x, rng\)"),
        (3, "not int"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "",
)
def test_a_wrong_solver_is_refused(spec, message):
    with pytest.raises(sb.InputError, match=message):
        sb.solver(spec)


def test_two_solvers_cannot_share_a_name():
    with pytest.raises(sb.InputError, match="give one a label"):
        catalog.solvers([sb.solver("mu", label="x"), sb.solver("hals", label="x")])


def test_blocks_are_vectors():
    x = sb.Blocks([np.array([1.0, 2.0]), np.array([[4.0]])])
    y = (np.float64(2) * x - x / 2 + (x[0], x[1])) ** 2
    assert [block.tolist() for block in -y] == [[-6.25, -25.0], [[-100.0]]]


def test_a_numpy_number_is_written_as_a_number():
    assert (
        format_spec("mine", {"rank": np.int64(5), "step": np.float32(0.5)})
        == "mine[rank=5,step=0.5]"
    )
