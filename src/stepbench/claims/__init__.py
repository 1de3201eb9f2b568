"""The methods' published claims, each a short study with a computed verdict.

A claim is a module here with a `CLAIM`: its study, its criterion and its figure.
"""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from stepbench.core.errors import InputError

if TYPE_CHECKING:
    from stepbench.claims.claim import Claim

NAMES = (
    "curvature",
    "step-sizes",
    "smf-complexity",
    "lpgd-rate",
    "smf-timing",
    "smf-accuracy",
    "smf-estimation",
    "radius",
    "inexact-rgd",
    "rlqn",
    "complexity",
    "rmiso",
)


def get_claims(names: Iterable[str] = NAMES) -> dict[str, Claim]:
    """The claims with these names, in the order of the page."""
    wanted = list(names)
    for name in wanted:
        if name not in NAMES:
            raise InputError(f"unknown claim {name!r}; choose from {', '.join(NAMES)}")
    return {
        name: import_module(f"{__name__}.{name.replace('-', '_')}").CLAIM
        for name in NAMES
        if name in wanted
    }
