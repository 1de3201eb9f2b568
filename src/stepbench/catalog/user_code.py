"""Load the function that `file.py:function` or `package.module:function` names."""

import copyreg
import functools
import runpy
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from stepbench.core.errors import Absent, InputError, explain, unknown_name
from stepbench.core.foreign import EXTRAS, advice
from stepbench.core.imports import find_module, scripts_beside


def names_user_code(name: str) -> bool:
    return ":" in name or name.endswith(".py")


def load_function(location: str) -> Any:
    source, colon, name = location.rpartition(":")
    if not (source and colon and name):
        raise InputError(f"write {location!r} as FILE.py:FUNCTION or MODULE:FUNCTION")
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise Absent(f"there is no file {source}")
    # As when Python runs a script: the code may import what lies beside it.
    folder = str(Path(source).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    if is_file:
        _refuse_namesakes(Path(source).resolve())
    try:
        # A file is never registered as a module, so its functions travel to workers by value.
        names = runpy.run_path(source) if is_file else vars(import_module(source))
    except SyntaxError as error:
        raise InputError(
            f"{error.filename}, line {error.lineno}: syntax error: {error.msg}"
        ) from None
    except (Exception, SystemExit) as error:
        missing = isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(
            f"{error.name}."
        )
        kind = Absent if missing and not is_file else InputError
        package = str(isinstance(error, ModuleNotFoundError) and error.name).partition(".")[0]
        is_extra = package in EXTRAS and not sys.modules.get(package)
        reason = advice(package) if is_extra else explain(error)
        raise kind(f"cannot load {source}: {reason}") from error
    if name not in names:
        public = [
            key
            for key, value in names.items()
            if key[0] != "_" and not isinstance(value, ModuleType)
        ]
        raise unknown_name(f"function of {source}", name, public)
    return names[name]


def _refuse_namesakes(file: Path) -> None:
    """A process has one module of a name, so the file might silently get another's helper."""
    for own, name in scripts_beside(file).items():
        origin = getattr(find_module(name), "origin", None)
        if origin and Path(origin).resolve() != own.resolve():
            raise InputError(f"{file} imports {own}, but {origin} has that name; rename one")


def _reduce_cached(cached: Any) -> Any:
    """A cached function of a script or a notebook cannot be imported, so it is made anew."""
    if cached.__module__ not in ("__main__", "<run_path>"):
        return cached.__qualname__
    return _cache_again, (cached.__wrapped__, cached.cache_parameters())


def _cache_again(function: Any, settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


def _cached_property_again(function: Any, name: str) -> Any:
    cached = functools.cached_property(function)
    cached.attrname = name
    return cached


copyreg.pickle(type(functools.cache(len)), _reduce_cached)
# A class from a file travels by value, and up to Python 3.11 such a property holds a lock.
copyreg.pickle(functools.cached_property, lambda p: (_cached_property_again, (p.func, p.attrname)))
