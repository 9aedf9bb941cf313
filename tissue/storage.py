"""A recording as named arrays, and those as a zarr folder. docs/recordings.md has the layout.

The folder is zarr format 2 with consolidated metadata, which xarray opens without options or
warnings. Readers see only the frames that the last consolidation listed, so a run that is killed
leaves a whole, shorter recording.
"""

from __future__ import annotations

import json
import shutil
import tempfile
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks
from tissue.lattice import Lattice
from tissue.transcriptome import Basis, Transcriptomes

if TYPE_CHECKING:
    import xarray

    from tissue.recording import Recording

FORMAT = "tissue-recording"
FORMAT_VERSION = 1
CHUNK_VALUES = 2**20
FRAME_ARRAYS = ("time", "levels", "fate")

Arrays = dict[str, tuple[tuple[str, ...], Any]]


def _layout(recording: Recording) -> tuple[Arrays, dict[str, Any]]:
    """Arrays by name, each with its dimensions, and the attributes."""
    lattice = recording.lattice
    nodes, node_encoding = _encode_nodes(lattice)
    arrays: Arrays = {
        "time": (("time",), recording.times),
        "levels": (("time", "cell", "variable"), recording.values),
        "fate": (("time", "cell"), recording.fate_codes),
        "cell": (("cell",), recording.ids),
        "node": (("cell",), nodes),
        "variable": (("variable",), np.array(recording.variables, dtype=object)),
        "fate_name": (("fate_name",), np.array(recording.fate_names, dtype=object)),
        "contact_count": (("cell",), np.diff(lattice.starts)),
        "contact_source": (("contact",), lattice.sources),
        "contact_weight": (("contact",), lattice.weights),
        "position": (("cell", "axis"), lattice.positions),
        "outline": (("corner", "plane_axis"), lattice.outline),
    }
    for k, part in enumerate(recording.transcriptomes):
        gene, kind, member = f"basis{k}_gene", f"basis{k}_type", f"basis{k}_cell"
        arrays[gene] = (gene,), part.basis.genes.to_numpy(dtype=object)
        arrays[kind] = (kind,), np.array(part.basis.types, dtype=object)
        arrays[member] = (member,), part.cells
        arrays[f"basis{k}"] = (gene, kind), part.basis.profiles
        if part.edits is not None:
            edits, edit = part.edits.tocoo(), (f"basis{k}_edit",)
            arrays[f"basis{k}_edit_cell"] = edit, edits.row
            arrays[f"basis{k}_edit_gene"] = edit, edits.col
            arrays[f"basis{k}_edit_amount"] = edit, edits.data
            lifetimes = np.broadcast_to(part.lifetimes, part.cells.shape)
            arrays[f"basis{k}_lifetime"] = (member,), lifetimes
    attributes = {
        **_hoist_arrays(recording.metadata, arrays),
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "lattice": {"name": lattice.name, "directed": lattice.directed, "nodes": node_encoding},
        "basis_edit_times": [part.edit_time for part in recording.transcriptomes],
    }
    return {name: entry for name, entry in arrays.items() if entry[1] is not None}, attributes


def _hoist_arrays(value: Any, arrays: Arrays) -> Any:
    """Move per-cell values out of the metadata, which must be small JSON, into `arrays`."""
    if isinstance(value, np.ndarray):
        name = f"setting{len(arrays)}"
        arrays[name] = (f"{name}_cell",), value
        return {"$array": name}
    if isinstance(value, dict):
        return {key: _hoist_arrays(each, arrays) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_hoist_arrays(each, arrays) for each in value]
    return value


def _restore_arrays(value: Any, group: Any) -> Any:
    if isinstance(value, dict):
        if set(value) == {"$array"}:
            return group[value["$array"]][:]
        return {key: _restore_arrays(each, group) for key, each in value.items()}
    if isinstance(value, list):
        return [_restore_arrays(each, group) for each in value]
    return value


