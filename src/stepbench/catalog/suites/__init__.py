"""Studies saved as TOML files. Those in this folder have a name: `stepbench run quick`."""

import tomllib
from pathlib import Path
from typing import Literal

import msgspec

from stepbench.core.errors import InputError, unknown_name

BUILT_IN = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}


class Suite(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    summary: str = ""
    problems: tuple[str, ...] = ()
    solvers: tuple[str, ...] = ()
    seeds: int | None = None
    iterations: int | None = None
    seconds: float | None = None
    tolerance: float = 0.0
    timeout: float | None = None
    memory_limit: str | None = None
    settle: float | None = None
    #: By name, `FILE.py:FUNCTION`.
    metrics: dict[str, str] = {}
    better: dict[str, Literal["higher", "lower"]] = {}
    tune: bool | str = False
    trials: int | None = None
    save_points: bool = False
    batch: bool = False
    #: What `stepbench run` prints.
    view: Literal["overview", "complexity"] = "overview"


def get_suite(name: str) -> Suite:
    """A built-in suite by name, or a TOML file by path."""
    if name not in BUILT_IN and not name.lower().endswith(".toml"):
        raise unknown_name("suite", name, BUILT_IN)
    try:
        text = BUILT_IN.get(name, Path(name)).read_text(encoding="utf-8-sig")
        return msgspec.convert(tomllib.loads(text), Suite)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"cannot read the suite {name}: {error}") from None
