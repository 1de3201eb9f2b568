"""Supervised matrix factorization of the user's data."""

import sys
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
import numpy as np

from stepbench.core.errors import InputError, unknown_name
from stepbench.options import Checked, Count, Flag, Natural, Positive
from stepbench.problems.inputs import as_matrix, check_size
from stepbench.problems.labels import labels_as_classes
from stepbench.problems.supervised.checks import (
    auxiliary_columns,
    block_bounds,
    block_norms,
    column_names,
    stratified_folds,
)
from stepbench.problems.supervised.classifier import SMF
from stepbench.problems.supervised.scaling import Scale
from stepbench.protocols.blocks import Bounds

Weight: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
Xi: TypeAlias = Weight | Literal["auto"]
Folds: TypeAlias = Annotated[int, msgspec.Meta(ge=2)] | None

_FOLDS_TRIED = 10


def smf(
    data: Any,
    labels: Any,
    rank: Count,
    xi: Xi = "auto",
    ridge: Weight = 0.0,
    covariates: Any = None,
    intercept: Flag = True,
    model: Literal["w", "h"] = "w",
    nonnegative: Checked[bool | str | tuple[str, ...]] = False,
    bounds: Checked[dict[str, Bounds] | None] = None,
    scale: Scale | None = None,
    folds: Folds = None,
    threshold: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None,
    positive: Any = None,
    start: Literal["random", "svd"] = "random",
    data_seed: Natural = 0,
    max_norm: Checked[dict[str, Positive] | None] = None,
) -> SMF:
    """Supervised factorization of your own data, with a row and a label per sample.

    Minimize sum_i loss(y_i, logits_i) + xi |X - W H|^2 + ridge (|C|^2 + |Gamma|^2), with X =
    `data`' and the logistic loss. The logits are X' C with C = W beta in model `w`, or C = H' beta
    in model `h`, plus the covariates times Gamma.

    Parameters
    ----------
    xi : float or "auto"
        A small one favours the labels over the data. `auto` is 0.03 n / s^2, for n training
        samples whose largest singular value is s after `scale`.
    covariates : array, optional
        Up to 10,000 columns that enter the classifier, and are neither factored nor scaled.
    model : {"w", "h"}
        `w` classifies the filtered data W' x, and `h` the codes.
    nonnegative : bool or names
        True for W and H, or names among W, H, beta and Gamma, as in `(W,beta)`.
    bounds : dict, optional
        Limits on a block's entries, as in `{"beta": (-1, 1)}`.
    max_norm : dict, optional
        A limit on a block's Frobenius norm, as in `{"W": 1}`. Any bounds on it must allow 0.
    scale : {"none", "centre", "standard", "spectral", "rms"}, optional
        `spectral` centres and divides by the spectral norm. `rms` divides each feature by its root
        mean square. It and `standard` drop constant features.
    folds : int, optional
        Seed s is trained without stratified fold s % `folds`, and scored on it. `data_seed` draws
        the split.
    threshold : float, optional
        Of two classes, the probability above which the second is predicted. By default, learnt.
    positive : optional
        The class whose F-score is reported. By default the rarer of two, else the mean over all.
    start : {"random", "svd"}
        Random mixtures of the samples, or the data's SVD.
    """
    matrix = as_matrix(data)
    samples = matrix.shape[0]
    classes, codes = labels_as_classes(labels, samples)
    if len(classes) > max(20, samples / 2):
        raise InputError(f"labels take {len(classes):,} values in {samples:,} samples: no classes")
    check_size("the class probabilities", max(matrix.shape), len(classes))
    if threshold is not None and len(classes) > 2:
        raise InputError(f"a threshold needs two classes, and there are {len(classes)}")
    boxes = block_bounds(nonnegative, bounds or {})
    problem = SMF(
        data=matrix,
        labels=codes,
        classes=tuple(classes.tolist()),
        auxiliary=auxiliary_columns(covariates, samples, intercept),
        intercept=intercept,
        model=f"smf-{model}",
        rank=rank,
        xi=1.0 if xi == "auto" else xi,
        learns_xi=xi == "auto",
        ridge=ridge,
        bounds=boxes,
        max_norms=block_norms(max_norm or {}, boxes),
        from_svd=start == "svd",
        scored=_scored_classes(classes.tolist(), np.bincount(codes).tolist(), positive),
        threshold=threshold,
        scale=scale or "none",  # which is how a spec's `none` arrives
        columns=column_names(data),
        covariate_names=column_names(covariates),
        folds=folds,
        fold_of=stratified_folds(codes, classes, folds, data_seed) if folds else None,
    )
    if not folds:
        return problem.scaled()
    # Refuse now what a run would stumble over. The whole shows the first fold's xi.
    for fold in reversed(range(min(folds, _FOLDS_TRIED))):
        trained = problem.for_seed(fold)
    return replace(problem, xi=trained.xi)


def _scored_classes(classes: list[Any], sizes: list[int], positive: Any) -> tuple[int, ...]:
    if positive is None:
        return (int(sizes[1] <= sizes[0]),) if len(classes) == 2 else tuple(range(len(classes)))
    if positive not in classes:
        raise unknown_name("positive class", positive, map(str, classes))
    return (classes.index(positive),)
