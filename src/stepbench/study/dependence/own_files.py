"""In a worker: the files that runs write, which are no inputs, and may carry work between runs."""

from pathlib import Path


class OwnFiles:
    def __init__(self) -> None:
        self._written: set[str] = set()
        self._folders: set[str] = set()
        # Those written since the solver last started afresh, and those left to it from before.
        self._fresh: set[str] = set()
        self._inherited: set[str] = set()
        self._caches: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return (place := _place(name)) in self._written or place in self._folders

    def begin(self, caches: frozenset[str]) -> None:
        """A new job. `caches` are the files that stored runs were seen to keep work in."""
        self._written |= caches
        self._fresh, self._inherited, self._caches = set(), set(), set()

    def restart(self) -> None:
        self._caches |= self._inherited
        self._fresh, self._inherited = set(), set()

    def wrote(self, name: str) -> None:
        self._written.add(place := _place(name))
        self._folders.add(str(Path(place).parent))
        self._fresh.add(place)
        self._inherited.discard(place)  # read in order to be rewritten, as a log is

    def read(self, name: str) -> None:
        if (place := _place(name)) in self._written and place not in self._fresh:
            self._inherited.add(place)

    def caches(self) -> list[str]:
        """The files that the job read as the warm-up or an earlier run had left them."""
        return sorted(self._caches | self._inherited)


def _place(name: str) -> str:
    try:
        return str(Path(name).absolute())
    except OSError:  # the working folder is gone
        return name
