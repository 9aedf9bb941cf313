"""What the commands share: how they show mistakes, and how they take folders."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

FOLDER = click.Path(file_okay=False, path_type=Path)
_USERS_MISTAKES = (
    ValueError,
    TypeError,
    KeyError,
    OSError,
    MemoryError,
    FloatingPointError,
    ImportError,
)


@contextmanager
def reporting(script: str = "") -> Iterator[None]:
    """Show a mistake as a message, with the line of the user's script that led to it."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(
                f"Note: {message}", err=True
            )
            yield
    except _USERS_MISTAKES as error:
        message = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if Path(each.filename) == Path(script).resolve()]
        if own:
            place = f"{script}, line {own[-1].lineno}\n    {own[-1].line}"
            message = f"{type(error).__name__}: {message}\n  {place}"
        raise click.ClickException(message) from error
