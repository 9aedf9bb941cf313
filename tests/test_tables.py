"""A table gives the same numbers however it was saved, or an error that says where and why."""

import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tissue as ts
from tissue.tables import read_rows, read_table

REFERENCE = Path(__file__).parents[2] / "shared" / "reference" / "landscape"
CLEAN = "gene,basal,club\nKrt5,2.5,-0.125\nNA,0.0,1e-3\nFoxj1,-1.25,3\n"
TABLE = pd.DataFrame(
    [[2.5, -0.125], [0, 0.001], [-1.25, 3]], ["Krt5", "NA", "Foxj1"], ["basal", "club"]
)
SEPARATORS = {"comma": ",", "tab": "\t", "semicolon": ";", "space": " "}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def each_line(change):
    return lambda text, sep: "".join(change(line, sep) + "\n" for line in text.splitlines())


def each_field(change):
    return each_line(lambda line, sep: sep.join(map(change, line.split(sep))))


FORMS = {
    "clean": lambda text, sep: text,
    "byte-order mark": lambda text, sep: "\ufeff" + text,
    "CRLF": lambda text, sep: text.replace("\n", "\r\n"),
    "CR": lambda text, sep: text.replace("\n", "\r"),
    "no last newline": lambda text, sep: text.strip(),
    "quoted": each_field(lambda x: f'"{x}"'),
    "stray spaces": each_field(lambda x: f" {x}  "),
    "quotes in spaces": each_field(lambda x: f' "{x}" '),
    "quoted decimal commas": each_field(lambda x: f'"{x.replace(".", ",")}"'),
    "typeset minus": lambda text, sep: text.replace("-", "−"),
    "empty rows": each_line(lambda line, sep: f"\n{line}\n{sep}{sep}"),
    "empty columns": each_line(lambda line, sep: line + sep + sep),
    "title": lambda text, sep: "Airway\n" + text,
    "padded title": lambda text, sep: f"Airway basis{sep}{sep}\n{sep}{sep}\n" + text,
    "wordy titles": lambda text, sep: "Airway, mouse; z-scores\nMade on 3 May 2024\n\n" + text,
    "title as wide as the table": lambda text, sep: f"Airway{sep}of{sep}mice\n" + text,
    "title with a number": lambda text, sep: f"Year{sep}2024\n" + text,
    "comment": lambda text, sep: f"#{sep}two{sep}types\n" + text.replace("gene", "id"),
    "empty corner": lambda text, sep: text.replace("gene", ""),
    "quoted empty corner": lambda text, sep: text.replace("gene", '""'),
    "no corner": lambda text, sep: text.removeprefix("gene" + sep),
    "title and no corner": lambda text, sep: "Airway\n" + text.removeprefix("gene" + sep),
}


@pytest.mark.parametrize("separator", SEPARATORS)
@pytest.mark.parametrize("form", FORMS)
def test_a_table_is_the_same_however_it_was_saved(saved, form, separator):
    sep = SEPARATORS[separator]
    table = read_table(saved(FORMS[form](CLEAN.replace(",", sep), sep)))
    pd.testing.assert_frame_equal(table, TABLE, check_names=False, check_exact=True)


@pytest.mark.parametrize("separator", ["\t", ";", " "])
def test_decimal_commas_are_not_taken_for_separators(saved, separator):
    text = CLEAN.replace(",", separator).replace(".", ",")
    assert read_table(saved(text)).equals(TABLE)
    one_column = f"gene{separator}basal\nKrt5{separator}2,5\nNA{separator}0,25\n"
    assert read_table(saved(one_column)).to_dict() == {"basal": {"Krt5": 2.5, "NA": 0.25}}


def test_gzip_is_read(saved):
    assert read_table(saved(gzip.compress(CLEAN.encode()), "table.csv.gz")).equals(TABLE)


