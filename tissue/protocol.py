"""What a run records: its names, the settings that repeat it, and the recorder that suits it."""

from __future__ import annotations

import platform
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
import scipy

from tissue import checks
from tissue.census_recorder import CensusRecorder
from tissue.engine.stepper import Stepper
from tissue.population import Population
from tissue.recorder import Recorder
from tissue.version import __version__
from tissue.writing import Target

if TYPE_CHECKING:
    from tissue.simulation import Tissue

_VERSIONS = {
    "tissue": __version__,
    "python": platform.python_version(),
    **{module.__name__: module.__version__ for module in (np, numba, scipy)},
}


def recorder_for(
    tissue: Tissue,
    stepper: Stepper,
    record: str | Iterable[str] | None,
    n_frames: int,
    target: Target | None,
) -> Recorder | CensusRecorder:
    population = tissue._population
    names, metadata = _recorded(population, record), describe(tissue)
    if len(tissue.events) or population.has_vacancies or population.lattice.is_free:
        wanted = partial(_recorded, population, None) if record is None else lambda: names
        return CensusRecorder(population, stepper, wanted, n_frames, metadata, target)
    return Recorder(population, stepper, names, n_frames, metadata, target)


def _recorded(population: Population, record: str | Iterable[str] | None) -> list[str]:
    if record is None:
        if not any(group.regulator.read_outs for group in population.groups):
            return list(population.names("variables"))
        worked_out = population.names("read_outs").intersection(population.names("genes"))
        return list(worked_out.append(population.names("variables")).unique())
    names = list(dict.fromkeys(checks.name_list(record)))
    for name in names:
        regulators = [group.regulator for group in population.groups]
        if not any(each.has(name) or name in each.inputs for each in regulators):
            kinds = map(population.names, ("variables", "inputs", "read_outs", "genes"))
            known = dict.fromkeys(each for kind in kinds for each in kind)
            raise ValueError(checks.unknown("variable, gene or input", name, known))
    return names


def describe(tissue: Tissue) -> dict[str, Any]:
    population, regulators = tissue._population, []
    for group in population.groups:
        described, rows = group.regulator.describe(), slice(None)
        if any(isinstance(x, np.ndarray) for x in group.parameters.values()):
            rows = np.argsort(group.cells)  # type: ignore[assignment]
        if len(population.groups) > 1:
            described["cells"] = np.sort(group.cells)
        regulators.append(described | {"parameters": group.settings(rows)})
    births, held = population.births, population.clamps.items()
    clamps = [key._asdict() | {"levels": levels.copy()} for key, levels in held]
    return {
        "seed": tissue.seed,
        "dt": tissue.dt,
        "method": tissue.method,
        "regulators": regulators,
        "signals": {name: each.describe(population) for name, each in tissue.signals.items()},
        **({"births": births.copy()} if births.any() else {}),
        **({"events": tissue.events.describe()} if len(tissue.events) else {}),
        **({"clamps": clamps} if clamps else {}),
        "versions": dict(_VERSIONS),
    }
