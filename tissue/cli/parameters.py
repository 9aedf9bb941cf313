"""The values that ``--set`` gives to a scenario's parameters."""

from __future__ import annotations

import ast
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

if TYPE_CHECKING:
    from tissue.scenario import Scenario


def parse(
    scenario: Scenario,
    settings: tuple[str, ...],
    read: Callable[[Scenario, str, str], Any] | None = None,
) -> dict[str, Any]:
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
            parameters[name] = (read or convert)(scenario, name, text)
        except click.BadParameter as error:
            raise ValueError(f"--set {name}: {error.message}") from None
    return parameters


def convert(scenario: Scenario, name: str, text: str) -> Any:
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
