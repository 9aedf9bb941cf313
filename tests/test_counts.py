"""Every form of a table of counts reads as the same counts, or is refused with the cause."""

import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import tissue as ts

GENES = ["Krt5", "Sox2", "Foxj1", "Nkx2-1", "T"]
CELLS = [f"AAACCTGAGCAT{k}-1" for k in range(40)]
TABLE = pd.DataFrame(np.random.default_rng(0).poisson([0.2, 1, 3, 900, 0.5], (40, 5)), CELLS, GENES)


def assert_clean(source, cells=CELLS, **options):
    counts = ts.read_counts(source, **options)
    assert (list(counts.genes), list(counts.cells.index)) == (GENES, cells)
    assert np.array_equal(counts.table(), TABLE)
    assert np.array_equal(counts.rows([7, 2, 7]).toarray(), TABLE.iloc[[7, 2, 7]])
    return counts


FORMS = {
    "plain": lambda x: x.to_csv(),
    "tabs": lambda x: x.to_csv(sep="\t"),
    "spaces, as R writes": lambda x: x.to_csv(sep=" ", quoting=2, index_label=False),
    "all quoted": lambda x: x.to_csv(quoting=1),
    "floats": lambda x: x.astype(float).to_csv(),
    "scientific": lambda x: x.astype(float).to_csv(float_format="%.6e"),
    "decimal commas": lambda x: x.astype(float).to_csv(sep=";", decimal=","),
    "Windows": lambda x: "\ufeff" + x.to_csv(lineterminator="\r\n"),
    "title": lambda x: "Counts of run 3\n\n" + x.to_csv().replace("\n", "\n,,\n", 3),
    "stray spaces": lambda x: x.to_csv().replace(",", " , "),
    "trailing separators": lambda x: x.to_csv().replace("\n", ",,\n"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("table", [TABLE, TABLE.T], ids=["cells", "genes"])
def test_text_in_any_form_and_either_way_round(form, table, tmp_path):
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(FORMS[form](table).encode()))
    assert_clean(tmp_path / "x.csv.gz")


@pytest.mark.parametrize("transposed", [False, True])
def test_annotations_are_not_genes(transposed, tmp_path):
    names = [f"well {k}, plate A" for k in range(40)]
    notes = pd.DataFrame({"Time": [0, 24] * 20, "kind": ["a", "b"] * 20}, names)
    table = pd.concat([notes, TABLE.set_axis(names)], axis=1)
    table = table.T if transposed else table
    table.to_csv(tmp_path / "x.csv")
    assert assert_clean(tmp_path / "x.csv", names).cells.equals(notes.astype(str))
    if not transposed:
        assert assert_clean(table, names).cells.equals(notes)


@pytest.mark.parametrize("order", [[*GENES, "time"], ["time", *GENES]])
def test_cells_need_no_names(order, tmp_path):
    TABLE.assign(time="8h")[order].to_csv(tmp_path / "x.csv", index=False)
    assert_clean(tmp_path / "x.csv", [str(k) for k in range(40)])


def test_an_unclear_side_is_asked_for(tmp_path):
    names = [f"well{k}" for k in range(40)]
    TABLE.set_axis(names).T.to_csv(tmp_path / "x.csv")
    with pytest.raises(ValueError, match="nothing shows which are the genes"):
        ts.read_counts(tmp_path / "x.csv")
    assert_clean(tmp_path / "x.csv", names, genes_in="rows")
    assert_clean(tmp_path / "x.csv", names, known_genes=["SOX2", "KRT5"])


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_in_memory_and_on_disk(kind, transposed, tmp_path, monkeypatch):
    monkeypatch.setattr("tissue.counts.matrix.BLOCK", 50)
    table = TABLE.T if transposed else TABLE
    data = anndata.AnnData(kind(table.to_numpy(np.float32)), table[[]], table.T[[]])
    data.write_h5ad(tmp_path / "x.h5ad")
    for source in data, tmp_path / "x.h5ad", anndata.read_h5ad(tmp_path / "x.h5ad", backed="r"):
        assert_clean(source, known_genes=GENES)


def test_raw_counts_are_found_in_a_layer_or_in_raw(tmp_path):
    data = anndata.AnnData(TABLE)
    data.raw, data.layers["counts"], data.X = data.copy(), data.X.copy(), -data.X
    data.write_h5ad(tmp_path / "x.h5ad")
    for source in data, tmp_path / "x.h5ad":
        assert_clean(source)
        assert_clean(source, layer="raw")
        with pytest.raises(ValueError, match="which is no count"):
            ts.read_counts(source, layer="X").table()
        with pytest.raises(ValueError, match="did you mean 'counts'"):
            ts.read_counts(source, layer="count")


def test_10x_folders_and_files_keep_only_gene_expression(tmp_path):
    matrix = sparse.csc_array(TABLE.assign(CD3=99).T.to_numpy())
    columns = {"id": [f"ENSG{k:011}" for k in range(6)], "name": [*GENES, "CD3"]}
    features = pd.DataFrame(columns | {"feature_type": ["Gene Expression"] * 5 + ["Antibody"]})
    with gzip.open(tmp_path / "GSM1_matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, matrix)
    features.to_csv(tmp_path / "GSM1_features.tsv.gz", sep="\t", header=False, index=False)
    with pytest.raises(FileNotFoundError, match=r"GSM1_barcodes\.tsv"):
        ts.read_counts(tmp_path)
    (tmp_path / "GSM1_barcodes.tsv").write_text("\n".join(CELLS[1:]))
    with pytest.raises(ValueError, match="6 genes and 39 cells"):
        ts.read_counts(tmp_path)
    (tmp_path / "GSM1_barcodes.tsv").write_text("\n".join(CELLS))
    assert list(assert_clean(tmp_path).other_names[0]) == columns["id"][:5]

    with h5py.File(tmp_path / "x.h5", "w") as file:
        for name in "data", "indices", "indptr", "shape":
            file[f"matrix/{name}"] = getattr(matrix, name)
        for name, values in features.items():
            file[f"matrix/features/{name}"] = values.to_numpy("S")
        file["matrix/barcodes"] = np.array(CELLS, "S")
    assert_clean(tmp_path / "x.h5")


def test_damaged_h5ad_files_are_refused(tmp_path):
    path = tmp_path / "x.h5ad"
    anndata.AnnData(sparse.csr_matrix(TABLE), TABLE[[]], TABLE.T[[]]).write_h5ad(path)
    (tmp_path / "cut.h5ad").write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ValueError, match="not a whole h5ad"):
        ts.read_counts(tmp_path / "cut.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/indices"][3] = 10**6
    with pytest.raises(ValueError, match=r"x\.h5ad is damaged"):
        ts.read_counts(path).table()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a;1;;3", "line 3, column 3: an empty cell is no count"),
        ("a;1;NA;3", "'NA' is no count"),
        ("a;1;2", "line 3, column 4: the row has 3 fields"),
        ("a;1;2;3;4", "the row has 5 fields"),
        ("a;1.200;2;3", "could mark decimals or thousands"),
        ("a;1.000;2;3", "could mark decimals or thousands"),
        ("a;1,200;2;3", "could mark decimals or thousands"),
        ("Total;1;2;3", "a summary"),
        ('"a;1;2;3', "never closed"),
    ],
)
def test_a_faulty_row_is_named(rows, message, tmp_path):
    (tmp_path / "x.csv").write_text(f"gene;c1;c2;c3\nb;0;1;2\n{rows}\nc;5;0;0\nd;1;1;1\n")
    with pytest.raises(ValueError, match=message):
        ts.read_counts(tmp_path / "x.csv")
