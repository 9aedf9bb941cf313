"""Genes, inputs and parameters that are held at a level in some cells, until they are released."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tissue import checks
from tissue.population import Change, Population
from tissue.regulator import PROTEIN, Regulator

# The kinds of `Population.clamps`. For a parameter, what is kept there is its value from before.
GENE, INPUT, PARAMETER = "gene", "input", "parameter"


def clamp(population: Population, cells: np.ndarray, levels: Mapping[str, Any]) -> None:
    kinds = {name: kind_of(population, name, cells) for name in levels}
    levels = {name: checks.number(f"the clamp of {name!r}", x) for name, x in levels.items()}
    genes = [name for name in levels if kinds[name] == GENE]
    population.write(cells, genes, np.tile([levels[name] for name in genes], (len(cells), 1)))
    for name, level in levels.items():
        held = population.clamps.setdefault((kinds[name], name), population.unset())
        if kinds[name] == PARAMETER:
            before = population.parameter(name)[cells]
            population.set_parameters(cells, {name: level})
            held[cells] = np.where(np.isnan(held[cells]), before, held[cells])
        else:
            held[cells] = level
    population.touch(Change.SETTINGS)


def clamp_fate(population: Population, cells: np.ndarray, fate: str) -> None:
    population.set_fate(cells, fate)
    for group, rows, chosen in population.split(cells):
        for name, levels in zip(group.regulator.variables, group.state[:, rows], strict=False):
            population.clamps.setdefault((GENE, name), population.unset())[cells[chosen]] = levels


def knock_out(population: Population, cells: np.ndarray, names: Iterable[str]) -> None:
    variables = population.names("variables")
    levels: dict[str, float] = {}
    for name in names:
        products = [each for each in (name, PROTEIN + name) if each in variables]
        if not products and kind_of(population, name, cells) != GENE:
            raise ValueError(f"{name!r} is not a gene; to hold it at 0, use clamp({name}=0)")
        levels |= dict.fromkeys(products, 0.0)
    clamp(population, cells, levels)


def release(population: Population, cells: np.ndarray, names: Iterable[str] | None) -> None:
    if names is not None:
        for name in (names := list(names)):
            if PROTEIN + name not in population.names("variables"):
                kind_of(population, name, population.everyone)
        names += [PROTEIN + name for name in names]
    for (kind, name), held in list(population.clamps.items()):
        if names is None or name in names:
            if kind == PARAMETER:
                own = cells[~np.isnan(held[cells])]
                population.set_parameters(own, {name: held[own]})
            held[cells] = np.nan
            if np.isnan(held).all():
                del population.clamps[kind, name]
    population.touch(Change.SETTINGS)


def kind_of(population: Population, name: str, cells: np.ndarray) -> str:
    regulators = [group.regulator for group, _, _ in population.split(cells)]
    for regulator in regulators:
        if kind := _kind_in(regulator, name):
            return kind
    for regulator in (each for each in regulators if each.has(name)):
        instead = "a fate" if regulator.basis else "a variable"
        raise ValueError(
            f"{name!r} follows from the state of {regulator.name} cells, so it cannot be held; "
            f"choose {instead}: {', '.join(regulator.variables[:12])}"
        )
    known = (x for each in regulators for x in (*each.variables, *each.inputs, *each.parameters))
    raise ValueError(checks.unknown("gene, input or parameter", name, dict.fromkeys(known)))


def _kind_in(regulator: Regulator, name: str) -> str | None:
    if name in regulator.rows and name not in regulator.input_defaults:  # a trigger is both
        return GENE
    return (
        INPUT if name in regulator.inputs else PARAMETER if name in regulator.parameters else None
    )
