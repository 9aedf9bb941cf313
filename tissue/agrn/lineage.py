"""Lineages: stages with the genes that they express, and the transitions between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from tissue import checks
from tissue.readonly import ReadOnlyFrame

if TYPE_CHECKING:
    import networkx as nx

MAX_STAGES = 20_000
MAX_MATRICES = 100


class Transition(NamedTuple):
    """Without a trigger, the way that a cell goes by itself. With one, the way it can be sent.

    `instead_of` is the stage that a trigger works against. It is worked out if left as None.
    """

    source: str
    target: str
    trigger: str | None = None
    matrix: int = 0
    instead_of: str | None = None


def linear(*stages: str, matrix: int = 0) -> list[Transition]:
    """Each stage runs on to the next by itself."""
    if len(stages) < 2:
        raise ValueError(f"linear needs two stages or more, as in linear('A', 'B'), not {stages}")
    return [Transition(*pair, None, matrix) for pair in pairwise(stages)]


def fork(
    source: str, *, default: str, triggered: Mapping[str, str], matrix: int = 0
) -> list[Transition]:
    """`source` runs on to `default`, unless a trigger sends it to ``triggered[trigger]``."""
    if not isinstance(triggered, Mapping) or not triggered:
        raise TypeError(
            f"triggered maps triggers to stages, as {{'wnt': 'B'}} does; not {triggered!r}"
        )
    ways = [(default, None), *((target, trigger) for trigger, target in triggered.items())]
    return [Transition(source, *way, matrix) for way in ways]


def conditional(source: str, target: str, *, trigger: str, matrix: int = 0) -> list[Transition]:
    """`source` waits for the trigger, and then becomes `target`."""
    return [Transition(source, target, trigger, matrix)]


class Lineage:
    """What an `AGRN` stores.

    Parameters
    ----------
    stages
        For each stage the genes that it expresses; or a table of genes × stages, of 0 and 1; or
        just names. Each stage also gets a marker gene, which has the stage's name.
    transitions
        From `linear`, `fork` and `conditional`, or tuples (source, target[, trigger]).
    triggers
        Their order, if not that of first mention.
    as_published
        Build the matrix by the paper's rules alone, as model files do, even where the lineage then
        does not work. Otherwise it is mended where it can be, and refused where it cannot.

    >>> genes = {"stem": ["Sox2"], "neuron": ["Tubb3"], "glia": ["Gfap", "Sox2"]}
    >>> Lineage(genes, [fork("stem", default="neuron", triggered={"notch": "glia"})])
    <Lineage: 3 stages, 3 shared genes, 1 triggers>
    """

    def __init__(
        self,
        stages: Mapping[str, Iterable[str]] | pd.DataFrame | Sequence[str],
        transitions: Iterable[Any],
        *,
        triggers: Iterable[str] = (),
        as_published: bool = False,
    ) -> None:
        self.stages, self.genes, self._on = _expression(stages)
        self.as_published = as_published
        self.places = {stage: place for place, stage in enumerate(self.stages)}
        rows = list(dict.fromkeys(map(self._checked, _flattened(transitions))))
        self._defaults = {
            x.source: x.target for x in rows if not x.trigger and x.source != x.target
        }
        self.transitions = tuple(
            row._replace(instead_of=self._defaults.get(row.source, row.source))
            if row.trigger and not row.instead_of
            else row
            for row in rows
        )
        named = (row.trigger for row in rows if row.trigger)
        self.triggers = tuple(dict.fromkeys([*checks.name_list(triggers), *named]))
        _require_distinct(stage=self.stages, gene=self.genes, trigger=self.triggers)
        if not as_published:
            self._require_workable()

    @classmethod
    def from_table(
        cls,
        transitions: pd.DataFrame | str | Path,
        expression: pd.DataFrame | str | Path | None = None,
    ) -> Lineage:
        """From a table with columns source, target and optionally trigger and matrix.

        `expression` is genes × stages, of 0 and 1. Each is a DataFrame, or a CSV or TSV file.
        """
        from tissue.agrn.tabular import from_tables

        return from_tables(transitions, expression)

    @classmethod
    def from_file(cls, path: str | Path) -> Lineage:
        """The data and topology of a model file, to use with triggers of your own.

        Unlike the lineage of `AGRN.from_file`, it is mended or refused as any other is.
        """
        from tissue.agrn.modelfile import read_model

        own = read_model(path).regulator.lineage
        return cls(own.expression, [row[:4] for row in own.transitions], triggers=own.triggers)

    @classmethod
    def from_graph(cls, graph: nx.DiGraph) -> Lineage:
        """From stages with the attribute ``genes``, and edges with ``trigger`` and ``matrix``."""
        if not getattr(graph, "is_directed", lambda: False)():
            raise TypeError(f"a lineage needs a networkx DiGraph, not a {type(graph).__name__}")
        return cls(
            {stage: _or(genes, ()) for stage, genes in graph.nodes(data="genes")},
            [(u, v, x.get("trigger"), x.get("matrix")) for u, v, x in graph.edges(data=True)],
        )

    def __repr__(self) -> str:
        sizes = len(self.stages), len(self.genes), len(self.triggers)
        return "<Lineage: {:,} stages, {:,} shared genes, {:,} triggers>".format(*sizes)

    @property
    def expression(self) -> pd.DataFrame:
        """Shared genes × stages, of 0 and 1."""
        return ReadOnlyFrame(self._on.T, pd.Index(self.genes, name="gene"), self.stages)

    @cached_property
    def exits(self) -> dict[str, list[Transition]]:
        """The transitions out of each stage."""
        exits: dict[str, list[Transition]] = {stage: [] for stage in self.stages}
        for row in self.transitions:
            if row.source != row.target:
                exits[row.source].append(row)
        return exits

    def default(self, stage: str) -> str | None:
        """The stage that follows without a trigger, if any does."""
        return self._defaults.get(stage)

    @property
    def root(self) -> str:
        """The first stage that has an exit and no entrance; in a cycle, the first with an exit."""
        entered = {row.target for rows in self.exits.values() for row in rows}
        return min(self.stages, key=lambda stage: (not self.exits[stage], stage in entered))

    @property
    def leaves(self) -> tuple[str, ...]:
        return tuple(stage for stage, rows in self.exits.items() if not rows)

    def to_graph(self) -> nx.DiGraph:
        """What `from_graph` takes."""
        import networkx as nx

        graph, genes = nx.DiGraph(), np.array(self.genes, dtype=object)
        for stage, on in zip(self.stages, self._on, strict=True):
            graph.add_node(stage, genes=tuple(genes[on > 0]))
        for row in self.transitions:
            graph.add_edge(row.source, row.target, trigger=row.trigger, matrix=row.matrix)
        return graph

    def path(self, target: str, start: str | None = None) -> list[Transition]:
        """The fewest transitions that lead to `target`, by default from the root."""
        start = self.root if start is None else start
        checks.require_known("stage", [start, target], self.places)
        paths: dict[str, list[Transition]] = {start: []}
        for stage in (reached := [start]):
            for row in self.exits[stage]:
                if row.target not in paths:
                    paths[row.target] = [*paths[stage], row]
                    reached.append(row.target)
        if target not in paths:
            raise ValueError(f"no transitions lead from {start!r} to {target!r}")
        return paths[target]

    def _checked(self, row: Transition) -> Transition:
        source, target = str(row.source), str(row.target)
        checks.require_known("stage", [source, target, row.instead_of or source], self.places)
        what, matrix = f"the matrix of {source} → {target}", _or(row.matrix, 0)
        if checks.whole_number(what, matrix, least=0) >= MAX_MATRICES:
            raise ValueError(f"{what} is number {matrix}, but the limit is {MAX_MATRICES - 1}")
        trigger = None if _or(row.trigger, None) is None else str(_or(row.trigger, None))
        if trigger == "" or (trigger and source == target):
            raise ValueError(f"{source} → {target} needs a named trigger and two different stages")
        return Transition(source, target, trigger, int(matrix), row.instead_of)

    def _require_workable(self) -> None:
        for stage, rows in self.exits.items():
            seen: dict[str | None, str] = {}
            for row in rows:
                if seen.setdefault(row.trigger, row.target) != row.target:
                    cause = f"on trigger {row.trigger!r}" if row.trigger else "by itself"
                    raise ValueError(
                        f"{stage!r} goes to both {seen[row.trigger]!r} and {row.target!r} {cause}; "
                        "give one of them a trigger of its own"
                    )
                if row.target == row.instead_of:
                    raise ValueError(
                        f"{stage!r} goes to {row.target!r} by itself, so trigger {row.trigger!r} "
                        "would do nothing; remove one of the two transitions"
                    )
                if self.default(row.target) == stage and self.default(stage):
                    raise ValueError(
                        f"{stage!r} leads to {row.target!r}, which runs straight back to it, so "
                        "neither marker would switch off; put a third stage between them"
                    )
            if len({row.matrix for row in rows}) > 1:
                raise ValueError(
                    f"the exits of {stage!r} are in different matrices, but only one is active at "
                    "a time; put them in the same one"
                )


def _or(value: Any, default: Any) -> Any:
    """Undo what pandas does to a column with gaps: they become NaN, and whole numbers floats."""
    if pd.isna(value) is True:
        return default
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _flattened(transitions: Iterable[Any]) -> Iterable[Transition]:
    for each in transitions:
        if isinstance(each, str) or not isinstance(each, Sequence) or not each:
            raise TypeError(
                f"{each!r} is not a transition; use linear, fork, conditional or (source, target)"
            )
        if isinstance(each[0], Transition):
            yield from each
        elif 2 <= len(each) <= len(Transition._fields):
            yield Transition(*each)
        else:
            raise ValueError(f"a transition is (source, target[, trigger]), not {each!r}")


def _expression(stages: Any) -> tuple[tuple[str, ...], tuple[str, ...], np.ndarray]:
    """The stages, the shared genes, and stages × genes."""
    if not 1 <= len(stages.columns if isinstance(stages, pd.DataFrame) else stages) <= MAX_STAGES:
        raise ValueError(f"a lineage needs from 1 to {MAX_STAGES:,} stages")
    if isinstance(stages, pd.DataFrame):
        values = stages.to_numpy()
        for row, column in np.argwhere((values != 0) & (values != 1))[:1]:
            raise ValueError(
                f"gene {stages.index[row]!r} is {values[row, column]} in stage "
                f"{stages.columns[column]!r}, but must be 0 or 1"
            )
        names, genes = map(str, stages.columns), map(str, stages.index)
        return tuple(names), tuple(genes), np.ascontiguousarray(values.T, dtype=np.int8)
    if not isinstance(stages, Mapping):
        _require_distinct(stage=checks.name_list(stages))
        stages = dict.fromkeys(checks.name_list(stages), ())
    places: dict[str, int] = defaultdict(lambda: len(places))
    columns = [[places[str(x)] for x in _genes_on(*pair)] for pair in stages.items()]
    on = np.zeros((len(stages), len(places)), dtype=np.int8)
    for row, own in zip(on, columns, strict=True):
        row[own] = 1
    return tuple(map(str, stages)), tuple(places), on


def _genes_on(stage: str, genes: Any) -> list[str]:
    """From their names, or from 0 and 1 by name."""
    if isinstance(genes, Mapping) or (isinstance(genes, pd.Series) and genes.dtype.kind != "O"):
        _, names, on = _expression(pd.DataFrame({stage: pd.Series(genes, dtype=object)}))
        return list(compress(names, on[0]))
    return checks.name_list(genes)


def _require_distinct(**kinds: Sequence[str]) -> None:
    seen: dict[str, str] = {}
    for kind, names in kinds.items():
        for name in names:
            if name in seen:
                clash = f"two {kind}s" if seen[name] == kind else f"a {seen[name]} and a {kind}"
                raise ValueError(f"{name!r} names {clash}; each needs a name of its own")
            seen[name] = kind
