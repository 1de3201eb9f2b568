"""SMF as the referee and the user meet it: with folds, scaling and predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from stepbench.core.backend import Backend
from stepbench.core.errors import InputError
from stepbench.core.options import checked
from stepbench.core.points import Array, Blocks, DataMatrix, map_point
from stepbench.options import Count
from stepbench.problems.supervised import factors
from stepbench.problems.supervised.checks import check_rank
from stepbench.problems.supervised.fitted import Fitted
from stepbench.problems.supervised.objective import SupervisedObjective
from stepbench.problems.supervised.prediction import (
    best_threshold,
    decide,
    f_score,
    least_squares_codes,
)
from stepbench.problems.supervised.scaling import Scale, Scaling, row_norms
from stepbench.protocols.operations import HIDDEN, Operations
from stepbench.protocols.problem import LABEL, BlockLabels

if TYPE_CHECKING:
    import pandas as pd

# By default, the data's leading component is worth so much loss for each sample. More, and it can
# crowd the labels out of a low rank; less, and the fit is slow to follow.
_LEADING_WORTH = 0.03


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SMF(SupervisedObjective):
    """With `fold_of`, this holds all samples unscaled, and `for_seed` gives what is solved.

    Attributes
    ----------
    scored : the classes whose F-score is reported.
    threshold : a probability; None learns the cut from the training samples.
    learns_xi : whether `xi` is set from the training samples, once they are scaled.
    held_out : the scaled data, the auxiliary columns and the labels of this fold's test set.
    planted : the true W beta of simulated data.
    """

    from_svd: bool
    scored: tuple[int, ...]
    threshold: float | None
    scale: Scale
    columns: tuple[str, ...] | None
    folds: int | None
    learns_xi: bool = False
    fold_of: Array | None = None
    scaling: Scaling | None = None
    held_out: tuple[DataMatrix, Array, Array] | None = None
    planted: Array | None = None
    image_shape: tuple[int, int] | None = None
    covariate_names: tuple[str, ...] | None = field(default=None, metadata=LABEL)

    operations: ClassVar[Operations] = dict.fromkeys(["planted", "held_out", "fold_of"], HIDDEN)
    measures_on_backend: ClassVar[bool] = True

    def __getstate__(self) -> dict[str, Any]:
        """What is switched off is no part of the definition."""
        off = {"max_norms": not any(self.max_norms), "learns_xi": not self.learns_xi}
        return {name: value for name, value in super().__getstate__().items() if not off.get(name)}

    def start(self, rng: Generator) -> Blocks:
        return factors.starting_point(self, rng, self.from_svd)

    def variant(self, seed: int) -> int:
        return seed % (self.folds or 1)

    def for_seed(self, seed: int) -> Self:
        if self.fold_of is None:
            return self
        tested = self.fold_of == self.variant(seed)
        test, train = np.flatnonzero(tested), np.flatnonzero(~tested)
        fold = replace(
            self, data=self.data[train], labels=self.labels[train], auxiliary=self.auxiliary[train]
        ).scaled()
        held_out = fold._apply_scaling(self.data[test]), self.auxiliary[test], self.labels[test]
        names = self.names._replace(samples=_chosen(self.names.samples, train))
        return replace(fold, fold_of=None, held_out=held_out, names=names)

    def scaled(self) -> Self:
        """The problem after `scale`."""
        scaling, data = None, self.data
        if self.scale != "none":
            scaling, data = Scaling.learn(data, self.scale)
        check_rank(data, self.rank)
        scaled = replace(self, data=data, scaling=scaling)
        if not self.learns_xi:
            return scaled
        # Rounded, so that every machine poses the same problem.
        xi = float(f"{_LEADING_WORTH * data.shape[0] / scaled._spectral_norm:.8g}")
        return replace(scaled, xi=xi, learns_xi=False)

    def on(self, backend: Backend) -> Self:
        """A solver's copy has neither the test set nor the truth."""
        return super(SMF, replace(self, held_out=None, planted=None)).on(backend)

    def details(self) -> dict[str, Any]:
        facts = {"shape": self.data.shape, "folds": self.folds, "xi": self.xi}
        facts["f_score_of"] = [str(self.classes[code]) for code in self.scored]
        if self.image_shape and math.prod(self.image_shape) == self.data.shape[1]:
            facts |= {"image_shape": self.image_shape, "atoms_block": 0}
        return facts

    def block_labels(self) -> list[BlockLabels]:
        samples, features = self.names
        if self.scaling:
            features = _chosen(features, np.flatnonzero(self.scaling.kept))
        blocks = [BlockLabels("W", features), BlockLabels("H", None, samples)]
        return [*blocks, BlockLabels("beta"), BlockLabels("Gamma")]

    def measure(self, x: Blocks) -> dict[str, float]:
        """Only what takes a pass over the data is computed on the backend."""
        host, x = self._host, map_point(self.backend.to_host, x)
        outside, stationarity = factors.infeasibility(host, x), factors.stationarity(self, x)
        own = map_point(self.backend.asarray, x := factors.canonical(self, x))
        measures = {
            "objective": self.objective(own),
            "stationarity": stationarity,
            "infeasibility": outside,
            "relative_error": math.sqrt(self._squared_error(own[0], own[1]) / self._squared_norm),
        }
        if host.planted is not None:
            measures["estimation_error"] = float(np.linalg.norm(x[0] @ x[2] - host.planted))
        if host.held_out and math.isfinite(measures["objective"]):
            data, auxiliary, truth = host.held_out
            fitted = host._fitted(x)
            predicted = decide(fitted.logits(data, auxiliary), fitted.cut)
            measures["accuracy"] = float(np.mean(predicted == truth))
            measures["f_score"] = f_score(truth, predicted, np.array(self.scored))
        return measures

    def predict(
        self, point: Blocks, data: Any, covariates: Any = None, *, seed: int | None = None
    ) -> Array:
        """The labels of new samples, given as the training data was: unscaled, a row each.

        A DataFrame's columns are found by their names, where the training data had names; so are
        covariates that it holds. With folds, `seed` is that of the run, which says whose scaling
        and threshold to use.
        """
        return self.fitted(point, seed=seed).predict(data, covariates)

    def predict_proba(
        self, point: Blocks, data: Any, covariates: Any = None, *, seed: int | None = None
    ) -> Array:
        """As `predict`, but the probability of each of `classes`, a column each."""
        return self.fitted(point, seed=seed).predict_proba(data, covariates)

    def top_features(
        self, point: Blocks, count: int = 10, *, seed: int | None = None
    ) -> "pd.DataFrame":
        """The features with the largest loadings in each factor, and that factor's effect."""
        from stepbench.problems.supervised.loadings import top_features

        trained, x = self._trained(point, seed)
        width = len(trained.scaling.kept) if trained.scaling else len(x[0])
        names = self.names.features or self.columns or [str(at + 1) for at in range(width)]
        kept = np.flatnonzero(trained.scaling.kept).tolist() if trained.scaling else range(width)
        return top_features(trained, x, [names[at] for at in kept], checked("count", count, Count))

    def fitted(self, point: Blocks, *, seed: int | None = None) -> Fitted:
        """The classifier at this point."""
        trained, x = self._trained(point, seed)
        return replace(trained._fitted(x), reach=float(row_norms(trained.data).max()))

    def without_folds(self) -> Self:
        """The problem on all samples."""
        return self if self.fold_of is None else replace(self, folds=None, fold_of=None).scaled()

    def encode(self, x: Blocks, data: DataMatrix) -> Array:
        return least_squares_codes(x[0].T @ x[0], data @ x[0], self.bounds[1])

    def _apply_scaling(self, data: DataMatrix) -> Array:
        return self.scaling(data) if self.scaling else data

    def _trained(self, point: Blocks, seed: int | None) -> tuple[Self, Blocks]:
        """The problem that the point was trained on, and the point, checked and balanced."""
        if self.fold_of is not None and seed is None:
            raise InputError("with folds, this needs the run's seed, as in seed=0")
        trained = self.for_seed(seed or 0)
        x = Blocks([np.asarray(block, dtype=np.float64) for block in point])
        (samples, features), k = trained.data.shape, len(self.classes) - 1
        q, r = self.auxiliary.shape[1], self.rank
        shapes = [(features, r), (r, samples), (r, k), (q, k)]
        if [block.shape for block in x] != shapes or not all(np.isfinite(b).all() for b in x):
            raise InputError(f"the point must be four finite arrays, of shapes {shapes}")
        return trained, factors.canonical(trained, x)

    def _fitted(self, x: Blocks) -> Fitted:
        fitted = Fitted(
            W=x[0],
            beta=x[2],
            Gamma=x[3],
            filters=self.model == "smf-w",
            code_bounds=self.bounds[1],
            intercept=self.intercept,
            classes=self.classes,
            scaling=self.scaling,
            features=tuple(self.names.features or self.columns or ()) or None,
            covariates=self.covariate_names,
        )
        if self.threshold is not None:
            return replace(fitted, cut=math.log(self.threshold / (1 - self.threshold)))
        if len(self.classes) > 2:
            return fitted
        # H has seen the labels, so the training samples are scored as new ones would be.
        cut = best_threshold(fitted.logits(self.data, self.auxiliary)[:, 0], self.labels)
        return replace(fitted, cut=float(np.nan_to_num(cut)))  # JSON has no infinity


def _chosen(names: Sequence[str] | None, places: Array) -> list[str] | None:
    return None if names is None else [names[place] for place in places]
