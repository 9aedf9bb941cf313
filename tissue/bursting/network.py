"""The numbers of a bursting network, checked: who regulates whom, and each gene's kinetics."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks
from tissue.readonly import frozen
from tissue.regulator import PROMOTER, PROTEIN

STIMULUS = "stimulus"
HALF_LIVES = {"mrna": 9.0, "protein": 46.0}  # typical ones, in hours
_LARGEST = 1e100  # sums of products of such numbers stay finite


@dataclass(frozen=True, eq=False)
class Edges:
    """`weights` is (inputs, then genes) × genes."""

    inputs: tuple[str, ...]
    genes: tuple[str, ...]
    weights: sparse.csr_array

    def table(self) -> pd.DataFrame:
        names, edges = np.array([*self.inputs, *self.genes], dtype=object), self.weights.tocoo()
        targets = names[len(self.inputs) + edges.col]
        return pd.DataFrame({"source": names[edges.row], "target": targets, "weight": edges.data})


def edges_of(weights: Any, genes: Iterable[str] | None, inputs: Iterable[str]) -> Edges:
    """From a labelled matrix, or a dict by (source, target)."""
    inputs = tuple(dict.fromkeys([STIMULUS, *map(str, checks.name_list(inputs))]))
    named = None if genes is None else [str(gene) for gene in checks.name_list(genes)]
    if isinstance(weights, np.ndarray | list):
        weights = _labelled(weights, named, inputs)
    if isinstance(weights, pd.DataFrame):
        for axis, labels in ("row", weights.index), ("column", weights.columns):
            if labels.has_duplicates:
                raise ValueError(f"weights has the {axis} {labels[labels.duplicated()][0]!r} twice")
        rows, columns = ([_name(x) for x in labels] for labels in (weights.index, weights.columns))
        values = weights.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
        named = [x for x in columns if x not in inputs] if named is None else named
        known = dict.fromkeys([*inputs, *named])
        checks.require_known("gene or input", [*rows, *columns], known)
        triples = [
            (rows[i], columns[j], values[i, j]) for i, j in np.argwhere(values != 0).tolist()
        ]
    elif isinstance(weights, Mapping) and all(
        isinstance(x, tuple) and len(x) == 2 for x in weights
    ):
        triples = [(_name(u), _name(v), weight) for (u, v), weight in weights.items()]
        mentioned = (x for triple in triples for x in triple[:2] if x not in inputs)
        named = list(dict.fromkeys(mentioned)) if named is None else named
    else:
        raise TypeError(
            "weights is a DataFrame of regulators × targets, or a dict by (source, target), not "
            f"{type(weights).__name__}; see also Bursting.from_edges and Bursting.from_graph"
        )
    return _from_triples(triples, named, inputs)


def _name(label: Any) -> str:
    return STIMULUS if str(label).casefold() == STIMULUS else str(label)


def _labelled(weights: Any, genes: list[str] | None, inputs: Sequence[str]) -> pd.DataFrame:
    if genes is None:
        raise ValueError("an array of weights has no labels; name its genes with genes=[...]")
    size, shape = len(genes), np.shape(weights)
    if shape not in ((size, size), (len(inputs) + size, size)):
        raise ValueError(
            f"weights has shape {shape}, but {size} genes need ({size}, {size}), or "
            f"({len(inputs) + size}, {size}) with first rows for {', '.join(inputs)}"
        )
    return pd.DataFrame(weights, [*inputs, *genes][-shape[0] :], genes)


def _from_triples(
    triples: list[tuple[str, str, Any]], genes: list[str], inputs: tuple[str, ...]
) -> Edges:
    if not genes:
        raise ValueError("a network needs at least one gene; name them with genes=[...]")
    places: dict[str, int] = {}
    for name in (*inputs, *genes):
        if name in places or name.startswith((PROTEIN, PROMOTER)):
            raise ValueError(f"the name {name!r} is taken; each gene and input needs its own")
        places[name] = len(places)
    for source, target, weight in triples:
        checks.require_known("gene or input", [source, target], places)
        if target in inputs:
            raise ValueError(f"{source!r} regulates {target!r}, which is an input and not a gene")
        if abs(checks.number(f"the weight of {source} → {target}", weight)) > _LARGEST:
            raise ValueError(f"the weight of {source} → {target} is over {_LARGEST:g} in size")
    rows = np.array([places[source] for source, _, _ in triples], dtype=int)
    columns = np.array([places[target] - len(inputs) for _, target, _ in triples], dtype=int)
    values = np.array([weight for *_, weight in triples], dtype=float)
    weights = sparse.csr_array((values, (rows, columns)), shape=(len(places), len(genes)))
    weights.eliminate_zeros()
    return Edges(inputs, tuple(genes), weights)


def per_gene(
    what: str,
    given: Any,
    genes: Sequence[str],
    default: Any,
    *,
    above: float = -np.inf,
    least: float = -_LARGEST,
) -> np.ndarray:
    """From one value for all genes, one for each, or some by name. None is the default."""
    values = np.full(len(genes), default, dtype=float)
    if isinstance(given, Mapping | pd.Series):
        places = {gene: place for place, gene in enumerate(genes)}
        checks.require_known(f"gene in {what}", map(str, given.keys()), places)
        for gene, value in given.items():
            values[places[str(gene)]] = checks.number(f"{what} of {gene!r}", value)
    elif given is not None:
        if np.shape(given) not in ((), (len(genes),)):
            raise ValueError(
                f"{what} has shape {np.shape(given)}, but there are {len(genes)} genes"
            )
        values[:] = checks.number(what, given) if np.ndim(given) == 0 else given
    for place in np.flatnonzero(
        ~((values > above) & (values >= least) & (values <= _LARGEST))
    ).tolist():
        checks.number(f"{what} of {genes[place]!r}", values[place], above=above, least=least)
        raise ValueError(f"{what} of {genes[place]!r} is over {_LARGEST:g}")
    return frozen(values)


def decay_rates(kind: str, rates: Any, half_lives: Any, genes: Sequence[str]) -> np.ndarray:
    """From rates or from half-lives."""
    default = HALF_LIVES[kind]
    if rates is not None and half_lives is not None:
        raise ValueError(f"give {kind}_decay or {kind}_half_life, not both")
    if rates is not None:
        return per_gene(f"{kind}_decay", rates, genes, np.log(2) / default, above=0)
    return frozen(np.log(2) / per_gene(f"{kind}_half_life", half_lives, genes, default, above=0))


def require_states(start: Any) -> None:
    if not (isinstance(start, pd.DataFrame) and len(start)):
        raise TypeError("start is a DataFrame with a row for each state, as cells_from gives")


def checked_start(start: Any, variables: Sequence[str]) -> pd.DataFrame:
    """States × all variables, with 0 for those that are left out."""
    require_states(start)
    checks.require_known("variable in start", start.columns, dict.fromkeys(variables))
    levels = checks.numbers("start", start.reindex(columns=variables, fill_value=0))
    checks.number("each level in start", levels.min(), least=0)
    return pd.DataFrame(frozen(levels), columns=variables, copy=False)
