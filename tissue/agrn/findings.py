"""What the results of analyses share: a picture, drawn by `charts` once it is asked for."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure


class Finding:
    _chart: ClassVar[str]

    def plot(
        self,
        path: str | Path | None = None,
        *,
        figure: Figure | SubFigure | None = None,
        title: str | None = None,
        overwrite: bool = False,
    ) -> Figure:
        """Draw the result. The options are those of `tissue.render.snapshot`."""
        from tissue.render.page import Page

        page = Page(path, figure, title, overwrite)
        getattr(import_module("tissue.agrn.charts"), self._chart)(self, page)
        return page.finish()
