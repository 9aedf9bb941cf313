"""The one door for counts: files of any kind, AnnData and DataFrames."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks
from tissue.counts import folders, hdf5
from tissue.counts.headings import is_annotation
from tissue.counts.matrix import Counts
from tissue.counts.orientation import Sheet, oriented
from tissue.counts.text import read_sheet
from tissue.tables.labels import dates_among, fault_of
from tissue.tables.numbers import mostly_words


def read_counts(
    source: Any,
    *,
    layer: str | None = None,
    genes_in: str | None = None,
    known_genes: Collection[str] = (),
) -> Counts:
    """Single-cell counts, which are never made dense. Those of an h5ad file stay on disk.

    Parameters
    ----------
    source
        An AnnData or a DataFrame; or the path of an h5ad file, a 10x folder or ``.h5`` file, a
        CARDAMOM project folder, or a table as text, which may be gzipped.
    layer
        Of an AnnData: a layer, ``"X"`` or ``"raw"``. By default ``"counts"`` if it has that.
    genes_in
        ``"rows"`` or ``"columns"``, for a table whose labels do not show it.
    known_genes
        Names that tell which side has the genes, such as those of a basis.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"time": ["0h", "8h"], "Sox2": [4, 0], "Gata6": [0, 7]})
    >>> read_counts(table).table(["Gata6"]).to_numpy().tolist()
    [[0.0], [7.0]]
    """
    if isinstance(source, Counts):
        return source
    checks.require_known("genes_in", [genes_in] if genes_in else [], ("rows", "columns"))
    sheet = _sheet(source, layer)
    if layer is not None and sheet.layer is None:
        raise ValueError(f"{sheet.source} is no AnnData, so it has no layer {layer!r}")
    counts = oriented(sheet, genes_in, known_genes)
    if len(dates := counts.genes[dates_among(counts.genes)]):
        warnings.warn(
            f"{counts.source} has {len(dates)} gene name(s) that a spreadsheet turned into dates "
            f"or numbers (March1 into 1-Mar), such as {dates[0]!r}. They match no other gene name",
            stacklevel=2,
        )
    return counts


def _sheet(source: Any, layer: str | None) -> Sheet:
    if isinstance(source, pd.DataFrame):
        return _of_frame(source)
    if hasattr(source, "var_names"):
        return _of_anndata(source, layer)
    if not isinstance(source, str | Path):
        raise TypeError(
            "counts need the names of their genes: give an AnnData, a DataFrame or a path, not a "
            f"{type(source).__name__}"
        )
    path = Path(source).expanduser()
    if path.is_dir():
        return folders.read_sheet(path)
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {source}")
    if path.name.lower().removesuffix(".gz").endswith(".mtx"):
        return folders.read_10x(path)
    return (
        hdf5.read_sheet(path, layer) if path.suffix.lower() in hdf5.SUFFIXES else read_sheet(path)
    )


def _of_anndata(data: Any, layer: str | None) -> Sheet:
    others = [*filter(None, data.layers), *["raw"] * (data.raw is not None)]
    layer = hdf5.chosen_layer("the AnnData", layer, others)
    holder = data.raw if layer == "raw" else data
    matrix = holder.X if layer in ("X", "raw") else data.layers[layer]
    if matrix is None:
        raise ValueError(
            f"the AnnData has no X; name a layer ({', '.join(others) or 'it has none'})"
        )
    return Sheet("the AnnData", matrix, data.obs, holder.var, "columns", layer=layer)


def _of_frame(table: pd.DataFrame) -> Sheet:
    def notes(labels: pd.Index) -> np.ndarray:
        names = [str(label).strip() for label in labels]
        for cause in filter(None, map(fault_of, filter(None, names))):
            raise ValueError(f"the table: {cause}")
        return np.array([*map(is_annotation, names)], dtype=bool)

    rows, columns = notes(table.index), notes(table.columns)
    body = table.iloc[~rows] if rows.any() else table
    kinds = np.array([dtype.kind for dtype in table.dtypes], dtype=str)
    # Flags, dates and categories would turn into numbers without complaint.
    columns |= np.isin(kinds, ["m", "M"]) | ((kinds == "b") & (kinds != "b").any())
    columns |= np.array([isinstance(x, pd.CategoricalDtype) for x in table.dtypes], dtype=bool)
    texts = np.flatnonzero(~np.isin(kinds, [*"biuf"]) & ~columns)
    for k in texts:  # one stray word does not make a column of counts an annotation
        column = body.iloc[:, k].dropna()
        columns[k] = column.empty or mostly_words([str(x).strip() for x in column.iloc[:200]])
    values = body.iloc[:, ~columns] if columns.any() else body
    if len(texts):
        values = values.apply(pd.to_numeric, errors="coerce")
    if len(values.columns) and all(isinstance(x, pd.SparseDtype) for x in values.dtypes):
        matrix = sparse.csr_array(values.sparse.to_coo())
    elif all(isinstance(x, np.dtype) for x in set(values.dtypes)):
        matrix = values.to_numpy()
    else:
        matrix = values.to_numpy(dtype=float, na_value=np.nan)
    sides = body.iloc[:, columns], table.iloc[rows, ~columns].T
    return Sheet("the table", matrix, *sides, "columns", corner=str(table.index.name or ""))
