"""Bases: one expression profile per cell type, as a table of genes × types."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from tissue import checks
from tissue.landscape.ranks import z_scores
from tissue.readonly import frozen
from tissue.tables import read_table
from tissue.transcriptome import Basis

_MAX_TYPES = 2000
_MAX_CONDITION = 1e4  # past this, rounding a file to four decimals decides the coordinates


def read_basis(path: str | Path) -> pd.DataFrame:
    """Genes × types, from CSV or TSV (it may be gzipped), or from h5ad as sctop 2 keeps its own.

    The longer side is taken for the genes.
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".h5":
        raise ValueError(
            f"{path} may be a pandas store, and opening one can run code. If you trust it, save "
            "it as text: pandas.read_hdf(path).to_csv('basis.csv')"
        )
    table = _read_h5ad(Path(path).expanduser()) if suffix == ".h5ad" else read_table(path)
    return (table.T if table.shape[0] < table.shape[1] else table).rename_axis(index="gene")


def _read_h5ad(path: Path) -> pd.DataFrame:
    from tissue.counts.hdf5 import read_sheet

    sheet = read_sheet(path, "X")
    if min(sheet.matrix.shape) > _MAX_TYPES:
        raise ValueError(f"{path} has over {_MAX_TYPES:,} types; are these cells, and not a basis?")
    names = (sheet.rows[x] for x in ("cell_type", "Cell Type") if x in sheet.rows)
    values = sheet.matrix[:]
    values = values.toarray() if hasattr(values, "toarray") else values
    return pd.DataFrame(values, [*next(names, sheet.rows.index)], sheet.columns.index, dtype=float)


def synthetic_basis(
    types: Sequence[str] | Mapping[str, Sequence[str]], *, n_genes: int = 500, seed: int = 0
) -> pd.DataFrame:
    """Made-up profiles, on the scale of z-scores and as correlated as related types are.

    Parameters
    ----------
    types
        Names, or names with their marker genes. A marker is high in its own type and low in the
        others. All other genes are random, and are called ``synthetic_1`` and so on.

    >>> synthetic_basis({"club": ["Scgb1a1"], "ciliated": ["Foxj1"]}).idxmax(axis=1)["Foxj1"]
    'ciliated'
    """
    markers = types if isinstance(types, Mapping) else dict.fromkeys(checks.name_list(types), ())
    listed = tuple((name, tuple(checks.name_list(own))) for name, own in markers.items())
    return _synthetic(listed, n_genes, checks.seed_or_drawn(seed)).copy()


@lru_cache(maxsize=4, typed=True)  # every run of a sweep asks for the same one
def _synthetic(
    listed: tuple[tuple[str, tuple[str, ...]], ...], n_genes: int, seed: int
) -> pd.DataFrame:
    markers = dict(listed)
    named = list(dict.fromkeys(x for each in markers.values() for x in each))
    checks.whole_number("n_genes", n_genes, least=max(len(named), len(markers)))
    generator = np.random.default_rng(seed)
    profiles = 0.83 * generator.normal(size=(n_genes, 1))
    profiles = profiles + 0.36 * generator.normal(size=(n_genes, len(markers)))
    for column, own in enumerate(markers.values()):
        high = np.isin(named, own)
        profiles[: len(named), column] = (
            np.where(high, 2.5, -0.5) + 0.2 * profiles[: len(named), column]
        )
    genes = [*named, *(f"synthetic_{k + 1}" for k in range(n_genes - len(named)))]
    return pd.DataFrame(profiles, pd.Index(genes, name="gene"), list(markers))


def checked_basis(
    table: pd.DataFrame, types: Sequence[str] | None, *, simulated: bool = True
) -> Basis:
    """The profiles of some types (None: all), if they can serve as axes.

    A simulated cell has genes and types under one set of names. Scores do not, so there T cells
    can stand beside the gene T.
    """
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"a basis is a DataFrame of genes × types, not a {type(table).__name__}; "
            "tissue.read_basis(path) reads one from a file"
        )
    columns, genes = _as_text(table.columns), _as_text(table.index)
    names = tuple(columns if types is None else types)
    if types and all(name in genes and name not in columns for name in names):
        raise ValueError(
            "the basis has cell types as its rows, but needs genes × types: pass basis.T"
        )
    checks.require_known("fate", names, columns)
    fates = pd.Index(names, dtype=object)
    for kind, labels in ("gene", genes), ("type", columns), ("fate", fates):
        if labels.has_duplicates:
            raise ValueError(f"the basis has {kind} {labels[labels.duplicated()][0]!r} twice")
    for name in (each for each in names if simulated and each in genes):
        raise ValueError(f"{name!r} is both a gene and a type of the basis; rename the type")
    if not 2 <= len(names) <= len(genes):
        raise ValueError(
            f"the basis has {len(genes)} genes (rows) and {len(names)} types (columns), but needs "
            "two types or more, and at least as many genes"
        )
    places = [columns.get_loc(name) for name in names]
    numeric = chosen = table.to_numpy()[:, places]
    if chosen.dtype != float:
        numeric = table.iloc[:, places].apply(pd.to_numeric, errors="coerce")
    profiles = np.array(numeric, dtype=float, order="C")
    for row, column in np.argwhere(~np.isfinite(profiles))[:1]:
        raise ValueError(
            f"the basis has {chosen[row, column]} for gene {genes[row]!r} in "
            f"{names[column]!r}, but needs a finite number there (no NaN)"
        )
    _require_independent(profiles, names)
    _undo_unit_length(profiles)
    return Basis(genes, names, frozen(profiles))


def _as_text(labels: pd.Index) -> pd.Index:
    text = labels.dtype == object and labels.inferred_type == "string"
    return labels.view() if text else pd.Index(labels.map(str), dtype=object)


def _undo_unit_length(profiles: np.ndarray) -> None:
    """sctop 2 divides each profile by its length. The ranks still tell what that length was."""
    lengths = np.sqrt(np.einsum("ij,ij->j", profiles, profiles))
    for k in np.flatnonzero((lengths > 0.9) & (lengths < 1.01) & (len(profiles) >= 20)):
        ranked = z_scores(profiles[:, [k]])[:, 0]
        length = np.linalg.norm(ranked)
        if profiles[:, k].min() < 0 and ranked @ profiles[:, k] > 0.95 * length * lengths[k]:
            profiles[:, k] *= length / lengths[k]


def _require_independent(profiles: np.ndarray, names: Sequence[str]) -> None:
    overlaps = profiles.T @ profiles
    lengths = np.sqrt(np.where(overlaps.diagonal() > 0, overlaps.diagonal(), 1))
    sizes, directions = np.linalg.eigh(overlaps / np.outer(lengths, lengths))
    if sizes[0] * _MAX_CONDITION**2 <= sizes[-1]:
        share = np.abs(directions[:, 0])
        involved = [name for name, x in zip(names, share, strict=True) if x > 0.05 * share.max()]
        raise ValueError(
            f"the profiles of {', '.join(involved)} are linearly dependent (one is zero, a copy or "
            "a mixture of the others), so they cannot be told apart; leave one out or replace it"
        )
