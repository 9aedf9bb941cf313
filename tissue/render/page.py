"""What all still figures share: a figure to draw in, a title and a file."""

from pathlib import Path

from matplotlib.figure import Figure, SubFigure

from tissue.render import files, inline, text

SUFFIXES = (".png", ".pdf", ".svg")
DPI = 200
KEY_INCHES = 0.13


class Page:
    """Checks where a figure will go when it is made, and puts it there on `finish`."""

    def __init__(
        self,
        path: str | Path | None,
        figure: Figure | SubFigure | None,
        title: str | None,
        overwrite: bool,
    ) -> None:
        if figure is not None and not isinstance(figure, Figure | SubFigure):
            raise TypeError(f"figure must be a matplotlib Figure or SubFigure, not {figure!r}")
        if figure is not None and figure.axes:
            raise ValueError("figure already has axes; pass an empty one, or one of its subfigures")
        self._path = None if path is None else files.destination(path, SUFFIXES, overwrite)
        self._given = figure is not None
        self._title = title
        self._overwrite = overwrite
        self._figure = Figure() if figure is None else figure
        root = self._figure
        while isinstance(root, SubFigure):
            root = root.figure
        self._root = root

    def start(self, width: float, height: float) -> Figure | SubFigure:
        """The figure to draw in. It gets this size in inches, unless it is the user's."""
        if not self._given:
            self._root.set_size_inches(width, height + (0.35 if self._title else 0))
        # Keys rely on a layout engine to make room for them.
        if self._root.get_layout_engine() is None and not self._root.axes:
            self._root.set_layout_engine("constrained")
        if self._title:
            self._figure.suptitle(str(self._title), weight="bold", **text.PLAIN)
        return self._figure

    def finish(self) -> Figure:
        inline.show_in_notebooks(self._root)
        if self._path is not None:
            with files.draft(self._path, self._overwrite) as draft:
                self._root.savefig(draft, dpi=DPI, bbox_inches=None if self._given else "tight")
        return self._root
