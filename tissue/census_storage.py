"""Stores the frames of a `Census`, whose rows, names and lineage all grow during a run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tissue import storage

if TYPE_CHECKING:
    from tissue.recording import Recording

_CHUNK_VALUES, _CHUNK_VARIABLES = 2**16, 64
_APPENDED, _REWRITTEN = ("time", "row"), ("variable", "fate_name", "id")  # first dimensions


class CensusWriter(storage.Writer):
    def _create(self, recording: Recording, _: tuple[int, ...]) -> None:
        self._arrays: dict[str, Any] = {}
        self._n_rows = 0
        self.append(recording, slice(0))

    def append(self, recording: Recording, frames: slice) -> None:
        assert recording.census is not None
        arrays, attributes = storage.layout(recording)
        first, stop, _ = frames.indices(len(recording))
        rows = slice(*recording.census.starts[[first, stop]])
        for name, (dimensions, data) in arrays.items():
            kind = dimensions[0]
            if kind not in (*_APPENDED, *_REWRITTEN):
                if name not in self._arrays:
                    self._arrays[name] = self._whole_array(name, dimensions, data)
                continue
            if name not in self._arrays:
                width = [min(max(size, 1), _CHUNK_VARIABLES) for size in data.shape[1:]]
                chunks = (
                    _CHUNK_VALUES // max([1, *width]) if kind in ("row", "id") else 1024,
                    *width,
                )
                self._arrays[name] = self._array(name, dimensions, data, chunks, grows=True)
            start = {"time": self.n_written, "row": self._n_rows}.get(kind, 0)
            _write(
                self._arrays[name],
                start,
                data[{"time": frames, "row": rows}.get(kind, slice(None))],
            )
        self._group.attrs.put(attributes)
        self.n_written, self._n_rows = (
            self.n_written + stop - first,
            self._n_rows + rows.stop - rows.start,
        )

    def _lengths(self) -> list[tuple[Any, int]]:
        rows = (name for name in self._arrays if name.startswith(storage.ROW))
        frames = [(self._arrays[name], self.n_written) for name in ("time", "count")]
        return frames + [(self._arrays[name], self._n_rows) for name in rows]


def _write(array: Any, start: int, data: np.ndarray) -> None:
    old = array.shape[1:]
    array.resize((start + len(data), *data.shape[1:]))
    if start and old != data.shape[1:]:
        array[:start, old[0] :] = np.nan
    if data.size:
        array[start:] = data
