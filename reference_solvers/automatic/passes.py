"""Compiled loops over the rows of a dense host matrix A. Reading A is what takes their time."""

import math

import numpy as np

from stepbench.core.jit import compile_for_cpu
from stepbench.core.points import Array

# A block of rows is used twice, so it must stay in the processor's nearest caches.
_BLOCK_ENTRIES, _MOST_ROWS = 4096, 64
# exp(-40) is below the rounding of 1.
_FAR = 40.0
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


def seconds_of_pass(rows: int, columns: int) -> float:
    """A model, with Python's share. Unlike a clock, it makes the same choices in every run."""
    return 2e-5 + rows * (3e-9 + columns * 1.5e-10)


def seconds_to_factor(order: int, length: int) -> float:
    """The same for the Gram matrix of `order` vectors of that length, and its Cholesky factor."""
    return 2e-5 + order**2 * (length + order) * 1.8e-11


@compile_for_cpu
def there_and_back(A: Array, v: Array, labels: Array, out: Array) -> tuple[float, Array]:
    """The value and the gradient at v of a sum of losses of A v, in one pass.

    With no `labels`, it is |A v|^2 / 2, and `out` gets A v. Otherwise row i has the loss
    |label| log(1 + exp(-sign(label) a_i'v)), and `out` gets its curvature.
    """
    rows, columns = A.shape
    height = min(max(_BLOCK_ENTRIES // columns // 4 * 4, 4), _MOST_ROWS)
    value, gradient, zero = 0.0, np.zeros_like(v), v.dtype.type(0)
    slopes, sums = np.zeros(height + 3, v.dtype), np.empty(height)
    for first in range(0, rows, height):
        count, last = min(height, rows - first), rows - 1
        for k in range(0, count, 4):
            i = first + k
            A0, A1, A2, A3 = A[i], A[min(i + 1, last)], A[min(i + 2, last)], A[min(i + 3, last)]
            s0 = s1 = s2 = s3 = zero
            for j in range(columns):
                s0, s1 = s0 + A0[j] * v[j], s1 + A1[j] * v[j]
                s2, s3 = s2 + A2[j] * v[j], s3 + A3[j] * v[j]
            slopes[k], slopes[k + 1], slopes[k + 2], slopes[k + 3] = s0, s1, s2, s3
        own, kept = labels[first : first + count], out[first : first + count]
        if len(labels):
            for k in range(count):
                weight, margin = abs(own[k]), slopes[k] if own[k] > 0 else -slopes[k]
                t, small = max(-abs(margin), -_FAR) / 64, 0.0
                for term in _TAYLOR:  # unlike a call of exp, this is vectorized
                    small = small * t + term
                for _ in range(6):
                    small *= small
                sums[k], share = 1 + small, 1 / (1 + small)
                slopes[k] = -own[k] * share * (small if margin > 0 else 1.0)
                kept[k] = weight * small * share * share
                value -= weight * min(margin, 0.0)
            product, uneven = 1.0, 0  # rows of one weight share a logarithm
            for k in range(count):
                product, uneven = product * sums[k], uneven + (abs(own[k]) != abs(own[0]))
            for k in range(count if uneven else 1):
                value += abs(own[k]) * math.log(sums[k] if uneven else product)
        else:
            for k in range(count):
                kept[k], value = slopes[k], value + slopes[k] ** 2 / 2
        slopes[count] = slopes[count + 1] = slopes[count + 2] = 0.0
        for k in range(0, count, 4):
            i = first + k
            A0, A1, A2, A3 = A[i], A[min(i + 1, last)], A[min(i + 2, last)], A[min(i + 3, last)]
            s0, s1, s2, s3 = slopes[k], slopes[k + 1], slopes[k + 2], slopes[k + 3]
            for j in range(columns):
                gradient[j] += s0 * A0[j] + s1 * A1[j] + s2 * A2[j] + s3 * A3[j]
    return value, gradient


@compile_for_cpu
def sample_rows(A: Array, weights: Array, share: float, out: Array) -> int:
    """Fill rows S of `out`, and count them, so that S'S is near A' diag(weights) A.

    Each row of S stands for at least `share` of weight.
    """
    count, due = 0, share / 2
    for i in range(len(A)):
        due += min(weights[i], share)
        if due >= share and count < len(out):
            scale, row, kept = math.sqrt(max(weights[i], share)), A[i], out[count]
            for j in range(len(row)):
                kept[j] = scale * row[j]
            count, due = count + 1, due - share
    return count
