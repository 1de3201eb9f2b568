"""A trained SMF classifier, apart from its training data, so that it can be saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from stepbench.core.errors import InputError
from stepbench.core.frames import as_frame, in_order_of, is_frame
from stepbench.core.points import Array, DataMatrix
from stepbench.problems.inputs import as_matrix
from stepbench.problems.supervised.checks import auxiliary_columns, by_name
from stepbench.problems.supervised.prediction import decide, least_squares_codes
from stepbench.problems.supervised.scaling import Scaling, row_norms

#: A new sample of so many times the largest training sample's norm is unlike those.
FAR = 3


class Prediction(NamedTuple):
    labels: Array
    #: A column for each class.
    probabilities: Array
    #: Which samples lie far beyond those of the training.
    is_far: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """What a prediction needs.

    Attributes
    ----------
    filters : true for model `w`; model `h` first finds each sample's code, within `code_bounds`.
    cut : the logit above which a class other than the first is predicted.
    features, covariates : the training data's column names, if it had any.
    reach : the largest norm of a training sample, after the scaling.
    """

    W: Array
    beta: Array
    Gamma: Array
    filters: bool
    code_bounds: tuple[float | None, float | None]
    intercept: bool
    classes: tuple[Any, ...]
    scaling: Scaling | None
    features: tuple[str, ...] | None
    covariates: tuple[str, ...] | None
    cut: float = 0.0
    reach: float | None = None

    def logits(self, scaled: DataMatrix, auxiliary: Array) -> Array:
        W, beta = self.W, self.beta
        offsets = auxiliary @ self.Gamma if auxiliary.size else 0
        if self.filters:
            return scaled @ (W @ beta) + offsets
        return least_squares_codes(W.T @ W, scaled @ W, self.code_bounds) @ beta + offsets

    def predict(self, data: Any, covariates: Any = None) -> Array:
        return self.prediction(data, covariates).labels

    def predict_proba(self, data: Any, covariates: Any = None) -> Array:
        return self.prediction(data, covariates).probabilities

    def prediction(self, data: Any, covariates: Any = None) -> Prediction:
        """For new samples, given as the training data was."""
        from scipy.special import softmax

        scaled, auxiliary = self._as_in_training(data, covariates)
        logits = self.logits(scaled, auxiliary)
        return Prediction(
            labels=np.array(self.classes)[decide(logits, self.cut)],
            probabilities=softmax(np.pad(logits, [(0, 0), (1, 0)]), axis=1),
            is_far=row_norms(scaled) > FAR * (self.reach or np.inf),
        )

    def _as_in_training(self, data: Any, covariates: Any) -> tuple[DataMatrix, Array]:
        """The scaled features and the auxiliary columns."""
        data, covariates = as_frame(data), as_frame(covariates)
        if covariates is None and self.covariates and is_frame(data):
            covariates = data
        elif is_frame(data):
            covariates = in_order_of(data, covariates)
        covariates = by_name(covariates, self.covariates, "covariates")
        matrix = as_matrix(by_name(data, self.features, "data"))
        width = len(self.scaling.kept if self.scaling else self.W)
        if matrix.shape[1] != width:
            raise InputError(f"data has {matrix.shape[1]} features, but {width} were trained on")
        auxiliary = auxiliary_columns(covariates, matrix.shape[0], self.intercept)
        if auxiliary.shape[1] != len(self.Gamma):
            needed = len(self.Gamma) - self.intercept
            raise InputError(f"predict needs the {needed} covariates of the training")
        return self.scaling(matrix) if self.scaling else matrix, auxiliary

    def save(self, file: Path) -> None:
        file.write_bytes(msgspec.json.encode(self, enc_hook=lambda array: array.tolist()))

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            return msgspec.json.decode(
                file.read_bytes(), type=cls, dec_hook=lambda _, values: np.array(values)
            )
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None
        except msgspec.DecodeError as error:
            raise InputError(f"{file} is no model of `stepbench fit`: {error}") from None
