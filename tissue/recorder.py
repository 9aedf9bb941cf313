"""Collects the frames of one run, in memory or on disk."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from tissue import checks, storage
from tissue.engine.stepper import Stepper
from tissue.population import Population
from tissue.recording import Recording

_BATCH_VALUES = 2**16  # small frames wait, and are then worked on together
_PUBLISH_SECONDS = 5.0


class Recorder:
    def __init__(
        self,
        population: Population,
        stepper: Stepper,
        names: Sequence[str],
        n_frames: int,
        metadata: dict[str, Any],
        path: Path | None,
    ) -> None:
        self._population, self._stepper, self._names = population, stepper, tuple(names)
        groups, n_cells = population.groups, len(population.lattice)
        self._listens = any(
            name in group.regulator.inputs and not group.regulator.has(name)
            for group in groups
            for name in names
        )
        self._transcriptomes = {x: x.transcriptomes() for x in groups if x.regulator.basis}
        self._waiting: list[tuple[float, list[np.ndarray], list[np.ndarray]]] = []
        self._batch = max(1, _BATCH_VALUES // sum(group.state.size for group in groups))
        self._filled = 0

        capacity = storage.frames_per_chunk(n_frames, n_cells, len(names)) if path else n_frames
        checks.require_memory(
            f"a recording of {n_frames:,} frames × {n_cells:,} cells × {len(names):,} variables",
            capacity * (n_cells * (8.0 * len(names) + 2) + 8),
            "stream it to disk with to='run.zarr', or record less with every= or record=",
        )
        self._frames = Recording(
            times=np.empty(capacity),
            variables=self._names,
            values=np.empty((capacity, len(names), n_cells)).transpose(0, 2, 1),
            fate_names=population.fate_names,
            fate_codes=np.empty((capacity, n_cells), dtype=np.int16),
            lattice=population.lattice,
            ids=population.ids.copy(),
            transcriptomes=tuple(self._transcriptomes.values()),
            metadata=metadata | {"format_version": storage.FORMAT_VERSION},
        )
        self._writer = storage.Writer.replacing(self._frames, path, n_frames) if path else None
        self._published = perf_counter()

    def capture(self) -> None:
        """Add the present state as a frame."""
        inputs = self._stepper.inputs() if self._listens else []
        states = [group.state for group in self._population.groups]
        if self._batch > 1:
            states, inputs = [each.copy() for each in states], [each.copy() for each in inputs]
        self._waiting.append((self._population.time, states, inputs))
        if len(self._waiting) == min(self._batch, len(self._frames) - self._filled):
            self._convert()
            if self._writer and self._filled == len(self._frames):
                self._flush(self._writer)

    def _convert(self) -> None:
        """Work the waiting states into the recorded variables and fates."""
        times, states, inputs = zip(*self._waiting, strict=True)
        frames, out = slice(self._filled, self._filled + len(times)), self._frames
        out.times[frames] = times
        for index, group in enumerate(self._population.groups):
            regulator = group.regulator
            cells = slice(None) if self._population.layout.in_lattice_order else group.cells
            state = _over_time(states, index)
            out.fate_codes[frames, cells] = self._population.fate_codes(
                group, state, out.fate_names
            )
            for column, name in enumerate(self._names):
                if name in regulator.rows:
                    levels = state[regulator.rows[name]]
                elif regulator.has(name):
                    part = self._transcriptomes[group]
                    gene = part.basis.genes.get_loc(name)
                    levels = part.express(np.moveaxis(state, 0, -1), np.array(times), [gene])[
                        ..., 0
                    ]
                elif name in regulator.inputs:
                    levels = _over_time(inputs, index)[regulator.inputs.index(name)]
                else:
                    levels = np.array(np.nan)
                out.values[frames, cells, column] = levels
        self._filled, self._waiting = frames.stop, []

    def _so_far(self) -> Recording:
        whole, frames = self._frames, slice(self._filled)
        return replace(
            whole,
            times=whole.times[frames],
            values=whole.values[frames],
            fate_codes=whole.fate_codes[frames],
        )

    def _flush(self, writer: storage.Writer) -> None:
        frames, self._filled = self._so_far(), 0
        writer.append(frames.times, frames.values, frames.fate_codes)
        if perf_counter() > self._published + _PUBLISH_SECONDS:
            writer.publish()
            self._published = perf_counter()

    def finish(self) -> Recording:
        if self._waiting:
            self._convert()
        if not self._writer:
            return self._so_far()
        if self._filled:
            self._flush(self._writer)
        return replace(self._frames, **self._writer.finish())


def _over_time(frames: Sequence[list[np.ndarray]], group: int) -> np.ndarray:
    """Rows × time × cells."""
    if len(frames) == 1:
        return frames[0][group][:, None]
    return np.stack([frame[group] for frame in frames], axis=1)