def _encode_nodes(lattice: Lattice) -> tuple[np.ndarray, str]:
    if isinstance(lattice.nodes, range):
        return np.arange(len(lattice), dtype=np.int32), "range"
    if lattice.labels.inferred_type in ("integer", "string"):
        return lattice.labels.to_numpy(), "plain"

    def simplify(label: Any) -> int | str:
        return int(label) if isinstance(label, Integral) else str(label)

    texts = [json.dumps(node, default=simplify) for node in lattice.nodes]
    return np.array(texts, dtype=object), "json"


def _decode_nodes(stored: Any, encoding: str) -> Any:
    def hashable(label: Any) -> Any:
        return tuple(map(hashable, label)) if isinstance(label, list) else label

    if encoding == "range":
        return range(stored.shape[0])
    labels = stored[:].tolist()
    return tuple(labels if encoding == "plain" else (hashable(json.loads(x)) for x in labels))


def dataset(recording: Recording) -> xarray.Dataset:
    import xarray

    arrays, attributes = _layout(recording)
    size = 8.0 * np.prod(recording.values.shape, dtype=float)
    if not isinstance(recording.values, np.ndarray):
        checks.require_memory("this recording", size, "open its folder with xarray.open_zarr")
    loaded = {name: (dimensions, data[:]) for name, (dimensions, data) in arrays.items()}
    return xarray.Dataset(loaded, attrs=attributes).set_coords("node")


class Writer:
    """Starts a stored recording with all but the frames of `recording`, and takes frames."""

    def __init__(self, recording: Recording, path: Path, frames_per_chunk: int) -> None:
        import zarr

        arrays, attributes = _layout(recording)
        self.path = path
        self._group = zarr.create_group(path, zarr_format=2, attributes=attributes)
        self._growing = []
        for name, (dimensions, data) in arrays.items():
            grows = name in FRAME_ARRAYS
            if grows:
                chunks = (frames_per_chunk, min(len(recording.ids), CHUNK_VALUES), 1)[: data.ndim]
            else:
                chunks = tuple(max(1, min(size, CHUNK_VALUES)) for size in data.shape)
            described: dict[str, Any] = {"_ARRAY_DIMENSIONS": list(dimensions)}
            if name in ("levels", "fate"):
                described["coordinates"] = "node"
            array = self._group.create_array(
                name,
                shape=(0, *data.shape[1:]) if grows else data.shape,
                dtype=str if data.dtype == object else data.dtype,
                chunks=chunks,
                # Noisy floats hardly compress, and trying would cost more than the simulation.
                compressors=None if name == "levels" else "auto",
                fill_value=None,
                attributes=described,
                config={"write_empty_chunks": True},
            )
            if grows:
                self._growing.append(array)
            elif data.size:
                array[...] = data

    @classmethod
    def replacing(cls, recording: Recording, path: Path, n_frames: int) -> Writer:
        """A writer for a run of `n_frames`, at a path that `destination` has allowed."""
        size = 8.0 * n_frames * np.prod(recording.values.shape[1:], dtype=float)
        free = shutil.disk_usage(path.parent).free
        if size > free:
            raise OSError(
                f"the recording needs {size / 1e9:,.1f} GB, and the disk of {path} has "
                f"{free / 1e9:,.1f} GB free; record less with every= or record="
            )
        if path.exists():
            shutil.rmtree(path)
        return cls(recording, path.resolve(), len(recording))

    def append(self, times: np.ndarray, values: np.ndarray, fate_codes: np.ndarray) -> None:
        for array, data in zip(self._growing, (times, values, fate_codes), strict=True):
            array.append(data)

    def publish(self) -> None:
        """Make the frames appended so far visible to readers."""
        import zarr

        zarr.consolidate_metadata(self.path, zarr_format=2)

    def finish(self) -> dict[str, Any]:
        """Publish, and return the fields of a `Recording` that reads these frames."""
        self.publish()
        times, values, fate_codes = self._growing
        return {"times": times[:], "values": values, "fate_codes": fate_codes}


