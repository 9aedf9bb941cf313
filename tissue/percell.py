"""Values that users give once for all cells, or for each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.lattice import Lattice
from tissue.readonly import frozen

if TYPE_CHECKING:
    from tissue.population import Population

Value = float | np.ndarray


def own_copy(what: str, value: Any) -> float | np.ndarray | pd.Series:
    """A finite number, or a copy of one for each cell: an array, or a Series over nodes."""
    if isinstance(value, Mapping):
        value = pd.Series(list(value.values()), pd.Index(list(value), tupleize_cols=False))
    if np.ndim(value) == 0:
        return checks.number(what, value.item() if isinstance(value, np.ndarray) else value)
    array = frozen(checks.numbers(what, value))
    if array.ndim > 1:
        raise ValueError(f"{what} has shape {array.shape}, but needs one number, or one per cell")
    return pd.Series(array, value.index, copy=False) if isinstance(value, pd.Series) else array


def places(what: str, nodes: pd.Index, lattice: Lattice, *, complete: bool = True) -> np.ndarray:
    """Where in the lattice the rows of a table lie."""
    if nodes.has_duplicates:
        raise ValueError(f"{what} has node {nodes[nodes.duplicated()][0]!r} more than once")
    try:
        found = lattice.indices(nodes)
    except KeyError as error:
        raise ValueError(f"{what} is aligned by its labels, but {error.args[0]}") from None
    if complete and len(found) < len(lattice):
        missing = lattice.nodes[np.setdiff1d(np.arange(len(lattice)), found)[0]]
        raise ValueError(f"{what} has no value for node {missing!r}")
    return found


def aligned(what: str, value: Any, lattice: Lattice) -> Value:
    """A number, or an array in the order of the lattice's nodes."""
    value = own_copy(what, value)
    if isinstance(value, pd.Series):
        return value.to_numpy()[np.argsort(places(what, value.index, lattice))]
    if isinstance(value, np.ndarray) and len(value) != len(lattice):
        raise ValueError(f"{what} has {len(value)} values, but there are {len(lattice)} cells")
    return value


def of_living(what: str, value: Any, population: Population) -> Value:
    """The same for the living cells alone. Values may be given for those, or for all sites."""
    if not population.has_vacancies:
        return aligned(what, value, population.lattice)
    value, living = own_copy(what, value), population.living
    if isinstance(value, pd.Series):
        labels = population.lattice.labels
        vacant = labels.delete(living).difference(value.index, sort=False)
        value = pd.concat([value, pd.Series(0.0, vacant)]) if len(vacant) else value
    elif np.ndim(value) == 0 or len(value) == len(living):  # type: ignore[arg-type]
        return value
    return aligned(what, value, population.lattice)[living]  # type: ignore[index]
