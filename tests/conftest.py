import subprocess
import sys

import pytest
from hypothesis import settings

import stepbench as sb
from stepbench.core.backend_choice import get_backend

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            get_backend("cupy")
        except sb.InputError as reason:
            pytest.skip(str(reason))


@pytest.fixture(scope="session")
def small():
    return sb.problem("nmf-synthetic[samples=30,features=20,rank=3]", label="small")


@pytest.fixture
def command(tmp_path):
    """Run the command line in an empty folder."""

    def run(*arguments):
        call = [sys.executable, "-m", "stepbench", *map(str, arguments)]
        return subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run
