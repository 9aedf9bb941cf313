"""Counts, and simulated experiments with their truth."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tissue as ts
from tissue.bursting import snapshots
from tissue.scenario import load

NETWORK = ts.Bursting({("stimulus", "a"): 10, ("a", "b"): -6}, basal=[-5, 2], mrna_decay=0.5)


def test_a_tissue_and_its_stored_recording_give_the_same_counts(tmp_path):
    tissue = ts.Tissue(ts.lattice.chain(30), NETWORK, seed=1)
    tissue.run(20, every=10, to=tmp_path / "run.zarr")
    stored = ts.Recording.open(tmp_path / "run.zarr")
    assert stored.counts().equals(tissue.counts())
    assert not tissue.counts(seed=5).equals(tissue.counts())
    data = stored.to_anndata(genes=["b"])
    assert np.array_equal(data.layers["counts"][:, 0], tissue.counts()["b"])
    assert np.array_equal(data.layers["protein"][:, 0], tissue.protein["b"])


def test_only_bursting_cells_are_counted():
    tissue = load("mixed_tissue")(rows=2, band=1).tissue
    counts = tissue.counts()
    assert (list(counts.index), list(counts.columns)) == ([1, 5], ["Bmp"])
    layer = tissue.run(0).to_anndata(genes=["Wnt", "Bmp"]).layers["counts"]
    assert np.argwhere(np.isfinite(layer)).tolist() == [[1, 1], [5, 1]]


def test_snapshots_have_new_cells_at_each_time_and_the_true_network(tmp_path):
    snapshots(NETWORK, [0, 10, 10.5], n_cells=2000, seed=1).write_h5ad(tmp_path / "cells.h5ad")
    data = anndata.read_h5ad(tmp_path / "cells.h5ad")
    assert data.X.dtype.kind == "i" and data.obs_names.is_unique and not data.obsm
    assert data.obs["time"].value_counts().to_dict() == {0: 2000, 10: 2000, 10.5: 2000}
    start, early, late = np.split(data.layers["protein"][:, 0], 3)
    assert not start.any() and abs(np.corrcoef(early, late)[0, 1]) < 0.08
    noise = (data.X - data.layers["mrna"])[2000:]
    assert noise.var() == pytest.approx(data.layers["mrna"][2000:].mean(), rel=0.1)
    assert data.varp["network"].toarray().tolist() == [[0, -6], [0, 0]]
    assert data.uns["network"].to_numpy().tolist() == [["stimulus", "a", 10], ["a", "b", -6]]
    assert data.var["basal"].to_dict() == {"a": -5, "b": 2}


def test_snapshots_keep_the_seed_that_repeats_them():
    first = snapshots(NETWORK, range(5, 7))
    again = snapshots(NETWORK, iter([5, 6]), seed=first.uns["tissue"]["seed"])
    assert np.array_equal(first.X, again.X)


def test_snapshots_of_a_tissue_show_its_pattern_in_space(tmp_path):
    sheet = load("bursty_notch")(size=12).tissue
    options = {"lattice": sheet.lattice, "signals": sheet.signals, "seed": 1}
    data = snapshots(sheet.cells[0].regulator, [5, 150], **options)
    data.write_h5ad(tmp_path / "cells.h5ad")
    assert np.array_equal(data.obsm["spatial"][144:], sheet.lattice.positions)
    contacts = data.obsp["spatial_connectivities"]
    assert contacts.nnz == 2 * 6 * 144 and not contacts[:144, 144:].nnz
    delta = data.to_df()["Delta"].to_numpy()
    assert np.corrcoef(delta[144:], (contacts @ delta)[144:])[0, 1] < -0.5


def test_snapshots_of_a_mosaic_have_its_bursting_cells():
    kinds = [NETWORK, NETWORK.knock_out("a"), load("collier")().tissue.cells[0].regulator] * 10
    data = snapshots(kinds, 30, lattice=ts.lattice.ring(30), signals={"ligand": 0}, seed=1)
    assert list(data.obs["node"]) == [k for k in range(30) if k % 3 < 2]
    assert data.X[::2, 0].all() and not data.X[1::2, 0].any()
    assert len(data.uns["network"]) == 2


def test_real_cells_are_a_start():
    counts = pd.DataFrame({"other": [1, 1], "b": [0, 25], "a": [50, 0]}, ["x", "y"])
    states = NETWORK.cells_from(counts, capture=0.5)
    assert states.to_numpy() == pytest.approx(np.array([[100, 0, 1, 0], [0, 50, 0, 0.5]]))
    data = anndata.AnnData(counts)
    data.X = sparse.csr_matrix(data.X)
    assert NETWORK.cells_from(data, capture=0.5).equals(states)
    drawn = snapshots(NETWORK, [0], start=states, seed=1).layers["mrna"]
    assert np.unique(drawn, axis=0).tolist() == [[0, 50], [100, 0]]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: snapshots(NETWORK, [-1]), "none below 0"),
        (lambda: snapshots(NETWORK, []), "one or more"),
        (lambda: snapshots(NETWORK, [1], capture=2), "capture must be a share"),
        (lambda: snapshots(NETWORK, [1], n_cells=3, lattice=ts.lattice.chain(3)), "not both"),
        (lambda: snapshots(NETWORK, [1], signals={"stimulus": ts.NeighborSum("a")}), "a lattice"),
        (lambda: load("collier")().tissue.counts(), "there are none"),
        (lambda: ts.Tissue.single(NETWORK).run(1, record=[]).counts(), "none was recorded"),
        (lambda: NETWORK.cells_from(pd.DataFrame({"A": [1], "b": [1]})), "did you mean 'A'"),
        (lambda: NETWORK.cells_from(pd.DataFrame({"a": [1], "b": [-0.3]})), "'b' of cell 0"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
