"""The ``tissue`` command. It imports the rest only when needed, so that help comes at once."""

from __future__ import annotations

import ast
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from tissue.version import __version__

if TYPE_CHECKING:
    from tissue.scenario import Scenario

_FOLDER = click.Path(file_okay=False, path_type=Path)
_USERS_MISTAKES = ValueError, TypeError, KeyError, OSError, MemoryError, FloatingPointError


@contextmanager
def _reporting(script: str = "") -> Iterator[None]:
    """Show a mistake as a message, with the line of the user's script that led to it."""
    try:
        yield
    except _USERS_MISTAKES as error:
        message = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if Path(each.filename) == Path(script).resolve()]
        if own:
            place = f"{script}, line {own[-1].lineno}\n    {own[-1].line}"
            message = f"{type(error).__name__}: {message}\n  {place}"
        raise click.ClickException(message) from error


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Simulate tissues of signalling cells. Try: tissue run airway"""


@main.command("list")
def list_scenarios() -> None:
    """Show the shipped scenarios and their parameters."""
    from tissue.scenario import load, shipped

    for scenario in map(load, shipped()):
        headline = scenario.description.partition("\n")[0]
        click.echo(f"{click.style(scenario.name, bold=True)}: {headline}")
        for name, parameter in scenario.parameters.items():
            others = ", ".join(str(x) for x in scenario.choices(name) if x != parameter.default)
            click.echo(f"    {name}={parameter.default}" + (others and f"  (or {others})"))


@main.command()
@click.argument("name", metavar="NAME|SCRIPT.py|MODEL.txt")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Set a parameter.")
@click.option("--seed", type=click.IntRange(min=0), help="The same as --set seed=N.")
@click.option("--out", type=_FOLDER, help="The result folder; by default a new one in results/.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier result in that folder.")
def run(
    name: str, settings: tuple[str, ...], seed: int | None, out: Path | None, overwrite: bool
) -> None:
    """Run a scenario, and write its recording, summary, figures and movie."""
    from tissue import results
    from tissue.scenario import load

    with _reporting(name):
        scenario = load(name)
        parameters = _parse(scenario, settings if seed is None else (*settings, f"seed={seed}"))
        usual = Path("results", scenario.name)
        folder = out.expanduser() if out else usual if overwrite else results.unused(usual)
        earlier = (folder / results.RECORDING).exists()
        try:
            summary = results.produce(scenario, parameters, folder, overwrite=overwrite)
        except KeyboardInterrupt:
            kept = f" The frames so far are kept; draw them with: tissue render {folder}"
            new = not earlier and (folder / results.RECORDING).exists()
            click.echo("\nStopped." + kept * new, err=True)
            raise click.exceptions.Exit(130) from None
    shares = [f"{x:.0%} {fate}" for fate, x in summary.get("fate_shares", {}).items() if x]
    cells = f"{summary['n_cells']:,} cell{'s' * (summary['n_cells'] != 1)}"
    click.echo(", ".join([f"{cells} at t = {summary['end_time']:g}", *shares[:8]]))
    if "note" in summary:
        click.echo(summary["note"])
    click.echo(f"Wrote {folder / results.MOVIE}, with figures, a summary and the recording.")


def _parse(scenario: Scenario, settings: tuple[str, ...]) -> dict[str, Any]:
    from tissue import checks

    parameters = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise ValueError(f"--set needs KEY=VALUE, not {setting!r}")
        checks.require_known("parameter", [name], scenario.parameters)
        if name in parameters:
            raise ValueError(f"{name} is set twice")
        try:
            parameters[name] = _convert(scenario, name, text)
        except click.BadParameter as error:
            raise ValueError(f"--set {name}: {error.message}") from None
    return parameters


def _convert(scenario: Scenario, name: str, text: str) -> Any:
    """Text as the type that a parameter's annotation, or else its default, suggests."""
    if choices := scenario.choices(name):
        return {str(each).casefold(): each for each in choices}.get(text.casefold(), text)
    parameter = scenario.parameters[name]
    if parameter.annotation is not parameter.empty:
        kinds = get_args(parameter.annotation) or (parameter.annotation,)
    else:  # a default of 1 does not say that 1.5 is wrong
        kinds = (object if type(parameter.default) is int else type(parameter.default),)
    if type(None) in kinds and text.casefold() == "none":
        return None
    if kinds[0] is Path:
        return Path(text).expanduser()
    if kinds[0] in (bool, int, float, str) and set(kinds[1:]) <= {type(None)}:
        return click.types.convert_type(kinds[0]).convert(text, None, None)
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--color", multiple=True, help="fate, a variable or a gene; repeat for more panels.")
@click.option("--title", help="Shown above the pictures.")
@click.option(
    "--view", type=click.Choice(["tube", "cut"]), help="Rolled up, or a 3D tissue opened."
)
@click.option("--gif", is_flag=True, help="Write a GIF in place of an MP4.")
@click.option("--fps", type=float, default=20, show_default=True, help="Frames per second.")
@click.option("--size", type=int, help="Pixels along the movie's longer side.")
@click.option("--out", type=_FOLDER, help="Where to write; by default beside the recording.")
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

    with _reporting():
        recording = Recording.open(folder)
        home = folder if (folder / results.RECORDING).is_dir() else folder.resolve().parent
        options = results.picture_settings(folder) | more
        options |= {"movie": "movie.gif"} if gif else {}
        options |= {"color": color} if color else {}
        options |= {} if title is None else {"title": title}
        for path in results.draw(recording, out or home, **options):
            click.echo(f"Wrote {path}")
