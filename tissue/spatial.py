"""What a spatial AnnData, or its .h5ad file, gives a tissue: places, and levels to start from."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks


def is_anndata(given: Any) -> bool:
    if isinstance(given, str | Path):
        return str(given).lower().endswith(".h5ad")
    # Whoever has one has imported the package, which is slow to import for everyone else.
    return isinstance(given, getattr(sys.modules.get("anndata"), "AnnData", ()))


@contextmanager
def _opened(given: Any) -> Iterator[Any]:
    if not is_anndata(given):
        raise TypeError(f"an AnnData or an .h5ad file is needed, not {given!r:.60}")
    if not isinstance(given, str | Path):
        yield given
        return
    import anndata

    if not (path := Path(given).expanduser()).is_file():
        raise FileNotFoundError(f"there is no file {given}")
    try:
        data = anndata.read_h5ad(path, backed="r")
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"{given} cannot be read as an AnnData: {error}") from error
    with closing(data.file):
        yield data


def places(given: Any, key: str) -> pd.DataFrame:
    """Cells × (x, y, and perhaps z)."""
    with _opened(given) as data:
        if key not in data.obsm:
            cause = checks.unknown("key of obsm", key, data.obsm)
            raise ValueError(f"the AnnData has no coordinates: {cause}; name them with key=")
        points = np.asarray(data.obsm[key])
        if points.ndim != 2 or points.shape[1] not in (2, 3):
            raise ValueError(f"obsm[{key!r}] has shape {points.shape}, but needs cells × 2 or 3")
        return pd.DataFrame(points, data.obs_names.rename("obs_name"), [*"xyz"[: points.shape[1]]])


def levels(what: str, given: Any, genes: pd.Index, nodes: Sequence[Any]) -> pd.DataFrame:
    """Nodes × those of `genes` that are measured. No other gene is ever made dense."""
    with _opened(given) as data:
        columns = np.flatnonzero(data.var_names.isin(genes))
        if not len(columns):
            raise ValueError(
                f"{what} shares no gene with the regulator, which has {_some(genes)}, while "
                f"var_names has {_some(data.var_names)}; rename one side, minding case"
            )
        size = 8.0 * data.n_obs * len(columns)
        checks.require_memory(f"{what}, with {len(columns):,} genes,", size, "give fewer genes")
        matrix = data[:, columns].X
        if matrix is None:
            raise ValueError(f"{what} has no X; put the levels there, as from one of its layers")
        values = matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
        # obs_names are always text, and nodes may be numbers.
        by_name = {str(node): node for node in nodes}
        index = pd.Index([by_name.get(x, x) for x in data.obs_names], tupleize_cols=False)
        return pd.DataFrame(values, index, data.var_names[columns])


def _some(names: pd.Index) -> str:
    return ", ".join(map(repr, names[:4])) + (f" and {len(names) - 4:,} more" * (len(names) > 4))
