"""How often the 95% interval of an exponent covers the truth, on simulated power laws."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter
from tabulate import tabulate

from stepbench.core.points import Array
from stepbench.measure.budget import checkpoints
from stepbench.reports.rates import fit_rates

Shape = tuple[int, int, int]  # studies, seeds, checkpoints


def _correlated(rng: Generator, shape: Shape) -> Array:
    """A stationary Gaussian process of unit variance, with 0.9 from one checkpoint to the next."""
    shocks = rng.standard_normal(shape)
    shocks[..., 1:] *= np.sqrt(1 - 0.9**2)
    return lfilter([1], [1, -0.9], shocks)


def _per_seed(rng: Generator, shape: Shape, sigma: float) -> Array:
    return rng.lognormal(0, sigma, (*shape[:2], 1))


#: Factors on stationarity. Each has the same law at every checkpoint, so it keeps the exponent.
NOISES: dict[str, Callable[[Generator, Shape], Array]] = {
    "lognormal, 0.1": lambda rng, shape: rng.lognormal(0, 0.1, shape),
    "lognormal, 0.5": lambda rng, shape: rng.lognormal(0, 0.5, shape),
    "norm of 1 Gaussian": lambda rng, shape: np.abs(rng.standard_normal(shape)),
    "norm of 10 Gaussians": lambda rng, shape: np.sqrt(rng.chisquare(10, shape)),
    "heavy tails, t(5)": lambda rng, shape: np.abs(rng.standard_t(5, shape)),
    "correlated in time": lambda rng, shape: np.exp(0.3 * _correlated(rng, shape)),
    "a scale per seed": lambda rng, shape: (
        _per_seed(rng, shape, 0.5) * rng.lognormal(0, 0.2, shape)
    ),
    "one seed dominates": lambda rng, shape: (
        _per_seed(rng, shape, 1.5) * rng.lognormal(0, 0.2, shape)
    ),
}


def coverage(noise: str, seeds: int, exponent: float, studies: int) -> float:
    """The share of the fitted power laws whose interval holds the exponent."""
    steps = np.array([0, *checkpoints(10_000)], float)
    factors = NOISES[noise](np.random.default_rng(0), (studies, seeds, len(steps)))
    fits = fit_rates(steps, (np.maximum(steps, 1) ** (-1 / exponent) * factors) ** 2)
    fits = fits[fits["fit"] == "power"]
    return float(np.mean((fits["low"] <= exponent) & (exponent <= fits["high"])))


def main() -> None:
    counts = (2, 3, 5, 6, 10, 20)
    rows = [
        [noise, exponent, *(100 * coverage(noise, seeds, exponent, 4000) for seeds in counts)]
        for noise in NOISES
        for exponent in (2, 4)
    ]
    header = ["noise", "exponent", *(f"{seeds} seeds" for seeds in counts)]
    print(tabulate(rows, header, tablefmt="pipe", floatfmt=".1f"))


if __name__ == "__main__":
    main()
