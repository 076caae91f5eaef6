import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.core import BadInput
from bench.data.table import read_labels
from bench.data.tables import read_table

CLEAN = "image,label\n007,NA\n1e3,nævus\n"
FORMS = {
    "clean": CLEAN.encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "padded": ' Image ID , LABEL \n 007 , "NA"\n\n,\n1e3,nævus,\n'.encode(),
    "title": ("Labels, by image\nimage\n\n" + CLEAN.replace(",", ";")).encode(),
    "index column": ",image,label\n0,007,NA\n1,1e3,nævus".encode(),
    "one-hot": "image;age;nævus;NA\n007;40;0,0;1,0\n1e3;50;TRUE;\n".encode(),
}


def written(tmp_path, content):
    path = tmp_path / "labels.csv"
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(tmp_path, form):
    rows = read_labels(written(tmp_path, FORMS[form]), None, {})
    assert rows.to_numpy().tolist() == [["007", "NA"], ["1e3", "nævus"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header"),
        (CLEAN.encode("cp1252"), "labels.csv:3: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "labels.csv:1: this is not UTF-8"),
        (b"a.png,cat\n", "no header"),
        (b"image,label\n", "no rows"),
        (b"image,label,Label\na,b,c\n", "more than one column"),
        (b"image,label\n\na,naevus, blue\n", r"labels.csv:3: 3 cells"),
        (b'image,label\na,"cat\nb,dog\n', "quotation mark"),
        (b"image,kind\na,cat\n", "columns: {label: NAME}"),
        (b"image,cat,dog\na,1,1\nb,0,0\nc,0,1\n", r"(?s)csv:2: .* but 2 are.*csv:3: .* but 0 are"),
        (b"image,cat,dog\na,0.9,0.1\n", "not one-hot"),
        (b"image,cat,dog\na,1,0\nb,0,1e0\nc,#N/A,1\n", "csv:4: cat is '#N/A', not 0 or 1"),
    ],
)
def test_ambiguity_is_named(tmp_path, content, message):
    with pytest.raises(BadInput, match=message):
        read_labels(written(tmp_path, content), None, {})


CELL = st.text("ab0 ,;\t\"'=é€Ãж皮", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(rows=st.lists(st.lists(CELL, min_size=2, max_size=2), min_size=1), delimiter=st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["image", "label"], *rows])
    assert read_table(path).cells.to_numpy().tolist() == rows


def test_ham10000s_tables_agree(real_data):
    other = real_data / "other_tables"
    forms = [
        read_labels(real_data / "ham10000" / "HAM10000_metadata.csv", None, {}),
        read_labels(other / "HAM10000_metadata.csv", None, {}),
        read_labels(
            *(other / f"ISIC2018_Task3_Training_{n}.csv" for n in ("GroundTruth", "LesionGroupings")), {}
        ),
    ]
    labels = [dict(zip(rows["image"], rows["label"].str.lower(), strict=True)) for rows in forms]
    lesions = [set(rows.groupby("group")["image"].agg(frozenset)) for rows in (forms[0], forms[2])]
    assert labels[0] == labels[1] == labels[2]
    assert lesions[0] == lesions[1]
    assert (len(labels[0]), len(lesions[0])) == (10_015, 7_470)
