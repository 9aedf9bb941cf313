"""``tissue list`` and ``tissue run``."""

from pathlib import Path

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
def run(
    name: str, settings: tuple[str, ...], seed: int | None, out: Path | None, overwrite: bool
) -> None:
    """Run a scenario, and write its recording, summary, figures and movie."""
    from tissue import results
    from tissue.scenario import load

    with reporting(name):
        scenario = load(name)
        parameters = parse(scenario, settings if seed is None else (*settings, f"seed={seed}"))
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
