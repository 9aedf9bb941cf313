"""``tissue list`` and ``tissue run``."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from tissue.cli.parameters import parse
from tissue.cli.reporting import FOLDER, reporting


@click.command("list")
def list_scenarios() -> None:
    """Show the shipped scenarios and their parameters."""
    from tissue.scenario import load, shipped

    for scenario in map(load, shipped()):
        headline = scenario.description.partition("\n")[0]
        click.echo(f"{click.style(scenario.name, bold=True)}: {headline}")
        for name, parameter in scenario.parameters.items():
            others = ", ".join(str(x) for x in scenario.choices(name) if x != parameter.default)
            click.echo(f"    {name}={parameter.default}" + (others and f"  (or {others})"))


@click.command()
@click.argument("name", metavar="NAME|SCRIPT.py|MODEL.txt")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Set a parameter.")
@click.option("--seed", type=click.IntRange(min=0), help="The same as --set seed=N.")
@click.option("--out", type=FOLDER, help="The result folder; by default a new one in results/.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier result in that folder.")
@click.option("--resume", type=FOLDER, help="Go on with the run in this folder, after a kill.")
@click.option(
    "--checkpoint-every", type=click.FloatRange(min=0), metavar="SECONDS", help="By default 30."
)
def run(
    name: str,
    settings: tuple[str, ...],
    seed: int | None,
    out: Path | None,
    overwrite: bool,
    resume: Path | None,
    checkpoint_every: float | None,
) -> None:
    """Run a scenario, and write its recording, summary, figures and movie."""
    from tissue import checks, results
    from tissue.origin import Origin
    from tissue.scenario import load

    if resume and (overwrite or (out and out.resolve() != resume.resolve())):
        raise click.UsageError("--resume goes on in its own folder, without --out or --overwrite")
    with reporting(name), ExitStack() as held:
        scenario = load(name)
        settings = settings if seed is None else (*settings, f"seed={seed}")
        usual = Path("results", scenario.name)
        folder = (resume or out or (usual if overwrite else results.unused(usual))).expanduser()
        go_on = f"tissue run {shlex.quote(name)} --resume {shlex.quote(str(folder))}"
        held.enter_context(checks.advising_when_full(folder, f"Make room, and go on with: {go_on}"))
        held.enter_context(results.claimed(folder))
        if resume and results.is_complete(folder):
            click.echo(f"The run in {folder} is complete, so there is nothing to resume.")
            return
        earlier = _earlier(scenario, settings, folder) if resume else None
        settings = earlier["settings"] if earlier else settings
        parameters = parse(scenario, settings)
        origin = Origin.of(name, scenario, settings, parameters, earlier and earlier["seed"])
        if earlier:
            origin.require_same(earlier, folder)
        options: dict[str, Any] = {
            "overwrite": overwrite,
            "resume": bool(earlier),
            "checkpoint_every": checkpoint_every,
        }
        had_frames = (folder / results.RECORDING).exists() and not earlier
        try:
            summary = results.produce(scenario, parameters, folder, origin, **options)
        except KeyboardInterrupt:
            click.echo(f"\nStopped. To go on: {go_on}", err=True)
            if not had_frames and (folder / results.RECORDING).exists():
                click.echo(
                    f"The frames so far are kept; draw them with: tissue render {folder}", err=True
                )
            raise click.exceptions.Exit(130) from None
    shares = [f"{x:.0%} {fate}" for fate, x in summary.get("fate_shares", {}).items() if x]
    cells = f"{summary['n_cells']:,} cell{'s' * (summary['n_cells'] != 1)}"
    click.echo(", ".join([f"{cells} at t = {summary['end_time']:g}", *shares[:8]]))
    if "note" in summary:
        click.echo(summary["note"])
    click.echo(f"Wrote {folder / results.MOVIE}, with figures, a summary and the recording.")


def _earlier(scenario: Any, settings: tuple[str, ...], folder: Path) -> Any:
    """What the checkpoint says of its run. Settings that are given again must be the same."""
    from tissue import results
    from tissue.checkpoints.files import header_of

    path = folder / results.CHECKPOINT
    if not path.exists():
        if any(folder.glob("[!.]*")):
            raise FileNotFoundError(f"{folder} has no {path.name}, so there is no run to resume")
        click.echo(f"Nothing had been written to {folder}, so the run starts there anew.", err=True)
        return None
    about = header_of(path)["about"]
    if not isinstance(about, dict) or about.keys() != {"script", "files", "settings", "seed"}:
        raise ValueError(f"{path} was not written by tissue run; run its script again to go on")
    if all(each.partition("=")[0].strip() in scenario.parameters for each in about["settings"]):
        was = scenario.settings(parse(scenario, about["settings"]))
        for name, value in parse(scenario, settings).items():
            if value != was[name] and (name, value) != ("seed", about["seed"]):
                raise ValueError(f"the run in {folder} has {name}={was[name]}, not {value}")
        return about
    raise ValueError(f"{folder} holds a run of {about['script'][0]}, which has other parameters")