def test_gene_names_stay_text(saved):
    genes = ["nan", "NA", "NULL", "March1", "SEPT2", "sep-1", "Oct-4", "0610005C13Rik", "007"]
    genes += ["2310009E13", "1e5", "TRUE", "Su(H)", "5'-nucleotidase", "β-cat", "#1"]
    text = "gene,a\n" + "".join(f"{gene},1\n" for gene in genes)
    assert read_table(saved(text)).index.tolist() == genes


def test_numeric_ids_are_not_taken_for_dates(saved):
    table = read_table(saved("entrez,a\n15223,1\n45352,2\n36000,3\n"))
    assert table.index.tolist() == ["15223", "45352", "36000"]


@pytest.mark.parametrize("header", [",0,1", "gene,0,1", "0,1", "Clusters\n,0,1"])
def test_types_may_be_numbered(saved, header):
    table = read_table(saved(CLEAN.replace("gene,basal,club", header)))
    assert table.equals(TABLE.set_axis(["0", "1"], axis=1))


def test_names_may_hold_separators_and_spaces(saved):
    table = read_table(saved('gene,"basal, early",AT1/AT2 cell\n"a;b",1,2\nc d,3,4\n'))
    assert table.columns.tolist() == ["basal, early", "AT1/AT2 cell"]
    assert table.index.tolist() == ["a;b", "c d"]


def test_every_digit_survives(saved):
    table = ts.synthetic_basis(["a", "b", "c"], n_genes=300)
    pd.testing.assert_frame_equal(ts.read_basis(saved(table.to_csv())), table, check_exact=True)


def test_rows_of_text_come_with_their_lines(saved):
    text = 'Lineage\n\nfrom; to;by\r\nHSC;"CMP;\nCLP";;\n;;\nCMP;;GATA-1\n'
    assert read_rows(saved(text)) == [
        (1, ["Lineage"]),
        (3, ["from", "to", "by"]),
        (4, ["HSC", "CMP;\nCLP"]),
        (7, ["CMP", "", "GATA-1"]),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-1.25", "high", "line 4, column 2: 'high' is not a finite number"),
        ("-1.25", "NaN", "line 4, column 2: 'NaN' is not a finite"),
        ("-1.25", "1e999", "line 4, column 2: '1e999' is not a finite"),
        ("-1.25", "1_25", "line 4, column 2: '1_25' is not a finite"),
        ("-1.25", "", "line 4, column 2: an empty cell"),
        ("1e-3", "1e-3,4", "line 3, column 4: the row has 3 value.* names 2"),
        (",1e-3", "", "line 3, column 3: the row has 1 value.* names 2"),
        (",club", "", "line 2, column 3: the row has 2 value.* names 1"),
        (",club", ",club,AT1", "line 2, column 4: the row has 2 value.* names 3"),
        ("-1.25", '"1,234.5"', "line 4, column 2: .* no thousands separator"),
        ("Foxj1", "Total", "line 4, column 1: 'Total' looks like a summary"),
        ("Foxj1", "Krt5", "line 4, column 1: 'Krt5' is also at line 2"),
        ("club", "basal", "line 1, column 3: 'basal' is also at line 1, column 2"),
        ("Foxj1", "", "line 4, column 1: the label is empty"),
        ("basal", "", "line 1, column 2: the label is empty"),
        ("Foxj1", '"Foxj1', "line 4, column 1: the quote .* never closed"),
        ("gene,basal,club\n", "", "line 1, column 2: a header .* is needed"),
        ("-1.25", '"-1,25"', "line 4, column 2: '-1,25' is at odds with '2.5' .*line 2"),
        # A faulty first row is not taken for the header.
        ("2.5,-0.125", "NA,NA", "line 2, column 2: 'NA' is not a finite"),
        ("2.5,-0.125", "high,low", "line 2, column 2: 'high' is not a finite"),
        ("2.5,-0.125", "2.5", "line 2, column 3: the row has 1 value"),
        ("2.5,-0.125", "high", "line 2, column 3: the row has 1 value"),
        ("2.5,-0.125", "2,5,-0,125", "line 2, column 4: the row has 4 value"),
        ("Krt5", "", "line 2, column 1: the label is empty"),
    ],
)
def test_a_fault_is_named_with_its_place(saved, old, new, message):
    with pytest.raises(ValueError, match=f"table.csv, {message}"):
        read_table(saved(CLEAN.replace(old, new)))


