"""A recording as named arrays, and those as a zarr folder. docs/recordings.md has the layout.

The folder is zarr format 2 with consolidated metadata, which xarray opens without options or
warnings. Readers see only the frames that the last consolidation listed, so a run that is killed
leaves a whole, shorter recording.
"""

from __future__ import annotations

import json
import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks
from tissue.census import Census
from tissue.lattice import Lattice
from tissue.transcriptome import Basis, Transcriptomes

if TYPE_CHECKING:
    import xarray

    from tissue.recording import Recording

FORMAT = "tissue-recording"
FORMAT_VERSION = 1
FRAME_ARRAYS = ("time", "levels", "fate")
ROW, LINEAGE = "row_", "lineage_"  # before the names of a census's arrays
DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
)  # as zarr and zstd say it

Arrays = dict[str, tuple[tuple[str, ...], Any]]


def layout(recording: Recording) -> tuple[Arrays, dict[str, Any]]:
    """Arrays by name, each with its dimensions, and the attributes."""
    census = recording.census
    lattice = census.sites if census else recording.lattice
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
        "image": (("image_row", "image_column"), lattice.image),
        "pixel_size": (("plane_axis",), lattice.pixel_size),
    }
    if census:
        del arrays["levels"], arrays["fate"]
        arrays["cell"], arrays["count"] = (
            (("cell",), np.arange(len(lattice))),
            (("time",), census.counts),
        )
        for name, rows in census.rows.items():
            inner = {"levels": ("variable",), "position": ("axis",)}.get(name, ())
            arrays[ROW + name] = ("row", *inner), rows
        arrays |= {LINEAGE + name: (("id",), column) for name, column in census.lineage.items()}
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
    if isinstance(value, np.ndarray) and value.ndim:
        name = f"setting{sum(each.startswith('setting') for each in arrays)}"
        arrays[name] = tuple(f"{name}_axis{k}" for k in range(value.ndim)), value
        return {"$array": name}
    if isinstance(value, dict):
        return {str(key): _hoist_arrays(each, arrays) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_hoist_arrays(each, arrays) for each in value]
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    return value if isinstance(value, str | int | float | None) else str(value)


def _restore_arrays(value: Any, group: Any) -> Any:
    if isinstance(value, dict):
        if set(value) == {"$array"}:
            return group[value["$array"]][:]
        return {key: _restore_arrays(each, group) for key, each in value.items()}
    if isinstance(value, list):
        return [_restore_arrays(each, group) for each in value]
    return value


def plain_nodes(lattice: Lattice) -> np.ndarray | None:
    """The nodes as an array, if they are all integers or all text."""
    nodes = lattice.nodes
    if isinstance(nodes, range):
        return np.arange(len(nodes))
    if all(isinstance(x, str) for x in nodes):
        return np.array(nodes, dtype=object)
    if all(isinstance(x, int | np.integer) and not isinstance(x, bool) for x in nodes):
        return lattice.labels.to_numpy(copy=True) if lattice.labels.dtype.kind in "iu" else None
    return None


def _encode_nodes(lattice: Lattice) -> tuple[np.ndarray, str]:
    plain = plain_nodes(lattice)
    if plain is not None:
        return plain, "range" if isinstance(lattice.nodes, range) else "plain"

    def simplify(label: Any) -> Any:
        if isinstance(label, frozenset):
            return {"set": sorted(label, key=repr)}
        if isinstance(label, Integral | np.floating | np.bool_):
            return label.item() if isinstance(label, np.generic) else int(label)
        return str(label)

    texts = pd.Index([json.dumps(node, default=simplify) for node in lattice.nodes], dtype=object)
    if texts.has_duplicates:  # objects that print alike must stay different nodes
        texts = pd.Index([f"[{text}, {k}]" for k, text in enumerate(texts)], dtype=object)
    return texts.to_numpy(), "json"


def _decode_nodes(stored: Any, encoding: str) -> Any:
    def hashable(label: Any) -> Hashable:
        if isinstance(label, dict):
            return frozenset(map(hashable, label["set"]))
        return tuple(map(hashable, label)) if isinstance(label, list) else label

    if encoding == "range":
        return range(stored.shape[0])
    labels = stored[:].tolist()
    return tuple(labels if encoding == "plain" else (hashable(json.loads(x)) for x in labels))


def dataset(recording: Recording) -> xarray.Dataset:
    import xarray

    arrays, attributes = layout(recording)
    size = 8.0 * np.prod(recording.values.shape, dtype=float)
    if recording.path:
        checks.require_memory("this recording", size, "open its folder with xarray.open_zarr")
    loaded = {name: (dimensions, data[:]) for name, (dimensions, data) in arrays.items()}
    return xarray.Dataset(loaded, attrs=attributes).set_coords("node")


