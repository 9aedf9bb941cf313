"""``tissue score`` and ``tissue basis``."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tissue.cli.reporting import FOLDER, reporting

SOURCE = click.Path(exists=True, path_type=Path)


def takes_counts(command: Callable[..., None]) -> Callable[..., None]:
    """The argument and options of each command that turns counts into a folder."""
    options: list[Any] = [
        click.option("--overwrite", is_flag=True, help="Replace an earlier result in that folder."),
        click.option("--out", type=FOLDER, required=True, help="The result folder."),
        click.option(
            "--genes-in",
            type=click.Choice(["rows", "columns"]),
            help="For a table whose labels do not show it.",
        ),
        click.option("--layer", help="Of an h5ad file: X, raw or a layer; by default counts or X."),
        click.argument("counts", type=SOURCE),
    ]
    for option in options:
        command = option(command)
    return command


@click.command()
@click.option("--basis", type=SOURCE, required=True, help="Genes × cell types, as text or h5ad.")
@takes_counts
def score(counts: Path, basis: Path, out: Path, overwrite: bool, **reading: Any) -> None:
    """Give cells their fate coordinates. COUNTS is an h5ad file, a 10x folder, or CSV or TSV."""
    import tissue as ts
    from tissue import checks, tables

    with reporting():
        checks.refuse_earlier(out, ["scores.csv"], overwrite)
        profiles = ts.read_basis(basis)
        scores = ts.score(ts.read_counts(counts, known_genes=profiles.index, **reading), profiles)
        tables.write_table(out / "scores.csv", [scores])
    values = scores.to_numpy()
    shares = scores.columns[values.argmax(axis=1)[scores.iloc[:, 0].notna()]].value_counts(True)
    highest = ", ".join(f"{x:.0%} {name}" for name, x in shares[:8].items())
    click.echo(f"{len(scores):,} cells, by their highest score: {highest}")
    click.echo(f"Wrote {out / 'scores.csv'}")


@click.command()
@click.option(
    "--labels",
    required=True,
    metavar="COLUMN|FILE",
    help="The annotation that has the cell types, or a table with the columns cell and label.",
)
@click.option("--type", "types", multiple=True, help="A type to keep; repeat it. By default all.")
@takes_counts
def basis(
    counts: Path, labels: str, types: tuple[str, ...], out: Path, overwrite: bool, **reading: Any
) -> None:
    """Make a basis from labelled cells, and report how well its types separate."""
    import tissue as ts
    from tissue import checks, tables

    with reporting():
        checks.refuse_earlier(out, ["basis.csv", "separation.csv", "confusion.csv"], overwrite)
        cells = ts.read_counts(counts, **reading)
        given = given_labels(cells, labels)
        profiles = ts.make_basis(cells, given, types=types or None)
        report = ts.landscape.separation(cells, given, types=types or None)
        tables.write_table(out / "basis.csv", [profiles])
        tables.write_table(out / "separation.csv", [report.by_type])
        tables.write_table(out / "confusion.csv", [report.confusion])
    click.echo(f"{report}\nWrote {out / 'basis.csv'}, separation.csv and confusion.csv")


def given_labels(counts: Any, text: str) -> Any:
    """What ``--labels`` names: an annotation, or the labels in a file."""
    from tissue.counts.labelfile import read_labels

    return text if text in counts.cells or not Path(text).is_file() else read_labels(text)
