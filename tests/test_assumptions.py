"""What we rely on in other libraries, where a change in them would not otherwise be loud."""

import os
from pathlib import Path

import h5py
import numba
import numpy as np
import pytest
import zarr
from anndata import io
from scipy import sparse

from tissue.engine.compiling import INTERPRETED, stamped


def double(x):
    return 2 * x


@pytest.mark.skipif(INTERPRETED, reason="nothing is compiled")
def test_numba_files_its_cache_under_the_qualified_name(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    function = stamped(double, "double")
    assert numba.njit(cache=True)(function)(2) == 4
    assert [function.__qualname__ in path.name for path in tmp_path.rglob("*.nbi")] == [True]


@pytest.fixture
def stored(tmp_path):
    group = zarr.create_group(tmp_path, zarr_format=2)
    array = group.create_array("a", shape=(4,), chunks=(2,), dtype=float, fill_value=None)
    array[:] = 1
    return array


def test_zarr_replaces_a_chunk_in_one_step(stored, monkeypatch):
    def fail(source, _):
        assert Path(source).suffix == ".partial"
        raise OSError("killed")

    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(OSError, match="killed"):
        stored[:2] = 5
    assert stored[:].tolist() == [1] * 4


def test_zarr_reads_a_lost_chunk_without_a_word(stored, tmp_path):
    (tmp_path / "a/1").unlink()
    assert stored[:].tolist() == [1, 1, 0, 0]


def test_zarr_shows_readers_only_what_was_consolidated(stored, tmp_path):
    zarr.consolidate_metadata(tmp_path, zarr_format=2)
    stored.resize((6,))
    assert zarr.open_consolidated(tmp_path, zarr_format=2)["a"].shape == (4,)


def test_anndata_reads_only_the_rows_that_are_asked_for(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        io.write_elem(file, "X", sparse.csr_matrix(np.ones((100, 1000))))
        matrix, sizes, read = io.sparse_dataset(file["X"]), [], h5py.Dataset.__getitem__

        def counted(*arguments, **options):
            sizes.append(np.size(part := read(*arguments, **options)))
            return part

        monkeypatch.setattr(h5py.Dataset, "__getitem__", counted)
        assert matrix[3:5].sum() == 2000
        assert max(sizes) == 2000


def test_dask_can_be_told_not_to_merge_equal_calls():
    from distributed.cfexecutor import ClientExecutor

    with pytest.raises(TypeError, match="unsupported"):
        ClientExecutor(None, impure=True)
    assert ClientExecutor(None, pure=False)._kwargs == {"pure": False}
