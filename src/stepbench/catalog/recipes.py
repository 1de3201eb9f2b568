"""How an object of the zoo was asked for, so that a folder can keep that in place of its data."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from stepbench.catalog.user_code import names_user_code

Built = TypeVar("Built")


class Recipe(NamedTuple):
    """The arguments of `stepbench.problem` or `stepbench.solver`."""

    spec: str
    options: dict[str, Any]


# Problems and solvers are frozen, and hash by identity, so a changed copy has no entry.
_recipes: WeakKeyDictionary[Any, Recipe] = WeakKeyDictionary()


def noted(built: Built, spec: Any, label: str | None, options: Mapping[str, Any]) -> Built:
    """`built`, whose recipe is kept if it needs nothing but names, numbers and paths."""
    given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
    is_ours = isinstance(spec, str) and not names_user_code(spec.partition("[")[0])
    if is_ours and all(map(is_plain, given.values())):
        _recipes[built] = Recipe(spec, given | ({"label": label} if label else {}))
    return built


def recipe_of(built: Any) -> Recipe | None:
    return _recipes.get(built)


def is_plain(value: Any) -> bool:
    """Whether JSON holds it, a tuple as a list."""
    items = value if type(value) is tuple else [value]
    return all(item is None or isinstance(item, int | float | str) for item in items)
