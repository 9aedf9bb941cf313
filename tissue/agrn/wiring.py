"""The regulatory matrix of a lineage, in factors that make a step cost far less than N².

Markers and triggers feed a few *drivers*, and drivers feed all entries::

    drivers = coefficients @ (markers, triggers)
    input of marker k = 2 · drivers[k] - drivers[S]
    input of the other entries = drivers @ patterns

Driver k is how strongly stage k is recalled, and driver S is the sum of those. Where there are
genes to mend, the markers themselves and their sum follow as further drivers.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np
from scipy import sparse

from tissue import checks
from tissue.agrn.lineage import Lineage, Transition


class Wiring:
    """A lineage as numbers.

    Attributes
    ----------
    entries
        The names of the state: markers, shared genes, then the triggers' pulses.
    pulses
        For each triggered transition, the place of its pulse among `entries`.
    mended
        For each shared gene, whether it follows the markers directly.
    coefficients
        For each matrix, drivers × (markers and pulses).
    """

    def __init__(self, lineage: Lineage) -> None:
        self.lineage = lineage
        self.on = lineage.expression.to_numpy().T
        self.n_stages, self.n_genes = self.on.shape
        names = _pulse_names(lineage)
        ordered = [
            x
            for trigger in lineage.triggers
            for x in dict.fromkeys(names[trigger].values()) or [trigger]
        ]
        self.entries = (*lineage.stages, *lineage.genes, *ordered)
        places = {name: self.n_stages + self.n_genes + k for k, name in enumerate(ordered)}
        self.pulses = {row: places[name] for each in names.values() for row, name in each.items()}
        self.mended = self._genes_that_stick()
        self.n_drivers = (self.n_stages + 1) * (2 if self.mended.any() else 1)
        self.regulators = np.r_[: self.n_stages, self.n_stages + self.n_genes : len(self.entries)]
        n_matrices = 1 + max((row.matrix for row in lineage.transitions), default=0)
        self.coefficients = [self._coefficients(matrix) for matrix in range(n_matrices)]

    @cached_property
    def homes(self) -> dict[str, int]:
        """For each stage, the matrix that has its exits, or else one that holds it."""
        entrances = {row.target: row.matrix for row in self.lineage.transitions}
        exits = self.lineage.exits.items()
        return {stage: rows[0].matrix if rows else entrances.get(stage, 0) for stage, rows in exits}

    @property
    def switches(self) -> bool:
        """Whether cells go from one matrix to another by themselves."""
        return len(self.coefficients) > 1 and not self.lineage.as_published

    def _genes_that_stick(self) -> np.ndarray:
        """Genes that are on before a stage and after it, and would not switch off within it."""
        lineage, stuck = self.lineage, np.zeros(self.n_genes, dtype=bool)

        def on(stage: str) -> np.ndarray:
            return self.on[lineage.places[stage]] > 0

        for row in () if lineage.as_published else lineage.transitions:
            if following := lineage.default(row.target):
                # A pulse switches off only what is on in the stage that it works against.
                unopposed = ~on(row.instead_of) if row.instead_of else True
                stuck |= on(row.source) & ~on(row.target) & on(following) & unopposed
        return stuck

    def _coefficients(self, matrix: int) -> sparse.csc_array:
        lineage, places, total = self.lineage, self.lineage.places, self.n_stages
        terms, held = [], set()  # terms are (driver, column, weight)
        for row in lineage.transitions:
            source, target = places[row.source], places[row.target]
            if row.matrix != matrix:
                continue
            held.add(target)
            if row.instead_of:
                column = self.pulses[row] - self.n_genes
                terms += [(target, column, 1), (places[row.instead_of], column, -1)]
                held.add(source)
            elif source != target:
                terms.append((target, source, 1))
        if not lineage.as_published:  # a stage without any transition lasts too
            entered = {row.target for row in lineage.transitions}
            held |= {places[x] for x in lineage.leaves if x not in entered}
        terms += [(stage, stage, 1) for stage in held]
        terms += [(total, column, weight) for _, column, weight in terms]
        if self.mended.any():
            terms += [(total + 1 + x, k, 1) for k in range(total) for x in (k, total)]
        drivers, columns, weights = np.array(terms, dtype=np.int32).reshape(-1, 3).T
        shape = self.n_drivers, len(self.regulators)
        coefficients = sparse.csc_array((weights.astype(float), (drivers, columns)), shape=shape)
        coefficients.eliminate_zeros()
        return coefficients

    @cached_property
    def patterns(self) -> np.ndarray:
        """Drivers × (shared genes and pulses)."""
        size = self.n_stages + 1
        patterns = np.zeros((self.n_drivers, len(self.entries) - self.n_stages), dtype=np.int8)
        patterns[: size - 1, : self.n_genes], patterns[size - 1] = 2 * self.on, -1
        if self.mended.any():
            mended = np.pad(self.mended, (0, patterns.shape[1] - self.n_genes))
            patterns[size:] = patterns[:size] * mended
            patterns[:size] *= ~mended
        return patterns

    def columns(self, matrix: int) -> np.ndarray:
        """Entries × `regulators`: the columns of the matrix that are not all zero."""
        size = 16.0 * len(self.entries) * len(self.regulators)
        checks.require_memory("the regulatory matrix", size, "work with the lineage's tables")
        coefficients, total = self.coefficients[matrix], self.n_stages
        drivers = coefficients[: total + 1].toarray()
        return np.vstack([2 * drivers[:total] - drivers[total], (coefficients.T @ self.patterns).T])

    def vector(self, stage: int) -> np.ndarray:
        """The 0 or 1 of every entry in a stage."""
        vector = np.zeros(len(self.entries))
        vector[stage], vector[self.n_stages : self.n_stages + self.n_genes] = 1, self.on[stage]
        return vector


def _pulse_names(lineage: Lineage) -> dict[str, dict[Transition, str]]:
    """A trigger with several targets would push toward all at once, so each source gets a pulse."""
    rows: dict[str, list[Transition]] = defaultdict(list)
    for row in lineage.transitions:
        if row.trigger:
            rows[row.trigger].append(row)
    names = {}
    for trigger in lineage.triggers:
        split = not lineage.as_published and len({row.target for row in rows[trigger]}) > 1
        names[trigger] = {x: f"{trigger}@{x.source}" if split else trigger for x in rows[trigger]}
    return names
