"""Collects the frames of one run, in memory or on disk."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from time import perf_counter
from typing import Any

import numpy as np

from tissue import checks, storage, writing
from tissue.engine.stepper import Stepper
from tissue.population import Population
from tissue.recording import Recording

_BATCH_VALUES = 2**16  # small frames wait, and are then worked on together
PUBLISH_SECONDS = 5.0

_State = tuple[float, list[np.ndarray], list[np.ndarray]]  # time; each group's state and inputs


class Recorder:
    def __init__(
        self,
        population: Population,
        stepper: Stepper,
        names: Sequence[str],
        n_frames: int,
        metadata: dict[str, Any],
        target: writing.Target | None,
    ) -> None:
        self._population, self._stepper, self._names = population, stepper, tuple(names)
        groups, n_cells = population.groups, len(population.lattice)
        # A name that is a gene anywhere means that gene everywhere, and never an input.
        self._places = {group: group.regulator.look_up(names) for group in groups}
        nowhere = np.max(list(self._places.values()), axis=(0, 1)) < 0
        self._inputs = {names[column] for column in np.flatnonzero(nowhere).tolist()}
        self._listens = bool(self._inputs) or any(x.regulator.reads_inputs for x in groups)
        self._transcriptomes = {x: x.transcriptomes() for x in groups if x.regulator.basis}
        self._waiting: list[_State] = []
        self._batch = max(1, _BATCH_VALUES // sum(group.state.size for group in groups))
        self._to_come = n_frames
        self._filled = self._stored = 0  # of the frames in the buffer

        capacity = writing.frames_per_chunk(n_frames, n_cells, len(names)) if target else n_frames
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
        self._writer = (
            writing.Writer(self._frames, target, n_frames, draft=False) if target else None
        )
        self._published = perf_counter()

    def capture(self) -> None:
        """Add the present state as a frame."""
        inputs = self._stepper.inputs() if self._listens else []
        states = [group.state for group in self._population.groups]
        if self._batch > 1:
            states, inputs = [each.copy() for each in states], [each.copy() for each in inputs]
        self._waiting.append((self._population.time, states, inputs))
        self._to_come -= 1
        writer, room = self._writer, len(self._frames) - self._filled
        full = len(self._waiting) == room
        due = not self._to_come or perf_counter() > self._published + PUBLISH_SECONDS
        if full or due or len(self._waiting) == self._batch:
            self._convert_waiting()
        if writer and (full or due):
            self._flush(writer)
        if due:
            if writer:
                writer.publish()
            self._published = perf_counter()

    def settle(self) -> tuple[Any, dict[str, Any]]:
        """Put all frames so far on disk. Returns what `resume` and a new writer need."""
        assert self._writer is not None
        if self._waiting:
            self._convert_waiting()
        if self._filled > self._stored:
            self._flush(self._writer)
        self._writer.publish()
        return self._to_come, self._writer.position()

    def resume(self, state: Any) -> None:
        assert self._writer is not None
        self._to_come = state
        self._filled = self._stored = self._writer.n_written % len(self._frames)
        self._writer.rewind()

    def _convert_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        try:
            self._convert(waiting)
        except Exception:  # a user's test of a fate failed: keep the frames before that one
            for each in waiting:
                self._convert([each])

    def _convert(self, waiting: Sequence[_State]) -> None:
        """Work states into the recorded variables and fates."""
        times, states, inputs = zip(*waiting, strict=True)
        frames, out = slice(self._filled, self._filled + len(times)), self._frames
        out.times[frames] = times
        for index, group in enumerate(self._population.groups):
            regulator = group.regulator
            cells = slice(None) if self._population.layout.in_lattice_order else group.cells
            state = _over_time(states, index)
            out.fate_codes[frames, cells] = self._population.fate_codes(
                group, state, out.fate_names
            )
            values = out.values[frames].transpose(2, 0, 1)  # names × time × cells, as `state` is
            variables, read_outs, genes = self._places[group]
            _copy(values, cells, np.flatnonzero(variables >= 0), state, variables[variables >= 0])
            if len(columns := np.flatnonzero(read_outs >= 0)):
                seen = (
                    np.vstack([state, _over_time(inputs, index)])
                    if regulator.reads_inputs
                    else state
                )
                levels = regulator.read_out(seen, read_outs[columns])
                _copy(values, cells, columns, levels, np.arange(len(columns)))
            for column in np.flatnonzero((variables < 0) & (read_outs < 0)):
                name = self._names[column]
                if genes[column] >= 0:
                    part, coordinates = self._transcriptomes[group], np.moveaxis(state, 0, -1)
                    levels = part.express(coordinates, np.array(times), [genes[column]])[..., 0]
                elif name in self._inputs and name in regulator.inputs:
                    levels = _over_time(inputs, index)[regulator.inputs.index(name)]
                else:
                    levels = np.array(np.nan)
                values[column][:, cells] = levels
        self._filled = frames.stop

    def _flush(self, writer: writing.Writer) -> None:
        writer.append(self._frames, slice(self._stored, self._filled))
        # The buffer is one chunk long, and starts again only where a chunk does.
        self._filled = self._stored = self._filled % len(self._frames)

    def finish(self, complete: bool) -> Recording:
        """The frames so far. If the run was cut short, what cut it is the error to be raised."""
        writer, whole = self._writer, self._frames
        if self._waiting:
            with suppress(Exception):
                self._convert_waiting()
        if not writer:
            frames = slice(self._filled)
            return replace(
                whole,
                times=whole.times[frames],
                values=whole.values[frames],
                fate_codes=whole.fate_codes[frames],
            )
        if complete:
            writer.commit()
        else:
            with suppress(OSError):  # such as the full disk that ended the run
                self._flush(writer)
            writer.publish()
        writer.tell_if_beside()
        return replace(whole, **writer.frames())


def _copy(
    out: np.ndarray, cells: Any, columns: np.ndarray, state: np.ndarray, rows: np.ndarray
) -> None:
    """``out[columns, :, cells] = state[rows]``, in slices, for many cells or many names."""
    breaks = np.flatnonzero((np.diff(columns) != 1) | (np.diff(rows) != 1)) + 1
    for first, stop in pairwise([0, *breaks, len(rows)] if len(rows) else []):
        size = stop - first
        out[columns[first] :][:size, :, cells] = state[rows[first] :][:size]


def _over_time(frames: Sequence[list[np.ndarray]], group: int) -> np.ndarray:
    """Rows × time × cells."""
    if len(frames) == 1:
        return frames[0][group][:, None]
    return np.stack([frame[group] for frame in frames], axis=1)
