"""``tissue sweep``."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tissue.cli.parameters import convert, parse
from tissue.cli.reporting import FOLDER, reporting

if TYPE_CHECKING:
    from tissue.scenario import Scenario

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\.\.({_NUMBER})(?::(\d+))?(:log)?")


def values(scenario: Scenario, name: str, text: str) -> Any:
    """A range, or the values between commas. A comma in brackets or after a backslash stays."""
    from tissue.studies import Between

    if span := _RANGE.fullmatch(text):
        low, high, steps, log = span.groups()
        return Between(float(low), float(high), steps=int(steps) if steps else None, log=bool(log))
    parts, depth = [""], 0
    for token in re.findall(r"\\,|.", text, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token[-1]
    if not all(map(str.strip, parts)):
        raise click.BadParameter(f"{text!r} has an empty value; write them as a,b,c")
    return [convert(scenario, name, part.strip()) for part in parts]


@click.command()
@click.argument("name", metavar="NAME|SCRIPT.py|MODEL.txt")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUES",
    help="One value; a list a,b,c; N even steps LOW..HIGH:N; or a range LOW..HIGH to sample. "
    "Add :log to the last two for even ratios.",
)
@click.option("--replicates", type=click.IntRange(min=1), default=1, help="Runs at each point.")
@click.option("--samples", type=click.IntRange(min=1), help="Quasi-random points in the ranges.")
@click.option(
    "--seed", type=click.IntRange(min=0), help="Fixes every run's seed; by default drawn."
)
@click.option("--out", type=FOLDER, required=True, help="The folder. A sweep there is carried on.")
@click.option("--overwrite", is_flag=True, help="Discard the sweep that is in that folder.")
@click.option("--retry", is_flag=True, help="Make the failed runs again.")
@click.option(
    "--workers",
    type=click.IntRange(min=0),
    help="Local processes; by default one for each core, and with 0 just this one.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option(
    "--draw",
    multiple=True,
    metavar="STATISTIC",
    help="Draw this column, or none; by default the first six that vary.",
)
def sweep(
    name: str,
    settings: tuple[str, ...],
    out: Path,
    scheduler: str | None,
    draw: tuple[str, ...],
    **options: Any,
) -> None:
    """Run a scenario over many parameter values, into results.csv and phase diagrams.

    The exit status is 1 if any run failed.
    """
    import tissue as ts
    from tissue.scenario import load
    from tissue.studies.folder import RESULTS

    with reporting(name):
        parameters = parse(load(name), settings, values)
        try:
            result = ts.sweep(name, parameters, out=out, executor=scheduler, **options)
        except KeyboardInterrupt:
            again = "the same command" + " without --overwrite" * options["overwrite"]
            click.echo(f"\nStopped. The rows so far are kept, and {again} carries on.", err=True)
            raise click.exceptions.Exit(130) from None
        count, seed = result.plan["n_runs"], result.plan["seed"]
        click.echo(f"Wrote {out / RESULTS}: {count:,} run{'s' * (count > 1)}, from seed {seed}.")
        for path in result.draw(draw or None) if draw != ("none",) else ():
            click.echo(f"Wrote {out / path.relative_to(result.folder)}")
        if result.n_failed:
            raise click.exceptions.Exit(1)
