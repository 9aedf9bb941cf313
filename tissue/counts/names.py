"""Finds wanted genes among those of some counts, which may be named in another way."""

import re
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from tissue.counts.matrix import Counts

_ENSEMBL = re.compile(r"(ENS[A-Z]*G\d{6,})(\.\d+)?")


def _unversioned(name: str) -> str:
    return match[1] if (match := _ENSEMBL.fullmatch(name)) else name


def _places(names: pd.Index, wanted: pd.Index, key: Callable[[str], str]) -> np.ndarray:
    """Of each wanted name; -1 if it is absent, and -2 if several genes have it."""
    own, keys = pd.Index(map(key, names), dtype=object), pd.Index(map(key, wanted), dtype=object)
    first, repeated = ~own.duplicated(), own[own.duplicated()]
    places = np.append(np.flatnonzero(first), -1)[own[first].get_indexer(keys)]
    return np.where(keys.isin(repeated) | (keys.duplicated(keep=False) & (places >= 0)), -2, places)


def find_genes(counts: Counts, wanted: pd.Index) -> np.ndarray:
    """The place of each wanted gene, or a negative number where none can be told."""

    def best(key: Callable[[str], str]) -> np.ndarray:
        found = (_places(names, wanted, key) for names in (counts.genes, *counts.other_names))
        return max(found, key=lambda places: np.sum(places >= 0))

    places = best(_unversioned)
    # Within a species, case can tell genes apart, as with the fly's dl and Dl.
    if 1.5 * np.sum(places >= 0) < len(wanted):
        loose = best(str.casefold)
        if np.sum(loose >= 0) > 1.5 * np.sum(places >= 0):
            warnings.warn(
                f"the genes of {counts.source} match only in another letter case, as with "
                f"{wanted[np.argmax((loose >= 0) & (places < 0))]!r}. If it is of another species, "
                "genes of one name are taken for orthologues",
                stacklevel=3,
            )
            places = loose
    if (places == -2).any():
        warnings.warn(
            f"{counts.source} has {np.sum(places == -2)} name(s) for several genes each, such as "
            f"{wanted[np.argmax(places == -2)]!r}. Those genes are left out",
            stacklevel=3,
        )
    return places


def kind_of_names(names: pd.Index) -> str:
    is_ensembl = np.mean([bool(_ENSEMBL.fullmatch(name)) for name in names[:500]]) > 0.5
    return f"{'Ensembl ids' if is_ensembl else 'names'} such as {names[len(names) // 2]!r}"
