"""The formats of gene expression, tensors, MATLAB, images and graphs."""

import bz2
import gzip
from decimal import Decimal
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import stepbench as sb
from stepbench.problems import inputs

X = np.array([[1.5, 0, 3], [2, 4.25, 0], [0, 1, 0.5], [3, 3, 2]])
Y = np.array([0, 1, 1, 0])
FRAME = pd.DataFrame(X, list("wxyz"), list("abc"))
GENES = FRAME.T.to_csv(sep="\t", header=False, lineterminator="\n")

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def dense(file, **options):
    data = sb.problem("nmf", data=file, rank=1, **options).data
    return data.toarray() if scipy.sparse.issparse(data) else data


def assert_labelled(file, **options):
    problem = sb.problem("logistic", data=file, **options)
    assert np.array_equal(scipy.sparse.csr_array(problem.data).toarray(), X)
    assert list(problem.labels) == [-1, 1, 1, -1]
    return problem


def test_a_workbook_with_a_title_and_two_sheets():
    pytest.importorskip("python_calamine")
    with pd.ExcelWriter("book.xlsx") as book:
        FRAME.assign(y=list("abba")).to_excel(book, sheet_name="Genes", startrow=3, startcol=1)
        book.sheets["Genes"]["A1"], book.sheets["Genes"]["A10"] = "Batch 2", "Source: our lab"
        FRAME.to_excel(book, sheet_name="Other")
    with pytest.raises(sb.InputError, match="sheet=NAME, among Genes, Other"):
        dense("book.xlsx")
    assert assert_labelled("book.xlsx", sheet="genes", labels="y").names.samples == list("wxyz")
    pd.Series(Y, FRAME.index, name="y")[::-1].to_excel("labels.xlsx")
    assert_labelled("book.xlsx", sheet=2, labels="labels.xlsx")


def test_hdf5():
    h5py = pytest.importorskip("h5py")
    with h5py.File("x.h5", "w") as file:
        file["train/X"], file["train/y"], file["version"] = X, ["a", "b", "b", "a"], 1
    assert_labelled("x.h5", labels="/train/y")
    with h5py.File("cells.h5", "w") as file:
        genes = scipy.sparse.csc_array(X.T)
        for part in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{part}"] = getattr(genes, part)
        file["matrix/barcodes"] = list("wxyz")
    assert np.array_equal(dense("cells.h5", samples="columns"), X)


