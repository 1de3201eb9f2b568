"""Each criterion gets made-up evidence that should meet it, and evidence that should not."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest

from stepbench.claims import NAMES, get_claims
from stepbench.claims.claim import verdicts

CLAIMS = get_claims()
INF, NAN = math.inf, math.nan


def curvature(flatter=50, steeper=20):
    ratios = {"The flatter block": flatter, "The steeper block": steeper}
    rows = [("anywhere", block, ratio) for block, ratio in ratios.items()]
    return pd.DataFrame(rows, columns=["case", "block", "ratio"])


def step_sizes(pgd=5, block=8, adaptive=9, otherwise=0.06):
    working = {"pgd": pgd, "block-pgd": block, "adaptive-bcd": adaptive}
    rows = [
        (case, solver, seed, 1.3**at, 0.01 if at < working[solver] else otherwise)
        for case, solver, seed, at in product("ab", working, range(3), range(12))
    ]
    return pd.DataFrame(rows, columns=["case", "solver", "seed", "multiple", "error"])


def lpgd_rate(decay=lambda n: 0.5**n, apart=0.0, above=0.0):
    """One run of the two is always sound, and the case outside the claim never converges."""
    n = np.unique(np.geomspace(1, 2000, 67).round()) - 1
    runs = [(2, 0.5**n, 0, 0), (2, decay(n), apart, above), (450, 0.999**n, 1, 1)]
    return pd.concat(
        pd.DataFrame({"iteration": n, "share": share.clip(1e-12), "run": run}).assign(
            case=f"L/mu is {conditioning}", conditioning=conditioning, apart=far, above=worse
        )
        for run, (conditioning, share, far, worse) in enumerate(runs)
    )


def smf_timing(neural_first=(0.1, 1, 5), below=(10,), bcd_end=1e-2, others_fall=0.02):
    rows = []
    for xi, solver in product((0.1, 1, 5, 10), ("adaptive-bcd", "lpgd", "neural")):
        neural_fall = 0.01 if xi in neural_first else INF
        fall = neural_fall if solver == "neural" else others_fall
        end = bcd_end * (1 if solver != "lpgd" else 0.1 if xi in below else 0.6)
        rows += [("MNIST", xi, solver, 0, s, gap, fall, end) for s, gap in [(1e-3, 1), (0.1, end)]]
    columns = ["data", "xi", "solver", "dataset", "seconds", "gap", "fall", "end"]
    return pd.DataFrame(rows, columns=columns)


def smf_accuracy(smf=(0.95, 0.85), errors=(0.9, 0.8), nmf=0.7, scatter=0.01):
    baselines = {"sklearn-pca-logistic": 0.75, "sklearn-nmf-logistic": nmf, "sklearn-logistic": 1}
    rows = [(name, NAN, data, score, 1) for name, score in baselines.items() for data in range(4)]
    for (xi, score, error), data in product(zip((0.001, 1), smf, errors, strict=True), range(4)):
        rows.append(("adaptive-bcd", xi, data, score + scatter * (-1) ** data, error))
    return pd.DataFrame(rows, columns=["solver", "xi", "dataset", "accuracy", "relative_error"])


def smf_estimation(error=lambda n: n**-0.5):
    rows = [("adaptive-bcd", n, error(n)) for n in (200, 800, 3200, 12_800)]
    return pd.DataFrame(rows, columns=["solver", "samples", "error"])


def radius(dr=1e-8, bcd=1e-4, bmm=1e-4, mu=1e-2):
    errors = {"bcd-dr": dr, "bcd": bcd, "bmm": bmm, "mu": mu}
    return pd.DataFrame({"case": "any", "method": list(errors), "error": list(errors.values())})


def inexact_rgd(iterations=(1.0,), seconds=(0.5,)):
    rows = [("iteration", r) for r in iterations] + [("seconds", r) for r in seconds]
    return pd.DataFrame(rows, columns=["cost", "ratio"]).assign(case="any")


def rlqn(cheap=1, dear=1, by_rank=2, factors=(0.1, 0.1)):
    powers = {"a Hessian row costs O(p)": cheap, "a Hessian row costs O(p²)": dear}
    timed = [
        {"case": case, "size": size, "milliseconds": size**power}
        for case, power in (powers | {"k grows": by_rank}).items()
        for size in (10, 20, 40)
    ]
    cases = ["k (30) exceeds the Hessian's rank (20)", "k (10) is below the Hessian's rank (20)"]
    traces = [
        {"case": case, "run": case, "iteration": n, "seconds": n / 1e3, "share": factor**n}
        for case, factor in zip([*cases, "outside the claim"], [*factors, 0.99], strict=True)
        for n in range(150)
    ]
    return pd.DataFrame(timed + traces)


def complexity(psgd=(4, 4, 3), tables=2.0, fit="power", memory=(0, 1, 1)):
    rows = []
    for sampler, exponent in zip(("iid", "walk", "reshuffle"), psgd, strict=True):
        exponents = {"psgd": exponent, "sag": 9 if sampler == "reshuffle" else tables}
        for (solver, q), eps in product((exponents | {"miso": tables}).items(), (0.1, 0.01)):
            fitted = {"fit": fit, "exponent": q if fit == "power" else NAN}
            rows.append({"case": sampler, "solver": solver, "eps": eps, "cost": eps**-q} | fitted)
    for solver, power in zip(("psgd", "sag", "miso"), memory, strict=True):
        rows += [{"solver": solver, "nodes": M, "memory": 1e3 * M**power} for M in (200, 2000)]
    return pd.DataFrame(rows)


def rmiso(lonely=(1000, 4000), complete=(1000, 1200)):
    rows = [
        (graph, "any", solver, cost)
        for graph, costs in {"lonely": lonely, "complete": complete}.items()
        for solver, cost in zip(("rmiso", "mc-sag", "sag"), (*costs, 10), strict=True)
    ]
    return pd.DataFrame(rows, columns=["graph", "case", "solver", "cost"])


def made_up(name, **changes):
    return globals()[name.replace("-", "_")](**changes)


def judged(name, **changes):
    return verdicts(CLAIMS[name].judge(made_up(name, **changes)))


@pytest.mark.parametrize("name", NAMES)
def test_evidence_that_fits_the_claim_makes_it_hold_and_can_be_drawn(name):
    assert set(judged(name).values()) == {"holds"}
    assert all(ax.lines for ax in CLAIMS[name].draw(made_up(name)).axes[:2])


NO = "does not show"
CONSTANT, ADAPTIVE = "With one constant step", "With each block's own 1/L"
NEURAL, BELOW = "Neural falls fastest", "LPGD ends below BCD at xi = 10 alone"
BETTER, TRADE = "Classifies better", "The trade-off"
LONELY, COMPLETE = "Wins on the lonely graph", "Ties on the complete graph"


@pytest.mark.parametrize(
    ("name", "changes", "part", "expected"),
    [
        ("curvature", {"steeper": 9}, "The steeper block", NO),
        ("curvature", {"flatter": NAN}, "The flatter block", NO),
        ("step-sizes", {"block": 7}, CONSTANT, NO),
        ("step-sizes", {"adaptive": 0, "otherwise": INF}, ADAPTIVE, NO),
        ("step-sizes", {"pgd": 0, "block": 0}, CONSTANT, NO),
        ("lpgd-rate", {"decay": lambda n: (n + 1) ** -4}, "", NO),  # gets there, sublinearly
        ("lpgd-rate", {"decay": lambda n: 0.5**n + 1e-7}, "", NO),
        ("lpgd-rate", {"decay": lambda n: 1.0**n}, "", NO),
        ("lpgd-rate", {"apart": 1e-3}, "", NO),
        ("lpgd-rate", {"above": 1e-6}, "", NO),
        ("smf-timing", {"neural_first": (0.1, 1)}, NEURAL, NO),
        ("smf-timing", {"neural_first": (), "others_fall": INF}, NEURAL, NO),
        ("smf-timing", {"below": ()}, BELOW, NO),
        ("smf-timing", {"below": (5, 10)}, BELOW, NO),
        ("smf-timing", {"bcd_end": 1e-9}, BELOW, NO),
        ("smf-accuracy", {"smf": (0.95, 0.78)}, BETTER, "holds only when xi is 0.001"),
        ("smf-accuracy", {"nmf": 0.93}, BETTER, NO),
        ("smf-accuracy", {"smf": (0.82, 0.81), "scatter": 0.15}, BETTER, NO),
        ("smf-accuracy", {"errors": (0.8, 0.8)}, TRADE, NO),
        ("smf-accuracy", {"smf": (0.85, 0.95)}, TRADE, NO),
        ("smf-estimation", {"error": lambda n: n**-0.33}, "", NO),
        ("smf-estimation", {"error": lambda n: n**-0.5 + 0.03}, "", NO),
        ("smf-estimation", {"error": lambda n: INF if n == 200 else n**-0.5}, "", NO),
        ("radius", {"dr": 2e-5}, "", NO),
        ("radius", {"bmm": 1e-8}, "", NO),
        ("radius", {"mu": 1e-8}, "", NO),
        ("radius", dict.fromkeys(["dr", "bcd", "bmm", "mu"], INF), "", NO),
        ("inexact-rgd", {"iterations": (1.3,)}, "Costs no iterations", NO),
        ("inexact-rgd", {"iterations": (1, INF, INF)}, "Costs no iterations", NO),
        ("inexact-rgd", {"seconds": (0.9,)}, "Saves time", NO),
        ("rlqn", {"cheap": 2, "dear": 2}, "Linear in p", NO),
        ("rlqn", {"dear": 2}, "Linear in p", "holds only when a Hessian row costs O(p)"),
        ("rlqn", {"by_rank": 3}, "At most quadratic in k", NO),
        ("rlqn", {"factors": (0.8, 0.99)}, "Fast at low rank", NO),
        ("complexity", {"psgd": (5, 5, 4), "tables": 2.4}, "Iterations", NO),
        ("complexity", {"fit": "no fit"}, "Iterations", NO),
        ("complexity", {"memory": (1, 2, 2)}, "Memory", NO),
        ("rmiso", {"lonely": (1000, 1400)}, LONELY, NO),
        ("rmiso", {"lonely": (40_000, INF)}, LONELY, NO),
        ("rmiso", {"lonely": (INF, INF)}, LONELY, NO),
        ("rmiso", {"complete": (1000, 1600)}, COMPLETE, NO),
        ("rmiso", {"complete": (1600, 1000)}, COMPLETE, NO),
        ("rmiso", {"complete": (INF, INF)}, COMPLETE, NO),
    ],
)
def test_evidence_against_the_claim_fails_it(name, changes, part, expected):
    assert judged(name, **changes)[part] == expected


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("smf-estimation", {"error": lambda n: 1 / n}),
        ("rlqn", {"cheap": 0.5, "by_rank": 1}),
        ("complexity", {"psgd": (2, 2, 2), "tables": 1, "memory": (0, 0, 0)}),
        ("complexity", {"fit": "linear"}),
    ],
)
def test_a_faster_run_does_not_refute_an_upper_bound(name, changes):
    assert set(judged(name, **changes).values()) == {"holds"}
