"""``tissue render``."""

from pathlib import Path
from typing import Any

import click

from tissue.cli.reporting import FOLDER, reporting


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--color", multiple=True, help="fate, a variable or a gene; repeat for more panels.")
@click.option("--title", help="Shown above the pictures.")
@click.option(
    "--view", type=click.Choice(["tube", "cut"]), help="Rolled up, or a 3D tissue opened."
)
@click.option("--gif", is_flag=True, help="Write a GIF in place of an MP4.")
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
    out: Path | None,
    **more: Any,
) -> None:
    """Draw the movie and figures again, from a result folder or a recording."""
    from tissue import results
    from tissue.recording import Recording

    with reporting():
        recording = Recording.open(folder)
        home = folder if (folder / results.RECORDING).is_dir() else folder.resolve().parent
        options = results.picture_settings(folder) | more
        options |= {"movie": "movie.gif"} if gif else {}
        options |= {"color": color} if color else {}
        options |= {} if title is None else {"title": title}
        for path in results.draw(recording, out or home, **options):
            click.echo(f"Wrote {path}")
