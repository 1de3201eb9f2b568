"""A machine's cores and GPUs, which all its Dask workers share out by locks on files."""

import fcntl
import os
import platform
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from stepbench.core.gpus import Gpu
from stepbench.results.provenance import cores

_SECONDS_BETWEEN_TRIES = 0.2


@contextmanager
def slot(threads: int, gpus: Sequence[Gpu], waiting: Callable[[], object]) -> Iterator[Gpu | None]:
    """Hold that many cores, and the first free one of the GPUs, if any are given.

    `waiting` is called before each further try. The system frees what a killed process held.
    """
    # Under SLURM these are the job's own, so that two jobs on a node do not wait for each other.
    own = os.sched_getaffinity(0) if sys.platform == "linux" else range(cores())
    by_name = {f"gpu-{gpu.address}": gpu for gpu in gpus}
    while True:
        with ExitStack() as held:
            name = next(_locked(by_name, held), "")
            free = _locked((f"core-{core}" for core in sorted(own)), held)
            if (name or not gpus) and len(list(islice(free, threads))) == threads:
                yield by_name.get(name)
                return
        waiting()
        time.sleep(_SECONDS_BETWEEN_TRIES * random.uniform(0.5, 1.5))


def _locked(names: Iterable[str], held: ExitStack) -> Iterator[str]:
    """Lock the free ones, as many as are asked for."""
    # Machines may share the temporary folder, and a worker may have one of its own.
    shared = "/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir()
    folder = Path(shared, f"stepbench-{os.getuid()}-{platform.node()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    for name in names:
        with ExitStack() as attempt, suppress(BlockingIOError):
            file = attempt.enter_context((folder / quote(name, safe="")).open("a"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held.push(attempt.pop_all())
            yield name
