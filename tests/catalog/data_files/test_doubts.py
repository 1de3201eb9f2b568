"""What may not be data gets a message that names it; what is data is kept."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import stepbench as sb
from stepbench.catalog.data_files.dataset import read_dataset
from stepbench.catalog.data_files.layout import Layout, Use

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(4, (30, 6)).astype(float)
LEVELS = RNG.gamma(2, size=(30, 6)).round(4)
IDS = RNG.permutation(9000)[:30] + 1000

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def saved(values, header=None, name="data.csv"):
    frame = pd.DataFrame(values, columns=header and header.split(","))
    frame.to_csv(name, index=False, header=bool(header), float_format="%.10g")
    return name


def nmf(file, **options):
    return sb.problem("nmf", data=file, rank=1, **options)


@pytest.mark.parametrize(
    "header", ["good,name,no,patient,record,sample", "NO,NO2,O3,CO,index,id", "id,ego,n,gene,row,#"]
)
def test_wording_drops_no_column(header):
    problem = nmf(saved(COUNTS, header))
    assert np.array_equal(problem.data, COUNTS)
    assert problem.names.features == header.split(",")


@pytest.mark.parametrize("name", ["userId", "Subject", "zip", "NO", "id"])
@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_column_of_ids_is_asked_about(name, ending):
    frame = pd.DataFrame(np.c_[IDS, LEVELS], columns=[name, *"abcdef"]).astype({name: int})
    getattr(frame, f"to_{ending.replace('xlsx', 'excel')}")(file := f"x.{ending}", index=False)
    with pytest.raises(sb.InputError, match=f"column '{name}' may hold ids.*names='{name}'"):
        nmf(file)
    problem = nmf(file, names=name)
    assert np.array_equal(problem.data, LEVELS)
    assert problem.names.samples == list(map(str, IDS))
    assert nmf(file, names=None, dominant="keep").data.shape == (30, 7)


def test_ids_are_noticed_behind_an_index_and_with_repeats():
    pd.DataFrame(np.c_[IDS, LEVELS], columns=["user", *"abcdef"]).to_csv("x.csv")
    with pytest.raises(sb.InputError, match="'user' may hold ids"):
        nmf("x.csv")
    with pytest.raises(sb.InputError, match="'batch_id' may hold ids"):
        nmf(saved(COUNTS, "a,b,c,d,e,batch_id"))


@pytest.mark.parametrize(
    ("header", "scale"),
    [
        ("2019,2020,2021", 1),
        ("2019,2020,2021", 1000),
        ("2021,2015", 1000),
        ("412.5,443.1,490.8,555.2,670.4", 300),
        ("450.5,550.2,700.1", 0.1),
        ("3600,2950,1715,1602,1100,720", 1000),
    ],
)
def test_a_header_of_numbers_is_asked_about(header, scale):
    values = (LEVELS[:, : header.count(",") + 1] * scale).round(int(scale < 1) * 4)
    with pytest.raises(sb.InputError, match=r"line 1 .* header=true"):
        nmf(saved(values, header))
    assert np.array_equal(nmf("data.csv", header=True).data, values)


def test_plain_matrices_are_rarely_doubted_and_never_misread():
    rng, doubts = np.random.default_rng(1), 0
    kinds = [rng.random, lambda shape: rng.poisson(3, shape), lambda shape: rng.poisson(900, shape)]
    for trial in range(90):
        values = kinds[trial % 3]((rng.integers(4, 40), rng.integers(2, 12))).round(6)
        try:
            assert np.array_equal(read_dataset(saved(values), Layout()).data, values)
        except sb.InputError:
            doubts += 1
    assert doubts <= 2


def test_a_row_or_column_that_outweighs_the_rest_is_named():
    genes = pd.DataFrame(COUNTS, [f"g{i}" for i in range(30)], list("abcdef"))
    genes.loc["__no_feature"] = 700_000 + 1000 * LEVELS[0].round()
    genes.to_csv("genes.tsv", sep="\t")
    for samples in ("rows", "columns"):
        with pytest.raises(sb.InputError, match=r"row '__no_feature' .*ignore='__no_feature'"):
            nmf("genes.tsv", samples=samples)
    assert np.array_equal(nmf("genes.tsv", ignore="__no_feature").data, COUNTS)
    assert nmf("genes.tsv", dominant="keep").data.shape == (31, 6)
    assert nmf(genes).data.shape == (31, 6)
    np.save("x.npy", genes.T)
    scipy.io.mmwrite("x.mtx", scipy.sparse.coo_array(genes.T))
    for file in ("x.npy", "x.mtx"):
        with pytest.raises(sb.InputError, match=r"column 31 .*dominant=keep"):
            nmf(file)


def test_last_rows_that_outweigh_the_rest_together_are_named():
    genes = pd.DataFrame(COUNTS, [f"g{i}" for i in range(30)], list("abcdef"))
    genes.loc["__no_feature"], genes.loc["__ambiguous"] = 700_000, 300_000
    genes.to_csv("genes.csv")
    with pytest.raises(sb.InputError, match=r"ignore=\('__no_feature','__ambiguous'\)"):
        nmf("genes.csv")
    mended = sb.problem("nmf[data=genes.csv,rank=1,ignore=('__no_feature','__ambiguous')]")
    assert np.array_equal(mended.data, COUNTS)


def test_a_problem_that_rescales_features_takes_a_large_one():
    saved(np.c_[LEVELS * [1, 1, 1e5, 1, 1, 1], np.arange(30) % 2], "a,b,c,d,e,f,y")
    assert sb.problem("smf[data=data.csv,labels=y,rank=1,scale=standard]").data.shape == (30, 6)
    with pytest.raises(sb.InputError, match="column 'c' holds over"):
        sb.problem("smf[data=data.csv,labels=y,rank=1,scale=centre]")


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_gaps_pass_only_where_the_problem_is_told(separator):
    gap = "NA" if separator == " " else ""
    with open("x.txt", "w") as file:  # noqa: PTH123
        file.write(f"a,b,c\n1,{gap},3\n\nNA,NA,NA\n4,n/a,6\n9,8,2\n".replace(",", separator))
    with pytest.raises(sb.InputError, match=r"missing value.*missing=nan"):
        nmf("x.txt")
    data = read_dataset("x.txt", Layout(), use=Use(missing=True)).data
    assert np.nan_to_num(data, nan=-1).tolist() == [[1, -1, 3], [-1] * 3, [4, -1, 6], [9, 8, 2]]


def test_a_mask_in_a_file_hides_what_a_gap_does():
    seen = COUNTS > 1
    masked = nmf(saved(LEVELS, "a,b,c,d,e,f"), mask=saved(1 * seen, "a,b,c,d,e,f", "mask.csv"))
    gapped = nmf(saved(np.where(seen, LEVELS, np.nan), "a,b,c,d,e,f"), missing="nan")
    W, H = x = masked.start(np.random.default_rng(0))
    expected = np.sum((LEVELS - W @ H)[seen] ** 2) / 2
    assert [masked.objective(x), gapped.objective(x)] == pytest.approx([expected] * 2)
    with pytest.raises(sb.InputError, match="same order"):
        nmf(saved(LEVELS, "b,a,c,d,e,f"), mask="mask.csv")


def test_features_are_found_by_name():
    frame = pd.DataFrame(LEVELS, columns=list("abcdef")).assign(note="fine", n=range(30))
    frame.to_csv("new.csv", index=False)
    assert np.array_equal(
        read_dataset("new.csv", Layout(), features=["C", "a"]).data, LEVELS[:, [2, 0]]
    )
    with pytest.raises(sb.InputError, match="lacks 1 of the 2 features: 'z'"):
        read_dataset("new.csv", Layout(), features=["z", "a"])


def test_a_list_of_ratings_is_not_taken_for_their_matrix():
    rows, columns = np.nonzero(COUNTS)
    saved(np.c_[rows + 1, columns + 1, COUNTS[rows, columns]], "user,film,stars")
    with pytest.raises(sb.InputError, match="format=tns"):
        nmf("data.csv")
    assert np.array_equal(nmf("data.csv", format="tns").data.toarray(), COUNTS)


@pytest.mark.parametrize("ending", ["parquet", "xlsx"])
def test_dates_name_rows_and_are_no_numbers(ending):
    frame = pd.DataFrame(COUNTS, columns=list("abcdef")).astype("Int64")
    frame.insert(3, "day", pd.date_range("2024-01-01", periods=30))
    write = getattr(frame, f"to_{ending.replace('xlsx', 'excel')}")
    write(file := f"x.{ending}", index=False)
    assert np.array_equal(nmf(file).data, COUNTS)
    frame.iloc[0, 1] = pd.NA
    write(file, index=False)
    with pytest.raises(sb.InputError, match="column 'b' has a missing value"):
        nmf(file)


@pytest.mark.parametrize("lines", ["1,25 3,05 2,50", "1,5 -0,5 2,5", "level 1,5 3,1 2,5"])
def test_one_column_with_decimal_commas_is_asked_about(lines):
    Path("x.csv").write_text(lines.replace(" ", "\n"))
    with pytest.raises(sb.InputError, match=r"one number or two.*decimal=comma.*separator=comma"):
        read_dataset("x.csv", Layout())
    column = [[float(line.replace(",", "."))] for line in lines.split()[-3:]]
    assert read_dataset("x.csv", Layout(decimal="comma")).data.tolist() == column
    assert read_dataset("x.csv", Layout(separator="comma")).data.shape == (3, 2)


@pytest.mark.parametrize("header", [None, "a,b"])
def test_two_columns_of_integers_stay_two(header):
    assert np.array_equal(nmf(saved(COUNTS[:, :2], header)).data, COUNTS[:, :2])
