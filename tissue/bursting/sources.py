"""Networks and cells from elsewhere, as `Bursting` takes them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks, tables
from tissue.bursting.network import STIMULUS, per_gene

_RIVALS = {"mrna_half_life": "mrna_decay", "protein_half_life": "protein_decay"}
_PER_GENE = ("basal", "min_frequency", "max_frequency", "burst_size", "translation", "off_rate")
_PER_GENE += (*_RIVALS, *_RIVALS.values())  # type: ignore[assignment]


def overridden(own: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Options over those of a network. A dict by gene changes only the genes that it names."""
    merged = dict(own)
    for name, value in options.items():
        old = merged.get(name)
        if name in _RIVALS and _RIVALS[name] in own and _RIVALS[name] not in options:
            old = np.log(2) / merged.pop(_RIVALS[name])
        if isinstance(old, pd.Series) and isinstance(value, Mapping | pd.Series):
            value = old.to_dict() | {str(gene): each for gene, each in value.items()}
        merged[name] = value
    return merged


def weights_of_table(table: pd.DataFrame | str | Path) -> dict[tuple[str, str], float]:
    weights: dict[tuple[str, str], float] = {}
    for place, row in tables.read_records(
        table, ("source", "target", "weight"), numeric=["weight"]
    ):
        edge = row["source"], row["target"]
        if edge in weights:
            raise ValueError(f"{place}: the edge {edge[0]} → {edge[1]} is listed twice")
        weights[edge] = row["weight"]
    return weights


def counts_of(cells: Any, genes: Sequence[str]) -> pd.DataFrame:
    """Some genes of a DataFrame or an AnnData, which is made dense only after they are picked."""
    if not isinstance(cells, pd.DataFrame) and not hasattr(cells, "var_names"):
        raise TypeError(f"counts are a DataFrame or an AnnData, not {type(cells).__name__}")
    names = (cells.columns if isinstance(cells, pd.DataFrame) else cells.var_names).astype(str)
    for gene in names[names.duplicated() & names.isin(genes)]:
        raise ValueError(f"the counts have the gene {gene!r} more than once")
    places = {name: place for place, name in enumerate(names)}
    for gene in (gene for gene in genes if gene not in places):
        missing = checks.unknown("column", gene, places)
        raise ValueError(f"the counts must be cells × genes, with all of the network's: {missing}")
    columns = [places[gene] for gene in genes]
    table = cells.iloc[:, columns] if isinstance(cells, pd.DataFrame) else cells[:, columns].to_df()
    values = table.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    for row, column in np.argwhere(~((values >= 0) & np.isfinite(values))):
        raise ValueError(
            f"{genes[column]!r} of cell {table.index[row]!r} is {table.iat[row, column]}, which is "
            "no count; give raw counts, not scaled values"
        )
    return pd.DataFrame(values, columns=list(genes))


def options_of_graph(graph: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    if not getattr(graph, "is_directed", lambda: False)() or graph.is_multigraph():
        raise TypeError(f"a network needs a networkx DiGraph, not a {type(graph).__name__}")
    marked = [node for node, is_input in graph.nodes(data="input") if is_input]
    inputs = [*marked, *checks.name_list(options.get("inputs", ()))]
    own: dict[str, Any] = {
        "weights": {(u, v): weight for u, v, weight in graph.edges(data="weight")},
        "genes": [x for x in graph if x not in inputs and str(x).casefold() != STIMULUS],
    }
    for name in _PER_GENE:
        if values := {str(gene): x for gene, x in graph.nodes(data=name) if x is not None}:
            own[name] = pd.Series(values)
    return overridden(own, {**options, "inputs": inputs})


def options_of_harissa(model: Any, genes: Iterable[str] | None) -> dict[str, Any]:
    arrays: dict[str, Any] = {
        name: getattr(model, name, None) for name in ("a", "d", "basal", "inter")
    }
    for name in (name for name, array in arrays.items() if array is None):
        raise ValueError(f"this is no complete harissa.NetworkModel: it has no {name!r}")
    n_genes = np.size(arrays["basal"]) - 1
    names = [f"gene{k + 1}" for k in range(n_genes)] if genes is None else checks.name_list(genes)
    return options_of_arrays(names, **arrays)


def options_of_arrays(genes: list[str], a: Any, d: Any, basal: Any, inter: Any) -> dict[str, Any]:
    """From HARISSA's arrays: place 0 is the stimulus, and frequencies are in units of d0."""
    size = len(genes) + 1
    shapes = {
        "a": (a, (3, size)),
        "d": (d, (2, size)),
        "basal": (basal, (size,)),
        "inter": (inter, (size, size)),
    }
    for name, (array, shape) in shapes.items():
        if np.shape(array) != shape:
            raise ValueError(
                f"{name} has shape {np.shape(array)}, but the stimulus and {len(genes)} genes "
                f"need {shape}"
            )
    (low, high, inverse_size), (d0, d1) = (np.asarray(x, dtype=float)[:, 1:] for x in (a, d))
    values = {
        "basal": np.asarray(basal)[1:],
        "mrna_decay": d0,
        "protein_decay": d1,
        "min_frequency": low * d0,
        "max_frequency": high * d0,
        "burst_size": 1 / per_gene("the inverse burst size", inverse_size, genes, 1, above=0),
    }
    weights = pd.DataFrame(np.asarray(inter)[:, 1:], [STIMULUS, *genes], genes)
    return {"weights": weights, **{name: pd.Series(x, genes) for name, x in values.items()}}
