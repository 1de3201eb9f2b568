"""From a file to a saved classifier, its top features and its predictions."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from typer.testing import CliRunner

import stepbench as sb
from stepbench.cli import app
from stepbench.problems.supervised.fitted import Fitted

rng = np.random.default_rng(0)
KINDS = np.repeat(["a", "=b", "c"], 15)
GENES = pd.DataFrame(rng.gamma(2, size=(45, 6)), columns=["=g", *(f"g{j}" for j in range(1, 6))])
GENES = GENES.assign(g1=GENES.g1 + 6 * (KINDS == "c"), flat=1.0).rename(index="s{}".format)


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def fitted(**options):
    problem = sb.problem("smf", data=GENES, labels=KINDS, rank=3, **options)
    return problem, sb.solve(problem, "adaptive-bcd", iterations=30).point


def test_the_commands_give_what_python_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = GENES.assign(kind=KINDS, age=rng.uniform(20, 80, 45).round(1)).rename_axis("sample")
    table.to_csv("old.csv")
    table.iloc[::-9, ::-1].to_csv("new.csv", sep=";")
    spec = "smf[data=old.csv,labels=kind,covariates=age,rank=3,scale=standard{}]"
    assert "45 samples" in call("fit", "-p", spec.format(",folds=3"), "-s", "adaptive-bcd")
    found = pd.read_csv(io.StringIO(call("predict", "model", "new.csv")), index_col=0)

    problem = sb.problem(spec.format(""))
    point, new = sb.solve(problem, "adaptive-bcd").point, table.iloc[::-9]
    assert list(found.index) == list(new.index)
    assert list(found.predicted.str.lstrip("'")) == list(problem.predict(point, new))
    np.testing.assert_allclose(found.iloc[:, 1:], problem.predict_proba(point, new), atol=1e-12)
    assert "'=g" in set(pd.read_csv("model/top_features.csv").feature)

    new.set_axis(pd.Index([70, 52, 9, 811, 4], name="sample_id")).to_csv("numbered.csv")
    assert call("predict", "model", "numbered.csv").splitlines()[1].startswith("70,")
    new.assign(g2=2 ** (new.g2 + 6)).to_csv("raw.csv")
    for file, warns in [("raw.csv", True), ("new.csv", False)]:
        said = CliRunner().invoke(app, ["predict", "model", file]).stderr
        assert ("other units" in said) == warns
    new.drop(columns="kind").T.to_csv("turned.csv")
    with pytest.raises(sb.InputError, match="samples=columns"):
        call("predict", "model", "turned.csv")
    new.drop(columns="g3").to_csv("short.csv")
    with pytest.raises(sb.InputError, match="g3"):
        call("predict", "model", "short.csv")
    with pytest.raises(sb.InputError, match="is a grid"):
        call("predict", "model", "new.csv[ignore=[kind,age]]")
    with pytest.raises(sb.InputError, match="no model"):
        call("predict", "old.csv", "new.csv")
    with pytest.raises(sb.InputError, match="no SMF problem"):
        call("fit", "-p", "rosenbrock", "-s", "pgd")


def test_probabilities_are_the_softmax_of_the_objectives_logits():
    problem, (W, _, beta, Gamma) = found = fitted()
    logits = np.column_stack([np.zeros(45), GENES.to_numpy() @ W @ beta + Gamma])
    np.testing.assert_allclose(problem.predict_proba(found[1], GENES), softmax(logits, axis=1))


@pytest.mark.parametrize(
    "options", [{"intercept": False}, {"model": "h", "nonnegative": True, "scale": "rms"}]
)
def test_a_saved_classifier_predicts_the_same(tmp_path, options):
    problem, point = fitted(**options)
    problem.fitted(point).save(tmp_path / "model.json")
    again = Fitted.load(tmp_path / "model.json").predict_proba(GENES)
    np.testing.assert_allclose(again, problem.predict_proba(point, GENES), atol=1e-12)


def test_a_factor_that_is_only_rounding_has_no_top_features():
    problem = sb.problem("smf", data=GENES, labels=KINDS == "c", rank=2, scale="standard")
    assert set(problem.top_features(sb.solve(problem, "sklearn-logistic").point).factor) == {1}


@pytest.mark.parametrize("model", ["w", "h"])
def test_top_features_are_those_of_the_model_and_not_of_its_factorization(model):
    problem, (W, H, beta, Gamma) = found = fitted(model=model, scale="standard")
    mix = np.random.default_rng(1).normal(size=(3, 3))
    back = np.linalg.inv(mix)
    mixed = W @ mix, back @ H, (back if model == "w" else mix.T) @ beta, Gamma
    top = problem.top_features(found[1], 6)
    pd.testing.assert_frame_equal(top, problem.top_features(mixed, 6), atol=1e-8)

    # Loadings times effects give back the classifier.
    weights = top.iloc[:, 3:].mul(top.loading, axis=0).groupby(top.feature).sum()
    scaled = ((GENES - GENES.mean()) / GENES.std(ddof=0))[weights.index]
    chances = problem.predict_proba(found[1], GENES)
    np.testing.assert_allclose(scaled @ weights + Gamma, np.log(chances[:, 1:] / chances[:, :1]))
