"""One HTML file in which to explore a recording. The page's own code is in `web/`."""

from __future__ import annotations

import base64
import hashlib
import html
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

import matplotlib

from tissue import checks
from tissue.render import files, palettes, text, thinning
from tissue.render.coloring import ByLevel, Limits, colorings, known_names

if TYPE_CHECKING:
    from matplotlib.colors import Colormap

    from tissue.recording import Recording
    from tissue.render.solids import View

SCRIPTS = "unpack", "run", "words", "raster", "picture", "key", "inspector", "main"


def web_page(
    recording: Recording,
    path: str | Path,
    *,
    color: str | Iterable[str] | None = None,
    names: str | Iterable[str] | None = None,
    megabytes: float = 15,
    view: View = None,
    title: str | None = None,
    palette: palettes.Palette | None = None,
    limits: Limits | None = None,
    colormap: str | Colormap = "viridis",
    overwrite: bool = False,
) -> Path:
    """Write a web page that plays the recording, and needs no other file and no network.

    Parameters
    ----------
    path
        A name ending in ``.html``.
    color
        What the cells are coloured by at first: by default their fates, or else the first
        variable. Of a list, the others come first in the menu and among a cell's traces.
    names
        The variables and genes to put in, beside those in `color`. By default, all.
    megabytes
        The largest size of the file. A recording that needs more is thinned, and the page says so.
    view, title, palette, limits, colormap, overwrite
        As for `movie`.
    """
    recording.frame_at()  # refuses a recording without frames
    if color is None:
        fated = len(recording.fate_names) > 1 or not recording.variables
        color = "fate" if fated else recording.variables[0]
    chosen = known_names(recording, "color", color, also=["fate"])
    limited = [x for x in limits if x in recording] if isinstance(limits, Mapping) else []
    scales = colorings(recording, [*chosen, *limited], palette, limits, colormap)
    others = recording.variables if names is None else known_names(recording, "names", names)
    wanted = [name for name in dict.fromkeys([*chosen, *others]) if name in recording]
    room = 1e6 * checks.number("megabytes", megabytes, above=0)
    path = files.destination(path, [".html"], overwrite)

    ramp = ByLevel(recording, "", matplotlib.colormaps.get_cmap(colormap), None).colors
    looks = {
        "color": None if chosen[0] == "fate" else chosen[0],
        "menu": wanted,
        "fates": recording.fate_names,
        "fateColors": palettes.fate_colors(recording.fate_names, palette).tolist(),
        "ramp": ramp[:-1].tolist(),
        "missing": ramp[-1].tolist(),
        "limits": [(x.name, x.given) for x in scales if isinstance(x, ByLevel) and x.given],
        "decimals": len(text.clock(recording.times)[0].partition(".")[2]),
    }
    title = "Tissue" if title is None else str(title)
    room -= len(_document(title, looks, None))
    content = thinning.fitted(recording, wanted, view, max(room, 1))
    with files.draft(path, overwrite) as draft:
        draft.write_bytes(_document(title, looks, content))
    return path


def _document(title: str, looks: dict[str, Any], content: dict[str, Any] | None) -> bytes:
    script = "\n".join(_source(f"{name}.js") for name in SCRIPTS)
    style = _source("page.css")
    page = Template(_source("page.html")).substitute(
        title=html.escape(title),
        script=script,
        script_hash=_hash(script),
        style=style,
        style_hash=_hash(style),
        looks=thinning.as_json(looks),
        content=thinning.as_json(content),
    )
    return page.encode(errors="replace")


def _source(name: str) -> str:
    return (resources.files("tissue.render") / "web" / name).read_text("utf-8")


def _hash(source: str) -> str:
    """By which the content security policy allows this code, and no other."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
