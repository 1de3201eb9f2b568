"""Which solver runs on which problem. Without this list, a slip would pass as a skip."""

import math

import pytest

import stepbench as sb
from stepbench.catalog import names as catalog
from tests.instances import LABELS, instance, labels_for

NMF = {"nmf-flat", "nmf-sparse", "nmf-synthetic", "nmf-mnist"}
CP = {"cp-order-4", "cp-synthetic"}
SMF = {"smf-plain", "smf-synthetic", "smf-mnist", "smf-cancer", "smf-simulated-text"}
EIGENSPACES = {"eigenspace-sparse", "eigenspace-synthetic"}
MANIFOLDS = EIGENSPACES | {"completion", "precision", "nearest-psd", "nearest-isospectral"}
MANIFOLDS |= {"orthogonal-mnist"}
RIDGE = {"logistic", "logistic-sparse", "logistic-mnist"}
DICTIONARIES = {"nmf-graph", "cp-stream"}
SUMS = (
    RIDGE | DICTIONARIES | {"logistic-graph", "tail", "tail-bowl", "mlp-mnist", "orthogonal-mnist"}
)
LANDSCAPES = {"function", "least-squares", "rosenbrock", "quartic", "plateau", "saddle"}
CURVED = RIDGE | LANDSCAPES | {"logistic-graph"}
VARIANTS = {"nmf-gaps", "cp-signed", "cp-counts"}
BLOCKS = NMF | CP | SMF
LASSO, NMF_L1, CP_L1 = {"logistic-l1"}, {"nmf-penalized"}, {"cp-signed-l1"}
SMOOTH = {*LABELS} - LASSO - NMF_L1 - CP_L1

RUNS_ON = {
    "auto": {*LABELS},
    "pgd pgd-backtracking pgd-momentum pgd-adaptive": {*LABELS}
    - {"precision", "nearest-isospectral"},
    "frank-wolfe": {"box-quadratic", "ball-quadratic", "simplex-quadratic"},
    "block-pgd adaptive-bcd ipalm bcd bmm bcd-dr bmm-dr": BLOCKS
    | {"nmf-gaps", "cp-signed"}
    | NMF_L1
    | CP_L1,
    "hals hals-extrapolated": NMF_L1 | NMF | CP | {"nmf-gaps"},
    "mu": NMF_L1 | NMF | CP | {"nmf-gaps", "cp-counts"},
    "mu-warm pyttb-apr": {"cp-counts"},
    "als als-extrapolated tensorly-als pyttb-als": {"cp-signed"},
    "sklearn-cd sklearn-mu": NMF | NMF_L1,
    "tensorly-hals": CP,
    "tensorly-mu": NMF - {"nmf-sparse"} | CP | {"nmf-gaps"},
    "rgd inexact-rgd rgd-bb": MANIFOLDS,
    "lanczos": EIGENSPACES,
    "als-relaxed": {"completion"},
    "pymanopt-sd pymanopt-cg": MANIFOLDS - {"nearest-isospectral", "orthogonal-mnist"},
    "pymanopt-tr": EIGENSPACES | {"completion"},
    "sag mc-sag": SUMS,
    "psgd miso rmiso srmm saga svrg": SUMS | LASSO,
    "heavy-ball": SMOOTH - {"precision", "nearest-isospectral"},
    "adam adagrad": SMOOTH - MANIFOLDS,
    "miso-mu miso-mu-extrapolated sklearn-sag": RIDGE,
    "sklearn-saga prox-newton": RIDGE | LASSO,
    "liblinear skglm": LASSO,
    "online-cp": DICTIONARIES,
    "newton levenberg-marquardt trust-region rlqn newton-cg-rpcholesky": CURVED
    | BLOCKS
    | {"s2mpj"},
    "scipy-newton-cg scipy-trust-ncg scipy-trust-krylov scipy-trust-exact": CURVED | {"cp-signed"},
    "scipy-lbfgs": CURVED | BLOCKS | VARIANTS | {"s2mpj", "box-quadratic", "mlp-mnist"},
    "scipy-linear-cg": {"least-squares"},
    "lpgd lpgd-bb lpgd-warm sklearn-pca-logistic": SMF - {"smf-simulated-text"},
    "neural": SMF - {"smf-synthetic"},
    "sklearn-logistic sklearn-nmf-logistic": SMF,
}
EXPECTED = {name: labels for names, labels in RUNS_ON.items() for name in names.split()}
#: These work on the data itself.
UNCOUNTED = ("sklearn-", "tensorly-", "pyttb-", "lpgd", "neural", "lanczos", "als-relaxed")
UNCOUNTED += ("prox-newton", "liblinear", "skglm")


@pytest.mark.parametrize("name", catalog.registry("solver"))
def test_a_solver_runs_on_just_these_problems(name):
    solver, runs = sb.solver(name), {}
    for label in labels_for(name):
        problem = instance(label)
        run = sb.solve(problem, solver, iterations=problem.epoch if solver.in_epochs else 2)
        if run.status != "skipped":
            runs[label] = run
    assert set(runs) == EXPECTED[name] & {*labels_for(name)}
    assert {label: run.message for label, run in runs.items() if run.status == "error"} == {}
    unknown = {label for label, run in runs.items() if math.isnan(run.rows[-1]["gradients"])}
    if name == "auto":
        assert unknown == EIGENSPACES | {"completion", "nmf-mnist"} | LASSO
    else:
        assert unknown == (set(runs) if name.startswith(UNCOUNTED) else set())
