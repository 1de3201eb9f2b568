"""Code that was written for another interface, presented as a generator function."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Any, ClassVar

from numpy.random import Generator

from stepbench.core.points import Point

_ARGUMENTS = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in ("_problem", "_x", "_rng")]


@dataclass(frozen=True)
class Deferred:
    """A point that the method itself never forms. The referee has it made, off the clock."""

    make: Callable[[], Point]
    #: Called on the clock before that, to finish the work that a lazy library has queued.
    wait: Callable[[], object] = lambda: None


class Bridge(ABC):
    """Called as a solver's function is. Its options are those of the wrapped `func`.

    Each trial gets a copy, whose `kept` lasts from the warm-up through all the trial's runs.
    """

    #: Whether an option may name code, as in `method=my.py:search`.
    loads_options: ClassVar[bool] = True

    def __init__(self, func: Any) -> None:
        self.func = func
        #: What was compiled or found out.
        self.kept: dict[str, Any] = {}
        #: What the bridge added to the method or chose for it, which captions must say.
        self.additions: list[str] = []

    @abstractmethod
    def __call__(
        self, problem: Any, x: Point, rng: Generator, /, **options: Any
    ) -> Iterator[Point]: ...

    @abstractmethod
    def options(self) -> list[Parameter]: ...

    def check(self, options: Mapping[str, Any]) -> None:  # noqa: B027
        """Refuse options that the signature lets pass."""

    def fitted(self, options: Mapping[str, Any]) -> "Bridge":
        """The bridge for these options, if one of them brings options of its own."""
        return self

    def guessed(self, options: Mapping[str, Any]) -> list[str]:
        """The required options that are not among these, whose default only starts the tuning."""
        return []

    def add(self, problem: Any, text: str) -> None:
        problem.remark(text)
        self.additions += [text] * (text not in self.additions)

    @property
    def __signature__(self) -> inspect.Signature:
        options = self.options()
        named = [
            option.replace(kind=Parameter.KEYWORD_ONLY)
            for option in options
            if option.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        ]
        others = [option for option in options if option.kind is Parameter.VAR_KEYWORD]
        return inspect.Signature([*_ARGUMENTS, *named, *others])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kept": {}, "additions": []}


def seed_of(rng: Generator) -> int:
    """The seed of the run that was given this generator."""
    sequence: Any = rng.bit_generator.seed_seq
    return int(sequence.entropy)
