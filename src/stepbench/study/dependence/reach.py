"""What a problem or a solver can reach in the user's modules, as they are in this process now."""

import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from stepbench.core.fingerprints import Digester
from stepbench.core.imports import dependencies
from stepbench.study.workers.variables import Variables

# Those of our own problems and solvers, whose versions every digest of a solver holds.
_OURS = {"", "stepbench", "numpy", "scipy", "numba", "cloudpickle", *sys.stdlib_module_names}
_ENVIRONMENT = re.compile(rb"""(?:environ(?:\.get)?|getenv)\s*[\[(]\s*["'](\w+)""")
_MOST_TEXTS = 10_000


class Place(NamedTuple):
    """An attribute of a module, or of the class or function `owner` in it."""

    module: str
    owner: str
    name: str

    def resolve(self) -> Any:
        return pkgutil.resolve_name(f"{self.module}:{self.owner}")

    def read(self) -> Any:
        found = self.resolve()
        return vars(found)[self.name] if self.name in vars(found) else getattr(found, self.name)


class Reach(Digester):
    """A pickle stops at what a worker can import. This goes on into it, by the names in its code.

    Attributes
    ----------
    sources : the files of the user's modules, by name.
    values : the globals, class attributes and defaults in those that are imported.
    """

    def __init__(self, root: Any) -> None:
        super().__init__()
        self.sources: dict[str, Path] = {}
        self.values: dict[Place, Any] = {}
        self._names: set[str] = set()
        self._texts: set[str] = set()
        self._owners: dict[tuple[str, str], Any] = {}
        self._entered: set[tuple[str, str]] = set()
        pending, followed = [root], set[str]()
        while pending:
            for value in pending:
                with suppress(Exception):  # such as an open library, which the worker opens anew
                    self.dump(value)
            # A text may name a module too, as in `import_module("steps")`.
            roots = self.modules | (self._texts & sys.modules.keys() if self.is_dynamic else set())
            self.sources |= dependencies(roots - followed)[0]
            followed = set(roots)
            pending = list(self._further())

    @property
    def is_foreign(self) -> bool:
        """Whether it holds any code but ours."""
        return bool({name.partition(".")[0] for name in self.modules} - _OURS)

    @property
    def is_dynamic(self) -> bool:
        """Whether it imports modules by names that it computes."""
        return bool(self._names & {"import_module", "__import__"})

    @cached_property
    def files(self) -> frozenset[str]:
        """The files of data that it names."""
        found = set()
        for text in self._texts:
            with suppress(OSError, ValueError):
                if (file := Path(text)).is_file() and file.suffix != ".py" and file.stat().st_size:
                    found.add(text)
        return frozenset(found)

    def environment(self) -> dict[str, str]:
        """The environment variables that it reads, as they are now."""
        return self.variables().current()

    def variables(self) -> Variables:
        sources = (file.read_bytes() for file in self.sources.values())
        names = {name.decode() for source in sources for name in _ENVIRONMENT.findall(source)}
        names |= self._texts if self._names & {"environ", "getenv"} else set()
        # A name may be built, as in f"LAB_{key.upper()}".
        names |= {name.upper() for name in names}
        prefixes = tuple(name for name in names if name.endswith("_") and name.strip("_"))
        return Variables(frozenset(names), prefixes)

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return 0
        if isinstance(value, str | Path) and len(self._texts) < _MOST_TEXTS:
            self._texts.add(str(value))
        elif isinstance(value, CodeType):
            self._names.update(value.co_names)
        elif isinstance(value, type) or (callable(value) and hasattr(value, "__qualname__")):
            self._owners.setdefault((str(value.__module__), value.__qualname__), value)
        return super().persistent_id(value)

    def _further(self) -> Iterator[Any]:
        for module, owner in self._owners.keys() - self._entered:
            if module in self.sources:
                self._entered.add((module, owner))
                yield from self._enter(module, owner, self._owners[module, owner])
        for module in self.sources.keys() & sys.modules.keys():
            scope = vars(sys.modules[module])
            for name in (self._names | self._texts) & scope.keys():
                if (place := Place(module, "", name)) not in self.values and name[:2] != "__":
                    self.values[place] = scope[name]
                    yield scope[name]

    def _enter(self, module: str, owner: str, found: Any) -> Iterator[Any]:
        """The parts of a class or a function that is pickled by its name."""
        parts = dict(getattr(found, "__dict__", {}))
        own = {name: part for name, part in parts.items() if not name.startswith(("__", "_abc_"))}
        own = {name: part for name, part in own.items() if not _is_hooked_step(part)}
        if isinstance(found, FunctionType):
            names = ("__code__", "__defaults__", "__kwdefaults__")
            own |= {name: getattr(found, name) for name in names}
            yield from (found.__closure__, found.__code__, found.__defaults__, found.__kwdefaults__)
        yield from (getattr(found, "__bases__", None), *parts.values())
        with suppress(AttributeError, ValueError):  # one that is local to a function has no place
            if (
                isinstance(found, type | FunctionType)
                and not _is_hooked_step(found)
                and Place(module, owner, "").resolve() is found
            ):
                self.values |= {Place(module, owner, name): part for name, part in own.items()}


def _is_hooked_step(part: Any) -> bool:
    """PyTorch wraps a class's `step` when its first optimizer is made, in a worker as well."""
    return (
        isinstance(part, FunctionType)
        and "hooked" in vars(part)
        and part.__qualname__.endswith(".step")
    )
