"""Cells' positions and names, from an array or from a table as imaging programs write it."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks, tables

# Headings of x, y and z, as `_plain` spells them. The first set that a table has is used.
_PATTERNS = "{} {}centroid centroid{} center{} locationcenter{} areashapecenter{} position{} {}m"
COORDINATES = [
    *([pattern.format(axis) for axis in "xyz"] for pattern in _PATTERNS.split()),
    ["centroid2", "centroid1", "centroid0"],  # scikit-image counts planes, rows, columns
    ["centroid1", "centroid0"],
    ["pxlcolinfullres", "pxlrowinfullres"],
    ["imagecol", "imagerow"],
]
IDS = ("node", "id", "cellid", "barcode", "objectnumber", "objectid", "entityid")
# These often hold something else, such as a file's name, so they serve only if none repeats.
LIKELY_IDS = ("cell", "label", "", "unnamed0")
FARTHEST = 20_000  # in cell widths; much beyond that, rounding spoils a triangulation
_UNIT = re.compile(r"[(\[].*|[ _](?:[µμunm]m|px|pixels?|microns?)$")


def read(given: Any) -> tuple[np.ndarray, Sequence[Hashable]]:
    """Cells × 2 or 3 positions that span a plane or a space, and the cells' nodes."""
    if isinstance(given, str | Path):
        what = str(given)
        given = tables.read_columns(given, _coordinates, _no_coordinates)
    else:
        what = "the table" if isinstance(given, pd.DataFrame) else "points"
    if isinstance(given, pd.DataFrame):
        positions, nodes = _from_table(what, given)
    else:
        positions = checks.numbers(what, given)
        if positions.ndim != 2 or positions.shape[1] not in (2, 3):
            raise ValueError(f"points has shape {positions.shape}, but needs cells × 2 or 3")
        nodes = range(len(positions))
    _require_spread(what, positions, nodes)
    # Programs write a z for flat images too.
    return positions if np.ptp(positions[:, -1]) else positions[:, :2], nodes


def _plain(heading: object) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", str(heading).strip().casefold()))


def _coordinates(headings: Sequence[object]) -> list[int]:
    """Which columns hold x, y and perhaps z, or none."""
    names = [_plain(each) for each in headings]
    for axes in COORDINATES:
        if set(axes[:2]) <= set(names):
            for axis in (each for each in axes if names.count(each) > 1):
                raise ValueError(f"the table has {names.count(axis)} columns for {axis}; keep one")
            return [names.index(axis) for axis in axes if axis in names]
    return []


def _no_coordinates(what: str, headings: Sequence[object]) -> str:
    found = ", ".join(repr(str(each)[:30]) for each in headings[:12])
    return f"{what} has no coordinates: it needs columns called x and y, and has {found or 'none'}"


def _from_table(what: str, table: pd.DataFrame) -> tuple[np.ndarray, Sequence[Hashable]]:
    columns = _coordinates(table.columns)
    if not columns:
        raise ValueError(_no_coordinates(what, table.columns))
    named = {_plain(heading): place for place, heading in enumerate(table.columns)}
    if "intissue" in named:  # Visium lists the spots of the bare slide too
        flags = table.iloc[:, named["intissue"]].astype(str).str.casefold()
        table = table[~flags.isin(["0", "0.0", "false", "falsch"])]
    positions = checks.numbers(f"the coordinates in {what}", table.iloc[:, columns])
    likely = (x for x in LIKELY_IDS if x in named and table.iloc[:, named[x]].is_unique)
    heading = next((x for x in IDS if x in named), next(likely, None))
    ids = table.index if heading is None else pd.Index(table.iloc[:, named[heading]])
    if ids.has_duplicates:
        raise ValueError(
            f"{what} has the {ids.name or 'index'} {ids[ids.duplicated()].tolist()[0]!r} more than "
            "once; give the cells of one image, each with an id of its own"
        )
    if ids.to_flat_index().hasnans:
        raise ValueError(f"{what} has a cell with no {ids.name or 'index'}")
    return positions, range(len(ids)) if ids.equals(pd.RangeIndex(len(ids))) else tuple(ids)


def _require_spread(what: str, positions: np.ndarray, nodes: Sequence[Hashable]) -> None:
    from scipy.spatial import KDTree

    if len(positions) < 3:
        raise ValueError(f"{what} has {len(positions)} point(s), and a triangulation needs 3")
    if np.abs(positions).max() > 1e100:  # squared distances would overflow
        raise ValueError(f"{what} has a coordinate of {np.abs(positions).max():g}; check its unit")
    distances, nearest = KDTree(positions).query(positions, k=2)
    doubled = np.flatnonzero(distances[:, 1] <= 1e-4 * np.median(distances[:, 1]))
    if len(doubled):
        first, second = sorted(nearest[doubled[0]])
        raise ValueError(
            f"{what} has duplicate points: cells {nodes[first]!r} and {nodes[second]!r} are both "
            f"at {tuple(positions[first].tolist())}, and {len(doubled)} share a place in all; "
            "keep one cell of each place"
        )
    offsets = np.abs(positions - np.median(positions, axis=0)).max(axis=1)
    if offsets.max() > FARTHEST * np.median(distances[:, 1]):
        cell = int(offsets.argmax())
        raise ValueError(
            f"{what} has cell {nodes[cell]!r} at {tuple(positions[cell].tolist())}, over "
            f"{FARTHEST:,} cell widths from the middle; leave it out, or move distant parts nearer"
        )
    spread = np.linalg.svd(positions - positions.mean(axis=0), compute_uv=False)
    if spread[1] <= 1e-6 * spread[0]:
        raise ValueError(
            f"{what} has collinear points: all lie on one line, so there is no triangulation; "
            "check the coordinates, or use lattice.chain for a row of cells"
        )
