from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure
from scipy.special import stdtrit

from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import final
from stepbench.reports.figures.style import style

_SPEC = "smf-mnist[folds=5,threshold=0.5,start=svd,{}]"
_XIS = (0.001, 0.01, 0.1, 1)
_DATASETS, _ITERATIONS = 10, 500
_GAIN = 0.05
_FACTORING_FIRST = ("sklearn-pca-logistic", "sklearn-nmf-logistic")


def measure(lab: Lab) -> pd.DataFrame:
    cases = {str(xi): _SPEC.format(f"xi={xi}") for xi in _XIS}
    smf = lab.run("smf", cases, ["adaptive-bcd"], datasets=_DATASETS, iterations=_ITERATIONS)
    # The baselines ignore xi. NMF needs the data as it is, and PCA centres it for itself.
    uncentred = {"nan": _SPEC.format("scale=none")}
    baselines = lab.run(
        "baselines", uncentred, [*_FACTORING_FIRST, "sklearn-logistic"], datasets=_DATASETS
    )
    runs = lab.by_case(pd.concat([smf.runs, baselines.runs], ignore_index=True))
    runs = runs.assign(xi=runs.case.astype(float), accuracy=final(runs, "accuracy", worst=0))
    return runs[["solver", "xi", "dataset", "accuracy", "relative_error"]]


def _margin(differences: pd.Series) -> float:
    """Half the width of the 95% t interval of the mean."""
    return float(stdtrit(len(differences) - 1, 0.975) * differences.sem())


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    smf = evidence[evidence.solver == "adaptive-bcd"].pivot(index="dataset", columns="xi")
    others = evidence[evidence.xi.isna()].pivot(index="dataset", columns="solver").accuracy
    rival = others[others[list(_FACTORING_FIRST)].mean().idxmax()]
    for xi, accuracy in smf.accuracy.items():
        gain = accuracy - rival
        measured = f"{accuracy.mean():.2f} ({gain.mean():+.2f} ± {_margin(gain):.2f})"
        passed = gain.mean() >= _GAIN and gain.mean() > _margin(gain)
        yield Check(f"xi is {xi:g}", measured, passed, "Classifies better")
    for solver, accuracy in others.items():
        yield Check(f"`{solver}`", f"{accuracy.mean():.2f}", None, "Classifies better")
    gain, loss = (
        table[min(table.columns)] - table[max(table.columns)]
        for table in (smf.accuracy, smf.relative_error)
    )
    yield Check(
        "xi falls from 1 to 0.001",
        f"accuracy {gain.mean():+.2f}, relative error {loss.mean():+.3f}",
        all(change.mean() > _margin(change) for change in (gain, loss)),
        "The trade-off",
    )


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2)
    smf = evidence[evidence.xi.notna()]
    curves(left, smf, "xi", "accuracy", "solver", log="x")
    others = evidence[evidence.xi.isna()].groupby("solver").accuracy.median()
    for slot, (solver, accuracy) in enumerate(others.items(), start=1):
        left.axhline(accuracy, label=solver, **style(slot) | {"marker": "", "markevery": None})
    left.set(xlabel="xi", ylabel="held-out accuracy")
    means = smf.groupby("xi")[["relative_error", "accuracy"]].mean()
    right.plot(means.relative_error, means.accuracy, **style(0) | {"markevery": None})
    for at, (xi, spot) in enumerate(means.iterrows()):
        offset, side = ((4, -10), "left") if at % 2 else ((-4, 5), "right")
        right.annotate(f"xi = {xi:g}", tuple(spot), offset, textcoords="offset points", ha=side)
    right.margins(0.3, 0.2)
    right.set(xlabel="mean relative error of the reconstruction", ylabel="mean held-out accuracy")
    legend_below(figure, left)
    return figure


CLAIM = Claim(
    statement="""SMF classifies better than factoring first, and xi trades accuracy against
    reconstruction.""",
    source=f"{sources.SMF_TALK}; {sources.LANDSCAPE}",
    study=f"""{_DATASETS} draws of the semi-synthetic `smf-mnist` at rank 2, each with 400 images to
    train on and 100 held out. `adaptive-bcd` runs {_ITERATIONS} iterations from the SVD on centred
    data. The baselines are logistic regression after PCA, after NMF and, for scale, on all pixels.
    No solver is tuned, and every xi that was tried is shown. The table gives mean held-out
    accuracy, and the paired gain over the better of PCA and NMF with its 95% interval.""",
    criterion=f"""The mean gain is {_GAIN} or more, and its interval excludes zero. For the
    trade-off, both accuracy and reconstruction error are higher at the least xi than at the
    greatest, with intervals that exclude zero.""",
    remark="""The labels of this instance follow a direction that the leading components miss, by
    design. The study does not cover uncentred data.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
