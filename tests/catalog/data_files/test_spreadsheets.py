"""A table as people save it gives the clean table's result, or a message that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb

VALUES = [[1.5, 0, 3], [2, 4.25, 1], [7, 1, 0.5], [3, 3, 2]]
CLEAN = "name,a,b,c\nw,1.5,0,3\nx,2,4.25,1\ny,7,1,0.5\nz,3,3,2\n"
LABELLED = "id,a,b,Diagnosis,c\nw,1.5,0,ill,3\nx,2,4.25,well,1\ny,7,1,Well. ,0.5\nz,3,3,ill,2\n"
BARE = "1.5,0,3\n2,4.25,1\n7,1,0.5\n3,3,2\n"

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def save(text, name="data.csv", encoding="utf-8"):
    with open(name, "w", encoding=encoding, newline="") as file:  # noqa: PTH123
        file.write(text)


def read(text, options=""):
    save(text)
    return sb.problem(f"nmf[data=data.csv,rank=1,{options}]")


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "old mac, with a title": ("Title\n\n\n" + CLEAN).replace("\n", "\r"),
    "comments": "# three more words\n# batch 2 b\n" + CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "title": "Counts, batch 2\n\n" + CLEAN.replace("\n", ",,\n"),
    "padded title": "Counts of 2024,,,\n,,,\n" + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows and a footnote": CLEAN.replace("\nx", "\n\n,,,\nx") + "\nSource: our lab\n",
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "no corner, as R writes": CLEAN.removeprefix("name,"),
    "empty corner, as pandas writes": CLEAN.removeprefix("name"),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_table(form):
    problem = read(SAME[form])
    assert problem.data.tolist() == VALUES
    assert problem.names == (list("wxyz"), list("abc"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (BARE, ""),
        ("a,b,c\n" + BARE, ""),
        (",0,1,2\n" + "".join(f"{i},{row}\n" for i, row in enumerate(BARE.split())), ""),
        (
            "Sample ID,a,b,c\n"
            + "".join(f"{9 * i % 7},{row}\n" for i, row in enumerate(BARE.split())),
            "names=1",
        ),
        (
            ",patient_id,a,b,c\n"
            + "".join(f"{i},{7 * i % 5},{row}\n" for i, row in enumerate(BARE.split())),
            "names=patient_id",
        ),
        (
            "a b c\n"
            + "".join(
                f'"{i + 1}" {row}\n' for i, row in enumerate(BARE.replace(",", " ").splitlines())
            ),
            "",
        ),
        (
            "gene,a,Index,c\n"
            + "".join(f"TP{i}|7;1,{row}\n" for i, row in enumerate(BARE.split())),
            "",
        ),
        (
            "id,a,b,c,d\n" + "".join(f"{i + 2},{row},1\n" for i, row in enumerate(BARE.split())),
            "ignore=5",
        ),
        (CLEAN.replace("a,b,c", "2019,2020,2021"), "header=true"),
        (CLEAN.removeprefix("name,a,b,c\n"), "header=false"),
        (CLEAN + "Total,13.5,8.25,6.5\n", "ignore=total"),
        (LABELLED, "ignore=diagnosis"),
        ("gene,w,x,y,z\na,1.5,2,7,3\nb,0,4.25,1,3\nc,3,1,0.5,2\n", "samples=columns"),
    ],
)
def test_other_layouts(text, options):
    assert read(text, options).data.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b,c\n", "no rows"),
        (CLEAN.replace("4.25", ""), "line 3, column 'b' has a missing value"),
        (CLEAN.replace("4.25", "NA"), "line 3, column 'b' has a missing value"),
        (CLEAN.replace("4.25", "4.2S"), "line 3, column 'b' holds '4.2S'"),
        (CLEAN.replace("4.25", "4,25"), "line 3 has 5 cells"),
        (CLEAN[:-3], "line 5, column 'c' has a missing value"),
        (CLEAN.replace("x,", '"x,'), "quote"),
        (BARE.replace("\n2,", "\ntwo,"), "line 2, column 1 holds 'two'"),
        ("a,b\n10%,1\n20%,2\n35%,4\n", "holds '10%'"),
        ('a,b\n"1,234",1\n7,2\n', "fraction or a thousand"),
        ("a;b\n1.234;1\n987;2\n", "fraction or a thousand"),
        (CLEAN.replace("a,b,c", "2019,2020,2021"), "may be a header or data"),
        ("400,410,420,430\n" + BARE.replace("\n", ",1\n"), "may be a header or data"),
        ("n,a,b,c\n" + "".join(f"{i},{row}\n" for i, row in enumerate(BARE.split())), "names='n'"),
        (CLEAN + "Total,13.5,8.25,6.5\n", "sums up the others"),
        (BARE + "13.5,8.25,6.5\n", "row 5 of the data sums up"),
        ("7157,672,1956\n" + BARE * 2, "may be a header or data"),
        ("a;b\n1.234;5\n3;1.020\n", "fraction or a thousand"),
        ("a,b,sum\n1,5,6\n3,1,4\n2,2,4\n", "sums up the others"),
        (LABELLED, "set ignore='Diagnosis'"),
    ],
)
def test_doubt_and_damage_are_named(text, message):
    with pytest.raises(sb.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("decimal", "large", "small"),
    [
        ("point", "12,154.25", "1,500"),
        ("point", "12'154.25", "1'500"),
        ("comma", "12.154,25", "1.500"),
        ("comma", "12\u202f154,25", "1 500"),
    ],
)
def test_thousands_are_read_once_the_decimal_mark_is_given(decimal, large, small):
    text = f"a;b\n{large};{small}\n980;{large}\n"
    with pytest.raises(sb.InputError, match=f"decimal={decimal}"):
        read(text)
    assert read(text, f"decimal={decimal}").data.tolist() == [[12154.25, 1500], [980, 12154.25]]
    with pytest.raises(sb.InputError, match="line 4, column 'a' holds"):
        read(f"{text}{small[:-1]};1\n", f"decimal={decimal}")


def test_other_encodings_are_asked_for_and_gzip_is_read():
    save(CLEAN.replace("w,", "é,"), encoding="cp1252")
    with pytest.raises(sb.InputError, match="encoding=cp1252"):
        sb.problem("nmf[data=data.csv,rank=1]")
    assert sb.problem("nmf[data=data.csv,rank=1,encoding=cp1252]").names.samples[0] == "é"
    save(CLEAN.replace("w,", "é,").replace(",", "\t"), encoding="utf-16")
    assert sb.problem("nmf[data=data.csv,rank=1]").names.samples[0] == "é"
    with gzip.open("DATA.CSV.gz", "wt") as file:
        file.write(CLEAN)
    assert sb.problem("nmf[data=DATA.CSV.gz,rank=1]").data.tolist() == VALUES


@given(st.integers(0, 999), st.sampled_from(",;\t|"))
def test_every_digit_survives(tmp_path_factory, seed, separator):
    values = np.random.default_rng(seed).lognormal(0, 8, (3, 4))
    file = tmp_path_factory.mktemp("digits") / "data.txt"
    np.savetxt(file, values, "%.17g", separator)
    assert np.array_equal(sb.problem("nmf", data=file, rank=1, dominant="keep").data, values)


@pytest.mark.parametrize("shape", [(4, 15_000), (15_000, 4)])
def test_wide_and_long_tables_are_read_whole(shape):
    values = np.random.default_rng(0).lognormal(size=shape)
    header = "name," + ",".join(f"g{j}" for j in range(shape[1]))
    rows = [f"sample {i}," + ",".join(map(repr, row)) for i, row in enumerate(values.tolist())]
    problem = read("\n".join([header, *rows]))
    assert np.array_equal(problem.data, values)
    assert problem.names.samples[-1] == f"sample {shape[0] - 1}"
    with pytest.raises(sb.InputError, match=f"line {shape[0]}, column 'g0' holds '1-2'"):
        read("\n".join([header, *rows[:-2], "odd,1-2" + ",1" * (shape[1] - 1), rows[-1]]))


def classes(spec):
    problem = sb.problem(spec, rank=1)
    assert problem.data.tolist() == VALUES
    assert len(problem.classes) == 2
    return [problem.classes[code].lower().rstrip(".") for code in problem.labels]


def test_labels_from_a_column_a_row_and_a_second_file(capsys):
    expected = ["ill", "well", "well", "ill"]
    save(LABELLED)
    assert classes("smf[data=data.csv,labels=diagnosis,xi=1]") == expected
    said = capsys.readouterr().err
    assert all(part in said for part in ("4 samples x 3 features", "'id'", "'Diagnosis'"))
    save(
        "\n".join(
            map(",".join, zip(*(row.split(",") for row in LABELLED.splitlines()), strict=True))
        )
    )
    assert classes("smf[data=data.csv,labels=diagnosis,samples=columns]") == expected
    save(CLEAN)
    save(
        "Clinic list\nage;ID;state\n50;z;ill\n61;q;ill\n33;X;well\n40;w;ill\n20;y;well\n",
        "labels.csv",
    )
    assert classes("smf[data=data.csv,labels=labels.csv:state]") == expected
    save("state\nill\nwell\nwell\nill\n", "labels.txt")
    assert classes("smf[data=data.csv,labels=labels.txt]") == expected
    save("#SampleID\tstate\nz\till\ny\twell\nx\twell\nw\till\n", "map.tsv")
    assert classes("smf[data=data.csv,labels=map.tsv:state]") == expected
    frame = pd.DataFrame({"state": expected}, list("wxyz")).iloc[[1, 0, 2, 3]]
    frame.to_csv("labels.csv")
    assert classes("smf[data=data.csv,labels=labels.csv:state]") == expected
    frame.to_parquet("labels.parquet")
    assert classes("smf[data=data.csv,labels=labels.parquet]") == expected
    save("+\n-\n-\n+\n", "signs.txt")
    assert classes("smf[data=data.csv,labels=signs.txt]") == list("+--+")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("w,a\nx,b\ny,a\n", "no row for the sample 'z'"),
        ("w,a\nx,b\ny,a\nz,b\nw,b\n", "two different labels"),
        ("w,a\nx,b\ny,NA\nz,b\n", "sample y has no label"),
        ("a,1\nb,2\nc,1\n", "samples=columns"),
        ("id,p,q\nw,a,1\nx,b,1\ny,a,2\nz,b,2\n", r"several columns \(p, q\)"),
        ("state\na\nb\na\n", "a header and 3 labels"),
        ("a\nb\na\nb\na\n", "5 labels, but there are 4"),
    ],
)
def test_a_join_that_fails_says_why(labels, message):
    save(CLEAN)
    save(labels, "labels.csv")
    with pytest.raises(sb.InputError, match=message):
        sb.problem("smf[data=data.csv,labels=labels.csv,rank=1]")


def test_what_comes_after_the_first_lines_counts_too():
    start = "a;b;c\n" + "1;2;3\n7;0;4\n" * 50
    assert read(start + "  \n2,5;1;1\n").data[-1].tolist() == [2.5, 1, 1]
    for end, message in {
        "1.234;1;1\n": "line 102.*'1.234'.*decimal=point or decimal=comma",
        "1;1;1;1\n": "line 102 has 4 cells",
        "1;1;1;1;1;1\n": "line 102 has 6 cells",
        "\n\n1;x;1\n": "line 104, column 'b' holds 'x'",
    }.items():
        with pytest.raises(sb.InputError, match=message):
            read(start + end)


@given(
    st.sampled_from([",", ";", "\t", " ", "   ", "|", ", "]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.lists(st.sampled_from(["", "  ", "Title", '"Two\nlines"', '# 5" disk']), unique=True),
    st.sampled_from([CLEAN, BARE]),
    st.integers(0, 5),
)
def test_no_mix_of_habits_loses_a_row(
    tmp_path_factory, separator, end, encoding, above, table, blank
):
    lines = table.replace(",", separator).splitlines()
    lines.insert(blank, "")
    file = tmp_path_factory.mktemp("habits") / "data.txt"
    save(end.join([*above, *lines]), file, encoding)
    assert sb.problem("nmf", data=file, rank=1).data.tolist() == VALUES
