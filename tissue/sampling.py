"""What simulated experiments share: each time point uses up cells of its own."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tissue import checks
from tissue.contact_signals import LateralInhibition, NeighborMean, NeighborSum
from tissue.fields import Diffusion
from tissue.lattice import chain
from tissue.simulation import Tissue


def fresh_tissues(
    regulator: Any,
    times: Iterable[float],
    n_cells: int | None,
    lattice: Any,
    random: np.random.Generator,
    options: dict[str, Any],
) -> Iterator[tuple[float, Tissue]]:
    """Each time with a new tissue: on `lattice`, or of independent cells, by default 100."""
    moments = checks.numbers("times", [*times] if np.iterable(times) else [times])
    if not moments.size or moments.min() < 0:
        raise ValueError(f"times must be one or more, and none below 0, not {times!r}")
    if n_cells is not None and lattice is not None:
        raise ValueError("give n_cells for independent cells or lattice for a tissue, not both")
    n_cells = checks.whole_number("n_cells", 100 if n_cells is None else n_cells, least=1)
    places = chain(n_cells) if lattice is None else lattice
    for time in moments.ravel().tolist():
        tissue = Tissue(places, regulator, seed=int(random.integers(2**48)), **options)
        if lattice is None:
            _require_independent(tissue)
        yield time, tissue


def _require_independent(tissue: Tissue) -> None:
    for name, signal in tissue.signals.items():
        if any(
            isinstance(part, NeighborSum | NeighborMean | LateralInhibition | Diffusion)
            for part in signal.walk()
        ):
            raise ValueError(
                f"the signal of {name!r} reads neighbours, which independent cells do not have; "
                "give a lattice"
            )


def storable_seed(seed: int) -> int | str:
    """h5ad has no integers over 64 bits."""
    return seed if seed < 2**63 else str(seed)
