"""LPGD's linear rate, SMF's gain over PCA, and the n^(-1/2) law of its estimate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit
from tabulate import tabulate

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.core.points import Array
from stepbench.protocols.problem import Problem


def gaussian_instance(seed: int, scaled: bool, **options: Any) -> Problem:
    """100 samples of a rank-3 product in 30 features, plus noise; the intercept has norm 1."""
    rng = np.random.default_rng(seed)
    codes = rng.normal(size=(100, 3))
    data = codes @ rng.normal(size=(3, 30)) + 0.1 * rng.normal(size=(100, 30))
    labels = rng.random(100) < expit(codes @ rng.normal(size=3))
    data /= np.linalg.norm(data, 2) if scaled else 1
    constant: dict[str, Any] = {"covariates": np.full(100, 0.1), "intercept": False}
    return sb.problem("smf", data=data, labels=labels, rank=3, xi=1, **constant, **options)


def contraction(problem: Any, iterations: int) -> float:
    """The factor by which LPGD's steps shrink, over the later half of those above rounding."""
    stepper = prepare(problem, "lpgd[constants=theory]").begin()

    def lifted(iteration: int) -> Array:
        stepper.advance(iteration)
        W, H, beta, Gamma = stepper.point
        classifier = W @ beta if problem.model == "smf-w" else beta.T @ H
        return np.concatenate([np.ravel(part) for part in (classifier, W @ H, Gamma)])

    steps = np.linalg.norm(np.diff([lifted(t + 1) for t in range(iterations)], axis=0), axis=1)
    steps = steps[steps > 1e-11]
    later = steps[len(steps) // 2 :]
    return float((later[-1] / later[0]) ** (1 / (len(later) - 1)))


def rates() -> Iterator[list[str]]:
    for model, scaled, ridge, iterations in [
        ("w", True, 1, 30),
        ("w", False, 1, 1000),
        ("w", True, 0, 1000),
        ("h", False, 1, 30),
        ("h", True, 1, 100),
    ]:
        problems = [gaussian_instance(seed, scaled, model=model, ridge=ridge) for seed in range(3)]
        factors = sorted(contraction(problem, iterations) for problem in problems)
        data = "norm 1" if scaled else "raw"
        yield [model, data, str(ridge), f"{factors[0]:.3f} to {factors[-1]:.3f}"]


def final(problem: Problem, solver: str, seed: int, iterations: int) -> dict[str, float]:
    trial = prepare(problem, solver, seed=seed)
    stepper = trial.begin()
    stepper.advance(iterations)
    return trial.problem.measure(stepper.point)


def accuracies() -> Iterator[list[str]]:
    baselines = [(f"sklearn-{name}logistic", "scale=centre") for name in ("", "pca-", "nmf-")]
    descents = [
        ("adaptive-bcd", f"scale={scale},xi={xi}")
        for scale in ("centre", "none")
        for xi in (0.001, 0.01, 0.1)
    ]
    lifted = [
        ("lpgd[constants=theory]", f"scale=spectral,xi={xi},ridge={xi},intercept={intercept}")
        for intercept in ("false", "true")
        for xi in (0.01, 1)
    ]
    for solver, options in baselines + descents + lifted:
        spec = f"smf-mnist[{options},folds=5,threshold=0.5,start=svd]"
        scores = [
            final(sb.problem(spec, data_seed=seed), solver, seed, 500)["accuracy"]
            for seed in range(10)
        ]
        error = np.std(scores, ddof=1) / len(scores) ** 0.5
        yield [f"`{solver}`", f"`{options}`", f"{np.mean(scores):.2f} ± {error:.2f}"]


def estimation_error(samples: int) -> float:
    spec = f"smf-synthetic[samples={samples},start=svd]"
    runs = [final(sb.problem(spec, data_seed=seed), "adaptive-bcd", 0, 100) for seed in range(20)]
    return float(np.mean([run["estimation_error"] for run in runs]))


if __name__ == "__main__":
    print(tabulate(rates(), ["Model", "Data", "Ridge", "Contraction"], "github"), end="\n\n")
    print(tabulate(accuracies(), ["Solver", "Options", "Accuracy"], "github"), end="\n\n")
    sizes = [200, 800, 3200, 12_800]
    errors = [estimation_error(size) for size in sizes]
    slope = np.polyfit(np.log(sizes), np.log(errors), 1)[0]
    print(f"Mean |W beta - truth| at n = {sizes}: {np.round(errors, 3)}; slope {slope:.2f}")
