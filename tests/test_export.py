"""AnnData holds a frame where scanpy and squidpy look, also after a trip through h5ad."""

import anndata
import networkx as nx
import numpy as np
import pytest

import tissue as ts

BASIS = ts.synthetic_basis({"stem": ["Sox9"], "AT1/AT2": ["Krt8"], "AT2": ["Sftpc"]}, n_genes=20)
LUNG = ts.Landscape(BASIS, "double_cusp", progenitor="stem", fates=("AT1/AT2", "AT2"))


@ts.rule(genes=["wnt"])
def niche(x, s, p):
    return 1 - x.wnt


def lung(lattice, regulator=LUNG, seed=1):
    signals = {"k": 0.3, "f": ts.Constant(0.3) * np.resize([1, -1], len(lattice))}
    return ts.Tissue(lattice, regulator, signals=signals, seed=seed)


@pytest.fixture
def stored(tmp_path):
    def through_h5ad(recording, *arguments):
        recording.to_anndata(*arguments).write_h5ad(tmp_path / "cells.h5ad")
        return anndata.read_h5ad(tmp_path / "cells.h5ad")

    return through_h5ad


def test_a_frame_is_cells_by_genes_with_fates_and_coordinates(stored):
    tissue = lung(ts.lattice.hexagonal(3, 4))
    data = stored(tissue.run(10, every=5))
    np.testing.assert_allclose(data.X, tissue.expression, atol=1e-13)
    assert data.var_names.tolist() == BASIS.index.tolist()
    assert data.obs["fate"].tolist() == tissue.fates.tolist()
    assert data.obs["fate"].cat.categories.tolist() == ["AT1/AT2", "AT2"]
    assert data.obs["node"].tolist() == data.obs["id"].tolist() == list(range(12))
    np.testing.assert_array_equal(data.obsm["spatial"], tissue.lattice.positions)
    np.testing.assert_array_equal(data.obsm["X_fate"], tissue.state[list(data.uns["fate_axes"])])


def test_a_time_and_genes_can_be_chosen_from_a_stored_run(stored, tmp_path):
    recording = lung(ts.lattice.chain(3)).run(2, every=1, to=tmp_path / "run.zarr")
    data = stored(recording, 1.1, ["Sftpc", "Sox9"])
    assert data.uns["tissue"]["time"] == 1
    np.testing.assert_array_equal(data.X, recording.expression(1)[["Sftpc", "Sox9"]])


def test_the_seed_and_parameters_come_along(stored):
    tissue = lung(ts.lattice.chain(3), LUNG(tau=[1, 2, 3]), seed=2**70)
    made = stored(tissue.run(0)).uns["tissue"]
    assert (int(made["seed"]), made["dt"]) == (2**70, tissue.dt)
    assert made["regulators"]["0"]["parameters"]["tau"].tolist() == [1, 2, 3]
    assert made["signals"]["k"] == {"signal": "Constant", "value": 0.3}


@pytest.mark.parametrize(("record", "genes"), [([], []), (["f", "Krt8"], ["Krt8"])])
def test_only_what_was_recorded_is_exported(stored, record, genes):
    data = stored(lung(ts.lattice.chain(2)).run(1, record=record))
    assert data.var_names.tolist() == genes and "X_fate" not in data.obsm
    assert list(data.obs.get("input_f", [])) == ([0.3, -0.3] if record else [])


def test_cells_have_nan_for_what_their_regulator_lacks(stored):
    data = stored(lung(ts.lattice.chain(2), [niche, LUNG]).run(1))
    assert np.isnan(data[:, ["wnt", "Sox9"]].X).tolist() == [[False, True], [True, False]]
    assert np.isnan(data.obsm["X_fate"]).tolist() == [[True] * 3, [False] * 3]


@pytest.mark.parametrize(
    "lattice",
    [
        ts.lattice.hexagonal(5, 4, periodic=True),
        ts.lattice.square(4, 4, periodic="tube"),
        ts.lattice.ring(7),
        ts.lattice.chain(1),
    ],
    ids=repr,
)
def test_neighbors_are_one_apart_also_across_seams(stored, lattice):
    data, contacts = stored(lung(lattice).run(0)), nx.to_numpy_array(lattice.graph)
    for key, prefix in ("neighbors", ""), ("spatial_neighbors", "spatial_"):
        for kind in "connectivities", "distances":
            assert data.uns[key][f"{kind}_key"] == prefix + kind
            np.testing.assert_allclose(data.obsp[prefix + kind].toarray(), contacts)


def test_a_graph_gives_its_weights_and_lengths(stored):
    graph = nx.Graph([("a", "b", {"weight": 0.5}), ("b", "c", {"weight": 0})])
    nx.set_node_attributes(graph, {"a": (0, 0), "b": (3, 4), "c": (9, 9)}, "pos")
    data = stored(lung(graph).run(0))
    assert data.obs["node"].tolist() == ["a", "b", "c"]
    assert data.obsp["spatial_connectivities"].toarray()[1].tolist() == [0.5, 0, 0]
    assert data.obsp["spatial_distances"].toarray()[1].tolist() == [5, 0, 0]


def test_a_directed_graph_with_tuples_and_no_positions(stored):
    data = stored(lung(nx.DiGraph([((0, 0), (0, "x"))])).run(0))
    assert data.obs["node"].tolist() == ["(0, 0)", "(0, 'x')"] and "spatial" not in data.obsm
    assert data.obsp["spatial_connectivities"].toarray().tolist() == [[0, 0], [1, 0]]
    assert data.obsp["connectivities"].toarray().tolist() == [[0, 1], [1, 0]]


def test_editing_the_export_leaves_the_recording_alone():
    recording = lung(ts.lattice.chain(2), LUNG(tau=[1, 2])).run(1)
    for _ in range(2):
        data = recording.to_anndata()
        tau = data.uns["tissue"]["regulators"]["0"]["parameters"]["tau"]
        for array in data.X, data.obsm["spatial"], data.obsm["X_fate"], tau:
            assert not np.isnan(array).any()
            array[:] = np.nan


def test_contacts_across_the_seams_of_a_block_are_as_short_as_the_others():
    block = ts.Tissue(ts.lattice.cubic(4, 4, 4, periodic=True), ts.Bursting({}, genes=["g"]))
    assert set(block.run(0).to_anndata().obsp["spatial_distances"].data) == {1}
