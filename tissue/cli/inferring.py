"""``tissue infer``."""

from pathlib import Path
from typing import Any

import click

from tissue.cli.reporting import reporting
from tissue.cli.scoring import SOURCE, takes_counts


@click.command()
@click.option("--rates", type=SOURCE, help="Half-lives or decay rates by gene, in hours.")
@click.option("--time", metavar="COLUMN", help="The annotation with the times; by default time.")
@click.option("--genes", metavar="A,B,…|FILE", help="The genes to use; by default all.")
@click.option("--quick", is_flag=True, help="Only rank the edges.")
@click.option("--resamples", default=20, show_default=True, help="Further fits, for stability.")
@click.option("--keep-rates", is_flag=True, help="Take the rates as exact, and fit no pace.")
@click.option("--cell-cycle", default=20.0, show_default=True, help="Hours; 0 if cells rest.")
@click.option("--seed", type=click.IntRange(min=0), help="By default one is drawn, and saved.")
@takes_counts
def infer(
    counts: Path,
    out: Path,
    overwrite: bool,
    layer: str | None,
    genes_in: str | None,
    genes: str | None,
    quick: bool,
    resamples: int,
    seed: int | None,
    **options: Any,
) -> None:
    """Fit a bursting network to a time course of counts.

    COUNTS is an h5ad file, a table with a time for each cell, or a CARDAMOM project folder.
    """
    import tissue as ts
    from tissue import checks, tables

    with reporting():
        checks.refuse_earlier(out, ["edges.csv", "network.json"], overwrite)
        options |= {"genes": genes and _listed(genes), "cell_cycle": options["cell_cycle"] or None}
        cells = ts.read_counts(
            counts, layer=layer, genes_in=genes_in, known_genes=options["genes"] or ()
        )
        if quick:
            edges = ts.inference.rank_edges(cells, **options)
            (out / "network.json").unlink(missing_ok=True)
        else:
            network = ts.infer(cells, resamples=resamples, seed=seed, **options)
            network.save(out / "network.json", overwrite=overwrite)
            edges = network.edges
        tables.write_table(out / "edges.csv", [edges], index=False)
    click.echo(f"Wrote {out / 'edges.csv'}")


def _listed(text: str) -> list[str]:
    from tissue import tables

    if not Path(text[:255]).is_file():
        return [name.strip() for name in text.split(",") if name.strip()]
    names = [name for row in tables.read_rows(text) for name in row.fields]
    return names[1:] if names and names[0].casefold() in ("gene", "genes") else names
