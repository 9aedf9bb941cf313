"""A recording as a time series that ParaView opens: a VTU file for each frame."""

from __future__ import annotations

import json
import os
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
from matplotlib.path import Path as Outline

from tissue import checks
from tissue.render import palettes, solids, tracing
from tissue.render.coloring import known_names
from tissue.render.excerpt import kept_frames
from tissue.render.geometry import Shapes
from tissue.render.scene import Scene

if TYPE_CHECKING:
    from tissue.recording import Recording

SERIES, PRESET = "tissue.pvd", "fates.json"
OWN_ARRAYS = "id", "fate", "fate_color"

# The points, and for each number of corners: the cells, and cells × corners as places in points.
Mesh = tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]


def to_paraview(
    recording: Recording,
    folder: str | Path,
    *,
    names: str | Iterable[str] | None = None,
    stride: int = 1,
    palette: palettes.Palette | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the cells of each frame into a folder, and return the file there for ParaView to open.

    Parameters
    ----------
    names
        The variables and genes to write. By default, the recorded variables.
    stride
        Write only every so many frames, and the last.
    palette
        Colours by fate name, as for `movie`.
    overwrite
        Whether an earlier export in the folder may be replaced. Other files there are kept.
    """
    meshio = checks.extra("meshio", "paraview")
    recording.frame_at()  # refuses a recording without frames
    names = recording.variables if names is None else known_names(recording, "names", names)
    frames = kept_frames(len(recording), checks.whole_number("stride", stride, least=1))
    colors = palettes.fate_colors(recording.fate_names, palette)
    folder = checks.new_path(folder, overwrite)
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file, but the export needs a folder")

    series = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(series, "Collection")
    n_threads, writing = os.cpu_count() or 1, deque[Future]()
    with (
        tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch,
        ThreadPoolExecutor(n_threads) as pool,  # nearly all of the time goes to compressing
    ):
        draft = Path(scratch)
        for frame, (points, blocks), places in _meshes(recording, frames):
            fates = recording.fate_codes[frame][places]
            arrays = dict(
                zip(OWN_ARRAYS, [_ids(recording, frame, places), fates, colors[fates]], strict=True)
            )
            levels = recording._read(names, frame)[places]
            arrays |= dict(zip(map(_array_name, names), levels.T, strict=True))
            file = f"frame-{frame:06}.vtu"
            mesh = _mesh(meshio, points, blocks, arrays, fates >= 0)
            writing.append(pool.submit(mesh.write, draft / file))
            while len(writing) > (0 if frame == frames[-1] else n_threads):
                writing.popleft().result()
            time = repr(float(recording.times[frame]))
            ElementTree.SubElement(collection, "DataSet", timestep=time, file=file)
        ElementTree.indent(series)
        ElementTree.ElementTree(series).write(draft / SERIES, "utf-8", xml_declaration=True)
        (draft / PRESET).write_text(_preset(recording, colors))

        checks.new_path(folder, overwrite).mkdir(exist_ok=True)
        for earlier in folder.glob("frame-" + "[0-9]" * 6 + ".vtu"):
            earlier.unlink()
        for written in sorted(draft.iterdir()):
            written.replace(folder / written.name)
    return folder / SERIES


def _meshes(recording: Recording, frames: np.ndarray) -> Iterator[tuple[int, Mesh, np.ndarray]]:
    """Each frame, its shapes, and their places in the recording's lattice."""
    lattice, census = recording.lattice, recording.census
    places = np.arange(len(lattice))
    if lattice.positions is not None and solids.is_solid(lattice):
        mesh = lattice.positions[:, :3], [(places, places[:, None])]
        yield from ((frame, mesh, places) for frame in frames.tolist())
        return
    scene, mesh_of = Scene(recording, None, frames), lru_cache(1)(_polygons)
    for frame in frames.tolist():
        if census and census.sites.is_free:
            places = np.searchsorted(recording.ids, census.of_frame("id", frame))
        mesh = mesh_of(scene.shapes_at(frame)) if len(places) else (np.zeros((0, 3)), [])
        yield frame, mesh, places


def _ids(recording: Recording, frame: int, places: np.ndarray) -> np.ndarray:
    ids, census = recording.ids.astype(np.int64), recording.census
    if census and not census.sites.is_free:
        ids[census.of_frame("site", frame)] = census.of_frame("id", frame)
    return ids[places]


def _polygons(shapes: Shapes) -> Mesh:
    polygons = shapes.polygons
    if isinstance(polygons, np.ndarray):
        owners, sizes = np.arange(len(polygons)), np.full(len(polygons), polygons.shape[1])
        corners = polygons.reshape(-1, 2)
    else:
        pieces = [_pieces(tracing.rings(polygon)) for polygon in polygons]
        owners = np.repeat(np.arange(len(pieces)), [len(each) for each in pieces])
        sizes = np.array([len(piece) for each in pieces for piece in each])
        corners = np.concatenate([piece for each in pieces for piece in each])
    firsts = np.cumsum(sizes) - sizes
    # Neighbours share their corners, which leaves a third as many to write.
    grain = 1e-9 * (np.abs(corners).max() or 1)
    numbers, _ = pd.factorize(np.rint(corners / grain) @ [1, 1j])
    corners = corners[np.unique(numbers, return_index=True)[1]]
    blocks = [
        (owners[sizes == size], numbers[firsts[sizes == size, None] + np.arange(size)])
        for size in np.unique(sizes)
    ]
    return np.pad(corners, ((0, 0), (0, 1))), blocks


def _pieces(rings: list[np.ndarray]) -> list[np.ndarray]:
    """A polygon for each piece of a cell. VTK's cannot have holes, so such a cell is triangles."""
    from scipy.spatial import Delaunay

    rings = [ring[:-1] if (ring[0] == ring[-1]).all() else ring for ring in rings]
    if len(rings) == 1:
        return rings

    # Corners are about a pixel apart, which is so close that no triangle crosses a ring.
    corners = np.concatenate(rings)
    triangles = corners[Delaunay(corners).simplices]
    depths = np.sum([Outline(x).contains_points(triangles.mean(axis=1)) for x in rings], axis=0)
    return list(triangles[depths % 2 == 1]) if depths.max() > 1 else rings


def _mesh(
    meshio: Any,
    points: np.ndarray,
    blocks: list[tuple[np.ndarray, np.ndarray]],
    arrays: dict[str, np.ndarray],
    living: np.ndarray,
) -> Any:
    """The living cells alone."""
    blocks = [(cells[living[cells]], corners[living[cells]]) for cells, corners in blocks]
    blocks = [block for block in blocks if len(block[0])] or [(np.arange(0), np.zeros((0, 1), int))]
    used = pd.unique(np.concatenate([corners.ravel() for _, corners in blocks]))
    numbers = np.zeros(len(points), dtype=np.int32)
    numbers[used] = np.arange(len(used))
    kind = "vertex" if blocks[0][1].shape[1] == 1 else "polygon"
    return meshio.Mesh(
        points[used],
        [(kind, numbers[corners]) for _, corners in blocks],
        cell_data={name: [x[cells] for cells, _ in blocks] for name, x in arrays.items()},
        # Glyphs, which make balls of points, take their colours from point data.
        point_data={name: x[used] for name, x in arrays.items()} if kind == "vertex" else {},
    )


def _array_name(name: str) -> str:
    """meshio writes a name into its XML as it is, and in the locale's encoding."""
    name = f"{name} (level)" if name in OWN_ARRAYS else name
    return escape(name, {'"': "&quot;"}).encode("ascii", "xmlcharrefreplace").decode()


def _preset(recording: Recording, colors: np.ndarray) -> str:
    """A ParaView colour preset that gives each fate's code its name and colour."""
    labels = [x for code, name in enumerate(recording.fate_names) for x in (str(code), name)]
    shares = (colors / 255).ravel().tolist()
    return json.dumps([{"Name": "fates", "Annotations": labels, "IndexedColors": shares}])
