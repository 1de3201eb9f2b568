"""Each file format, as one call of its library. The heavy ones are imported only when needed."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from stepbench.catalog.data_files import containers, special_tables
from stepbench.catalog.data_files.containers import Variables
from stepbench.catalog.data_files.layout import Layout, Use
from stepbench.catalog.data_files.paths import FORMATS, format_of, open_bytes
from stepbench.catalog.data_files.table import Table
from stepbench.catalog.data_files.text import read_text
from stepbench.core.errors import InputError, unknown_name
from stepbench.problems.inputs import check_size

_SVMLIGHT = re.compile(rb"^[-+\d.eE]+([ \t]+(qid|\d+):[-+\d.eE]+)+[ \t\r]*(#.*)?$", re.MULTILINE)


def kind_of(file: Path, layout: Layout) -> str:
    """By the option or the file's name. Any other file is text: svmlight, or a table."""
    if layout.format:
        if layout.format.lower() not in FORMATS:
            raise unknown_name("format", layout.format, set(FORMATS.values()))
        return FORMATS[layout.format.lower()]
    if (kind := format_of(file)) not in (None, "csv"):
        return str(kind)
    with open_bytes(file) as stream:
        return "svmlight" if _SVMLIGHT.search(b"".join(stream.readlines(4000))) else "csv"


def read_file(file: Path, layout: Layout, named: set[str], use: Use) -> Table | Variables:
    """`named` are the columns or variables that options name."""
    match kind_of(file, layout):
        case "csv":
            return read_text(file, layout, named, use.missing)
        case "gct":
            return special_tables.read_gct(file, layout, use.missing)
        case "excel":
            return special_tables.read_workbook(file, layout, named)
        case "parquet":
            return table_of(pd.read_parquet(file, page_checksum_verification=True))
        case "tns":
            return Variables({"tensor": special_tables.read_tns(file, layout)}, is_binary=False)
        case "npy":
            return Variables({"array": np.load(file, mmap_mode="r", allow_pickle=False)})
        case "npz":
            with np.load(file, allow_pickle=False) as arrays:
                is_sparse = {"format", "shape", "data"} <= set(arrays)
                return Variables(
                    {"matrix": scipy.sparse.load_npz(file)} if is_sparse else {**arrays}
                )
        case "mtx":
            return Variables({"matrix": _matrix_market(file)})
        case "svmlight":
            from sklearn.datasets import load_svmlight_file

            with open_bytes(file) as stream:
                matrix, labels = load_svmlight_file(stream)
            return Variables({"matrix": matrix, "labels": labels})
        case "mat":
            return containers.read_mat(file)
        case "hdf5":
            return containers.read_hdf5(file)
        case "h5ad":
            return containers.read_h5ad(file)
        case _:
            return containers.read_idx(file, flat=use.model != "cp")


def table_of(frame: Any) -> Table:
    table = Table(frame, list(map(str, frame.columns)))
    if not isinstance(frame.index, pd.RangeIndex):
        table.titles[0][:] = list(map(str, frame.index.tolist()))
        table.notes.append("names from the index")
    return table


def _matrix_market(file: Path) -> Any:
    """SciPy's reader passes over the rest of a line in silence, as the .75 of an integer 2.75."""
    with open_bytes(file) as stream:
        lines = [stream.readline()]
        while lines[-1].startswith(b"%") or lines[-1].isspace():
            lines.append(stream.readline())
        *_, entries, form, field, _ = scipy.io.mminfo(io.BytesIO(banner := b"".join(lines)))
        check_size("the matrix", entries)
        chunk, has_fractions = stream.read(2**18), False
        fields = 2 * (form == "coordinate") + {"pattern": 0, "complex": 2}.get(field, 1)
        if len(first := chunk.lstrip().partition(b"\n")[0].split()) > fields:
            raise InputError(
                f"its entries have {len(first)} numbers, but {field} ones have {fields}"
            )
        while chunk:
            if any(mark in chunk for mark in b",dD"):
                cell = re.findall(rb"\S*[,dD]\S*", chunk)[0].decode(errors="replace")
                raise InputError(f"it holds {cell!r}; write numbers like 2.75 or 2.5e+06")
            has_fractions |= "integer" in field and any(mark in chunk for mark in b".eE")
            chunk = stream.read(2**18)
        if not has_fractions and file.suffix.lower() in (".mtx", ".mm"):
            return scipy.io.mmread(file, spmatrix=False)
        stream.seek(len(banner))
        banner = re.sub(rb"(?i)\S*integer", b"real", banner, count=1)
        return scipy.io.mmread(io.BytesIO(banner + stream.read()), spmatrix=False)
