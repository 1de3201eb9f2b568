"""Open results folders together, without pooling what they hold."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from stepbench.results.history import view
from stepbench.results.schema import stack, with_columns
from stepbench.results.settled import read_references, with_references
from stepbench.results.store import point_reader, stored_runs


def read_side_by_side(
    folders: list[Path], superseded: bool = False
) -> tuple[pa.Table, Callable[[str], bytes]]:
    """The current runs of all folders, or also the superseded ones, and a reader of their points.

    A solver that several folders hold becomes `solver @ folder`. So does a problem whose name
    stands for different things in different folders.
    """
    folders = list({folder.resolve(): folder for folder in folders}.values())
    tables = [
        with_references(view(stored_runs(folder), superseded), read_references(folder))
        for folder in folders
    ]
    readers = [point_reader(folder) for folder in folders]
    if len(tables) == 1:
        return tables[0], readers[0]
    table = stack(tables)
    runs = table.select(["problem", "solver", "fingerprint", "point"]).to_pandas()
    source = runs.assign(at=[at for at, part in enumerate(tables) for _ in range(len(part))])["at"]
    runs["folder"] = source.map(_labels(folders).__getitem__)
    for name, differing in (("solver", "folder"), ("problem", "fingerprint")):
        clash = runs.groupby(name)[differing].transform("nunique") > 1
        runs[name] = runs[name].mask(clash, runs[name] + " @ " + runs.folder)
    runs["point"] = runs.point.mask(runs.point != "", source.astype(str) + "/" + runs.point)
    table = with_columns(table, **runs[["problem", "solver", "point", "folder"]])
    return table, lambda name: readers[int(name.partition("/")[0])](name)


def _labels(folders: list[Path]) -> list[str]:
    """Each folder's own name, or its path where two share a name."""
    names = [folder.absolute().name for folder in folders]
    counts = Counter(names)
    return [n if counts[n] == 1 else str(path) for n, path in zip(names, folders, strict=True)]
