"""What happened in a run, and how to repeat it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks, pedigree, storage, writing
from tissue.census import ABSENT, ByNode, Census, single_frame
from tissue.lattice import Lattice
from tissue.transcriptome import Transcriptomes

if TYPE_CHECKING:
    import anndata
    import networkx as nx
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """The frames of a run, in memory or read from disk as they are needed.

    ``recording["delta"]`` is a table of time × node for a recorded variable, or for any gene
    that follows from the recorded ones.

    Attributes
    ----------
    times
        The time of each frame.
    variables, values
        Names, and time × cell × variable. NaN marks a variable that a cell's regulator lacks.
    fate_names, fate_codes
        Names, the first being ``"uncommitted"``, and time × cell places in that list.
    ids
        Each cell's id, in the order of the lattice's nodes.
    metadata
        The seed, step, method, regulators, parameters, signals and package versions.
    census
        If cells could come and go, their rows. A node without a cell then has NaN levels and the
        fate code -1, and `at` gives the cells of a frame with their ids and contacts.
    """

    times: np.ndarray
    variables: tuple[str, ...]
    values: Any
    fate_names: tuple[str, ...]
    fate_codes: Any
    lattice: Lattice
    ids: np.ndarray
    transcriptomes: tuple[Transcriptomes, ...]
    metadata: dict[str, Any]
    census: Census | None = None

    @classmethod
    def open(cls, path: str | Path) -> Recording:
        """Open a stored recording, or the one in a result folder."""
        return cls(**storage.read(path))

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Store the recording as a zarr folder, which ``xarray.open_zarr`` also opens."""
        return writing.write(self, path, overwrite)

    def __len__(self) -> int:
        return len(self.times)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __repr__(self) -> str:
        span = f" from t = {self.times[0]:g} to {self.times[-1]:g}" if len(self) else ""
        shown = ", ".join(self.variables[:12]) + (", …" if self.variables[12:] else "")
        return (
            f"<Recording: {len(self)} frames{span}, {len(self.lattice):,} cells, "
            f"variables: {shown or 'none'}>"
        )

    @property
    def path(self) -> Path | None:
        """The folder that the frames are read from, or None if they are in memory."""
        levels = self.census.rows["levels"] if self.census else self.values
        return levels.folder if isinstance(levels, storage.StoredFrames) else None

    @property
    def seed(self) -> int:
        return self.metadata["seed"]

    @cached_property
    def _readable(self) -> list[Transcriptomes]:
        recorded = set(self.variables)
        return [part for part in self.transcriptomes if recorded.issuperset(part.basis.types)]

    @cached_property
    def names(self) -> pd.Index:
        """Everything that `levels` can give: the variables, then genes that follow from them."""
        genes = [part.basis.genes for part in self._readable]
        return pd.Index(self.variables, dtype=object).append(genes).unique()

    def _of_regulators(self, kind: str) -> Counter[str]:
        """For each name, how many regulators have it as one of their variables, or genes."""
        regulators = self.metadata.get("regulators", [{"variables": self.variables}])
        return Counter(name for each in regulators for name in each.get(kind, each["variables"]))

    @cached_property
    def genes(self) -> pd.Index:
        """Those of `names` that are genes, and not fate coordinates, proteins or inputs."""
        bases = [part.basis for part in self.transcriptomes]
        coordinates = Counter(name for basis in bases for name in basis.types)
        known = set(self._of_regulators("genes") - coordinates).union(*(x.genes for x in bases))
        return self.names[self.names.isin(known)]

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """Those of `variables` that are inputs."""
        stepped = self._of_regulators("variables")
        return tuple(x for x in self.variables if x not in stepped and x not in self.genes)

    def frame_at(self, time: float | None = None) -> int:
        """The frame nearest to a time; by default the last."""
        if not len(self):
            raise ValueError("the recording has no frames: its run failed at the start")
        if time is None:
            return len(self) - 1
        first, last = self.times[0], self.times[-1]
        if not first - 1e-9 <= checks.number("time", time) <= last + 1e-9:
            raise ValueError(f"time {time:g} is outside the recording, {first:g} to {last:g}")
        return int(np.abs(self.times - time).argmin())

    def at(self, time: float | None = None) -> Recording:
        """The frame nearest to a time (by default the last) alone, with just its living cells."""
        frame = self.frame_at(time)
        if self.census:
            return single_frame(self, self.census, frame)
        one = slice(frame, frame + 1)
        return replace(
            self, times=self.times[one], values=self.values[one], fate_codes=self.fate_codes[one]
        )

    @property
    def n_cells(self) -> pd.Series:
        """The number of living cells at each time."""
        counts = self.census.counts if self.census else len(self.lattice)
        return pd.Series(counts, pd.Index(self.times, name="time"), name="cells")

    @property
    def lineage(self) -> nx.DiGraph:
        """As `Tissue.lineage` at the end of the run."""
        columns = self.census.lineage if self.census else pedigree.Pedigree(len(self.ids)).columns()
        return pedigree.as_graph(columns, self.times[-1])

    def levels(self, name: str, frames: int | slice = slice(None)) -> np.ndarray:
        """One variable or gene: time × cell, or one value per cell for a single frame."""
        return self._read([name], frames)[..., 0]

    def _read(self, names: Sequence[str], frames: int | slice) -> np.ndarray:
        places = {name: place for place, name in enumerate(self.variables)}
        for name in (x for x in names if x not in places and x not in self.names):
            raise KeyError(checks.unknown("recorded variable or gene", name, self.names))
        times = self.times[frames]
        shape = (*np.shape(times), len(self.lattice), len(names))
        checks.require_memory(
            f"a table of shape {shape}", 16.0 * np.prod(shape, dtype=float), "ask for less at once"
        )
        levels = np.full(shape, np.nan)
        for column, name in enumerate(names):
            if name in places:
                levels[..., column] = self.values[frames, :, places[name]]
        for part in self._readable:
            if not any(name in part.basis.genes for name in names):
                continue
            genes = part.basis.genes.get_indexer(pd.Index(names, dtype=object))
            columns = np.flatnonzero(genes >= 0)
            axes = [self.variables.index(name) for name in part.basis.types]
            cells = slice(None) if self.census else part.cells
            coordinates = np.stack([self.values[frames, :, x][..., cells] for x in axes], -1)
            expressed = part.express(coordinates, times, genes[columns])
            if self.census:
                known = levels[..., columns]
                own = self._regulators(frames) == self._owner(part)
                levels[..., columns] = np.where(own[..., None] & np.isnan(known), expressed, known)
            else:
                levels[..., part.cells[:, None], columns] = expressed
        return levels

    def _regulators(self, frames: int | slice) -> np.ndarray:
        assert self.census is not None
        return ByNode(self.census, "regulator", self.ids, ABSENT)[frames]

    def _owner(self, part: Transcriptomes) -> int:
        owners = [k for k, each in enumerate(self.metadata["regulators"]) if each["has_basis"]]
        return owners[self.transcriptomes.index(part)]

    def _table(self, values: np.ndarray) -> pd.DataFrame:
        index = pd.Index(self.times, name="time")
        return pd.DataFrame(values, index, self.lattice.labels, dtype=values.dtype, copy=False)

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self._table(self.levels(name))

    @property
    def fates(self) -> pd.DataFrame:
        """Time × node: each cell's fate, or None where there is no cell."""
        checks.require_memory(
            f"a table of {len(self):,} × {len(self.lattice):,} fates",
            18.0 * len(self) * len(self.lattice),
            "read single frames of fate_codes, which are places in fate_names",
        )
        return self._table(np.array([*self.fate_names, None])[self.fate_codes[:]])

    def expression(
        self, time: float | None = None, genes: str | Iterable[str] | None = None
    ) -> pd.DataFrame:
        """Node × gene at one time (by default the last), for all genes or for those named."""
        if self.census:
            return self.at(time).expression(genes=genes)
        names = checks.name_list(self.genes if genes is None else genes)
        values = self._read(names, self.frame_at(time))
        return pd.DataFrame(values, self.lattice.labels, pd.Index(names, name="gene"), copy=False)

    def counts(
        self, time: float | None = None, *, capture: float = 1.0, seed: int | None = None
    ) -> pd.DataFrame:
        """Bursting cells × genes at one time (by default the last); see `Tissue.counts`."""
        from tissue.bursting.counts import draw_counts

        frame = self.at(time)
        levels_of = partial(frame.expression, None)
        return draw_counts(frame.metadata, frame.times[0], frame, levels_of, capture, seed)

    def to_xarray(self) -> xarray.Dataset:
        """The same dataset that ``xarray.open_zarr`` gives for the stored recording."""
        return storage.dataset(self)

    def to_anndata(
        self, time: float | None = None, genes: str | Iterable[str] | None = None
    ) -> anndata.AnnData:
        """One frame (by default the last) as cells × genes, for scanpy and squidpy."""
        from tissue.export import to_anndata

        return to_anndata(self, time, genes)

    def movie(self, path: str | Path | None = None, **options: Any) -> Any:
        """Write an MP4 or GIF; see `tissue.render.movie`."""
        from tissue import render

        return render.movie(self, path, **options)

    def snapshot(self, path: str | Path | None = None, **options: Any) -> Any:
        """Draw the cells at one time or several; see `tissue.render.snapshot`."""
        from tissue import render

        return render.snapshot(self, path, **options)

    def kymograph(self, path: str | Path | None = None, **options: Any) -> Any:
        """Draw a row of cells against time; see `tissue.render.kymograph`."""
        from tissue import render

        return render.kymograph(self, path, **options)

    def traces(self, path: str | Path | None = None, **options: Any) -> Any:
        """Draw variables or genes against time; see `tissue.render.traces`."""
        from tissue import render

        return render.traces(self, path, **options)

    def page(self, path: str | Path, **options: Any) -> Path:
        """Write one HTML file in which to explore the run; see `tissue.render.web_page`."""
        from tissue import render

        return render.web_page(self, path, **options)

    def to_paraview(self, folder: str | Path, **options: Any) -> Path:
        """Write a time series for ParaView; see `tissue.render.to_paraview`."""
        from tissue import render

        return render.to_paraview(self, folder, **options)
