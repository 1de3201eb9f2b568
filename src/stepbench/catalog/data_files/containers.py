"""Binary files that hold arrays by name: MATLAB, HDF5, AnnData and idx."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from stepbench.catalog.data_files.paths import open_bytes
from stepbench.core.errors import InputError, unknown_name
from stepbench.problems.inputs import check_size
from stepbench.protocols.problem import Names

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


@dataclass
class Variables:
    """Arrays by name. One of HDF5 stays in its file until it is converted."""

    arrays: dict[str, Any]
    #: The one that is the data, where the format says so, and the names along its axes.
    main: str | None = None
    names: Names = field(default_factory=Names)
    is_binary: bool = True

    def __getitem__(self, name: str) -> Any:
        """A slash and a dot both lead into a group or a struct."""
        known = {key.replace("/", "."): key for key in self.arrays}
        if not (
            key := name if name in self.arrays else known.get(name.strip("/").replace("/", "."))
        ):
            inner = [key for key in self.arrays if key.startswith((f"{name}.", f"{name}/"))]
            raise unknown_name("variable", name, inner or self.arrays)
        if scipy.sparse.issparse(array := self.arrays[key]):
            return array
        check_size(f"the variable {name!r}", *array.shape)
        return np.asarray(array[...])

    def matrix_name(self, *taken: str | None) -> str:
        """Of the only matrix that is not `taken`."""
        others = [name for name in self.arrays if name not in taken]
        names = [n for n in others if sum(size > 1 for size in self.arrays[n].shape) > 1] or others
        if not self.main and len(names) != 1:
            raise InputError(
                f"choose the data with variable=NAME, among {', '.join(names) or 'none'}"
            )
        return self.main or names[0]


def read_mat(file: Path) -> Variables:
    """A struct's fields are variables of their own, such as `Problem.A`."""
    if scipy.io.matlab.matfile_version(file)[0] == 2:
        import h5py

        return Variables(dict(_matlab_group(h5py.File(file), "")))
    variables = scipy.io.loadmat(file, spmatrix=False)
    return Variables(
        {k: v for name in variables if name[0] != "_" for k, v in _fields(name, variables[name])}
    )


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if value.dtype.names and value.size == 1:
        for key in value.dtype.names:
            if (inner := value[key].item()) is not None and hasattr(inner, "dtype"):
                yield from _fields(f"{name}.{key}", inner)
    else:
        yield name, value


def _matlab_group(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Version 7.3 is HDF5, with the axes of each array reversed."""
    import h5py

    for key, node in group.items():
        if key.startswith("#") or "MATLAB_object_decode" in node.attrs:
            continue
        if "MATLAB_sparse" in node.attrs:
            shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
            parts = tuple(np.asarray(node.get(part, ())) for part in ("data", "ir", "jc"))
            yield prefix + key, _checked(scipy.sparse.csc_array(parts, shape))
        elif isinstance(node, h5py.Group):
            yield from _matlab_group(node, f"{prefix}{key}.")
        else:
            yield prefix + key, _matlab_array(node)


def _matlab_array(node: Any) -> Any:
    import h5py

    if isinstance(node, h5py.Group) or node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    check_size(node.name, *node.shape)
    array = node[()].T
    if h5py.check_ref_dtype(node.dtype):  # a cell array
        return np.frompyfunc(lambda cell: _matlab_array(node.file[cell]), 1, 1)(array)
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array(["".join(map(chr, row.ravel())).strip() for row in array])
    return array


def read_hdf5(file: Path) -> Variables:
    """Each dataset by its path; and the sparse matrix of 10x Genomics, genes by cells."""
    import h5py

    arrays: dict[str, Any] = {}

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset):
            if node.shape:
                arrays[name] = node.asstr() if h5py.check_string_dtype(node.dtype) else node
        elif {"barcodes", "data", "indices", "indptr", "shape"} <= set(node):
            parts = tuple(node[part][()] for part in ("data", "indices", "indptr"))
            arrays[name] = _checked(scipy.sparse.csc_array(parts, tuple(node["shape"])))

    h5py.File(file).visititems(visit)
    return Variables(arrays)


def read_h5ad(file: Path) -> Variables:
    """`X`, the layers, and the columns of `obs`."""
    import anndata

    cells = anndata.read_h5ad(file)
    arrays = {name: column.to_numpy() for name, column in cells.obs.items()}
    layers = {"X": cells.X, **{f"layers.{name}": cells.layers[name] for name in cells.layers}}
    arrays |= {name: _checked(layer) for name, layer in layers.items() if layer is not None}
    return Variables(arrays, "X", Names(cells.obs_names.tolist(), cells.var_names.tolist()))


def _checked(matrix: Any) -> Any:
    """SciPy trusts the indices, so a damaged one would be read outside its array."""
    if scipy.sparse.issparse(matrix):
        matrix.check_format()
    return matrix


def read_idx(file: Path, *, flat: bool) -> Variables:
    """MNIST's format. With `flat`, each image is a row."""
    with open_bytes(file) as stream:
        magic = stream.read(4)
        if len(magic) < 4 or any(magic[:2]) or magic[2] not in _IDX_TYPES:
            raise InputError("it does not begin as an idx file does")
        shape = np.frombuffer(stream.read(4 * magic[3]), ">u4").tolist()
        check_size("the array", *shape)
        array = np.frombuffer(stream.read(), _IDX_TYPES[magic[2]]).reshape(shape)
    return Variables({"array": array.reshape(len(array), -1) if flat else array})
