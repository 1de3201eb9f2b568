"""SMF as the referee and the user meet it: with folds, scaling and predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from stepbench.core.backend import Backend
from stepbench.core.errors import InputError
from stepbench.core.frames import as_frame, in_order_of, is_frame
from stepbench.core.points import Array, Blocks, DataMatrix
from stepbench.problems.inputs import as_matrix
from stepbench.problems.supervised import factors
from stepbench.problems.supervised.checks import auxiliary_columns, by_name, check_rank
from stepbench.problems.supervised.objective import SupervisedObjective
from stepbench.problems.supervised.prediction import (
    best_threshold,
    decide,
    f_score,
    least_squares_codes,
)
from stepbench.problems.supervised.scaling import Scale, Scaling
from stepbench.protocols.operations import HIDDEN, Operations
from stepbench.protocols.problem import LABEL, BlockLabels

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
        outside, stationarity = factors.infeasibility(self, x), factors.stationarity(self, x)
        x = factors.canonical(self, x)
        measures = {
            "objective": self.objective(x),
            "stationarity": stationarity,
            "infeasibility": outside,
            "relative_error": math.sqrt(self._squared_error(x[0], x[1]) / self._squared_norm),
        }
        if self.planted is not None:
            measures["estimation_error"] = float(np.linalg.norm(x[0] @ x[2] - self.planted))
        if self.held_out and math.isfinite(measures["objective"]):
            data, auxiliary, truth = self.held_out
            predicted = self._classify(x, data, auxiliary)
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
        if self.fold_of is not None:
            if seed is None:
                raise InputError("with folds, predict needs the run's seed, as in seed=0")
            return self.for_seed(seed).predict(point, data, covariates)
        x = Blocks([np.asarray(block, dtype=np.float64) for block in point])
        (samples, features), k = self.data.shape, len(self.classes) - 1
        q, r = self.auxiliary.shape[1], self.rank
        shapes = [(features, r), (r, samples), (r, k), (q, k)]
        if [block.shape for block in x] != shapes or not all(np.isfinite(b).all() for b in x):
            raise InputError(f"the point must be four finite arrays, of shapes {shapes}")
        data, covariates = as_frame(data), as_frame(covariates)
        if covariates is None and self.covariate_names and is_frame(data):
            covariates = data
        elif is_frame(data):
            covariates = in_order_of(data, covariates)
        covariates = by_name(covariates, self.covariate_names, "covariates")
        matrix = as_matrix(by_name(data, self.names.features or self.columns, "data"))
        width = len(self.scaling.kept) if self.scaling else features
        if matrix.shape[1] != width:
            raise InputError(f"data has {matrix.shape[1]} features, but {width} were trained on")
        auxiliary = auxiliary_columns(covariates, matrix.shape[0], self.intercept)
        if auxiliary.shape[1] != q:
            raise InputError(f"predict needs the {q - self.intercept} covariates of the training")
        x = factors.canonical(self, x)
        return np.array(self.classes)[self._classify(x, self._apply_scaling(matrix), auxiliary)]

    def encode(self, x: Blocks, data: DataMatrix) -> Array:
        return least_squares_codes(x[0].T @ x[0], data @ x[0], self.bounds[1])

    def _apply_scaling(self, data: DataMatrix) -> Array:
        return self.scaling(data) if self.scaling else data

    def _classify(self, x: Blocks, data: DataMatrix, auxiliary: Array) -> Array:
        def logits(rows: Array, columns: Array) -> Array:
            if self.model == "smf-w":
                return rows @ (x[0] @ x[2]) + columns @ x[3]
            return self.encode(x, rows) @ x[2] + columns @ x[3]

        if self.threshold is not None:
            cut = math.log(self.threshold / (1 - self.threshold))
        elif len(self.classes) == 2:
            # H has seen the labels, so the training samples are scored as new ones would be.
            cut = best_threshold(logits(self.data, self.auxiliary)[:, 0], self.labels)
        else:
            cut = 0.0
        return decide(logits(data, auxiliary), cut)


def _chosen(names: Sequence[str] | None, places: Array) -> list[str] | None:
    return None if names is None else [names[place] for place in places]
