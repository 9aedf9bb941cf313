"""AnnData's h5ad files, whose counts are left on disk, and 10x's h5 files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from tissue import checks
from tissue.counts.folders import of_features
from tissue.counts.orientation import Sheet

SUFFIXES = (".h5ad", ".h5", ".hdf5")


def chosen_layer(source: str, layer: str | None, others: Sequence[str]) -> str:
    if layer is not None and layer not in ("X", *others):
        raise ValueError(f"{source}: {checks.unknown('layer', layer, ['X', *others])}")
    return layer or ("counts" if "counts" in others else "X")


@contextmanager
def _understood(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # anndata's own errors share no base
        raise ValueError(
            f"{path} is not a whole h5ad file, or a 10x h5 file of Cell Ranger 3 or later: {error}"
        ) from None


def read_sheet(path: Path, layer: str | None) -> Sheet:
    import h5py
    from anndata import io

    with _understood(path):
        file = h5py.File(path)
        if "obs" not in file:
            return _of_10x(path, file["matrix"])
        others = [*file.get("layers", ()), *["raw"] * ("raw/X" in file)]
    layer = chosen_layer(str(path), layer, others)
    with _understood(path):
        stored = file[{"X": "X", "raw": "raw/X"}.get(layer, f"layers/{layer}")]
        matrix = io.sparse_dataset(stored) if isinstance(stored, h5py.Group) else stored
        cells, genes = (
            io.read_elem(file[x]) for x in ("obs", "raw/var" if layer == "raw" else "var")
        )
        if not isinstance(cells, pd.DataFrame):
            raise ValueError("it is from before anndata 0.7; open it there and save it again")
    return Sheet(str(path), matrix, cells, genes, "columns", layer=layer)


def _of_10x(path: Path, group: Any) -> Sheet:
    matrix = sparse.csc_array(
        tuple(group[name][:] for name in ("data", "indices", "indptr")), tuple(group["shape"])
    )
    matrix.check_format()
    features = zip(
        *(group["features"][x].asstr("utf-8")[:] for x in ("id", "name", "feature_type")),
        strict=True,
    )
    return of_features(path, matrix, list(features), group["barcodes"].asstr("utf-8")[:])
