"""Put back what a run left in the user's code, so that the next starts as the first did.

State is restored in place. A fresh process or a fresh import would also discard what the warm-up
compiled, and CUDA and many thread pools do not survive a fork.
"""

import dis
import functools
import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from stepbench.measure.own_modules import is_users
from stepbench.measure.process_settings import ProcessSettings
from stepbench.protocols.problem import Problem

_ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None), np.float64, np.int64})
# Libraries whose objects hold a model's state. Those of others may hold compiled code or locks.
_MODELS = ("types", "argparse", "collections", "scipy", "sklearn", "torch.nn", "torch.optim")
_LRU_CACHE = type(functools.cache(len))
_MISSING: Any = object()


class _Saved(NamedTuple):
    put_back: Callable[[], object]
    #: Whether `restore(keep_logs=True)` passes over it.
    is_log: Callable[[], bool]


class UserState:
    """The globals, closures, caches and objects that some code can reach, and the process."""

    def __init__(self, solver: object, problem: object) -> None:
        self._settings = ProcessSettings()
        self._saved: list[_Saved] = []
        self._dicts: list[tuple[dict[Any, Any], dict[Any, Any]]] = []
        self._seen: dict[int, object] = {}
        self._is_enclosed, self._copies_arrays = False, False
        self._walk(problem)  # whose arrays are data, of which each run gets a copy
        self._copies_arrays = True
        self._walk(solver)

    def restore(self, *, keep_logs: bool = False) -> None:
        """`keep_logs` spares lists that have grown, and the variables of enclosing functions."""
        self._settings.restore()
        for saved in self._saved:
            if not (keep_logs and saved.is_log()):
                saved.put_back()

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Take the modules that are imported meanwhile, and what they register, as fresh."""
        known, before = set(sys.modules), [dict(live) for live, _ in self._dicts]
        try:
            with self._settings.importing():
                yield
        finally:
            for (live, saved), old in zip(self._dicts, before, strict=True):
                saved.update({k: v for k, v in live.items() if old.get(k, _MISSING) is not v})
            self._walk(tuple(sys.modules[n] for n in set(sys.modules) - known if is_users(n)))

    def _walk(self, root: object) -> None:
        pending = deque([(root, False)])
        while pending:
            value, self._is_enclosed = pending.popleft()
            if id(value) not in self._seen:
                self._seen[id(value)] = value
                is_code = issubclass(type(value), FunctionType | ModuleType | type)
                self._is_enclosed = (self._is_enclosed and not is_code) or type(value) is CellType
                with suppress(Exception):  # a proxy may refuse to be looked at
                    parts = self._save(value)
                    pending.extend((p, self._is_enclosed) for p in parts if type(p) not in _ATOMS)

    def _add(self, put_back: Callable[[], object], has_grown: Callable[[], bool] = bool) -> None:
        self._saved.append(_Saved(put_back, (lambda: True) if self._is_enclosed else has_grown))

    def _save(self, value: Any) -> Iterator[object]:
        """Note how to put one object back, and yield those that it holds."""
        kind = type(value)
        if isinstance(value, ModuleType):
            if is_users(value.__name__):
                yield from self._save_dict(vars(value), skipped="__builtins__")
        elif isinstance(value, type):
            if is_users(value.__module__):
                yield from self._save_attributes(value, list(vars(value)), closed=True)
                yield from value.__bases__
        elif isinstance(value, Problem):  # whose cached properties no solver gets
            yield from (kind, *value.__getstate__().values())
        elif _is_a_librarys(value):
            return
        elif kind is FunctionType:
            yield from self._save_function(value)
        elif kind is CellType:
            yield from self._save_attributes(value, ["cell_contents"])
        elif kind is _LRU_CACHE:
            value.cache_clear()
            self._saved.append(_Saved(value.cache_clear, bool))
            yield value.__wrapped__
        elif isinstance(value, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, MethodType | staticmethod | classmethod):
            yield from (value.__func__, getattr(value, "__self__", None))
        elif isinstance(value, property | functools.cached_property):
            yield value.fget if isinstance(value, property) else value.func
        else:
            yield from self._save_contents(value)
            if is_users(kind.__module__) or _is_within(kind.__module__, _MODELS):
                slots = (vars(base).items() for base in kind.__mro__ if "__slots__" in vars(base))
                names = [k for items in slots for k, v in items if type(v) is MemberDescriptorType]
                yield from self._save_attributes(value, names)
                yield from (kind, getattr(value, "__dict__", None))
            elif _is_within(kind.__module__, ["stepbench"]):  # which may wrap the user's functions
                yield from getattr(value, "__dict__", {}).values()

    def _save_contents(self, value: Any) -> Iterable[object]:
        if isinstance(value, dict):
            return self._save_dict(value)
        if isinstance(value, list | deque | set):
            items = list(value)
            self._add(
                lambda: _refill(value, items),
                lambda: isinstance(value, list) and len(value) > len(items),
            )
            return items
        if isinstance(value, tuple | frozenset):
            return value
        if isinstance(value, np.random.Generator):
            return self._save_attributes(value.bit_generator, ["state"])
        if isinstance(value, np.random.RandomState):
            self._add(functools.partial(value.set_state, value.get_state(legacy=False)))
        elif type(value) is random.Random:
            self._add(functools.partial(value.setstate, value.getstate()))
        elif self._copies_arrays:
            self._save_array(value)
        return ()

    def _save_array(self, array: Any) -> None:
        if isinstance(array, np.ndarray):
            if array.flags.writeable and not isinstance(array, np.memmap):
                copy = array.copy()
                self._add(lambda: np.copyto(array, copy) if array.shape == copy.shape else None)
        elif (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
            clone, gradient = array.detach().clone(), array.grad if array.is_leaf else None

            def put_back() -> None:
                if clone.layout == torch.strided and not torch.equal(array, clone):
                    array.data = clone.clone()
                if array.is_leaf and gradient is None:
                    array.grad = None

            self._add(put_back)

    def _save_dict(self, live: dict[Any, Any], skipped: object = _MISSING) -> list[object]:
        saved = dict(live)
        renewals = {key: _renewal(value) for key, value in saved.items() if type(value) is count}

        def put_back() -> None:
            for key in live.keys() - saved.keys():
                del live[key]
            for key, value in (saved | {key: new() for key, new in renewals.items()}).items():
                if live.get(key, _MISSING) is not value:
                    live[key] = value

        self._dicts.append((live, saved))
        self._add(put_back)
        return [value for key, value in saved.items() if key != skipped]

    def _save_attributes(self, owner: Any, names: list[str], closed: bool = False) -> list[object]:
        """With `closed`, the owner is a class, from which any further attribute is removed."""

        def read(name: str) -> Any:
            with suppress(AttributeError, KeyError, ValueError):
                return vars(owner)[name] if closed else getattr(owner, name)
            return _MISSING

        saved = {name: read(name) for name in names}
        renewals = {name: _renewal(value) for name, value in saved.items()}
        base = type if closed else object  # past any `__setattr__` that refuses

        def put_back() -> None:
            for name in {*saved, *(vars(owner) if closed else ())}:
                value = renewals[name]() if name in saved else _MISSING
                if read(name) is value:
                    continue
                if value is _MISSING:
                    base.__delattr__(owner, name)
                else:
                    base.__setattr__(owner, name, value)

        self._add(put_back)
        return list(saved.values())

    def _save_function(self, function: FunctionType) -> Iterator[object]:
        yield from (function.__defaults__, function.__kwdefaults__, vars(function))
        yield from function.__closure__ or ()
        scope = function.__globals__
        if not is_users(scope.get("__name__") or "__main__"):
            return
        # Only the globals that it names: the others of a script or a notebook are not the run's.
        names, written = _globals_of(function.__code__)
        if "globals" in names:
            yield from self._save_dict(scope, skipped="__builtins__")
        for name in {*written, *(name for name in names if type(scope.get(name)) is count)}:
            self._add(functools.partial(_rebind, scope, name, _renewal(scope.get(name, _MISSING))))
        package = scope.get("__package__") or ""
        for name in names:
            yield from (
                scope.get(name),
                sys.modules.get(name),
                sys.modules.get(f"{package}.{name}"),
            )


def _refill(container: Any, items: list[object]) -> None:
    if len(container) == len(items) and all(map(operator.is_, container, items)):
        return
    container.clear()
    (container.update if isinstance(container, set) else container.extend)(items)


def _rebind(scope: dict[str, Any], name: str, renewal: Callable[[], object]) -> None:
    scope[name] = renewal()
    if scope[name] is _MISSING:
        del scope[name]


def _renewal(value: Any) -> Callable[[], object]:
    """A function that gives the value back; a new one for a counter, which cannot be rewound."""
    if type(value) is not count:
        return lambda: value
    return functools.partial(eval, repr(value), {"count": count})


@functools.lru_cache(maxsize=4096)
def _globals_of(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The names that it and the functions within it use, and those that they assign globally."""
    inner = [_globals_of(item) for item in code.co_consts if isinstance(item, CodeType)]
    steps = dis.get_instructions(code)
    written = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL")}
    return (
        frozenset(code.co_names).union(*(names for names, _ in inner)),
        frozenset(written).union(*(names for _, names in inner)),
    )


def _is_a_librarys(value: Any) -> bool:
    """Whether it is a function that a library defines, whose caches are not the user's."""
    if type(value) not in (FunctionType, _LRU_CACHE):
        return False
    home = getattr(value, "__module__", None) or "__main__"
    name = getattr(value, "__name__", "")
    return not is_users(home) and getattr(sys.modules.get(home), name, None) is value


def _is_within(module: str, packages: Iterable[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)
