"""Files as other programs really write them give the right values, or an error with the cause."""

import gzip
import io
import json
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import mmwrite

import tissue as ts
from tissue import points, tables
from tissue.bursting.sources import weights_of_table
from tissue.counts.labelfile import read_labels
from tissue.inference.course import hours_of
from tissue.inference.rates import rates_of

GENES = ["Sox2", "Gata6"]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text.replace("|", "\n"), "utf-8")
        return tmp_path / name

    return save


def half_lives(rates, genes=GENES):
    return (np.log(2) / rates_of(rates, genes, genes, None)).round(9).tolist()


TWO_NUMBERS = {
    "edges": ("source;target;weight|a;b;{}|b;a;{}", lambda x: [*weights_of_table(x).values()]),
    "rates": ("gene;mrna_half_life|Sox2;{}|Gata6;{}", lambda x: half_lives(x)[0]),
    "points": ("x;y|{};{}|0;0|9;0", lambda x: points.read(x)[0][0].tolist()),
    "counts": ("gene;a|x;{}|y;{}", lambda x: ts.read_counts(x).table().iloc[0].tolist()),
    "basis": ("gene;a|x;{}|y;{}", lambda x: ts.read_basis(x)["a"].tolist()),
}


@pytest.mark.parametrize("reader", TWO_NUMBERS)
def test_a_decimal_mark_is_decided_by_the_whole_table(reader, saved):
    text, read = TWO_NUMBERS[reader]
    for pair in ("1,200", "2,5"), ("1.200", "2.5"):
        assert read(saved(text.format(*pair))) == [1.2, 2.5]
    for separator in ";\t":
        with pytest.raises(ValueError, match=r"'2,5' is at odds with '1\.200' .*line 2"):
            read(saved(text.format("1.200", "2,5").replace(";", separator)))
    for number in "1.200", "1,200":
        with pytest.raises(ValueError, match=r"line 2, column .*decimals or thousands"):
            read(saved(text.format(number, 3)))


COUNTS = {
    "write.csv": '"","gene","a","b"|"1","Sox2",1,2|"2","Gata6",30,0',
    "write.table": '"gene" "a" "b"|"1" "Sox2" 1 2|"2" "Gata6" 30 0',
    "names last": "a,b,gene|1,2,Sox2|30,0,Gata6",
    "featureCounts": '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "x.gtf"|'
    "Geneid\tChr\tStart\tEnd\tStrand\tLength\ta\tb|Sox2\t3\t7\t9\t+\t2\t1\t2|"
    "Gata6\t18;18\t1;5\t2;9\t-;-\t7\t30\t0",
    "HTSeq": "gene\ta\tb|Sox2\t1\t2|Gata6\t30\t0|__no_feature\t900\t800",
    "two kinds of name": "Hugo_Symbol,Entrez_Gene_Id,a,b|Sox2,6657,1,2|Gata6,2627,30,0",
    "a type of gene": "gene,type,a,b|Sox2,coding,1,2|Gata6,coding,30,0",
    "words last": "gene,a,b|Sox2,1,2|Gata6,30,0|medium,2i,serum",
    "long titles": "!Series_title\tRun|" * 70 + "gene\ta\tb\t|Sox2\t1\t2|Gata6\t30\t0",
    "Seurat": '"","orig.ident","nCount_SCT","RNA_snn_res.0.8","S.Score","UMAP_1","Sox2","Gata6"|'
    '"a",1,31,0,0.1,2.5,1,30|"b",1,2,3,0.2,1.5,2,0',
    "scanpy": ",n_genes_by_counts,pct_counts_mt,Sox2,Gata6|a,2,0.5,1,30|b,1,0,2,0",
    "samples": "sample,time (min),Sox2,Gata6|a,0,1,30|b,90,2,0",
    "spaces after commas": "Sox2, Gata6, cell|1, 30, a|2, 0, b",
}


@pytest.mark.parametrize("form", COUNTS)
def test_counts_as_programs_write_them(form, saved):
    table = ts.read_counts(saved(COUNTS[form])).table()
    assert table.to_dict() == {"Sox2": {"a": 1, "b": 2}, "Gata6": {"a": 30, "b": 0}}


