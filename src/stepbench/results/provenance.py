"""Where and with what a run was measured."""

import json
import os
import platform
import re
import subprocess
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

from stepbench.results.record import Record

#: The columns of a run that say where and with what.
SETTING = ["machine", "processor", "backend", "dtype", "threads", "commit", "dirty", "versions"]


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def describe_machine() -> Record:
    """The machine and the libraries of this process."""
    releases = {name: version(name) for name in ("numpy", "scipy", "numba", "stepbench")}
    return {
        "machine": platform.node(),
        "processor": f"{_processor()}, {cores()} cores",
        "versions": json.dumps({"python": platform.python_version(), **releases}),
    }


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