def frames_per_chunk(n_frames: int, n_cells: int, n_variables: int) -> int:
    return max(1, min(n_frames, CHUNK_VALUES // (n_cells * max(n_variables, 1))))


def destination(path: str | Path, overwrite: bool) -> Path:
    """Where a recording may be written. Even `overwrite` replaces only another recording."""
    path = checks.new_path(path, overwrite)
    attributes = path / ".zattrs"
    if path.exists() and not (attributes.is_file() and FORMAT in attributes.read_text("utf-8")):
        raise FileExistsError(f"{path} exists and is not a recording, so it is not overwritten")
    return path


def write(recording: Recording, path: str | Path, overwrite: bool) -> Path:
    path = destination(path, overwrite)
    step = frames_per_chunk(*recording.values.shape)
    # The frames may be coming from `path` itself, so it is replaced only at the end.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        writer = Writer(recording, Path(folder) / "new", step)
        for first in range(0, len(recording), step):
            frames = slice(first, first + step)
            writer.append(
                recording.times[frames], recording.values[frames], recording.fate_codes[frames]
            )
        writer.publish()
        if path.exists():
            shutil.rmtree(path)
        writer.path.rename(path)
    return path


def _open_group(path: Path) -> Any:
    import zarr

    if (path / "recording.zarr").is_dir():
        path /= "recording.zarr"
    if not (path / ".zmetadata").is_file():
        raise FileNotFoundError(f"there is no recording at {path}")
    try:
        group = zarr.open_consolidated(path.resolve(), mode="r", zarr_format=2)
    except (ValueError, KeyError) as error:
        raise ValueError(f"the recording at {path} is damaged: {error}") from error
    if group.attrs.get("format") != FORMAT:
        raise ValueError(f"{path} is a zarr folder, but not a tissue recording")
    if group.attrs["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {group.attrs['format_version']}, and this release reads "
            f"version {FORMAT_VERSION}; upgrade tissue-sim"
        )
    # zarr reads a missing chunk as zeros, which would pass for results.
    for name, array in group.arrays():
        if sum(1 for _ in (path / name).glob("[0-9]*")) < array.nchunks and array.size:
            raise ValueError(f"the recording at {path} is damaged: part of {name!r} is missing")
    return group


def read(path: str | Path) -> dict[str, Any]:
    """The fields of the `Recording` stored at `path`. Its frames stay on disk."""
    group = _open_group(Path(path).expanduser())
    stored = dict(group.arrays())
    metadata = _restore_arrays(dict(group.attrs), group)
    described, edit_times = metadata.pop("lattice"), metadata.pop("basis_edit_times")

    def load(name: str) -> Any:
        return stored[name][:] if name in stored else None

    lattice = Lattice(
        nodes=_decode_nodes(stored["node"], described["nodes"]),
        starts=np.concatenate([[0], np.cumsum(load("contact_count"))]).astype(np.int32),
        sources=load("contact_source"),
        weights=load("contact_weight"),
        positions=load("position"),
        outline=load("outline"),
        directed=described["directed"],
        name=described["name"],
    )
    transcriptomes = []
    for k, edit_time in enumerate(edit_times):
        genes = pd.Index(load(f"basis{k}_gene").tolist(), dtype=object)
        basis = Basis(genes, tuple(load(f"basis{k}_type").tolist()), load(f"basis{k}"))
        cells, edits, lifetimes = load(f"basis{k}_cell"), None, np.ones(1)
        if f"basis{k}_lifetime" in stored:
            places = load(f"basis{k}_edit_cell"), load(f"basis{k}_edit_gene")
            shape = len(cells), len(genes)
            edits = sparse.csr_array((load(f"basis{k}_edit_amount"), places), shape=shape)
            lifetimes = load(f"basis{k}_lifetime")
        transcriptomes.append(Transcriptomes(basis, cells, edits, edit_time, lifetimes))
    return {
        "times": load("time"),
        "variables": tuple(load("variable").tolist()),
        "values": stored["levels"],
        "fate_names": tuple(load("fate_name").tolist()),
        "fate_codes": stored["fate"],
        "lattice": lattice,
        "ids": load("cell"),
        "transcriptomes": tuple(transcriptomes),
        "metadata": metadata,
    }
