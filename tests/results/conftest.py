from contextlib import closing
from types import SimpleNamespace

import pytest

from stepbench.study.workers.pools import LocalPool
from stepbench.study.workers.worker import Limits


@pytest.fixture(scope="package")
def _pool():
    with closing(LocalPool(1, Limits())) as pool:
        yield pool


@pytest.fixture
def one_worker(_pool, monkeypatch):
    """All studies share a worker, since starting one takes longer than their runs."""

    def borrow(jobs, _):
        return SimpleNamespace(map=_pool.map, close=lambda: None, size=jobs)

    monkeypatch.setattr("stepbench.study.runner.LocalPool", borrow)
