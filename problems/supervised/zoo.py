"""Ready-made SMF instances. Each also takes the options of `smf`."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.random import Generator

from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.options import Count, Natural, NonNegative, Positive
from stepbench.problems.datasets import breast_cancer, mnist
from stepbench.problems.inputs import check_size
from stepbench.problems.instances import instance_of
from stepbench.problems.supervised.classifier import SMF
from stepbench.problems.supervised.smf import Folds, Xi, smf


def smf_synthetic(
    samples: Count = 500,
    features: Count = 20,
    rank: Count = 2,
    classes: Annotated[int, msgspec.Meta(ge=2)] = 2,
    noise: Positive = 0.5,
    xi: Xi | None = None,
    folds: Folds = None,
    data_seed: Natural = 0,
    **settings: Any,
) -> SMF:
    """SMF of simulated data with a planted classifier. It takes the options of smf too.

    Minimize sum_i loss(y_i, logits_i) + xi |X - W H|^2 + ridge (|C|^2 + |Gamma|^2), as `smf`
    defines it.

    x = W h + `noise` N(0, I), with W orthonormal and h ~ N(0, I); the logits are beta' W' x.
    The default xi, 1 / (2 noise^2), makes the objective the negative log-likelihood.
    """
    check_size("the data", samples, max(features, classes))
    if rank > min(samples, features):
        raise InputError(f"rank={rank} exceeds the smaller side of the {samples} x {features} data")
    rng = np.random.default_rng(data_seed)
    W = np.linalg.qr(rng.normal(size=(features, rank)))[0]
    beta = np.column_stack([(-1.0) ** np.arange(rank), rng.normal(size=(rank, classes - 2))])
    data = rng.normal(size=(samples, rank)) @ W.T + rng.normal(0, noise, (samples, features))
    problem = instance_of(
        smf,
        settings,
        data=data,
        labels=_draw_labels(rng, data @ (W @ beta)),
        rank=rank,
        xi=0.5 / noise**2 if xi is None else xi,
        folds=folds,
        data_seed=data_seed,
    )
    comparable = problem.model == "smf-w" and problem.scale in ("none", "centre")
    complete = len(problem.classes) == classes
    return replace(problem, planted=W @ beta if comparable and complete else None)


def smf_mnist(
    rank: Count = 2,
    xi: Xi = 0.01,
    samples: Count = 500,
    noise: NonNegative = 0.5,
    folds: Folds = None,
    data_seed: Natural = 0,
    **settings: Any,
) -> SMF:
    """SMF of noisy mixtures of real MNIST digits, with simulated labels. Options as for smf.

    Minimize sum_i loss(y_i, logits_i) + xi |X - W H|^2 + ridge (|C|^2 + |Gamma|^2), as `smf`
    defines it.

    Lee, Lyu and Yao's semi-synthetic set: each image mixes ten 2s and ten 5s, while its label
    follows its likeness to ten 4s less that to ten 7s. It is centred by default.
    """
    check_size("the data", samples, 28 * 28)
    rng, (images, digits) = np.random.default_rng(data_seed), mnist()
    twos, fives, fours, sevens = (
        rng.choice(images[digits == digit], 10, replace=False) for digit in (2, 5, 4, 7)
    )
    clean = rng.random((samples, 20)) @ np.vstack([twos, fives])
    scores = clean @ (fours - sevens).sum(axis=0)
    problem = instance_of(
        smf,
        settings,
        labels=_draw_labels(rng, (scores - scores.mean())[:, None]),
        data=clean + rng.normal(0, noise, clean.shape),
        rank=rank,
        xi=xi,
        scale="centre",
        folds=folds,
        data_seed=data_seed,
    )
    return replace(problem, image_shape=(28, 28))


def smf_cancer(rank: Count = 2, xi: Xi = 0.01, folds: Folds = None, **settings: Any) -> SMF:
    """SMF of the real Wisconsin breast cancer data, standardized. Options as for smf.

    Minimize sum_i loss(y_i, logits_i) + xi |X - W H|^2 + ridge (|C|^2 + |Gamma|^2), as `smf`
    defines it.
    """
    data, labels = breast_cancer()
    return instance_of(
        smf, settings, data=data, labels=labels, rank=rank, xi=xi, scale="standard", folds=folds
    )


def _draw_labels(rng: Generator, logits: Array) -> Array:
    """The largest of the logits plus Gumbel noise follows their softmax."""
    with_reference = np.pad(logits, [(0, 0), (1, 0)])
    return np.argmax(with_reference + rng.gumbel(size=with_reference.shape), axis=1)
