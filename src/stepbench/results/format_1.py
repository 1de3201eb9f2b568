"""Read runs that were stored in format 1."""

import hashlib
import json
import math
from typing import Any

import pyarrow as pa

from stepbench.core.specs import parse_spec
from stepbench.core.status import KINDS
from stepbench.results.schema import stack, with_columns

_IDENTITY = ["problem", "solver", "seed", "fingerprint", "version", "status", "date", "seconds"]


def upgraded(table: pa.Table) -> pa.Table:
    """The runs, with all that their columns tell of those of format 2. `jobs` stays unknown."""
    kinds = [kind for kind in KINDS if kind in table.column_names]
    runs = table.select([*_IDENTITY, "problem_options", "budget_iterations"]).to_pylist()
    rows: list[dict[str, Any]] = []
    in_epochs = set()
    for run in runs:
        version, asked = _read_version(run["version"], run["budget_iterations"])
        family, named = _read_name(run["problem"])
        identity = repr([run[key] for key in _IDENTITY]).encode()
        if run["budget_iterations"] < asked:  # which only a finite sum's default budget explains
            in_epochs.add((run["problem"], asked))
        options = named | json.loads(run["problem_options"])
        rows.append(
            {
                "id": hashlib.sha256(identity).hexdigest()[:16],
                "version": version,
                "asked_iterations": asked,
                "family": family,
                "problem_options": json.dumps(options, sort_keys=True),
                "kinds": kinds,
            }
        )
    for run, row in zip(runs, rows, strict=True):
        row["default_budget"] = (run["problem"], row["asked_iterations"]) in in_epochs
    return with_columns(stack([table]), **{name: [row[name] for row in rows] for name in rows[0]})


def _read_version(version: str, iterations: float) -> tuple[str, float]:
    """The solver's digest and the iterations asked for, from `digest/target/iterations/...`."""
    digest, *settings = version.split("/")
    if not settings:
        return digest, iterations
    return digest, math.nan if settings[1] == "None" else float(settings[1])


def _read_name(name: str) -> tuple[str, dict[str, str]]:
    """A problem's family, and its options that are arrays, were kept only in its name."""
    try:
        family, (options, *_) = parse_spec(name)
    except ValueError:  # a label may be any text
        return name, {}
    return family, {key: value for key, value in options.items() if isinstance(value, str)}