def test_barcodes_outweigh_a_corner_that_describes_the_header(saved):
    text = "cell,AAACCTGAGCAT-1,AAACCTGAGGGT-1|Sox2,1,2|Gata6,30,0"
    assert list(ts.read_counts(saved(text)).genes) == GENES


def test_row_numbers_are_no_gene(saved):
    text = "No.,Sox2,Gata6|" + "".join(f"{k},1,0|" for k in range(1, 15))
    assert list(ts.read_counts(saved(text)).genes) == GENES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b|6657,1,2|2627,30,0", "nothing shows which are the genes"),  # Entrez ids
        ("gene,a,b|Sox2,x,2|Gata6,30,0", "line 2, column 2: 'x' is no count"),
        ("gene,a,b|Sox2,#REF!,#REF!|Gata6,30,0", "line 2, column 2: '#REF!' is no count"),
        ("gene,a,b|Sox2,1,2|Nanog,lost,lost|Gata6,3,0", "line 3, column 1: 'Nanog' has words"),
        ("gene,a,b|Sox2,1,2|gene,b,a|Gata6,3,0", "line 3, .*two tables"),
        ("cell,a,b|c1,1,2|c2,3,0|,4,2", "line 4, column 1: the label is empty"),
        ("gene;a;b|Sox2;1;2|Summe;1;2", "a summary"),
    ],
)
def test_counts_in_doubt_are_refused(text, message, saved):
    with pytest.raises(ValueError, match=message):
        ts.read_counts(saved(text))


def test_a_frame_read_without_index_col_keeps_its_names():
    for text in COUNTS["write.csv"], ",Sox2,Gata6,doublet|a,1,30,True|b,2,0,False":
        counts = ts.read_counts(pd.read_csv(io.StringIO(text.replace("|", "\n"))))
        assert (list(counts.genes), list(counts.cells.index)) == (GENES, ["a", "b"])


def test_scanpy_totals_of_genes_do_not_turn_an_anndata_round():
    genes = pd.DataFrame({"n_counts": [3, 3]}, GENES)
    assert list(ts.read_counts(anndata.AnnData(np.ones((3, 2)), var=genes)).genes) == GENES


def test_10x_lists_may_be_quoted_and_have_biotypes(saved, tmp_path):
    mmwrite(tmp_path / "matrix.mtx", sparse.coo_array([[1, 2, 0], [30, 0, 4]]))
    saved('"E1"\t"Sox2"\t"coding"|"E2"\t"Gata6"\t"coding"', "genes.tsv")
    saved("a|b|c", "barcodes.tsv")
    assert ts.read_counts(tmp_path).table()["Gata6"].tolist() == [30, 0, 4]
    saved(f"%%MatrixMarket matrix coordinate integer general|2 3 {10**15}|1 1 1", "matrix.mtx")
    with pytest.raises(ValueError, match="more than fit"):
        ts.read_counts(tmp_path)


def test_labels_that_count_from_0_are_not_shifted_onto_cells_that_count_from_1():
    counts = ts.read_counts(pd.DataFrame(1, [1, 2, 3], GENES))
    assert counts.annotation("labels", pd.Series([*"abc"])).tolist() == [*"abc"]
    shuffled = ts.read_counts(pd.DataFrame(1, [2, 0, 1], GENES))
    assert shuffled.annotation("labels", pd.Series([*"abc"])).tolist() == [*"cab"]


@pytest.mark.parametrize(
    "text",
    [
        '"","x"|"a","T cell"|"b",NA',
        '"batch" "cell.type"|"a" 1 "T cell"|"b" 1 NA',
        "Barcode,Cluster|a,T\xa0cell|b,",
        "Run 3||CELL ID;type;Cell Type|a;10x;T cell|b;10x;#NV",
    ],
)
def test_labels_as_programs_write_them(text, saved):
    assert read_labels(saved(text)).to_dict() == {"a": "T cell", "b": None}


@pytest.mark.filterwarnings("ignore:.*into dates")
def test_a_basis_that_we_write_can_be_read(tmp_path):
    genes = ["T", "1-Mar", *(f"g{k}" for k in range(30))]
    counts = pd.DataFrame(np.random.default_rng(0).poisson(3, (20, 32)), columns=genes)
    tables.write_table(tmp_path / "basis.csv", [ts.make_basis(counts, ["T", "B"] * 10)])
    assert list(ts.read_basis(tmp_path / "basis.csv").index) == ["T", *genes[2:]]


