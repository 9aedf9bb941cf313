"""A sweep's outcome, read from its folder."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tissue import checks
from tissue.studies import folder as folders
from tissue.studies.averages import by_point
from tissue.studies.table import ERROR, Table, parameter_column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_DIAGRAMS = 6
_SETTINGS = "dt", "method", "end_time", "note"  # in the summary, but seldom what a study is about


class Sweep:
    """The runs in a sweep's folder, which need not be finished. Opening it runs no code.

    Attributes
    ----------
    plan
        What ``sweep.json`` holds.
    """

    def __init__(self, folder: str | Path, _scratch: Any = None) -> None:
        self.folder, self._scratch = Path(folder).expanduser().absolute(), _scratch
        plan = folders.read_plan(self.folder)
        if plan is None:
            raise FileNotFoundError(f"{folder} holds no sweep, since it has no {folders.PLAN}")
        self.plan = plan
        self._axes = {
            parameter_column(each["name"]): each
            for each in plan["parameters"]
            if "values" not in each or len(each["values"]) > 1
        }

    def __repr__(self) -> str:
        rows = self._rows()
        runs = f"{rows.done.sum():,} of {self.plan['n_runs']:,} runs, {rows.failed.sum():,} failed"
        return f"<Sweep of {self.plan['scenario']} over {', '.join(self._axes) or 'seeds'}: {runs}>"

    def _rows(self) -> Table:
        return folders.table_of(self.folder, self.plan)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each run: parameters, ``replicate``, ``seed``, statistics and ``error``."""
        return self._rows().read()

    @property
    def n_failed(self) -> int:
        return int(self._rows().failed.sum())

    @property
    def failures(self) -> pd.DataFrame:
        """The parameters, seeds and errors of the runs that failed."""
        rows = self._rows()
        table = rows.read({*rows.columns} - {*rows.statistics})
        return table[table[ERROR].notna()]

    @property
    def statistics(self) -> list[str]:
        """The names of the columns that come from the runs' summaries."""
        return self._rows().statistics

    def _of(self, statistic: str) -> pd.DataFrame:
        rows = self._rows()
        checks.require_known("statistic", [statistic], rows.statistics)
        return rows.read([*self._axes, statistic, ERROR])

    def means(self, statistic: str) -> pd.DataFrame:
        """For each point: the ``mean`` over replicates, its standard error ``sem``, and ``n``."""
        return by_point(self._of(statistic), list(self._axes), statistic, self.plan["replicates"])

    def diagram(
        self,
        statistic: str,
        path: str | Path | None = None,
        *,
        x: str | None = None,
        y: str | None = None,
        title: str | None = None,
        overwrite: bool = False,
        figure: Any = None,
    ) -> Figure:
        """Draw a statistic over the swept parameters, with its uncertainty.

        `x` and `y` choose the parameters on the axes. Others get panels of their own.
        """
        from tissue.render.page import Page
        from tissue.studies.diagrams import Diagram

        usual = f"{self.plan['scenario']}: {statistic}".removeprefix("build: ")
        page = Page(path, figure, usual if title is None else title, overwrite)
        return Diagram(self._of(statistic), statistic, self._axes, self.plan).draw(page, x, y)

    def draw(self, statistics: str | Iterable[str] | None = None) -> list[Path]:
        """Write diagrams into the folder: by default of the first six statistics that vary."""
        if statistics is None:
            varying = [
                x for x in self._rows().varying() if x.removeprefix("summary.") not in _SETTINGS
            ]
            statistics = varying[:_MAX_DIAGRAMS]
        paths: list[Path] = []
        for name in checks.name_list(statistics):
            stem = re.sub(r"[^\w.-]", "_", name).lstrip(".")[:100] or "_"
            while any(path.stem.casefold() == stem.casefold() for path in paths):
                stem += "_"
            paths.append(self.folder / folders.DIAGRAMS / f"{stem}.png")
            self.diagram(name, paths[-1], overwrite=True)
        return paths
