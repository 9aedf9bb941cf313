"""Writes recordings to disk, frame by frame, without ever putting an earlier one at risk."""

from __future__ import annotations

import glob
import hashlib
import logging
import math
import re
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tissue import checks
from tissue.storage import (
    DAMAGE,
    FORMAT,
    FRAME_ARRAYS,
    ROW,
    StoredFrames,
    layout,
    open_group,
    reporting_damage,
    require_chunks,
)

if TYPE_CHECKING:
    from tissue.recording import Recording

CHUNK_VALUES = 2**20
_ROW_CHUNK_VALUES, _CHUNK_VARIABLES = 2**16, 64
_APPENDED, _REWRITTEN = ("time", "row"), ("variable", "fate_name", "id")  # first dimensions
_SMALL_CHUNK_VALUES, _LATEST_ROWS = 2**15, 1000
_EVERY_CHUNK: Any = {"write_empty_chunks": True}  # so that a missing one is known to be lost
# zarr's default, blosc, reads past the end of a chunk that was cut short, and returns that.
_COMPRESSOR: Any = {"id": "zstd", "level": 1, "checksum": True}


def frames_per_chunk(n_frames: int, n_cells: int, n_variables: int) -> int:
    return _even_part(n_frames, CHUNK_VALUES // max(n_cells * n_variables, n_cells, 1))


def _even_part(size: int, most: int) -> int:
    """A chunk's length. The last chunk is stored at full length, so it should be nearly full."""
    return math.ceil(size / math.ceil(size / max(most, 1))) if size else 1


def destination(path: str | Path, overwrite: bool) -> Path:
    """Where a recording may be written. Even `overwrite` replaces only another recording."""
    path = checks.new_path(path, overwrite)
    attributes = path / ".zattrs"
    empty = path.is_dir() and not any(path.iterdir())
    ours = attributes.is_file() and f'"{FORMAT}"'.encode() in attributes.read_bytes()
    if path.exists() and not (empty or ours):
        raise FileExistsError(f"{path} exists and is not a recording, so it is not overwritten")
    for other in path.glob("[!.]*"):
        if not (other / ".zarray").is_file():
            raise FileExistsError(
                f"{other} is no part of a recording; move it, or it would be lost"
            )
    return path


def remove_unpublished(path: Path) -> None:
    """Remove the beginnings of a recording whose run was killed before it had stored a frame."""
    if path.is_dir() and not (path / ".zmetadata").exists():
        foreign = (x for x in path.glob("[!.]*") if not (x.is_dir() or x.suffix == ".partial"))
        if next(foreign, None) is None:
            shutil.rmtree(path)


def remove_leftovers(path: Path, since: float = -math.inf) -> None:
    """Remove the folders that runs which were cut short have left beside a recording."""
    for other in path.parent.glob(f"{glob.escape(path.name)}.*-*"):
        ours = re.fullmatch(r"\.(partial|old)-[0-9a-f]{6}", other.name.removeprefix(path.name))
        if ours and other.stat().st_mtime >= since and path.exists():
            shutil.rmtree(other, ignore_errors=True)


def _beside(path: Path, purpose: str) -> Path:
    return path.with_name(f"{path.name}.{purpose}-{secrets.token_hex(3)}")


class Target(NamedTuple):
    """Where a run's frames go and, if it is resumed, the `Writer.position` at its checkpoint."""

    path: Path
    position: dict[str, Any] | None = None


def target(path: str | Path | None, overwrite: bool) -> Target | None:
    return None if path is None else Target(destination(path, overwrite))


class Writer:
    """Starts a stored recording with all but the frames of `recording`, and takes frames.

    They go to `folder`. That is `path` itself, unless `draft` is set or an earlier recording is
    there, which must outlast any failure: then it is a folder beside it, until `commit`.
    """

    def __init__(self, recording: Recording, target: Target, n_frames: int, *, draft: bool) -> None:
        import zarr

        self.path, path = target.path.resolve(), target.path
        self._arrays: dict[str, Any] = {}
        self.n_written = self._n_rows = 0
        if target.position:
            self._reopen(target.position)
            return
        _, n_cells, n_variables = recording.values.shape
        if recording.census:
            n_cells = (
                int(np.mean(recording.census.counts) + 1)
                if len(recording)
                else len(recording.census.sites)
            )
        size = 8.0 * n_frames * (n_cells * n_variables + 1)
        free = shutil.disk_usage(self.path.parent).free
        if size > free:
            raise OSError(
                f"the recording needs {size / 1e9:,.1f} GB, and the disk of {path} has "
                f"{free / 1e9:,.1f} GB free; record less with every= or record="
            )
        self._overwrite = self.path.exists()
        self.folder = _beside(self.path, "partial") if draft or self._overwrite else self.path
        frames = frames_per_chunk(n_frames, n_cells, n_variables)
        cells = _even_part(n_cells, CHUNK_VALUES)
        # A variable has chunks of its own, to be read alone, unless that makes many tiny files.
        variables = _even_part(n_variables, _SMALL_CHUNK_VALUES // (frames * cells))
        self.folder.mkdir()
        try:
            self._group: Any = zarr.create_group(self.folder, zarr_format=2)
            self._create(recording, (frames, cells, variables))
        except BaseException:
            self.discard()
            raise

    def position(self) -> dict[str, Any]:
        """How far the writing has come, for a checkpoint."""
        shapes = {name: array.shape for name, array in self._arrays.items()}
        return {
            "beside": self.folder.name.removeprefix(self.path.name),
            "n_frames": self.n_written,
            "n_rows": int(self._n_rows),
            "shapes": shapes,
            "latest": self._latest(shapes),
        }

    def _latest(self, shapes: dict[str, Any]) -> str:
        """A digest of the seed and of the last that was written, which tells runs apart."""
        digest = hashlib.sha256(str(self._group.attrs.get("seed")).encode())
        for name in sorted(x for x in shapes if x in FRAME_ARRAYS or x.startswith(ROW)):
            length, *widths = shapes[name]
            first = max(0, length - (_LATEST_ROWS if name.startswith(ROW) else 1))
            digest.update(self._arrays[name][slice(first, length), *map(slice, widths)].tobytes())
        return digest.hexdigest()

    def _reopen(self, position: dict[str, Any]) -> None:
        """Check that all is there which was written by then. Nothing changes until `rewind`."""
        import zarr

        if not re.fullmatch(r"(\.partial-[0-9a-f]{6})?", position["beside"]):
            raise ValueError(f"the checkpoint of {self.path} is damaged")
        beside = self.path.with_name(self.path.name + position["beside"])
        self.folder, self._overwrite = beside if beside.exists() else self.path, True
        self.n_written, self._n_rows, self._shapes = (
            position["n_frames"],
            position["n_rows"],
            position["shapes"],
        )
        with reporting_damage(self.folder, *DAMAGE, FileNotFoundError):
            self._group = zarr.open_group(
                self.folder, mode="r+", zarr_format=2, use_consolidated=False
            )
            self._arrays = {
                name: self._group[name].with_config(_EVERY_CHUNK) for name in self._shapes
            }
        for name, array in self._arrays.items():
            require_chunks(self.folder, name, self._shapes[name], array.chunks)
        with reporting_damage(self.folder, *DAMAGE):
            latest = self._latest(self._shapes)
        if latest != position["latest"]:
            lost = "" if beside.exists() else f", whose frames were in {beside.name}"
            raise ValueError(
                f"{self.folder} is not of the run that the checkpoint is of{lost}; start anew"
            )

    def rewind(self) -> None:
        """Drop what was written after the checkpoint."""
        for leftover in self.folder.rglob("*.partial"):  # zarr's own drafts
            leftover.unlink()
        for name, array in self._arrays.items():
            array.resize(self._shapes[name])
        self.publish()

    def _create(self, recording: Recording, frame_chunks: tuple[int, ...]) -> None:
        arrays, attributes = layout(recording)
        self._group.attrs.put(attributes)
        for name, (dimensions, data) in arrays.items():
            if name in FRAME_ARRAYS:
                chunks = frame_chunks[: data.ndim]
                self._arrays[name] = self._array(name, dimensions, data, chunks, grows=True)
            else:
                self._whole_array(name, dimensions, data)

    def _whole_array(self, name: str, dimensions: tuple[str, ...], data: Any) -> Any:
        chunks = tuple(_even_part(size, CHUNK_VALUES) for size in data.shape)
        array = self._array(name, dimensions, data, chunks, grows=False)
        if data.size:
            array[...] = data
        return array

    def _array(
        self,
        name: str,
        dimensions: tuple[str, ...],
        like: Any,
        chunks: tuple[int, ...],
        grows: bool,
    ) -> Any:
        described: dict[str, Any] = {"_ARRAY_DIMENSIONS": list(dimensions)}
        if name in ("levels", "fate", "contact_count"):
            described["coordinates"] = "node"
        return self._group.create_array(
            name,
            config=_EVERY_CHUNK,
            shape=(0, *like.shape[1:]) if grows else like.shape,
            dtype=str if like.dtype == object else like.dtype,
            chunks=chunks,
            # Noisy floats hardly compress, and trying would cost more than the simulation.
            compressors=None if name in ("levels", ROW + "levels") else _COMPRESSOR,
            fill_value=None,
            attributes=described,
            overwrite=True,  # a run that was killed may have come this far before
        )

    def append(self, recording: Recording, frames: slice) -> None:
        parts = recording.times[frames], recording.values[frames], recording.fate_codes[frames]
        stop = self.n_written + len(parts[0])

        def write(name: str, data: np.ndarray) -> None:
            array = self._arrays[name]
            if array.shape[0] < stop:  # resizing is slow, so leave room; `publish` takes it off
                array.resize((stop + 16 * len(data), *array.shape[1:]))
            array[self.n_written : stop] = data

        with ThreadPoolExecutor(len(parts)) as pool:
            list(pool.map(write, FRAME_ARRAYS, parts))
        self.n_written = stop

    def publish(self) -> None:
        """Make the frames appended so far visible to readers."""
        import zarr

        for array, length in self._lengths():
            if array.shape[0] != length:  # it has room to spare, or an append failed halfway
                array.resize((length, *array.shape[1:]))
        zarr.consolidate_metadata(self.folder, zarr_format=2)

    def _lengths(self) -> list[tuple[Any, int]]:
        return [(array, self.n_written) for array in self._arrays.values()]

    def tell_if_beside(self) -> None:
        if self.folder != self.path:
            message = "the run did not finish, so %s is left as it was; its frames are in %s"
            logging.getLogger("tissue").warning(message, self.path, self.folder)

    def commit(self) -> None:
        """Put what is published at `path`. An earlier recording goes only once that is done."""
        if self.folder == self.path:
            return
        old = _beside(destination(self.path, self._overwrite), "old")
        try:
            if self.path.exists():
                self.path.rename(old)
            self.folder = self.folder.rename(self.path)
        except BaseException:
            if old.exists() and not self.path.exists():
                old.rename(self.path)
            raise
        shutil.rmtree(old, ignore_errors=True)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def frames(self) -> dict[str, Any]:
        """The fields of a `Recording` that reads the frames from `folder`."""
        import zarr

        times, values, fate_codes = (
            zarr.open_array(self.folder / name, mode="r", zarr_format=2) for name in FRAME_ARRAYS
        )
        return {
            "times": times[:],
            "values": StoredFrames(self.folder, values),
            "fate_codes": StoredFrames(self.folder, fate_codes),
        }


class CensusWriter(Writer):
    """For cells that come and go, where the rows, the names and the lineage all grow."""

    def _create(self, recording: Recording, _: tuple[int, ...]) -> None:
        self.append(recording, slice(0))

    def append(self, recording: Recording, frames: slice) -> None:
        assert recording.census is not None
        arrays, attributes = layout(recording)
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
                    _ROW_CHUNK_VALUES // max([1, *width]) if kind in ("row", "id") else 1024,
                    *width,
                )
                self._arrays[name] = self._array(name, dimensions, data, chunks, grows=True)
            start = {"time": self.n_written, "row": self._n_rows}.get(kind, 0)
            _write_from(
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
        rows = (name for name in self._arrays if name.startswith(ROW))
        frames = [(self._arrays[name], self.n_written) for name in ("time", "count")]
        return frames + [(self._arrays[name], self._n_rows) for name in rows]


def _write_from(array: Any, start: int, data: np.ndarray) -> None:
    old = array.shape[1:]
    array.resize((start + len(data), *data.shape[1:]))
    if start and old != data.shape[1:]:
        array[:start, old[0] :] = np.nan
    if data.size:
        array[start:] = data


def write(recording: Recording, path: str | Path, overwrite: bool) -> Path:
    path = destination(path, overwrite)
    step = frames_per_chunk(*recording.values.shape)
    writer = (CensusWriter if recording.census else Writer)(
        recording, Target(path), len(recording), draft=True
    )
    try:
        for first in range(0, len(recording), step):
            writer.append(recording, slice(first, first + step))
        writer.publish()
        writer.commit()
    except BaseException:
        if writer.folder != writer.path:
            writer.discard()
        raise
    if recording.path == writer.path:  # it has replaced its own folder, and reads the new one
        group = open_group(writer.path)
        for name, (_, array) in layout(recording)[0].items():
            if isinstance(array, StoredFrames):
                array.attach(writer.path, group[name])
    return path