@pytest.mark.parametrize(
    "text",
    [
        '"","gene","a","b"|"1","Sox2",1,2|"2","Gata6",3,4',
        "b,a,gene|2,1,Sox2|4,3,Gata6",
        "gene,a,b,remark|Sox2,1,2,checked|Gata6,3,4,",
    ],
)
def test_a_basis_may_have_row_numbers_and_remarks(text, saved):
    expected = {"a": {"Sox2": 1, "Gata6": 3}, "b": {"Sox2": 2, "Gata6": 4}}
    assert ts.read_basis(saved(text)).to_dict() == expected


@pytest.mark.parametrize(
    ("heading", "hours"),
    [("time (min)", 0.5), ("Time_days", 720), ("time.d.", 720), ("dpf", 720), ("timepoint", 30)],
)
def test_a_heading_gives_the_unit_of_time(heading, hours):
    counts = ts.read_counts(pd.DataFrame({heading: [0, 30], "a": 1}))
    assert hours_of(counts).tolist() == [0, hours]
    assert hours_of(counts, counts.cells[heading]).tolist() == [0, hours]


def test_a_hyphen_in_a_time_is_not_taken_for_a_minus_sign():
    counts = ts.read_counts(pd.DataFrame({"a": [1, 1]}))
    assert hours_of(counts, ["day -1", "day 7"]).tolist() == [-24, 168]
    with pytest.raises(ValueError, match="'Day-1' could be a minus sign"):
        hours_of(counts, ["Day-1", "Day-7"])


@pytest.mark.parametrize(
    "text",
    [
        '"mrna_half_life" "protein_half_life"|"Gata6" 3 NA|"Sox2" 2 40',
        "gene_id,gene_name,Protein name,mRNA half-life [h],protein_half_life|"
        "E2,Gata6,GATA-6,3,|E1,Sox2,SOX-2,2,40",
        "mrna_half_life,protein_half_life,unit,symbol|3,,h,GATA6|2,40,h,SOX2",
    ],
)
def test_rates_as_programs_write_them(text, saved):
    assert half_lives(saved(text)) == [[2, 3], [40, 40]]


def test_rates_in_a_frame_that_was_filtered():
    table = pd.DataFrame({"gene": GENES, "mrna_half_life": pd.array([2, None])}, [7, 3])
    assert half_lives(table)[0] == [2, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,mrna_half_life,unit|Sox2,90,min", "line 2: the unit is 'min'"),
        ("gene,protein_half_life|Sox2,Inf|Gata6,3", "line 2, column 2: 'Inf' is not a finite"),
        ("gene,mrna_half_life|Sox2,NA", "no rates"),
        ("gene,d0|Sox2,1e-320", "no cell could have"),
        ("d0,d1|1,2", "a column of genes"),
    ],
)
def test_rates_in_doubt_are_refused(text, message, saved):
    with pytest.raises(ValueError, match=message):
        half_lives(saved(text))


def test_rates_without_names_follow_the_genes_of_their_project(saved):
    path = saved("1 1|0.5 0.1|0.25 0.2", "Rates/degradation_rates.txt")
    with pytest.warns(UserWarning, match="in the order of the counts"):
        assert rates_of(path, GENES, GENES, None)[0] == pytest.approx([0.5, 0.25])
    saved("0 Stimulus|1\tGata6|2\tSox2", "Data/panel_genes.txt")
    assert rates_of(path, GENES, GENES, None)[0] == pytest.approx([0.25, 0.5])


def test_edges_from_r_and_from_ourselves(saved, tmp_path):
    assert weights_of_table(saved('"from" "to" "weight"|"1" "a" "b" 2.5')) == {("a", "b"): 2.5}
    edges = pd.DataFrame({"source": ["-a"], "target": ["b"], "weight": [-1.0]})
    tables.write_table(tmp_path / "edges.csv", [edges], index=False)
    assert weights_of_table(tmp_path / "edges.csv") == {("-a", "b"): -1}
    for text, message in {
        "source,target,weight|a,b,2,5|b,a,1,5": "line 2 has 4 fields",
        "source,target,weight,Weight|a,b,1,2": "2 columns for weight",
    }.items():
        with pytest.raises(ValueError, match=message):
            weights_of_table(saved(text))


