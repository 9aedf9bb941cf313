"""Collects the frames of a run in which cells, and even regulators, can come and go."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np

from tissue import checks, storage
from tissue.census import Census
from tissue.engine.stepper import Stepper
from tissue.group import Group
from tissue.population import Population
from tissue.recorder import PUBLISH_SECONDS
from tissue.recording import Recording
from tissue.regulator import Regulator
from tissue.transcriptome import Transcriptomes
from tissue.writing import CHUNK_VALUES, CensusWriter, Target

_REMEDY = "stream it to disk with to='run.zarr', or record less with every= or record="


class CensusRecorder:
    """`names` is asked again for each frame, since a new regulator brings new variables."""

    def __init__(
        self,
        population: Population,
        stepper: Stepper,
        names: Callable[[], Sequence[str]],
        n_frames: int,
        metadata: dict[str, Any],
        target: Target | None,
    ) -> None:
        self._population, self._stepper, self._wanted = population, stepper, names
        self._sites, self._names = population.lattice, dict.fromkeys(names())
        self._models: list[Regulator] = [group.regulator for group in population.groups]
        # Last, since they may become more, and the stored arrays of settings are numbered.
        self._described = [
            described | {"has_basis": model.basis is not None}
            for described, model in zip(metadata.pop("regulators"), self._models, strict=True)
        ]
        self._n_first = len(self._models)
        self._metadata = metadata | {"format_version": storage.FORMAT_VERSION}
        self._times: list[float] = []
        self._counts: list[int] = []
        self._waiting: list[dict[str, np.ndarray]] = []
        self._size, self._warned = 0, False
        if not target:
            size = n_frames * population.n_living * (8.0 * len(self._names) + 12)
            checks.require_memory(f"a recording of {n_frames:,} frames", 2 * size, _REMEDY)
        self._writer = (
            CensusWriter(self._joined(), target, n_frames, draft=False) if target else None
        )
        self._published = perf_counter()

    def capture(self) -> None:
        self._stepper.prepare()
        self._names |= dict.fromkeys(self._wanted())
        self._waiting.append(rows := self._rows(self._population.living))
        self._times.append(self._population.time)
        self._counts.append(len(rows["id"]))
        self._size += sum(array.nbytes for array in rows.values())
        due = perf_counter() > self._published + PUBLISH_SECONDS
        if not self._writer:
            checks.require_memory("the recording so far", self._size, _REMEDY)
        elif due or self._size > 8 * CHUNK_VALUES:
            self._flush(self._writer)

    def settle(self) -> tuple[Any, dict[str, Any]]:
        """Put all frames so far on disk. Returns what `resume` and a new writer need."""
        assert self._writer is not None
        self._flush(self._writer)
        later = self._described[self._n_first :]
        return (list(self._names), self._models, later), self._writer.position()

    def resume(self, state: Any) -> None:
        assert self._writer is not None
        names, self._models, self._described[self._n_first :] = state
        self._names = dict.fromkeys(names)
        self._writer.rewind()

    def _rows(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        population, names = self._population, list(self._names)
        models = np.array([self._place_of(group) for group in population.groups], dtype=np.int16)
        levels = population.read(cells, names)
        heard = [x for x in names if not any(group.regulator.has(x) for group in population.groups)]
        if len(heard := population.names("inputs").intersection(heard)):
            inputs = population.by_input(self._stepper.inputs())[cells]
            for name in heard:
                levels[:, names.index(name)] = inputs[:, population.names("inputs").get_loc(name)]
        positions: Any = population.lattice.positions
        where = {"position": positions[cells]} if self._sites.is_free else {"site": cells}
        return {
            "id": population.ids[cells],
            "fate": population.fates_of(cells),
            "regulator": models[population.group_of[cells]],
            "levels": levels,
            **where,
        }

    def _place_of(self, group: Group) -> int:
        regulator = group.regulator
        if group.has_edits and not self._warned:
            self._warned = True
            logging.getLogger("tissue").warning(
                "with events, a recording works out a landscape's genes from the coordinates "
                "alone; to keep the exact levels of genes that were written, name them in record="
            )
        for place, model in enumerate(self._models):
            if model.same_model(regulator):
                return place
        self._models.append(regulator)
        more = {"parameters": dict(regulator.parameters), "has_basis": regulator.basis is not None}
        self._described.append(regulator.describe() | more)
        return len(self._models) - 1

    def _joined(self) -> Recording:
        """The frames that are waiting. Early ones have NaN for variables that came later."""
        frames = self._waiting or [self._rows(np.empty(0, dtype=np.int32))]
        for rows in frames:
            if missing := len(self._names) - rows["levels"].shape[1]:
                rows["levels"] = np.pad(
                    rows["levels"], ((0, 0), (0, missing)), constant_values=np.nan
                )
        rows = {name: np.concatenate([each[name] for each in frames]) for name in frames[0]}
        times, lineage = np.array(self._times), self._population.pedigree.columns()
        census = Census(np.array(self._counts, dtype=int), rows, lineage, self._sites)
        bases = (model.basis for model in self._models if model.basis)
        return Recording(
            times=times,
            variables=tuple(self._names),
            fate_names=self._population.fate_names,
            transcriptomes=tuple(
                Transcriptomes(x, np.arange(0), None, 0.0, np.ones(1)) for x in bases
            ),
            metadata=self._metadata | {"regulators": list(self._described)},
            **census.fields(times),
        )

    def _flush(self, writer: CensusWriter) -> None:
        writer.append(self._joined(), slice(None))
        self._times, self._counts, self._waiting, self._size = [], [], [], 0
        writer.publish()
        self._published = perf_counter()

    def finish(self, complete: bool) -> Recording:
        if not self._writer:
            return self._joined()
        with suppress(*() if complete else (OSError,)):  # such as the full disk that ended the run
            self._flush(self._writer)
        if complete:
            self._writer.commit()
        elif not (self._writer.folder / ".zmetadata").exists():  # not even one frame had room
            return self._joined()
        self._writer.tell_if_beside()
        return Recording.open(self._writer.folder)
