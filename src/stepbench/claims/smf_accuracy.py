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

_SPEC = "smf-mnist[rank=2,ridge=0,folds=5,threshold=0.5,start=svd,{}]"
_XIS = (0.001, 0.01, 0.1, 1)
_DATASETS, _ITERATIONS = 10, 500
_FACTORING_FIRST = {"sklearn-pca-logistic": "PCA", "sklearn-nmf-logistic": "NMF"}
_ON_ALL = "sklearn-logistic"


def measure(lab: Lab) -> pd.DataFrame:
    cases = {str(xi): _SPEC.format(f"xi={xi},scale=centre") for xi in _XIS}
    smf = lab.run(
        "smf", cases, ["adaptive-bcd[scale=1]"], datasets=_DATASETS, iterations=_ITERATIONS
    )
    # The baselines ignore xi. NMF needs the data as it is, and PCA centres it for itself.
    uncentred = {"nan": _SPEC.format("scale=none")}
    baselines = lab.run(
        "baselines",
        uncentred,
        [f"{name}[C=1]" for name in (*_FACTORING_FIRST, _ON_ALL)],
        datasets=_DATASETS,
    )
    runs = lab.by_case(pd.concat([smf.runs, baselines.runs], ignore_index=True))
    runs = runs.assign(xi=runs.case.astype(float), accuracy=final(runs, "accuracy", worst=0))
    return runs.assign(solver=runs.method)[["solver", "xi", "dataset", "accuracy"]]


def _margin(differences: pd.Series) -> float:
    """Half the width of the 95% t interval of the mean."""
    return float(stdtrit(len(differences) - 1, 0.975) * differences.sem())


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    smf = evidence[evidence.xi.notna()].pivot(index="dataset", columns="xi", values="accuracy")
    others = evidence[evidence.xi.isna()].pivot(index="dataset", columns="solver").accuracy
    # No data set has a say in its own xi.
    tuned = pd.Series({at: smf.loc[at, smf.drop(at).mean().idxmax()] for at in smf.index})
    for solver, name in _FACTORING_FIRST.items():
        gain = tuned - others[solver]
        measured = f"{tuned.mean():.2f} against {others[solver].mean():.2f}"
        measured += f" ({gain.mean():+.2f} ± {_margin(gain):.2f})"
        part = (
            "Better for the labels than factoring first, "
            "on semi-synthetic MNIST centred by us, with xi tuned"
        )
        yield Check(f"the rival is {name}", measured, gain.mean() > _margin(gain), part)
    for xi, accuracy in smf.mean().items():
        yield Check(f"SMF at xi = {xi:g}", f"{accuracy:.2f}", None)
    yield Check("Logistic regression on all pixels", f"{others[_ON_ALL].mean():.2f}", None)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, height=3.6)
    curves(ax, evidence[evidence.xi.notna()], "xi", "accuracy", "solver", log="x")
    others = evidence[evidence.xi.isna()].groupby("solver").accuracy.median()
    for slot, (solver, accuracy) in enumerate(others.items(), start=1):
        ax.axhline(accuracy, label=solver, **style(slot) | {"marker": "", "markevery": None})
    ax.set(xlabel="xi", ylabel="held-out accuracy")
    legend_below(figure, ax, columns=2)
    return figure


CLAIM = Claim(
    statement="""The directions of most variance may be the wrong ones for the labels, and SMF finds
    a low-rank representation that takes them into account. On cancer data it finds known
    cancer genes.""",
    source=f"{sources.SMF_TALK}, slides 5 to 11; {sources.LPGD}.",
    study=f"""{_DATASETS} draws of the authors' semi-synthetic MNIST at rank 2, each with 400 images
    to train on and 100 held out, as in {sources.SMF_CODE}. By design, its labels follow a direction
    that the leading components miss. `adaptive-bcd` runs {_ITERATIONS} iterations from the SVD, on
    data that we centre. The slides call xi a tuning parameter, so each draw takes the xi that is
    best on the other draws. The rivals are logistic regression after PCA and after NMF, with
    scikit-learn's default ridge, as the authors fit it. The table
    gives mean held-out accuracies, and the paired gain with its 95% interval.""",
    criterion="The interval of the gain is above zero.",
    untested={
        "The results on cancer": "the two microarray data sets do not come with this package."
    },
    measure=measure,
    judge=judge,
    draw=draw,
)
