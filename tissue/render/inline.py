"""Showing results in notebooks."""

import base64
import html
import io
import os
import shutil
import tempfile
import weakref
from functools import partial
from pathlib import Path
from urllib.parse import quote

from matplotlib.figure import Figure

MAX_EMBEDDED_BYTES = 25_000_000


class Movie(os.PathLike[str]):
    """A movie file. It serves wherever a path does, and plays in a notebook.

    Attributes
    ----------
    path
        The file. If none was named, it is a temporary one that lasts as long as this object.
    """

    def __init__(self, path: Path | None) -> None:
        self._temporary = path is None
        if path is None:
            path = Path(tempfile.mkdtemp(prefix="tissue-")) / "movie.mp4"
            weakref.finalize(self, shutil.rmtree, path.parent, ignore_errors=True)
        self.path = path.absolute()

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def __repr__(self) -> str:
        return f"<Movie: {'not saved' if self._temporary else self.path}>"

    def _repr_html_(self) -> str:
        size = self.path.stat().st_size
        is_gif = self.path.suffix.lower() == ".gif"
        note = ""
        if size <= MAX_EMBEDDED_BYTES:
            data = base64.b64encode(self.path.read_bytes()).decode()
            source = f"data:{'image/gif' if is_gif else 'video/mp4'};base64,{data}"
        else:
            note = f"At {size / 1e6:.0f} MB, this movie is too large to keep in the notebook"
            if self._temporary:
                return f"<p>{note}; give it a path.</p>"
            note = f"<p>{note}. It is in <code>{html.escape(str(self.path))}</code>.</p>"
            # A notebook's server offers only the files near the notebook.
            if not self.path.is_relative_to(Path.cwd()):
                return note
            source = quote(self.path.relative_to(Path.cwd()).as_posix())
        shared = f'src="{source}" style="max-width: 100%; max-height: 36em"'
        if is_gif:
            return f'<img {shared} alt="{html.escape(self.path.name)}">{note}'
        return f"<video {shared} controls autoplay loop muted playsinline></video>{note}"


def show_in_notebooks(figure: Figure) -> None:
    """Without this, a figure shows only once pyplot has set up the notebook's backend."""
    figure._repr_png_ = partial(_png, figure)  # type: ignore[attr-defined]


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, bbox_inches="tight")
    return buffer.getvalue()
