import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from scipy.optimize import lsq_linear
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import stepbench as sb
from stepbench.core.backend import NUMPY
from stepbench.problems.supervised.prediction import best_threshold, least_squares_codes


def sample(classes=2, n=90):
    rng = np.random.default_rng(0)
    labels = rng.choice(classes, n, p=np.arange(classes, 0, -1) / sum(range(classes + 1)))
    data = rng.normal(size=(n, 7)) + rng.normal(size=(classes, 7))[labels] / 2
    return data * np.arange(1, 8) + 3, labels


def smf(data, labels, **options):
    defaults = {"rank": 3, "xi": 0.01, "folds": 3, "scale": "standard"}
    return sb.problem("smf", data=data, labels=labels, **defaults | options)


def fit(problem, solver="adaptive-bcd", seed=0):
    return sb.solve(problem, solver, seed=seed, iterations=8)


def test_folds_are_stratified_and_seeds_walk_through_them():
    data, labels = sample(3)
    problem = smf(data, labels, folds=4, scale="none")
    counts = pd.crosstab(problem.fold_of, labels)
    assert len(counts) == 4
    assert (counts.max() - counts.min()).max() <= 1
    assert (problem.variant(6), problem.details()["folds"]) == (2, 4)
    assert np.array_equal(problem.for_seed(6).data, data[problem.fold_of != 2])


@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize("solver", ["adaptive-bcd", "lpgd", "sklearn-pca-logistic"])
def test_nothing_is_learnt_from_the_held_out_part(model, solver):
    data, labels = sample()
    problem = smf(data, labels, model=model)
    spoilt = smf(np.where(problem.fold_of[:, None] == 0, -50 * data, data), labels, model=model)
    run, other = fit(problem, solver), fit(spoilt, solver)
    assert all(map(np.array_equal, run.point, other.point))
    assert np.array_equal(*(p.predict(run.point, data, seed=0) for p in (problem, spoilt)))
    assert run.rows[-1]["accuracy"] != other.rows[-1]["accuracy"]


def test_a_solver_sees_neither_the_held_out_part_nor_the_truth():
    seen = sb.problem("smf-synthetic[samples=50,folds=5]").for_seed(0).on(NUMPY)
    assert (seen.held_out, seen.planted, seen.fold_of, len(seen.data)) == (None, None, None, 40)
    assert "accuracy" not in seen.measure(seen.start(np.random.default_rng(0)))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"model": "h", "nonnegative": True, "scale": "rms"}])
def test_the_referees_scores_are_those_of_predict(classes, options):
    data, labels = sample(classes)
    problem = smf(data[:, 1:], labels, covariates=data[:, 0], **options)
    run, tested = fit(problem, seed=4), problem.fold_of == 1
    predicted = problem.predict(run.point, data[tested, 1:], data[tested, 0], seed=4)
    average = "binary" if classes == 2 else "macro"
    assert run.rows[-1]["accuracy"] == np.mean(predicted == labels[tested])
    assert run.rows[-1]["f_score"] == pytest.approx(
        f1_score(labels[tested], predicted, average=average)
    )


@pytest.mark.parametrize("names", [(-1, 1), (1, 2), (False, True), ("no", "yes"), ("ok", "fraud")])
def test_other_spellings_of_the_labels_give_the_same_run(names):
    data, labels = sample()
    plain, named = smf(data, labels), smf(pd.DataFrame(data), pd.Series(np.array(names)[labels]))
    run, other = fit(plain), fit(named)
    for key in ("objective", "f_score"):
        assert run.rows[-1][key] == pytest.approx(other.rows[-1][key], rel=1e-12)
    expected = np.array(names)[plain.predict(run.point, data, seed=0)]
    assert np.array_equal(named.predict(other.point, data, seed=0), expected)


def test_the_f_score_is_that_of_the_rarer_class_unless_one_is_named():
    data, labels = sample()
    words = np.array(["genuine", "fraud"])[labels]
    assert smf(data, words).details()["f_score_of"] == ["fraud"]
    assert smf(data, words, positive="genuine").details()["f_score_of"] == ["genuine"]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("scale", ["standard", "rms"])
def test_features_that_are_constant_in_a_fold_are_dropped_there(form, scale):
    data, labels = sample()
    fold_of = smf(data, labels).fold_of
    widened = np.column_stack([np.where(fold_of == 0, data[:, 0], 0.1), data])
    problem, train = smf(form(widened), labels, scale=scale), data[fold_of != 0]
    expected = train / np.sqrt(np.mean(train**2, axis=0))
    expected = StandardScaler().fit_transform(train) if scale == "standard" else expected
    assert np.allclose(problem.for_seed(0).data @ np.eye(7), expected)
    assert problem.for_seed(1).data.shape[1] == 8
    assert (
        fit(problem).rows[-1]["accuracy"]
        == fit(smf(data, labels, scale=scale)).rows[-1]["accuracy"]
    )