class StoredFrames:
    """An array that stays on disk. Index it as one of NumPy's to read a part."""

    def __init__(self, folder: Path, array: Any) -> None:
        self.attach(folder, array)

    def attach(self, folder: Path, array: Any) -> None:
        self.folder, self._array, self._stamp = folder, array, _stamp(folder)
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<array of shape {self.shape} in {self.folder}>"

    def __getitem__(self, key: Any) -> np.ndarray:
        # zarr would give zeros, or the frames of another run, without a word.
        if _stamp(self.folder) != self._stamp:
            raise FileNotFoundError(
                f"the recording at {self.folder} has been moved, deleted or overwritten since it "
                "was opened; open it again with Recording.open"
            )
        with reporting_damage(self.folder, ValueError, RuntimeError):
            return self._array[key]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        size = float(self.dtype.itemsize * math.prod(self.shape))
        checks.require_memory(f"an array of shape {self.shape}", size, "ask for less at once")
        return np.asarray(self[...], dtype)


def _stamp(folder: Path) -> tuple[int, int] | None:
    """Tells one recording from the next at the same path, by a file that is written only once."""
    file = folder / "cell" / ".zarray"
    return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None


@contextmanager
def reporting_damage(path: Path, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise ValueError(f"the recording at {path} is damaged: {error!r}") from error


def open_group(path: Path) -> Any:
    import zarr

    for name in ".zgroup", ".zattrs", ".zmetadata":
        if (path / "time").is_dir() and not (path / name).is_file():
            raise ValueError(
                f"the recording at {path} is damaged: it has no {name}. It was copied without its "
                "hidden files, or its run was killed before storing a frame"
            )
    if not (path / ".zmetadata").is_file():
        raise FileNotFoundError(f"there is no recording at {path}")
    with reporting_damage(path, *DAMAGE):
        group = zarr.open_consolidated(path, mode="r", zarr_format=2)
    if group.attrs.get("format") != FORMAT:
        raise ValueError(f"{path} is a zarr folder, but not a tissue recording")
    if group.attrs.get("format_version") != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {group.attrs.get('format_version')}, and this release "
            f"reads version {FORMAT_VERSION}; upgrade tissue-sim"
        )
    for name, array in group.arrays():
        require_chunks(path, name, array.shape, array.chunks)
    return group


def require_chunks(path: Path, name: str, shape: Sequence[int], chunks: Sequence[int]) -> None:
    """zarr reads a missing chunk as zeros, which would pass for results."""
    present = {file.name for file in (path / name).glob("*")}
    for place in product(*(range(-(-size // x)) for size, x in zip(shape, chunks, strict=True))):
        if (chunk := ".".join(map(str, place))) not in present:
            raise ValueError(f"the recording at {path} is damaged: {name}/{chunk} is missing")


def read(path: str | Path) -> dict[str, Any]:
    """The fields of the `Recording` stored at `path`. Its frames stay on disk."""
    folder = Path(path).expanduser().resolve()
    if (folder / "recording.zarr").is_dir():
        folder = (folder / "recording.zarr").resolve()
    group = open_group(folder)
    with reporting_damage(folder, *DAMAGE):
        return _fields(folder, group)


def _fields(folder: Path, group: Any) -> dict[str, Any]:
    stored = dict(group.arrays())
    metadata = _restore_arrays(dict(group.attrs), group)
    del metadata["format"]
    described, edit_times = metadata.pop("lattice"), metadata.pop("basis_edit_times")

    def load(name: str, *, optional: bool = False) -> Any:
        return None if optional and name not in stored else stored[name][:]

    lattice = Lattice(
        nodes=_decode_nodes(stored["node"], described["nodes"]),
        starts=np.concatenate([[0], np.cumsum(load("contact_count"))]).astype(np.int32),
        sources=load("contact_source"),
        weights=load("contact_weight", optional=True),
        positions=load("position", optional=True),
        outline=load("outline", optional=True),
        image=load("image", optional=True),
        pixel_size=load("pixel_size", optional=True),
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
    fields = {
        "times": load("time"),
        "variables": tuple(load("variable").tolist()),
        "fate_names": tuple(load("fate_name").tolist()),
        "transcriptomes": tuple(transcriptomes),
        "metadata": metadata,
    }
    if "count" in stored:
        rows = {x[len(ROW) :]: StoredFrames(folder, stored[x]) for x in stored if x.startswith(ROW)}
        lineage = {x.removeprefix(LINEAGE): load(x) for x in stored if x.startswith(LINEAGE)}
        return fields | Census(load("count"), rows, lineage, lattice).fields(fields["times"])
    values, fate_codes = (StoredFrames(folder, stored[name]) for name in ("levels", "fate"))
    return fields | {
        "values": values,
        "fate_codes": fate_codes,
        "lattice": lattice,
        "ids": load("cell"),
    }
