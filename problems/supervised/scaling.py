"""Feature scaling that is learnt from one set of samples and applied to any other."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.sparse import issparse

from stepbench.core.backend import NUMPY
from stepbench.core.errors import InputError
from stepbench.core.points import Array, DataMatrix
from stepbench.kernels.low_rank import Spectrum
from stepbench.kernels.matrices import Multiplier, column_norms
from stepbench.problems.inputs import check_size

Scale: TypeAlias = Literal["none", "centre", "standard", "spectral", "rms"]


@dataclass(frozen=True, eq=False)
class Scaling:
    """x -> (x[kept] - mean) / spread. Centring makes sparse data dense."""

    kept: Array
    mean: Array | None
    spread: Array

    @classmethod
    def learn(cls, data: DataMatrix, scale: Scale) -> tuple[Self, Array]:
        """The scaling, and the data after it."""
        data = data if scale == "rms" else _dense(data)
        varies = _dense(data.max(axis=0) - data.min(axis=0)) > 0
        if not varies.any():
            raise InputError(f"every feature is constant, so scale={scale} leaves nothing")
        kept = varies | (scale in ("centre", "spectral"))
        data = _columns(data, kept)
        mean, spread = None, np.ones(data.shape[1])
        if scale != "rms":
            data -= (mean := data.mean(axis=0))
        if scale == "spectral":
            spread *= Spectrum(Multiplier(data), NUMPY).squared_norm() ** 0.5
        elif scale != "centre":
            spread = row_norms(data.T) / data.shape[0] ** 0.5
        return cls(kept, mean, spread), _divided(data, spread)

    def __call__(self, data: DataMatrix) -> Array:
        data = _columns(data, self.kept)
        return _divided(data if self.mean is None else _dense(data) - self.mean, self.spread)


def row_norms(data: DataMatrix) -> Array:
    return np.sqrt(data.power(2).sum(axis=1)) if issparse(data) else column_norms(data.T)


def _columns(data: DataMatrix, kept: Array) -> Array:
    return data[:, np.flatnonzero(kept)] if issparse(data) else data.compress(kept, axis=1)


def _divided(data: DataMatrix, spread: Array) -> Array:
    if issparse(data):
        data.data /= spread[data.indices]
    else:
        data /= spread
    return data


def _dense(data: DataMatrix) -> Array:
    if not issparse(data):
        return data
    check_size("the centred data, which is dense,", *data.shape)
    return data.toarray()