def test_spectral_scaling_gives_norm_one():
    scaled = smf(*sample(), scale="spectral", folds=None).data
    assert (np.linalg.norm(scaled, 2), np.abs(scaled.mean(axis=0)).max()) == pytest.approx((1, 0))


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_is_the_best_point_of_the_roc_curve(seed):
    rng = np.random.default_rng(seed)
    labels = 1 * (rng.random(60) < 0.3)
    scores = np.round(labels + rng.normal(size=60), 1)
    called, (false, true, _) = scores > best_threshold(scores, labels), roc_curve(labels, scores)
    assert called[labels == 1].mean() - called[labels == 0].mean() == pytest.approx(
        max(true - false)
    )


@pytest.mark.parametrize("bounds", [(None, None), (0.0, None), (-0.1, 0.1)])
def test_codes_are_least_squares_even_with_a_dead_component(bounds):
    rng = np.random.default_rng(0)
    W, data = rng.normal(size=(8, 4)) * [1, 30, 0, 0.1], rng.normal(size=(5, 8))
    box = (-np.inf if bounds[0] is None else bounds[0], bounds[1] or np.inf)
    expected = np.array([lsq_linear(W, row, box, "bvls").x for row in data])
    assert np.allclose(least_squares_codes(W.T @ W, data @ W, bounds) @ W.T, expected @ W.T)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize("reduce", [False, True])
def test_baselines_predict_as_scikit_learns_pipelines_do(classes, model, reduce):
    data, labels = sample(classes)
    problem = smf(data, labels, model=model, threshold=0.5 if classes == 2 else None)
    run = fit(problem, "sklearn-pca-logistic" if reduce else "sklearn-logistic")
    pipeline = make_pipeline(StandardScaler(), *[PCA(3)] * reduce, LogisticRegression())
    pipeline.fit(data[problem.fold_of != 0], labels[problem.fold_of != 0])
    assert np.array_equal(problem.predict(run.point, data, seed=0), pipeline.predict(data))


def test_baselines_under_nonnegativity():
    data, labels = sample(n=900)
    given = {"data": scipy.sparse.csr_array(data.clip(0)), "labels": labels, "scale": "rms"}
    free, signed = (smf(**given, covariates=data[:, 0], nonnegative=n) for n in (False, True))
    for solver in ("sklearn-logistic", "sklearn-nmf-logistic"):
        run = fit(signed, solver)
        assert run.status == "budget"
        assert run.rows[-1]["accuracy"] == fit(free, solver).rows[-1]["accuracy"] > 0.6
    assert fit(signed, "sklearn-pca-logistic").status == "skipped"
    assert "rank of 2" in fit(smf(*sample(3), rank=1), "sklearn-logistic").message


def test_predict_refuses_what_does_not_fit():
    data, labels = sample()
    frame = pd.DataFrame(data, columns=list("abcdefg"))
    problem = smf(frame, labels, folds=None)
    point = fit(problem).point
    for call, cause in [
        (lambda: problem.predict(point, data[:, :3]), "3 features, but 7"),
        (lambda: problem.predict(point, frame.iloc[:, 1:]), "lacks 1 of"),
        (lambda: problem.predict(point, data, data[:, 0]), "0 covariates"),
        (lambda: problem.predict(point[:2], data), "four finite arrays"),
        (lambda: smf(data, labels).predict(point, data), "seed"),
    ]:
        with pytest.raises(sb.InputError, match=cause):
            call()


@pytest.mark.parametrize("source", ["csv", "frame", "frame with labels"])
def test_predict_finds_columns_by_name(source, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 6)), columns=["a", "b", "c", "d", "age", "dose"])
    table["state"] = np.where(table.a - table.c + table.age > 0, "ill", "well")
    table.to_csv(file := tmp_path / "train.csv", index=False)
    genes, extras = table[list("abcd")], table[["age", "dose"]]
    given = {"data": file if source == "csv" else table, "labels": "state"}
    given["covariates"] = ("age", "dose")
    if source == "frame":
        given = {"data": genes, "labels": table.state, "covariates": extras}
    problem = sb.problem("smf", rank=2, xi=0.01, **given)
    point = sb.solve(problem, "adaptive-bcd").point
    expected = problem.predict(point, genes.to_numpy(), extras.to_numpy())
    assert np.mean(expected == table.state) > 0.9
    assert np.array_equal(problem.predict(point, table.iloc[:, ::-1]), expected)
    assert np.array_equal(problem.predict(point, pa.table(table.iloc[:, ::-1])), expected)
    assert np.array_equal(problem.predict(point, genes, extras.iloc[::-1, ::-1]), expected)
    with pytest.raises(sb.InputError, match="lacks 1 of the training's columns: 'b'"):
        problem.predict(point, table.drop(columns="b"))
    with pytest.raises(sb.InputError, match="named 'a'"):
        problem.predict(point, table.rename(columns={"state": "a"}))
