"""Genes, inputs and parameters that are held at a level in some cells, until they are released."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from tissue import checks
from tissue.population import GENE, INPUT, PARAMETER, Change, Clamp, Population
from tissue.regulator import PROTEIN, Regulator


def clamp(
    population: Population, cells: np.ndarray, levels: Mapping[str, Any], cause: int | None = None
) -> None:
    held = {
        Clamp(kind, name, cause): checks.number(f"the clamp of {name!r}", level)
        for name, level in levels.items()
        for kind in kinds_of(population, name, cells)
    }
    for group, _, _ in population.split(cells):
        for key in (x for x in held if x.kind == PARAMETER and x.name in group.parameters):
            group.regulator.checked(key.name, held[key])
    genes = {key.name: level for key, level in held.items() if key.kind == GENE}
    population.write(cells, list(genes), np.tile(list(genes.values()), (len(cells), 1)))
    for key, level in held.items():
        _hold(population, key, cells, level)


def _hold(population: Population, key: Clamp, cells: np.ndarray, levels: Any) -> None:
    for other, held in population.clamps.items():  # the latest counts, but a drug only for a while
        if other[:2] == key[:2] and not (other.is_drug or key.is_drug):
            held[cells] = np.nan
    population.clamps.setdefault(key, population.unset())[cells] = levels
    population.touch(Change.SETTINGS)


def clamp_fate(population: Population, cells: np.ndarray, fate: str) -> None:
    population.set_fate(cells, fate)
    for group, rows, chosen in population.split(cells):
        for name, levels in zip(group.regulator.variables, group.state[:, rows], strict=False):
            _hold(population, Clamp(GENE, name, fate), cells[chosen], levels)


def knock_out(population: Population, cells: np.ndarray, names: Iterable[str]) -> None:
    variables = population.names("variables")
    levels: dict[str, float] = {}
    for name in names:
        products = [each for each in (name, PROTEIN + name) if each in variables]
        if not products and kinds_of(population, name, cells):
            raise ValueError(f"{name!r} is not a gene; to hold it at 0, use clamp({name}=0)")
        levels |= dict.fromkeys(products, 0.0)
    clamp(population, cells, levels)


def release(population: Population, cells: np.ndarray, names: Collection[str]) -> None:
    """Without names, all."""
    known = {x for each in population.all_regulators for x in _names_in(each)}
    checks.require_known(
        "gene, input or parameter", (x for x in names if PROTEIN + x not in known), known
    )
    wanted = {*names, *(PROTEIN + name for name in names)}
    for key, held in list(population.clamps.items()):
        if not names or key.name in wanted or key.cause in wanted:
            held[cells] = np.nan
            if np.isnan(held).all():
                del population.clamps[key]
    population.touch(Change.SETTINGS)


def wash_out(population: Population, drug: int) -> None:
    population.clamps = {key: x for key, x in population.clamps.items() if key.cause != drug}
    population.touch(Change.SETTINGS)


def kinds_of(population: Population, name: str, cells: np.ndarray) -> list[str]:
    """What a name is in these cells: one regulator's input may be another's parameter."""
    regulators = [group.regulator for group, _, _ in population.split(cells)]
    is_gene = [name in x.rows and name not in x.input_defaults for x in regulators]  # not a trigger
    found = {
        GENE: any(is_gene),
        INPUT: any(
            name in x.inputs for x, gene in zip(regulators, is_gene, strict=True) if not gene
        ),
        PARAMETER: any(name in x.parameters for x in regulators),
    }
    if any(found.values()):
        return [kind for kind in found if found[kind]]
    for regulator in (each for each in regulators if each.has(name)):
        instead = "a fate" if regulator.basis else "a variable"
        raise ValueError(
            f"{name!r} follows from the state of {regulator.name} cells, so it cannot be held; "
            f"choose {instead}: {', '.join(regulator.variables[:12])}"
        )
    known = dict.fromkeys(x for each in regulators for x in _names_in(each))
    raise ValueError(checks.unknown("gene, input or parameter", name, known))


def _names_in(regulator: Regulator) -> tuple[str, ...]:
    return *regulator.variables, *regulator.inputs, *regulator.parameters