@pytest.mark.parametrize(
    "date", ["1-Mar", "02-Sep", "Mar-01", "01. Mrz", "2024-03-01", "3/1/24", "45352", "2.31E+19"]
)
def test_a_gene_that_became_a_date_is_refused(saved, date):
    with pytest.raises(ValueError, match=r"line 4, column 1: .* spreadsheet turned into a date"):
        read_table(saved(CLEAN.replace("Foxj1", date)))


@pytest.mark.parametrize("mark", ",.")
def test_a_mark_that_could_separate_thousands_is_refused(saved, mark):
    text = f"gene;a\nx;12\ny;1{mark}234\n"
    with pytest.raises(ValueError, match=r"line 3, column 2: .* decimals or thousands"):
        read_table(saved(text))
    assert read_table(saved(text + f"z;0{mark}125\n"))["a"].tolist() == [12, 1.234, 0.125]


def workbook():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", workbook(), "Excel workbook"),
        ("a.csv", CLEAN.replace("NA", "Né").encode("cp1252"), "line 3, byte 2: .* not UTF-8"),
        ("a.txt", CLEAN.encode("utf-16"), "line 1, byte 1: .* not UTF-8"),
        ("a.txt", CLEAN.encode("utf-16-le"), "line 1, byte 2: .* not UTF-8"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "not a whole gzip file"),
        ("a.csv", b"", "no row of a label and numbers"),
        ("a.csv", b"gene,basal,club\n", "no row of a label and numbers"),
        ("a.csv", CLEAN.replace(",", "|").encode(), "separated by commas"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_table_is_refused(saved, name, content, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read_table(saved(content, name))


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINES", "MAX_LINE_LENGTH"])
def test_limits_hold_after_decompression(saved, monkeypatch, limit):
    path = saved(gzip.compress((CLEAN + " " * 2000 + "\n" * 2000).encode()), "table.csv.gz")
    assert read_table(path).equals(TABLE)
    monkeypatch.setattr(f"tissue.tables.lines.{limit}", 1000)
    assert path.stat().st_size < 1000
    with pytest.raises(ValueError, match="limit"):
        read_table(path)


def test_a_basis_may_have_its_genes_as_columns(saved):
    assert ts.read_basis(saved(TABLE.T.to_csv())).equals(TABLE)


PIECES = [*',;\t "\n\r.-#\0\ufeff', "1", "0,5", "1.234", "NA", "gene", "1-Mar", "e9", "٣", "\n\n"]
EDITS = st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 20), st.sampled_from(["", *PIECES]))


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    st.sampled_from(list(SEPARATORS.values())), st.lists(EDITS, max_size=6), st.binary(max_size=2)
)
def test_a_mangled_file_gives_a_sound_table_or_a_clear_error(tmp_path_factory, sep, edits, junk):
    text = CLEAN.replace(",", sep)
    for place, length, piece in edits:
        text = text[:place] + piece + text[place + length :]
    path = tmp_path_factory.getbasetemp() / "mangled.csv"
    path.write_bytes(text.encode() + (junk if len(edits) < 2 else b""))
    try:
        assert all(row.fields[-1] for row in read_rows(path))
        table = read_table(path)
    except ValueError as error:
        assert type(error) is ValueError and str(error).startswith(str(path))
    else:
        assert table.size and np.isfinite(table.to_numpy()).all()
        assert table.index.is_unique and table.columns.is_unique


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="needs ../shared/reference")
@pytest.mark.parametrize("name", ["airway", "alveolar", "lung_atlas"])
def test_published_bases_read_as_in_pandas(name):
    path = REFERENCE / f"{name}.csv.gz"
    expected = pd.read_csv(path, index_col=0, keep_default_na=False, float_precision="round_trip")
    pd.testing.assert_frame_equal(ts.read_basis(path), expected, check_exact=True)
