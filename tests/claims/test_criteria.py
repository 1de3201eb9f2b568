"""Each criterion gets made-up evidence that should meet it, and evidence that should not."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest

from stepbench.claims import NAMES, get_claims
from stepbench.claims.claim import verdicts
from stepbench.claims.radius import _POWELL, _TENSOR

CLAIMS = get_claims()
INF, NAN = math.inf, math.nan
RHOS = (1e-3, 1e-6, 1e-9, 1e-12)


STEPS = np.unique(np.geomspace(1, 2001, 67).round()) - 1


def curvature(joint=lambda c: 100 * c**2, met=100):
    rows = [(c, joint(c), met) for c in (1, 10, 100, 1000)]
    return pd.DataFrame(rows, columns=["scale", "joint", "met"])


def step_sizes(pgd=5, block=8, adaptive=9, otherwise=0.06):
    working = {"pgd": pgd, "block-pgd": block, "adaptive-bcd": adaptive}
    rows = [
        (case, solver, seed, 1.3**at, 0.01 if at < working[solver] else otherwise)
        for case, solver, seed, at in product("ab", working, range(3), range(12))
    ]
    return pd.DataFrame(rows, columns=["case", "solver", "seed", "multiple", "error"])


def smf_complexity(stalls_at=INF):
    """Gradient descent with the step 1/L on x^2 / 2, for L = 100."""
    n = np.arange(501)
    x = 0.99 ** np.minimum(n, stalls_at)
    columns = {"iteration": n, "objective": x**2 / 2, "stationarity": x, "curvature": 100}
    return pd.DataFrame(columns).assign(case="any", seed=0)


def lpgd_rate(decay=lambda n: 0.5**n, apart=0.0, above=0.0):
    """One run of the two is always sound, and the case outside the claim never converges."""
    n = STEPS
    runs = [(2, 0.5**n, 0, 0), (2, decay(n), apart, above), (450, 0.999**n, 1, 1)]
    return pd.concat(
        pd.DataFrame({"iteration": n, "share": share.clip(1e-12), "run": run}).assign(
            case=f"L/mu is {conditioning}", conditioning=conditioning, apart=far, above=worse
        )
        for run, (conditioning, share, far, worse) in enumerate(runs)
    )


def smf_timing():
    n, rates = np.arange(201), (0.999, 0.96, 0.9, 0.8)
    return pd.concat(
        pd.DataFrame({"iteration": n, "share": rate**n, "xi": xi, "run": xi})
        for xi, rate in zip((0.1, 1, 5, 10), rates, strict=True)
    )


def smf_accuracy(smf=((0.9, 0.91, 0.9, 0.91), (0.7,) * 4), nmf=0.7):
    baselines = {"sklearn-pca-logistic": 0.75, "sklearn-nmf-logistic": nmf, "sklearn-logistic": 1}
    rows = [(name, NAN, data, score) for name, score in baselines.items() for data in range(4)]
    for xi, scores in enumerate(smf, start=1):
        rows += [("adaptive-bcd", xi, data, score) for data, score in enumerate(scores)]
    return pd.DataFrame(rows, columns=["solver", "xi", "dataset", "accuracy"])


def smf_estimation(error=lambda n: n**-0.5):
    rows = [("adaptive-bcd", n, error(n)) for n in (200, 800, 3200, 12_800)]
    return pd.DataFrame(rows, columns=["method", "samples", "error"])


def radius(plain=lambda rho: 1 - math.log(rho), limited=lambda rho: 7, dr=1e-4, mu=1e-2):
    rows = [
        (instance, method, rho, count(rho))
        for instance, rho in product((_POWELL, _TENSOR), RHOS)
        for method, count in (("without a radius", plain), ("with the radius", limited))
    ]
    errors = {"BCD-DR": dr, "BMM-DR": dr, "BCD": 1e-3, "BMM": 1e-3, "MU": mu}
    rows += [("theirs", method, NAN, error) for method, error in errors.items()]
    rows.append(("flat", "BCD", NAN, 1e-8))
    return pd.DataFrame(rows, columns=["instance", "method", "rho", "value"])


def inexact_rgd(decay=lambda n: (n + 1) ** -0.6):
    """One run of each case is always sound, and constant errors always stall."""
    runs = [("fall", 0.9**STEPS), ("fall", decay(STEPS)), ("stay constant", 1.0**STEPS)]
    return pd.concat(
        pd.DataFrame({"iteration": STEPS, "share": share, "run": run}).assign(
            problem="any", errors=errors, direction=direction
        )
        for direction, (run, (errors, share)) in product("ab", enumerate(runs))
    )


def rlqn(by_size=1, by_rank=2, full=0, effective=1):
    powers = {"p grows": by_size, "k grows": by_rank}
    powers |= {"the full condition number grows": full, "the effective one grows": effective}
    rows = [(case, size, size**power) for case, power in powers.items() for size in (10, 20, 40)]
    return pd.DataFrame(rows, columns=["case", "size", "cost"])


def complexity(psgd=4.0, fit="power", tables=2.0, memory=(0, 1, 1)):
    """The rows that are not judged are always beyond every bound."""
    fits = {"`psgd` samples i.i.d. (bound 4)": psgd, "`sag` reshuffles, on `tail-bowl`": 9}
    rows = [
        {"case": c, "fit": fit, "exponent": q if fit == "power" else NAN} for c, q in fits.items()
    ]
    for solver, case, n in product(("sag", "miso"), ("samples i.i.d.", "reshuffles"), STEPS):
        q = 9 if (solver, case) == ("sag", "reshuffles") else tables
        rows.append({"solver": solver, "case": case, "iteration": n, "share": (n + 1) ** (-1 / q)})
    for solver, power in zip(("psgd", "sag", "miso"), memory, strict=True):
        rows += [{"solver": solver, "nodes": M, "memory": 1e3 * M**power} for M in (200, 2000)]
    return pd.DataFrame(rows)


def rmiso(lonely=(300, 500)):
    rows = [
        (graph, "any", method, cost)
        for graph, costs in {"lonely": lonely, "complete": (900, 100)}.items()
        for method, cost in zip(("RMISO", "MC-SAG"), costs, strict=True)
    ]
    return pd.DataFrame(rows, columns=["graph", "case", "method", "cost"])


def made_up(name, **changes):
    return globals()[name.replace("-", "_")](**changes)


def judged(name, **changes):
    return verdicts(CLAIMS[name].judge(made_up(name, **changes)))


@pytest.mark.parametrize("name", NAMES)
def test_evidence_that_fits_the_claim_makes_it_hold_and_can_be_drawn(name):
    assert set(judged(name).values()) == (set() if name == "smf-timing" else {"holds"})
    assert all(ax.lines for ax in CLAIMS[name].draw(made_up(name)).axes[:2])


NO = "does not show"
UNBOUNDED, FAR = (
    "The joint L is unbounded",
    "The blocks' constants are far below the supremum, on our reading",
)
OWN_STEPS = "Adaptive block steps work over a wider range, in our NMF test"
READING = "in our Powell example with rho as a proximal weight"
LEVELS = f"With a radius, it levels off in rho, {READING}"
GROWS = f"Without a radius, the cost grows at most like 1/rho, {READING}"
BETTER, RATE = (
    "Better for the labels than factoring first, "
    "on semi-synthetic MNIST centred by us, with xi tuned",
    "The rate, on a model of ours",
)
HELPS = "The radius helps in the authors' CP experiment, at fixed iterations"
LONELY = "Ahead of MC-SAG on the lonely graph, on our simulated data"
LINEAR = "The linear rate, with our scaling, ridge and step"
ONLY_PCA = "holds when the rival is PCA, and does not show when the rival is NMF"
# Each data set has one xi that suits it alone, so choosing on the data set itself would pass.
LUCKY = 0.7 + 0.25 * np.eye(4)


@pytest.mark.parametrize(
    ("name", "changes", "part", "expected"),
    [
        ("curvature", {"joint": lambda c: 1e4 * min(c, 50)}, UNBOUNDED, NO),
        ("curvature", {"met": 2e7}, FAR, NO),
        ("curvature", {"met": NAN}, FAR, NO),
        ("step-sizes", {"adaptive": 5}, OWN_STEPS, NO),
        ("step-sizes", {"adaptive": 0, "otherwise": INF}, OWN_STEPS, NO),
        ("smf-complexity", {"stalls_at": 60}, "The bound, with our constant", NO),
        ("smf-complexity", {"stalls_at": 0}, "The bound, with our constant", NO),
        ("lpgd-rate", {"decay": lambda n: (n + 1) ** -4}, LINEAR, NO),  # gets there, sublinearly
        ("lpgd-rate", {"decay": lambda n: 0.5**n + 1e-7}, LINEAR, NO),
        ("lpgd-rate", {"decay": lambda n: 1.0**n}, LINEAR, NO),
        ("lpgd-rate", {"apart": 1e-3}, LINEAR, NO),
        ("lpgd-rate", {"above": 1e-6}, LINEAR, NO),
        ("smf-accuracy", {"nmf": 0.93}, BETTER, ONLY_PCA),
        ("smf-accuracy", {"smf": [(1, 0.6, 1, 0.6)]}, BETTER, NO),
        ("smf-accuracy", {"smf": LUCKY}, BETTER, NO),
        ("smf-estimation", {"error": lambda n: n**-0.33}, RATE, NO),
        ("smf-estimation", {"error": lambda n: n**-0.5 + 0.03}, RATE, NO),
        ("smf-estimation", {"error": lambda n: INF if n == 200 else n**-0.5}, RATE, NO),
        ("radius", {"limited": lambda rho: -math.log(rho)}, LEVELS, NO),
        ("radius", {"limited": lambda rho: INF}, LEVELS, NO),
        ("radius", {"plain": lambda rho: rho**-1.5}, GROWS, NO),
        ("radius", {"dr": 0.1}, HELPS, NO),
        (
            "inexact-rgd",
            {"decay": lambda n: (n + 1) ** -0.4},
            "The bound, on our problems and errors",
            NO,
        ),
        (
            "inexact-rgd",
            {"decay": lambda n: 0.5**n + 1e-3},
            "The bound, on our problems and errors",
            NO,
        ),
        ("rlqn", {"by_size": 2, "by_rank": 3}, "The cost, in our code", NO),
        ("rlqn", {"full": 1, "effective": 0}, "The local rate, on our reading", NO),
        ("complexity", {"psgd": 4.5}, "PSGD, on our problem and steps", NO),
        ("complexity", {"fit": "no fit"}, "PSGD, on our problem and steps", NO),
        ("complexity", {"tables": 2.5}, "SAG and MISO, on our problem and steps", NO),
        ("complexity", {"memory": (1, 2, 2)}, "Memory, in our code, as M grows", NO),
        ("rmiso", {"lonely": (500, 300)}, LONELY, NO),
        ("rmiso", {"lonely": (INF, INF)}, LONELY, NO),
    ],
)
def test_evidence_against_the_claim_fails_it(name, changes, part, expected):
    assert judged(name, **changes)[part] == expected


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("smf-estimation", {"error": lambda n: 1 / n}),
        ("rlqn", {"by_size": 0.5, "by_rank": 1}),
        ("complexity", {"psgd": 2, "tables": 1, "memory": (0, 0, 0)}),
        ("complexity", {"fit": "linear"}),
        ("radius", {"plain": lambda rho: 5}),
        ("inexact-rgd", {"decay": lambda n: 0.5**n}),
        # A linear rate that follows a far faster first phase.
        ("lpgd-rate", {"decay": lambda n: 0.1**n + 1e-6 * 0.98**n}),
        ("step-sizes", {"block": 0}),
    ],
)
def test_what_the_claim_allows_does_not_count_against_it(name, changes):
    assert set(judged(name, **changes).values()) == {"holds"}
