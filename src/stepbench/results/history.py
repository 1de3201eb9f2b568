"""Which of a folder's runs are current, and which have been superseded.

Rows stand in the order in which they were last made or reused. Nothing here reads the user's code:
the newest run of a solver on a problem says what the current code is.
"""

import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa

from stepbench.core.status import BROKEN
from stepbench.results.record import SETTINGS
from stepbench.results.schema import with_columns

_PAIR = ["problem", "instance", "solver"]
_CODE = [*_PAIR, "fingerprint", "version", "dependencies"]
_SLOT = [*_PAIR, "solver_options", "seed", *SETTINGS]


def ages(table: pa.Table) -> np.ndarray:
    """0 for each current run, and 1, 2 and so on for ever older sets of superseded ones.

    A run is superseded by newer code for its problem and solver, or by a repeat of itself.
    """
    runs = table.select(list({*_CODE, *_SLOT, "status"})).to_pandas()[::-1]
    runs = runs.assign(tuned=runs.tuned != "", instance=runs.instance.fillna(""))
    runs.loc[~(runs.jobs > 0), ["machine", "processor"]] = ""  # a cluster's are interchangeable
    codes = runs[_CODE].fillna("")
    distinct = codes.drop_duplicates()
    generations, is_revised = np.zeros(len(distinct), int), distinct.duplicated(_PAIR, keep=False)
    generations[is_revised] = _generations(distinct[is_revised])
    runs["generation"] = generations[codes.groupby(_CODE, sort=False).ngroup()]
    # A repeat that broke does not undo a sound run of the same thing.
    runs["is_broken"] = runs.status.isin(BROKEN)
    runs = runs.sort_values("is_broken", kind="stable")
    repeat = runs.groupby([*_SLOT, "generation"], dropna=False, sort=False).cumcount()
    order = runs.generation * len(runs) + repeat
    age = order.groupby([runs[key] for key in _PAIR]).rank(method="dense") - 1
    return age.sort_index().to_numpy(int)


def _generations(codes: pd.DataFrame) -> list[int]:
    """Per distinct code, newest first, its number among those of its problem and solver.

    Runs may open different files. They are of one code unless a file that both opened differs.
    """
    states: dict[tuple[str, ...], list[dict[str, str]]] = defaultdict(list)
    numbers = []
    for *pair, fingerprint, version, watched in codes.to_numpy():
        code = {"problem": fingerprint, "solver": version} | json.loads(watched or "{}")
        known = states[tuple(pair)]
        known.append({})
        number = next(
            at
            for at, state in enumerate(known)
            if all(state.get(key, digest) == digest for key, digest in code.items())
        )
        known[number].update(code)
        if not known[-1]:
            known.pop()
        numbers.append(number)
    return numbers


def view(table: pa.Table, superseded: bool = False) -> pa.Table:
    """The current runs, or all, under names that keep different code apart."""
    age = ages(table)
    runs = table.select([*_PAIR, "fingerprint"]).to_pandas()
    # A solver that has not run on a problem's newest version keeps its runs on the earlier one.
    is_earlier = runs.fingerprint != runs.groupby("problem").fingerprint.transform("last")
    versioned = runs.problem + " (version " + runs.fingerprint.str[:6] + ")"
    aged = runs.solver + " (superseded " + pd.Series(age).astype(str) + ")"
    table = with_columns(
        table,
        problem=runs.problem.mask(is_earlier, versioned),
        solver=runs.solver.mask(age > 0, aged),
        problem_label=runs.problem,
        solver_label=runs.solver,
        superseded=age > 0,
    )
    return table if superseded or not age.any() else table.filter(age == 0)
