"""A solver's clock: wall time, less the time for which other processes kept it from a core.

Linux counts how long each thread has queued for a core. A solver's own waiting, for a child, a
device, a file or a sleep, is no queueing, and so stays on the clock.
"""

import math
import os
import resource
from operator import add
from time import perf_counter, process_time, thread_time
from typing import NamedTuple

from stepbench.measure.helpers import Helpers, ended_children_seconds, read_proc

_THIS_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)
# Helpers that run for less than this share of the time cannot move it much.
_NEGLIGIBLE = 0.01
# Nor can those that do less than this share of what the others do, unless they are waited for.
_MINOR = 0.1
# If about one thread wants a core at any time, they take turns, and their delays add up.
_IN_TURNS = (0.8, 1.25)
# The kernel reports idle time in such steps.
_TICK = 0.01
# A time is unknown if more than this share of it is in doubt.
_MOST_DOUBT = 0.2
# So it is after losing this multiple of it, and these seconds: others then empty its caches, too.
_MOST_LOST = (2.0, 0.1)


class Reading(NamedTuple):
    """The solver's `seconds`, those `lost` to others, and how far the split is in `doubt`."""

    seconds: float = 0.0
    lost: float = 0.0
    doubt: float = 0.0


class _Counters(NamedTuple):
    wall: float
    running: float
    queued: float
    waits: float
    #: The helpers' seconds on a core; those among them that were seen, and their queueing.
    helping: float
    seen: float
    seen_queued: float


class Clock:
    def __init__(self, helpers: Helpers) -> None:
        self.reading = Reading()
        self._helpers = helpers
        self._cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
        self._is_exact = bool(read_proc("thread-self/schedstat"))
        self._others_at_first = self._others_seconds()
        self._lost_with_helpers = 0.0
        self._total = Reading()  # over all calls of a black box
        self._began: float | None = None

    def start(self) -> None:
        self._looks = self._helpers.are_at_work
        if self._looks:
            self._helpers.look()
        self._before = self._count(perf_counter())
        self._began = perf_counter()

    def stop(self) -> None:
        if self._began is None:
            return
        wall, self._began = perf_counter() - self._began, None
        if self._looks:
            self._helpers.look()
        after = self._count(0.0)._replace(wall=perf_counter())
        spent = _Counters(*(now - then for now, then in zip(after, self._before, strict=True)))
        # The counters cover a little more than `wall`, and a delay out there is not the solver's.
        spent = spent._replace(queued=max(0.0, spent.queued - (spent.wall - wall)), wall=wall)
        lost, doubt = self._loss(spent)
        step = (wall - lost, lost, doubt)
        self.reading = Reading(*map(add, self.reading, step))
        self._total = Reading(*map(add, self._total, step))

    def sound_seconds(self, readings: list[Reading]) -> list[float]:
        """The seconds of each reading; NaN where others may have moved them by much."""
        total = self._total
        if total.lost > max(_MOST_LOST[0] * total.seconds, _MOST_LOST[1]):
            return [reading.seconds and math.nan for reading in readings]
        # Threads also queue behind each other, so others answer only for what they have taken.
        share = total.doubt and min(1.0, self._taken_by_others() / total.doubt)
        return [
            seconds if share * doubt <= _MOST_DOUBT * seconds else math.nan
            for seconds, _, doubt in readings
        ]

    def _loss(self, spent: _Counters) -> tuple[float, float]:
        wall, running, queued, waits, helping, seen, seen_queued = spent
        if not self._is_exact:
            return 0.0, max(0.0, min(wall - running, (running + helping) * self._crowding()))
        helping = max(helping, seen)
        if helping <= _NEGLIGIBLE * wall or (helping < _MINOR * running and not waits):
            # If it never waited, this also leaves out what the host took from a virtual machine.
            return max(0.0, min(queued, wall - running) if waits else wall - running), 0.0
        self._helpers.are_at_work = True
        # A thread that only hands out work mostly queues while that work goes on.
        wanted = helping + seen_queued + (running + queued) * (running > _MINOR * helping)
        queued += seen_queued
        unseen = (helping - seen) * self._crowding()
        # Threads that work at once also queue behind each other, and spin for a late one. Outside a
        # worker, those of BLAS spin between calls too, and delay nobody when they queue.
        in_turns = (
            wanted <= _IN_TURNS[1] * wall and running + helping + queued >= _IN_TURNS[0] * wall
        )
        if not (in_turns and (self._helpers.is_worker or self._helpers.has_had_children)):
            least = max(running, (running + helping) / len(self._cores))
            return 0.0, max(0.0, min(wall - least, queued + unseen))
        most = max(0.0, wall - running - helping)
        lost = min(most, queued)
        if lost > _NEGLIGIBLE * wall:
            lost = max(0.0, min(lost, self._taken_by_others() - self._lost_with_helpers))
        self._lost_with_helpers += lost
        overlap = min(running, helping, lost)  # which two free cores might have done at once
        return lost, min(most, unseen + queued) - lost + overlap

    def _count(self, wall: float) -> _Counters:
        helpers, waits = self._helpers, resource.getrusage(_THIS_THREAD).ru_nvcsw
        queued = int((read_proc("thread-self/schedstat") or b"0 0").split()[1]) / 1e9
        with helpers.lock:
            elsewhere = ended_children_seconds() + helpers.running_in_children - helpers.sampling
            running = thread_time()
            helping = process_time() - running + elsewhere
            return _Counters(wall, running, queued, waits, helping, helpers.running, helpers.queued)

    def _crowding(self) -> float:
        """About how long a thread now queues for each second that it runs."""
        fields = read_proc("loadavg").split()
        wanting = int(fields[3].partition(b"/")[0]) if fields else os.getloadavg()[0] + 1
        cores = len(self._cores) or os.cpu_count() or 1
        return wanting / cores if wanting > cores else 0.0

    def _taken_by_others(self) -> float:
        """The seconds for which others have had our cores, and so the most that we lost."""
        if not self._is_exact:
            return math.inf
        return max(0.0, self._others_seconds() - self._others_at_first - _TICK)

    def _others_seconds(self) -> float:
        rows = (line.split() for line in read_proc("stat").splitlines()[1:])
        idle = [
            (int(row[4]) + int(row[5])) * _TICK
            for row in rows
            if len(row) > 5 and row[0][:3] == b"cpu" and int(row[0][3:]) in self._cores
        ]
        own = process_time() + ended_children_seconds() + self._helpers.running_in_children
        return len(idle) * perf_counter() - sum(idle) - own
