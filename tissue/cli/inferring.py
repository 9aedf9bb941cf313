"""``tissue infer``."""

from pathlib import Path
from typing import Any

import click

from tissue.cli.reporting import reporting
from tissue.cli.scoring import SOURCE, given_labels, takes_counts

EDGES, NETWORK = "edges.csv", "network.json"


@click.command()
@click.option("--rates", type=SOURCE, help="Half-lives or decay rates by gene, in hours.")
@click.option("--time", metavar="COLUMN", help="The annotation with the times; by default time.")
@click.option("--genes", metavar="A,B,…|FILE", help="The genes to use; by default all.")
@click.option(
    "--select", type=click.IntRange(min=1), metavar="N", help="Use the N that change most."
)
@click.option(
    "--labels", metavar="COLUMN|FILE", help="Types, for fate counts; by default cell_type."
)
@click.option("--umap", is_flag=True, help="Embed the report's cells by UMAP, and not by PCA.")
@click.option("--quick", is_flag=True, help="Only rank the edges: no network, no report.")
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
    select: int | None,
    labels: str | None,
    umap: bool,
    quick: bool,
    resamples: int,
    seed: int | None,
    **options: Any,
) -> None:
    """Fit a bursting network to a time course of counts, and write a report on it.

    COUNTS is an h5ad file, a table with a time for each cell, or a CARDAMOM project folder.
    """
    import tissue as ts
    from tissue import checks, tables
    from tissue.inference import embedding, labelling, reports

    if genes and select:
        raise click.UsageError("give --genes to name the genes or --select to find them, not both")
    if quick and (labels or umap):
        raise click.UsageError("--labels and --umap are for the report, which --quick leaves out")
    with reporting():
        checks.refuse_earlier(out, [EDGES, NETWORK, *reports.FILES], overwrite)
        options |= {"genes": genes and _listed(genes), "cell_cycle": options["cell_cycle"] or None}
        cells = ts.read_counts(
            counts, layer=layer, genes_in=genes_in, known_genes=options["genes"] or ()
        )
        # What the report would refuse is refused before the fit.
        types = labelling.labels_of(cells, given_labels(cells, labels)) if labels else None
        method: Any = "umap" if umap else "pca"
        embedding.require(method)
        if select:
            options["genes"] = ts.inference.select_genes(cells, select, time=options["time"])
            click.echo(f"Selected {len(options['genes'])} of {len(cells.genes):,} genes")
        network = None if quick else ts.infer(cells, resamples=resamples, seed=seed, **options)
        edges = ts.inference.rank_edges(cells, **options) if network is None else network.edges

        # Only now, so that a fit that fails leaves an earlier result whole.
        for name in [*reports.FILES, EDGES, *[NETWORK] * quick]:
            (out / name).unlink(missing_ok=True)
        if network is not None:
            click.echo(f"Wrote {network.save(out / NETWORK, overwrite=overwrite)}")
        tables.write_table(out / EDGES, [edges], index=False)
        click.echo(f"Wrote {out / EDGES}")
        if network is not None:
            report = ts.inference.report(
                network, cells, time=options["time"], labels=types, embedding=method
            )
            click.echo(f"{report}\nWrote {report.write(out)} and its tables")


def _listed(text: str) -> list[str]:
    from tissue import tables

    if not Path(text[:255]).is_file():
        return [name.strip() for name in text.split(",") if name.strip()]
    names = [name for row in tables.read_rows(text) for name in row.fields]
    return names[1:] if names and names[0].casefold() in ("gene", "genes") else names