def test_whole_numbers_may_have_a_point(saved):
    assert points.read(saved("id,x,y|4.0,0,0|5.0,1,0|6.0,0,1"))[1] == (4, 5, 6)
    text = "source,target,trigger,matrix|A,B,N/A,|B,C,,1.0"
    rows = ts.agrn.Lineage.from_table(saved(text)).transitions
    assert [(row.trigger, row.matrix) for row in rows] == [(None, 0), (None, 1)]


def test_an_edited_network_is_not_silently_another(tmp_path):
    path = ts.Bursting({("a", "b"): 1, ("b", "a"): 2}).save(tmp_path / "network.json")
    content = json.loads(path.read_text())
    for message, change in {
        "lacks 'basal'": {"kinetics": {}},
        "a → b is listed twice": {"edges": {"source": [*"aa"], "target": [*"bb"], "weight": 1}},
        "burn_in must be a number": {"burn_in": None},
    }.items():
        path.write_text(json.dumps(content | change))
        with pytest.raises(ValueError, match=f"network.json is not a whole .*{message}"):
            ts.Bursting.load(path)


def test_a_gzip_bomb_is_refused_before_it_is_parsed(tmp_path):
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(b"gene,a\n" + b"x,0\n" * 6_000_000))
    with pytest.raises(ValueError, match="600 times its size"):
        ts.read_counts(tmp_path / "x.csv.gz")


MODEL = "% data|gene A B C|g 0 1 1|% topology|from to kind|A B F-|A C F+1|% settings|Set A|"
READERS = {
    "genes": ("gene,c1,c2|time,0,8h|Sox2,1,20|Gata6,3,0", lambda x: hours_of(ts.read_counts(x))),
    "cells": (",gene,kind,a|1,Sox2,x,2|2,Gata6,y,0", lambda x: ts.read_counts(x).table()),
    "basis": (",gene,a,b,note|1,Sox2,1,-2.5,ok|2,Gata6,3,0,", ts.read_basis),
    "labels": ("cell,label|a,T|b,B", read_labels),
    "rates": ("gene,d0,protein_half_life|Sox2,0.5,20|Gata6,,3", half_lives),
    "nameless rates": ("1,1|0.5,0.1|0.25,0.2", half_lives),
    "points": ("id,x,y|1,0,0|2,1.5,0|3,0,1|4,2,2", points.read),
    "edges": ("source,target,weight|a,b,1.5|b,a,-2", ts.Bursting.from_edges),
    "transitions": ("from,to,trigger,matrix|A,B,,0|A,C,s,0", ts.agrn.Lineage.from_table),
    "model": (MODEL + "Trigger 1 @ A 2 0.9|SetDecay 0.2|Runtime 6", ts.AGRN.from_file),
}
PIECES = [*',;\t "\n\r.-#\0\ufeff\xa0%@²٣', "", "", "0", "0,5", "1.234", "NA", "inf", "1e308"]
PIECES += ["1e-320", "gene", "cell", "time", "Total", "9" * 30, '""', "\n\n"]
EDITS = st.tuples(
    st.integers(0, 200), st.sampled_from([0, 0, 1, 2, 5, 30]), st.sampled_from(PIECES)
)


def assert_ours(error):
    """Raised by a ``raise`` of this package, and not from within NumPy or a builtin."""
    last = error.traceback[-1]
    assert error.type is ValueError and last.path.is_relative_to(ts.__path__[0])
    assert "raise " in str(last.statement)


@pytest.mark.parametrize("reader", READERS)
@settings(max_examples=40)
@given(separator=st.sampled_from(",;\t "), edits=st.lists(EDITS, min_size=1, max_size=4))
def test_a_mangled_file_is_read_or_clearly_refused(reader, tmp_path_factory, separator, edits):
    text, read = READERS[reader]
    text = text.replace("|", "\n").replace(",", separator)
    for place, length, piece in edits:
        place %= len(text) + 1
        text = text[:place] + piece + text[place + length :]
    path = tmp_path_factory.getbasetemp() / "mangled.txt"
    path.write_bytes(text.encode())
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            read(path)
    except ValueError:
        assert_ours(pytest.ExceptionInfo.from_current())
