"""Where cells go when triggers or genes are switched on out of turn."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.agrn import ensembles, tiles
from tissue.agrn.ensembles import Course, Follower
from tissue.agrn.findings import Finding
from tissue.agrn.gates import FULL
from tissue.agrn.lineage import Lineage
from tissue.agrn.regulator import AGRN
from tissue.agrn.script import Action, Script

_MOMENTS = 50  # at which the accidents of `attractor_pools` can happen


@dataclass(frozen=True, eq=False)
class AlternativeTrajectories(Finding):
    """Tables of stage × trigger.

    Attributes
    ----------
    leads_to
        The first stage that the cell would not have come to by itself, or missing if none.
    ends_in
        Its stage at the end.
    """

    leads_to: pd.DataFrame
    ends_in: pd.DataFrame
    lineage: Lineage = field(repr=False)
    _chart = "alternatives"


@dataclass(frozen=True, eq=False)
class AttractorPools(Finding):
    """`table` has ``cells``, ``share`` and ``standard_error`` by end stage, the largest first."""

    table: pd.DataFrame
    seed: int
    lineage: Lineage = field(repr=False)
    _chart = "pools"


@dataclass(frozen=True, eq=False)
class Misexpression(Finding):
    """Tables of time × misexpressed stage.

    Attributes
    ----------
    intact
        Whether the cell still followed its path.
    delay
        If it did, how much later it came to the last stage.
    ends_in
        Its stage at the end.
    """

    intact: pd.DataFrame
    delay: pd.DataFrame
    ends_in: pd.DataFrame
    _chart = "misexpression"


def alternative_trajectories(
    agrn: AGRN,
    *,
    stages: str | Iterable[str] | None = None,
    triggers: str | Iterable[str] | None = None,
    strength: float = 2 * FULL,
) -> AlternativeTrajectories:
    """Where one ungated pulse of each trigger takes a cell that is in each stage.

    No other trigger fires, and stages are told by their markers.

    Parameters
    ----------
    stages, triggers
        By default all, up to the 30 nearest to the start. A trigger with a pulse for each of its
        sources is named ``"trigger@source"``.
    strength
        The level of the pulse. The paper's is 5, which ties with a stage that is about to move on,
        so that the order of the stages decides.
    """
    ensembles.require_uniform(agrn)
    lineage, agrn = agrn.lineage, _markers_only(agrn)
    wiring = agrn.wiring
    strength = checks.number("strength", strength, above=0)
    order = _outward(lineage, [agrn.start])
    rows = [row for stage in order for row in lineage.exits[stage] if row.trigger]
    pulses = {wiring.entries[wiring.pulses[row]]: wiring.pulses[row] for row in rows}
    sources = ensembles.chosen("stage", stages, order)
    fired = ensembles.chosen("trigger", triggers, list(pulses))
    if stages is None:
        sources.sort(key=lineage.places.__getitem__)
    if triggers is None:
        fired.sort(key=pulses.__getitem__)

    places = np.array([lineage.places[stage] for stage in sources])
    entries = np.array([pulses[name] for name in fired])
    usual = np.zeros((len(sources), len(lineage.stages) + 1), dtype=bool)  # by fate code
    for own, stage in zip(usual, sources, strict=True):
        own[[0, *(lineage.places[x] + 1 for x in _by_itself(lineage, stage))]] = True
    first, last = np.zeros((2, len(sources), len(fired)), dtype=int)
    duration, every = _settling(agrn), 2 * ensembles.EVERY / agrn.parameters["speed"]
    for quiet, source, pulse in _pairs(agrn, sources, len(fired)):
        cells = ensembles.uncoupled(quiet, len(source), [lineage.stages[k] for k in places[source]])
        everyone = np.arange(len(source))
        ensembles.write(cells, everyone, entries[pulse], strength, quiet)
        codes = cells.run(duration, every=every, record=[], progress=False).fate_codes
        new = ~usual[source, codes]
        first[source, pulse] = codes[new.argmax(axis=0), everyone] * new.any(axis=0)
        last[source, pulse] = codes[-1]
    names = np.array([None, *lineage.stages], dtype=object)
    labels = pd.Index(sources, name="stage"), pd.Index(fired, name="trigger")
    leads_to, ends_in = (pd.DataFrame(names[codes], *labels) for codes in (first, last))
    return AlternativeTrajectories(leads_to, ends_in, lineage)


def _pairs(
    agrn: AGRN, sources: list[str], n_pulses: int
) -> Iterator[tuple[AGRN, np.ndarray, np.ndarray]]:
    """All pairs of a source and a pulse, in pieces whose cells start with the same matrix."""
    homes = np.array([agrn.wiring.homes[stage] for stage in sources])
    for home in np.unique(homes):
        quiet, own = _untriggered(agrn, int(home)), np.flatnonzero(homes == home)
        for piece in ensembles.pieces(quiet, len(own) * n_pulses):
            yield quiet, own[piece // n_pulses], piece % n_pulses


def attractor_pools(
    agrn: AGRN,
    *,
    repeats: int = 1000,
    seed: int | None = None,
    pulses: int = 2,
    genes: int = 2,
    window: float | None = None,
    strength: float = 2 * FULL,
) -> AttractorPools:
    """How many cells end in each stage, after mistimed triggers and perturbed genes.

    Cells begin in the start stage, and the AGRN's own triggers do not fire. After the accidents,
    they run until all default transitions are over. Stages are told by their markers.

    Parameters
    ----------
    pulses, strength
        Each cell gets so many ungated pulses of this level, of random triggers at random times.
    genes
        So many random markers or shared genes are set to a random level from 0 to 5, likewise.
    window
        The time in which this happens; by default, as long as the cells are left to settle.
    """
    ensembles.require_uniform(agrn)
    repeats, seed = checks.whole_number("repeats", repeats, least=1), checks.seed_or_drawn(seed)
    pulses = checks.whole_number("pulses", pulses, least=0) * bool(agrn.wiring.pulses)
    n_accidents = pulses + checks.whole_number("genes", genes, least=0)
    strength, settling = checks.number("strength", strength, above=0), _settling(agrn)
    window = settling if window is None else checks.number("window", window, least=0)
    lineage, quiet, random = agrn.lineage, _untriggered(agrn), np.random.default_rng(seed)
    triggers = np.unique(list(agrn.wiring.pulses.values())).astype(int)

    ends = []
    for piece in ensembles.pieces(quiet, repeats):
        cells, shape = ensembles.uncoupled(quiet, len(piece)), (len(piece), n_accidents)
        moments, levels = random.integers(_MOMENTS, size=shape), random.uniform(0, FULL, shape)
        entries = random.integers(len(lineage.stages) + len(lineage.genes), size=shape)
        entries[:, :pulses] = random.choice(triggers, (len(piece), pulses))
        levels[:, :pulses] = strength
        for moment in range(_MOMENTS):
            if (now := moments == moment).any():
                ensembles.write(cells, np.nonzero(now)[0], entries[now], levels[now], quiet)
            cells.run(window / _MOMENTS, record=[], progress=False)
        cells.run(settling, record=[], progress=False)
        ends += list(cells.fates)

    counts = pd.Series(ends, name="stage").value_counts()
    share = counts / repeats
    error = ensembles.standard_error(share, repeats)
    table = pd.DataFrame({"cells": counts, "share": share, "standard_error": error})
    return AttractorPools(table, seed, lineage)


def misexpression(
    agrn: AGRN,
    times: Any,
    *,
    stages: str | Iterable[str] | None = None,
    amount: float = 0.05,
    duration: float | None = None,
    rounds: int = 3,
) -> Misexpression:
    """Whether a cell keeps to its path if the genes of a stage are added to it once.

    Parameters
    ----------
    times, stages
        Each pair is tried in a cell of its own. By default all stages, up to the 30 nearest to
        the path.
    amount
        The share of the full level, 5, that is added to the stage's marker and shared genes.
    duration, rounds
        As in `robustness`, which also says what the path is.
    """
    ensembles.require_uniform(agrn)
    lineage, moments = agrn.lineage, np.unique(checks.numbers("times", times))
    amount = checks.number("amount", amount, least=0)
    course = Course.of(agrn, ensembles.run_length(agrn, duration, rounds))
    if not len(moments) or moments[0] < 0 or moments[-1] >= course.duration:
        raise ValueError(
            f"times must be from 0 to before the end of the run at {course.duration:g}, not "
            f"{times!r}; a longer run needs duration="
        )
    order = _outward(lineage, [lineage.stages[k] for k in course.visits])
    added = ensembles.chosen("stage", stages, order)
    if stages is None:
        added.sort(key=lineage.places.__getitem__)

    doses = amount * FULL * np.array([agrn.wiring.vector(lineage.places[x]) for x in added])
    arrivals, ends = [], []
    for piece in ensembles.pieces(agrn, len(moments) * len(added)):
        cells, (when, what) = ensembles.uncoupled(agrn, len(piece)), np.divmod(piece, len(added))
        follower = Follower(course, cells)
        for moment in np.unique(when):
            follower.run(moments[moment])
            cells.state = cells.state + doses[what] * (when == moment)[:, None]
        arrivals += list(follower.finish())
        ends += list(cells.fates)
    labels = pd.Index(moments, name="time"), pd.Index(added, name="stage")
    arrival, ends_in = (
        pd.DataFrame(np.reshape(x, (len(moments), -1)), *labels) for x in (arrivals, ends)
    )
    return Misexpression(arrival.notna(), arrival - course.arrival, ends_in)


def _outward(lineage: Lineage, first: list[str]) -> list[str]:
    """All stages, by their distance from the first ones."""
    seen = dict.fromkeys(first)
    for stage in (queue := list(seen)):
        new = dict.fromkeys(row.target for row in lineage.exits[stage] if row.target not in seen)
        queue += new
        seen |= new
    return list(seen | dict.fromkeys(lineage.stages))


def _by_itself(lineage: Lineage, stage: str) -> list[str]:
    """A stage, and all that follow it without a trigger."""
    stages = {stage: None}
    while (stage := lineage.default(stage) or stage) not in stages:
        stages[stage] = None
    return list(stages)


def _settling(agrn: AGRN) -> float:
    """Long enough for a pulse to fade and for the longest run of default transitions."""
    longest = max(len(_by_itself(agrn.lineage, stage)) for stage in agrn.lineage.stages)
    return (longest + 1) * ensembles.dwell(agrn)


def _markers_only(agrn: AGRN) -> AGRN:
    """Without the shared genes, where they cannot act on markers, since they cost the most."""
    if agrn.script or len(agrn._edits.cell):
        return agrn
    old = agrn.lineage
    lineage = Lineage(
        old.stages, old.transitions, triggers=old.triggers, as_published=old.as_published
    )
    decay = agrn.decay.drop(list(old.genes)).to_numpy()
    return AGRN(lineage, start=agrn.start, decay=decay, **agrn.parameters)


def _untriggered(agrn: AGRN, matrix: int | None = None) -> AGRN:
    """A copy that fires no trigger. It keeps a model file's changes of matrix and rates."""
    old, hidden = agrn.script or Script(), len(agrn.variables)
    opening = {row: value for row, value in old.opening.items() if row >= hidden}
    if matrix is not None:
        opening[hidden + tiles.MATRIX] = matrix
    timers = {
        timer: kept
        for timer, commands in old.timers.items()
        if (kept := [x for x in commands if x.action == Action.SET_HIDDEN])
    }
    # Commands by the clock belong to the file's own start, and not to a cell in another stage.
    timed = [x for x in old.timed if x.action == Action.SET_HIDDEN and matrix is None]
    return agrn.replace(triggers={}, script=Script(opening, timed, timers, old.decays))