def test_matlab_7_3():
    h5py = pytest.importorskip("h5py")
    sparse = scipy.sparse.csc_array(X)
    with h5py.File("x.mat", "w", userblock_size=512) as file:
        file["X"], file["y"] = X.T, Y[None]
        group = file.create_group("Problem/A")
        group["data"], group["ir"] = sparse.data, sparse.indices.astype("u8")
        group["jc"], group.attrs["MATLAB_sparse"] = sparse.indptr.astype("u8"), np.uint64(4)
        for word in ("ill", "well"):
            file[f"#refs#/{word}"] = np.array([[ord(c)] for c in word], "u2")
            file[f"#refs#/{word}"].attrs["MATLAB_class"] = np.bytes_("char")
        cells = [[file[f"#refs#/{word}"].ref for word in ("ill", "well", "well", "ill")]]
        file.create_dataset("state", data=cells, dtype=h5py.ref_dtype)
    with Path("x.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_labelled("x.mat", variable="X", labels="y")
    assert_labelled("x.mat", variable="Problem.A", labels="state")


def test_matlab_structs_and_sparse_labels():
    problem = {"A": scipy.sparse.csc_array(X), "name": "toy", "aux": {"y": Y}}
    scipy.io.savemat("x.mat", {"Problem": problem, "y": scipy.sparse.csc_array(Y[:, None] * 1.0)})
    assert_labelled("x.mat", variable="Problem.A", labels="Problem.aux.y")
    assert_labelled("x.mat", labels="y")
    with pytest.raises(sb.InputError, match=r"Problem\.A"):
        dense("x.mat", variable="Problem")


def test_anndata():
    anndata = pytest.importorskip("anndata")
    with pd.option_context("future.infer_string", False):
        cells = pd.DataFrame({"kind": pd.Categorical(list("abba"))}, list("wxyz"))
        genes = pd.DataFrame(index=list("abc"))
        data = anndata.AnnData(scipy.sparse.csr_matrix(X), cells, genes, layers={"twice": 2 * X})
        data.write_h5ad("x.h5ad")
    assert assert_labelled("x.h5ad", labels="kind").names == (list("wxyz"), list("abc"))
    assert np.array_equal(dense("x.h5ad", variable="layers.twice"), 2 * X)


def test_a_geo_series_matrix():
    lines = [f'!Series_summary\t"Part {n}, of a; long | text"' for n in range(70)]
    lines += ["", '!Sample_title\t"A 1"\t"B 1"\t"B 2"\t"A 2"', "!Sample_taxid_ch1" + "\t9606" * 4]
    for key in ("sex", "state"):
        lines.append("!Sample_characteristics_ch1" + "".join(f'\t"{key}: {c}"' for c in "abba"))
    lines += ["!series_matrix_table_begin", '"ID_REF"\t"w"\t"x"\t"y"\t"z"']
    with gzip.open("GSE1_series_matrix.txt.gz", "wt") as file:
        file.write("\n".join([*lines, GENES + "!series_matrix_table_end\n"]))
    assert np.array_equal(dense("GSE1_series_matrix.txt.gz"), X.T)
    problem = assert_labelled("GSE1_series_matrix.txt.gz", samples="columns", labels="state")
    assert problem.names == (list("wxyz"), list("abc"))


def test_gct():
    body = "".join(line.replace("\t", "\t7\t", 1) for line in GENES.splitlines(keepends=True))
    Path("old.gct").write_text("#1.2\n3\t4\nName\tDescription\tw\tx\ty\tz\n" + body)
    assert np.array_equal(dense("old.gct", samples="columns"), X)
    top = "#1.3\n3\t4\t1\t1\nid\tlength\tw\tx\ty\tz\ndose\tna\t0\t5\t5\t0\n"
    Path("new.gct").write_text(top + body)
    assert assert_labelled("new.gct", samples="columns", labels="dose").names.features == [*"abc"]
    Path("cut.gct").write_text(top + body[: body.index("c")])
    with pytest.raises(sb.InputError, match="announces 3 x 4 values, but has 2 x 4"):
        dense("cut.gct")


def test_mnists_idx():
    images = np.arange(4 * 2 * 3, dtype="u1").reshape(4, 2, 3) * 10
    with gzip.open(file := "train-images-idx3-ubyte.gz", "wb") as stream:
        stream.write(b"\0\0\x08\x03" + np.array(images.shape, ">u4").tobytes() + images.tobytes())
    Path("train-labels.idx1-ubyte").write_bytes(b"\0\0\x08\x01\0\0\0\x04\x00\x01\x01\x00")
    problem = sb.problem("logistic", data=file, labels="train-labels.idx1-ubyte")
    assert np.array_equal(problem.data, images.reshape(4, 6))
    assert list(problem.labels) == [-1, 1, 1, -1]
    assert np.array_equal(sb.problem("cp", data=file, rank=1).data, images)


@pytest.mark.parametrize(
    ("top", "separator", "base"), [("# a comment\n", " ", 1), ("i,j,k,value\n", ",", 0)]
)
def test_a_tensors_coordinates(top, separator, base):
    tensor = np.random.default_rng(0).poisson(1, (5, 4, 3)) * 1.125
    lines = [[*(at + base), tensor[tuple(at)]] for at in np.argwhere(tensor)]
    for name in ("x.tns", "x.txt"):
        Path(name).write_text(top + "\n".join(separator.join(map(str, line)) for line in lines))
    for spec in ("cp[data=x.tns,rank=2]", "cp[data=x.txt,format=tns,rank=2]"):
        assert np.array_equal(sb.problem(spec).data.toarray(), tensor)
    with pytest.raises(sb.InputError, match="format=tns"):
        sb.problem("cp[data=x.txt,rank=2]")
    assert sb.problem("cp[data=x.txt,format=csv,rank=2]").data.shape == (len(lines), 4)


@pytest.mark.parametrize(
    ("field", "value", "outcome"),
    [
        ("integer", "2.75", 2.75),
        ("Integer", "2.5e+06", 2.5e6),
        ("integer", "7", 7),
        ("real", "2,75", "'2,75'"),
        ("real", "2.5D+06", "'2.5D"),
        ("pattern", "2.75", "3 numbers, but pattern ones have 2"),
    ],
)
def test_matrix_market_keeps_every_digit_or_refuses(field, value, outcome):
    banner = f"%%MatrixMarket matrix coordinate {field} general\n% integer, dated 1.2.\n"
    Path("x.mtx").write_text(f"{banner}2 2 2\n1 1 3\n2 2 {value}\n")
    if isinstance(outcome, str):
        with pytest.raises(sb.InputError, match=f"x.mtx.*{outcome}"):
            dense("x.mtx")
    else:
        assert dense("x.mtx", dominant="keep").tolist() == [[3, 0], [0, outcome]]


@pytest.mark.parametrize("name", ["train.txt", "heart_scale", "rcv1.binary.bz2"])
def test_svmlight_under_any_name(name):
    with (bz2.open if name.endswith("bz2") else open)(name, "wb") as file:
        dump_svmlight_file(X, Y, file, zero_based=False)
    assert_labelled(name)


def test_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    FRAME.to_csv("x.csv")
    np.save("y.npy", Y)
    assert_labelled("~/x.csv", labels="~/y.npy")


def test_parquets_decimals_and_a_damaged_page():
    FRAME.map(lambda value: Decimal(str(value))).to_parquet("x.parquet")
    assert np.array_equal(dense("x.parquet"), X)
    assert np.array_equal(dense(pd.read_parquet("x.parquet")), X)
    FRAME.to_parquet("x.parquet", compression=None, write_page_checksum=True)
    whole = Path("x.parquet").read_bytes()
    Path("x.parquet").write_bytes(whole.replace(np.float64(1.5).tobytes(), b"\0" * 8, 1))
    with pytest.raises(sb.InputError, match=r"x.parquet, which may be damaged.*checksum"):
        dense("x.parquet")


EDGES = [(0, 3), (3, 1), (1, 10), (10, 2), *((n, n + 1) for n in range(4, 10))]


def neighbours(graph):
    sampler = sb.problem("tail-bowl", graph=graph).sampler
    return {frozenset(map(int, edge)) for edge in zip(*sampler._transitions.nonzero(), strict=True)}


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("# Nodes: 11\n", "{} {}"),
        ("", "{} {} {{'weight': 2, 'cost': 3}}"),
        ("\ufeffOur network\nSource;Target;Weight\n", "{};{};0,5"),
        ("% sym\n", "{:e}\t{:.1f}"),
    ],
)
def test_an_edge_list(top, line):
    Path("net.edges").write_text(top + "\n".join(line.format(*edge) for edge in EDGES))
    assert neighbours("net.edges") == set(map(frozenset, EDGES))


def test_nodes_that_are_numerals_hold_their_own_components():
    graph = nx.parse_edgelist(f"{u} {v}" for u, v in EDGES)
    assert neighbours(graph) == set(map(frozenset, EDGES))
    with pytest.raises(sb.InputError, match="but not 'source'"):
        neighbours(nx.Graph([("source", "0"), *graph.edges]))


def test_scikit_learn_takes_sparse_data_with_long_indices():
    rows, columns = np.nonzero(X)
    data = scipy.sparse.csr_array((X[rows, columns], (rows, columns)))
    assert data.indices.dtype == np.int64
    long, full = (sb.problem("logistic", data=d, labels=Y) for d in (data, X))
    points = [sb.solve(p, "sklearn-sag", iterations=400).point for p in (long, full)]
    assert points[0] == pytest.approx(points[1], abs=1e-4)


def test_a_size_beyond_the_machine_is_refused_with_the_size_needed(monkeypatch):
    monkeypatch.setattr(inputs, "machine_memory", lambda: 8 * 10**9)
    with pytest.raises(sb.InputError, match=r"at least 25.6 GB of memory; this machine gives 8.0"):
        sb.problem("nmf-synthetic[samples=40000,features=40000]")
