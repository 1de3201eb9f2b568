"""Where and with what a run was measured."""

import json
import os
import platform
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import TYPE_CHECKING

from stepbench.results.record import Record

if TYPE_CHECKING:
    import pandas as pd

#: The columns of a run that say where and with what.
SETTING = ["machine", "processor", "backend", "dtype", "threads", "commit", "dirty", "versions"]
_REQUIRED = ("numpy", "scipy", "numba", "scikit-learn", "stepbench")
# What our own solvers and problems may compute with besides, by the names of their modules.
_OPTIONAL = ("cupy", "torch", "jax", "jaxlib", "optax", "tensorly", "pymanopt", "optiprofiler")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def describe_machine() -> Record:
    """The machine and the libraries of this process."""
    releases = {name: version(name) for name in _REQUIRED}
    return {
        "machine": platform.node(),
        "processor": f"{_processor()}, {cores()} cores",
        "versions": json.dumps({"python": platform.python_version(), **releases}),
    }


def loaded_libraries() -> dict[str, str]:
    """The versions of the optional libraries that this process has imported."""
    return {name: found for name in _OPTIONAL if name in sys.modules and (found := installed(name))}


@cache
def installed(library: str) -> str:
    """The version here of what `versions` calls so, a distribution or a module; "" if absent."""
    if library == "python":
        return platform.python_version()
    with suppress(PackageNotFoundError):
        return version(library)
    return next(map(version, packages_distributions().get(library, ())), "")


def with_libraries(versions: str, more: Mapping[str, str]) -> str:
    """A run's `versions`, and more of them, by module."""
    known = json.loads(versions)
    return json.dumps(
        known | {k: more[k] for k in sorted(more.keys() - known.keys() - {"sklearn"})}
    )


def pooled_versions(runs: "pd.DataFrame") -> "pd.Series":
    """Per run, the libraries of all runs in its setting, so far as their versions agree."""
    setting = runs.groupby(SETTING[:-1], dropna=False).ngroup()
    pools: dict[int, list[dict[str, str]]] = defaultdict(list)
    pool_of = {}
    for place, text in dict.fromkeys(keys := list(zip(setting, runs.versions, strict=True))):
        own = json.loads(text)
        pool = next((pool for pool in pools[place] if own | pool == pool | own), None)
        if pool is None:
            pools[place].append(pool := {})
        pool |= own
        pool_of[place, text] = pool
    texts = {key: json.dumps(pool) for key, pool in pool_of.items()}
    return runs.assign(versions=[texts[key] for key in keys]).versions


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    return named[1] if named else platform.machine()


def describe_checkout() -> Record:
    """The commit of the current folder, if it is in a repository, and today's date."""
    commit = _git("rev-parse", "HEAD")
    return {
        "commit": commit,
        "dirty": bool(commit and _git("status", "--porcelain", "--untracked-files=no")),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _git(*arguments: str) -> str:
    try:
        return subprocess.check_output(
            ["git", *arguments], text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return ""
