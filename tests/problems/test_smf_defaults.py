"""The defaults of SMF and of its baselines follow the data's size and units."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse
from sklearn.linear_model import LogisticRegression

import stepbench as sb
from tests.problems.test_smf_prediction import sample


def smf(data, labels, **options):
    return sb.problem("smf", data=data, labels=labels, rank=2, **options)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("scale", ["none", "rms"])
def test_each_fold_sets_xi_from_its_own_scaled_samples(form, scale):
    data, labels = sample()
    problem = smf(form(data), labels, scale=scale, folds=3)
    for seed in range(3):
        seen = data[problem.fold_of != seed]
        seen = seen / np.sqrt(np.mean(seen**2, axis=0)) if scale == "rms" else seen
        expected = 0.03 * len(seen) / np.linalg.norm(seen, 2) ** 2
        assert problem.for_seed(seed).xi == pytest.approx(expected)
    assert problem.xi == problem.for_seed(0).xi
    assert smf(form(data), labels, scale=scale, folds=3, xi=1).for_seed(1).xi == 1


SOLVERS = ["adaptive-bcd", "sklearn-logistic", "sklearn-pca-logistic", "sklearn-nmf-logistic"]


@pytest.mark.parametrize(("model", "solver"), [*product("wh", SOLVERS), ("w", "neural")])
def test_the_datas_units_change_no_result(model, solver):
    data, labels = sample()
    plain, *scaled = (
        sb.solve(smf(unit * data, labels, folds=3, model=model), solver, iterations=20).rows[-1]
        for unit in (1, 1e-6, 1e6)
    )
    for row in scaled:
        assert row["accuracy"] == plain["accuracy"]
        assert row["objective"] == pytest.approx(plain["objective"], rel=1e-4)


def test_a_given_ridge_is_scikit_learns():
    data, labels = sample()
    W, _, beta, _ = sb.solve(smf(data, labels), "sklearn-logistic[C=0.01]").point
    assert W @ beta == pytest.approx(LogisticRegression(C=0.01).fit(data, labels).coef_.T)


def test_labels_are_not_crowded_out_among_many_genes():
    rng, ill = np.random.default_rng(5), np.arange(60) < 30
    genes = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 5000)) + rng.normal(size=(60, 5000))
    genes[ill, :400] += 1
    default, old = (
        sb.solve(smf(genes, ill, folds=5, **xi), "adaptive-bcd", iterations=100).rows[-1]
        for xi in ({}, {"xi": 1})
    )
    assert default["accuracy"] > 0.8 > old["accuracy"]
