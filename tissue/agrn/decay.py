"""Decay rates, which set both the level of a gene that is on and the length of stages."""

from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.agrn.lineage import Transition
from tissue.agrn.wiring import Wiring

STEP = 0.1  # the authors' step, and the longest that is taken
DECAY = 0.2
MAX_DECAY = 1 / STEP  # past this, a step would overshoot zero
_MAX_MARKER_DECAY = 3.0  # past this, a stage can be over before a trigger has acted


def highest_rates(wiring: Wiring) -> np.ndarray:
    rates = np.full(len(wiring.entries), MAX_DECAY)
    if wiring.pulses and not wiring.lineage.as_published:
        rates[: wiring.n_stages] = _MAX_MARKER_DECAY
    return rates


def decay_rates(wiring: Wiring, given: Any) -> np.ndarray:
    """One for each entry, from one for all, one for each, or some by name."""
    entries, lineage = wiring.entries, wiring.lineage
    named: dict[str, float] = {}
    if isinstance(given, Mapping | pd.Series):
        checks.require_known("gene", given.keys(), dict.fromkeys(entries))
        named = {name: checks.number(f"the decay of {name!r}", x) for name, x in given.items()}
        decay = np.array([named.get(name, DECAY) for name in entries])
    else:
        decay = checks.numbers("decay", given)
        if decay.shape not in ((), (len(entries),)):
            raise ValueError(
                f"decay has shape {decay.shape}, but needs one rate, or {len(entries)}"
            )
        decay = np.full(len(entries), decay)
    highest = highest_rates(wiring)
    for entry in np.flatnonzero((decay < 0) | (decay > highest)):
        raise ValueError(
            f"the decay of {entries[entry]!r} is {decay[entry]:g}, but must be from 0 to "
            f"{highest[entry]:g}; for a faster network, raise its speed"
        )
    if lineage.as_published:
        return decay
    for entry in np.flatnonzero(decay == 0):
        if lineage.exits.get(entries[entry]) or entry >= wiring.n_stages + wiring.n_genes:
            raise ValueError(
                f"with a decay of 0, no cell could ever leave {entries[entry]!r} behind"
            )
    if named:
        _slow_pulses(wiring, decay, named)
    return decay


def _slow_pulses(wiring: Wiring, decay: np.ndarray, named: Container[str]) -> None:
    """A pulse must outlast the markers that it works against, or the cell would turn back."""
    lineage = wiring.lineage
    entrances: dict[str, list[Transition]] = defaultdict(list)
    for row in lineage.transitions:
        entrances[row.target].append(row)
    for row, pulse in wiring.pulses.items():
        # A default transition waits for all earlier markers to fade, but a triggered one does not.
        rivals, hurried = {row.source, lineage.default(row.source) or row.source}, [row.source]
        for stage in hurried:
            for way in entrances[stage]:
                hurried += [way.source] * (bool(way.trigger) and way.source not in hurried)
                rivals.add(way.source)
        rates = decay[[lineage.places[stage] for stage in rivals]]
        if wiring.entries[pulse] not in named:
            decay[pulse] = min(decay[pulse], rates[rates > 0].min())
