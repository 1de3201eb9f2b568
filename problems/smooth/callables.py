"""A problem made of NumPy functions from outside, which are trusted with nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array
from stepbench.core.rounding import require_float64
from stepbench.problems.memo import AtLastPoint
from stepbench.problems.smooth.vector import CurvedProblem, VectorProblem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Callables(VectorProblem):
    """`functions` has the keys `objective`, `gradient` and perhaps `hessian`."""

    functions: dict[str, Callable[[Array], Any]]
    first_point: Array

    def start(self, rng: Generator) -> Array:
        return self.first_point.copy()

    @cached_property
    def fingerprint(self) -> str:
        from stepbench.core.fingerprints import code_fingerprint

        return code_fingerprint([self.functions, self.first_point, self.region], libraries=False)

    def objective(self, x: Array) -> float:
        return self._call("objective", x, ()).item()

    def gradient(self, x: Array) -> Array:
        return self._call("gradient", x, (self.size,))

    def _require_numpy(self) -> None:
        if self.backend.name != "numpy":
            raise Unsupported(f"cannot run: {self.name} is for the numpy backend only")
        require_float64(self.backend, f"the problem {self.name}")

    def _call(self, name: str, x: Array, shape: tuple[int, ...]) -> Any:
        self._require_numpy()
        # Copies on both sides: the function may write into x, or reuse the array that it returns.
        return self._checked(name, x, self.functions[name](np.array(x)), shape)

    def _checked(self, name: str, x: Array, answer: Any, shape: tuple[int, ...]) -> Any:
        sparse = name == "hessian" and scipy.sparse.issparse(answer)
        value = scipy.sparse.csr_array(answer, copy=True) if sparse else np.array(answer)
        if value.dtype.kind not in "fiu":
            raise TypeError(f"{name} returned {type(answer).__name__}, not real numbers")
        if value.shape != shape:
            if not np.prod(value.shape) == np.prod(shape) == 1:
                raise ValueError(f"{name} returned shape {value.shape}; expected {shape}")
            value = value.reshape(shape)
        if np.isnan(value.data if sparse else value).any():
            return self._not_a_number(name, x, value)
        return value.astype(np.float64, copy=False)

    def _not_a_number(self, name: str, x: Array, value: Any) -> Any:
        """NaN ends the run, unless x is to blame, or the objective says that x is outside."""
        if not np.isfinite(x).all() or (name != "objective" and self.objective(x) == np.inf):
            return value
        place = np.array2string(x, precision=4, threshold=6, max_line_width=200)
        raise FloatingPointError(f"{name} returned NaN at x = {place}")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CurvedCallables(Callables, CurvedProblem):
    @cached_property
    def _hessian(self) -> AtLastPoint:
        self._require_numpy()
        return AtLastPoint(lambda x: self._call("hessian", x, (self.size, self.size)), np)

    def hessian_product(self, x: Array, vector: Array) -> Array:
        return vector @ self._hessian(x)

    def hessian_diagonal(self, x: Array) -> Array:
        return self._hessian(x).diagonal().copy()

    def hessian_rows(self, x: Array, indices: Array) -> Array:
        rows = self._hessian(x)[indices]
        return rows.toarray() if scipy.sparse.issparse(rows) else rows
