"""`adaptive-bcd` and `lpgd` against SupervisedMF, in time per iteration.

Its BCD is not Algorithm 1 and its LPGD has no ridge, so no shared objective could be raced to.
Our time includes the set-up, spread over 100 iterations. The peer's excludes it.
"""

import contextlib
import io
import warnings
from collections.abc import Iterator
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.decomposition import TruncatedSVD

import stepbench as sb
from benchmarks.peers.race import Heat, Times, by_threads, trial
from benchmarks.peers.report import report
from stepbench.measure.stepping import Trial
from stepbench.problems.datasets import mnist

_OUR_ITERATIONS = 100
_SECONDS_OF_ROUNDS = 1.0


def _inputs() -> Iterator[tuple[str, Any]]:
    images, digits = mnist()
    yield "smf-mnist, 500 x 784, rank 2", sb.problem("smf-mnist[data_seed=1]")
    yield "the same, model=h", sb.problem("smf-mnist[data_seed=1,model=h]")
    # Here a step of LPGD projects almost the data itself: its hardest case.
    conditioned = "smf-mnist[data_seed=1,scale=spectral,xi=1,ridge=1,intercept=false]"
    yield "smf-mnist, well conditioned", sb.problem(conditioned)
    odd = sb.problem("smf", data=images, labels=digits % 2, rank=20, xi=0.01)
    yield "MNIST, 5000 x 784, rank 20", odd
    yield "dense, 50 x 55000, rank 2", sb.problem("smf-synthetic[samples=50,features=55000]")
    text = "smf-simulated-text[documents=4000,words=2500,covariates=0,rank=20]"
    yield "simulated text, 4000 x 2500, rank 20", sb.problem(text)
    yield "breast cancer, 569 x 30, rank 4 *", sb.problem("smf-cancer[rank=4]")
    tall = "smf-synthetic[samples=20000,features=150,rank=8,data_seed=2]"
    yield "dense, 20000 x 150, rank 8 *", sb.problem(tall)


def _our_seconds(ours: Trial) -> float:
    times: list[float] = []
    while sum(times) < _SECONDS_OF_ROUNDS:
        times.append(ours.after(_OUR_ITERATIONS).seconds)
    return min(times) / _OUR_ITERATIONS


def _peer_fit(peer: Any, ours: Trial, iterations: int) -> float:
    problem: Any = ours.problem
    data = problem.data.toarray() if scipy.sparse.issparse(problem.data) else problem.data
    W, H, beta, _ = ours.start.copy()
    inputs = [np.ascontiguousarray(data.T), problem.labels[None, :].astype(float)]
    shared = {"n_components": problem.rank, "xi": problem.xi, "ini_code": H}
    shared["ini_loading"] = [W, np.hstack([np.zeros((1, 1)), beta.T])]
    option = "filter" if problem.model == "smf-w" else "feature"
    quiet = io.StringIO()
    with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
        if ours.solver.method == "lpgd":  # its default step, of about 1,000, diverges
            model = peer.SMF_LPGD(inputs, **shared)
            settings = {"SDL_option": option, "search_radius_const": 1 / np.sum(data**2)}
        else:
            model = peer.SMF_BCD(inputs, nonnegativity=[False] * 3, **shared)
            settings = {"option": option}
        model.validation = lambda *_, **__: None  # `fit` ends by scoring a test set
        began = perf_counter()
        with warnings.catch_warnings(action="ignore"):
            model.fit(iter=iterations, **settings)
        return perf_counter() - began


def _peer_seconds(peer: Any, ours: Trial) -> float:
    """The difference between a short fit and a longer one, so that only iterations count."""
    short = _peer_fit(peer, ours, 1)
    more = int(np.clip(_SECONDS_OF_ROUNDS / short, 3, _OUR_ITERATIONS))
    short = min(short, _peer_fit(peer, ours, 1))
    return (_peer_fit(peer, ours, 1 + more) - short) / more


def _heat(peer: Any, rival: str, ours: Trial) -> Heat:
    return by_threads(lambda: Times(_our_seconds(ours), _peer_seconds(peer, ours), rival))


def main() -> None:
    try:
        peer: Any = import_module("SMF")
    except ModuleNotFoundError:
        print("SMF: skipped, for want of SupervisedMF, which `make peers` installs.\n")
        return
    peer.TruncatedSVD = TruncatedSVD  # as shipped, its LPGD lacks this import
    inputs = list(_inputs())
    for solver, rival in [("adaptive-bcd", "SMF_BCD"), ("lpgd[constants=theory]", "SMF_LPGD")]:
        trials = ((name, trial(problem, solver, 0)) for name, problem in inputs)
        report(
            f"SMF: {solver} against SupervisedMF, seconds per iteration",
            ((name, [_heat(peer, rival, ours)]) for name, ours in trials),
            target=5,
        )
