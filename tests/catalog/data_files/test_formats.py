import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import stepbench as sb

X = np.array([[1.5, 0, 3], [2, 4.25, 0], [0, 1, 0.5], [3, 3, 2]])
Y = np.array([0, 1, 1, 0])
SPARSE = scipy.sparse.csr_array(X)
FRAME = pd.DataFrame(X, list("wxyz"), list("abc"))

WRITERS = {
    "x.npy": lambda file: np.save(file, X),
    "x.npz": lambda file: np.savez(file, X=X, y=Y),
    "sparse.npz": lambda file: scipy.sparse.save_npz(file, SPARSE),
    "x.mtx": lambda file: scipy.io.mmwrite(file, SPARSE),
    "x.svm": lambda file: dump_svmlight_file(X, Y, str(file), zero_based=False),
    "x.mat": lambda file: scipy.io.savemat(file, {"X": X, "y": Y, "note": "text"}),
    "sparse.mat": lambda file: scipy.io.savemat(file, {"X": SPARSE}),
    "x.parquet": FRAME.to_parquet,
    "x.tsv": lambda file: FRAME.to_csv(file, sep="\t"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_matrix(tmp_path, name):
    WRITERS[name](tmp_path / name)
    data = sb.problem("nmf", data=tmp_path / name, rank=2).data
    assert scipy.sparse.issparse(data) == (name in ("sparse.npz", "x.mtx", "x.svm", "sparse.mat"))
    assert np.array_equal(scipy.sparse.csr_array(data).toarray(), X)
    assert sb.problem("nmf", data=tmp_path / name, rank=2, samples="columns").data.shape == (3, 4)


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04\xff\x00 broken" * 20)
    with pytest.raises(sb.InputError, match=name):
        sb.problem("nmf", data=tmp_path / name, rank=2)


@pytest.mark.parametrize(
    ("name", "labels"), [("x.npz", {"labels": "y"}), ("x.mat", {"labels": "y"}), ("x.svm", {})]
)
def test_labels_come_with_the_file(tmp_path, name, labels):
    WRITERS[name](tmp_path / name)
    assert list(sb.problem("logistic", data=tmp_path / name, **labels).labels) == [-1, 1, 1, -1]


def test_a_dataframe_can_hold_its_labels_and_covariates():
    frame = FRAME.assign(state=list("abba"), age=[3, 9, 4, 4])
    problem = sb.problem("smf", data=frame, labels="state", covariates="age", rank=1)
    assert np.array_equal(problem.data, X)
    assert [3, 9, 4, 4] in problem.auxiliary.T.tolist()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize(("name", "write"), [("x.npy", np.save), ("x.npz", np.savez)])
def test_nothing_is_unpickled(tmp_path, name, write):
    write(tmp_path / name, np.array([[Trap()]]))
    with pytest.raises(sb.InputError, match="cannot read"):
        sb.problem("nmf", data=tmp_path / name, rank=1)


def test_what_is_missing_unknown_or_too_large_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("two.npz", A=X, B=X)
    (tmp_path / "book.xlsx").touch()
    (tmp_path / "huge.mtx").write_text("%%MatrixMarket matrix array real general\n100000 100000\n")
    for spec, message in {
        "nmf[data=none.csv,rank=1]": "no file none.csv",
        "nmf[data=book.xlsx,rank=1]": "cannot read book.xlsx",
        "nmf[data=two.npz,rank=1]": "variable=NAME, among A, B",
        "nmf[data=huge.mtx,rank=1]": "the limit is",
        "nmf[data=two.npz,rank=1,samples=cols]": "choose from",
        "smf[data=two.npz,rank=1,variable=A]": "where the labels are",
    }.items():
        with pytest.raises(sb.InputError, match=message):
            sb.problem(spec)


def test_a_series_of_labels_is_matched_by_its_index():
    labels = pd.Series(Y, FRAME.index).sort_values()
    assert list(sb.problem("logistic", data=FRAME, labels=labels).labels) == [-1, 1, 1, -1]
