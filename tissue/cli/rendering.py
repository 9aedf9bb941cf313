"""``tissue render``."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from tissue.cli.reporting import FOLDER, reporting

if TYPE_CHECKING:
    from tissue.recording import Recording

PAGE, PARAVIEW = "page.html", "paraview"


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--color", multiple=True, help="fate, a variable or a gene; repeat for more panels.")
@click.option("--title", help="Shown above the pictures.")
@click.option(
    "--view", type=click.Choice(["tube", "cut"]), help="Rolled up, or a 3D tissue opened."
)
@click.option("--gif", is_flag=True, help="Write a GIF in place of an MP4.")
@click.option("--html", is_flag=True, help="Write a web page in place of the pictures.")
@click.option("--paraview", is_flag=True, help="Write files for ParaView in place of the pictures.")
@click.option("--fps", type=float, default=20, show_default=True, help="Frames per second.")
@click.option("--size", type=int, help="Pixels along the movie's longer side.")
@click.option("--out", type=FOLDER, help="Where to write; by default beside the recording.")
@click.option(
    "--overwrite", is_flag=True, help="Replace earlier pictures; else new ones get a number."
)
def render(
    folder: Path,
    color: tuple[str, ...],
    title: str | None,
    gif: bool,
    html: bool,
    paraview: bool,
    out: Path | None,
    **more: Any,
) -> None:
    """Draw the movie and figures again, or a web page, from a result folder or a recording."""
    from tissue import results
    from tissue.recording import Recording

    context = click.get_current_context()
    for name in ("gif", "fps", "size") if html or paraview else ():
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} is for movies; leave out --html and --paraview")
    if paraview and not html and (more["view"] or title is not None):
        raise click.UsageError("--paraview takes no --view or --title; set them in ParaView")
    with reporting():
        recording = Recording.open(folder)
        home = folder if (folder / results.RECORDING).is_dir() else folder.resolve().parent
        options = results.picture_settings(folder) | more
        options |= {"movie": "movie.gif"} if gif else {}
        options |= {"color": color} if color else {}
        options |= {} if title is None else {"title": title}
        if html or paraview:
            paths = _shared(recording, out or home, html, paraview, options)
        else:
            paths = results.draw(recording, out or home, **options)
        for path in paths:
            click.echo(f"Wrote {path}")


def _shared(
    recording: Recording, folder: Path, html: bool, paraview: bool, options: dict[str, Any]
) -> Iterator[Path]:
    from tissue import checks, results

    overwrite = options["overwrite"]

    def free(name: str) -> Path:
        return folder / name if overwrite else results.unused(folder / name)

    if html:
        looks = {name: options.get(name) for name in ("color", "title", "view")}
        yield recording.page(free(PAGE), overwrite=overwrite, **looks)
    if paraview:
        colored = [x for x in checks.name_list(options.get("color") or ()) if x != "fate"]
        names = list(dict.fromkeys([*recording.variables, *colored])) or None
        yield recording.to_paraview(free(PARAVIEW), names=names, overwrite=overwrite)
