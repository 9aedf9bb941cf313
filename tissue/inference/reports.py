"""What a fitted network says, and how well it reproduces its data, as tables and as a page."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from tissue import checks, tables
from tissue.bursting.regulator import Bursting
from tissue.counts import read_counts
from tissue.drafts import replacing
from tissue.fates import Tests
from tissue.inference import comparison, labelling, motifs
from tissue.inference import embedding as embedder
from tissue.inference import knock_outs as knocking
from tissue.inference.course import Course, course_of, hours_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RUNS, PAGE = 10, "report.html"
_TABLES = ["shown_edges", "degrees", "motifs", "distances", "marginals", "embedding", "fate_counts"]
_TABLES += ["fate_shares", "knock_outs", "knock_out_fates", "knock_out_effects"]
FILES = [PAGE, *(f"{name}.csv" for name in _TABLES)]


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `report` gives. docs/inference-report.md describes each table.

    Attributes
    ----------
    summary
        The headline numbers, as plain data.
    fates
        The classifier as tests, for ``network.replace(fates=report.fates)``.
    """

    summary: Mapping[str, Any]
    fates: Tests
    shown_edges: pd.DataFrame
    degrees: pd.DataFrame
    motifs: pd.DataFrame
    distances: pd.DataFrame
    marginals: pd.DataFrame
    embedding: pd.DataFrame
    fate_counts: pd.DataFrame
    fate_shares: pd.DataFrame
    knock_outs: pd.DataFrame
    knock_out_fates: pd.DataFrame
    knock_out_effects: pd.DataFrame

    def __repr__(self) -> str:
        from tissue.inference.wording import headlines

        return "\n".join(headlines(self))

    def figure(
        self, name: Literal["network", "transitions", "degrees", "embedding", "fates"]
    ) -> Figure:
        """One of the page's pictures."""
        from tissue.inference.pictures import PICTURES
        from tissue.render import inline

        checks.require_known("figure", [name], PICTURES)
        inline.show_in_notebooks(figure := PICTURES[name](self))
        return figure

    @property
    def writers(self) -> dict[str, Callable[[Path], None]]:
        """For each file of `write`, a function that writes it to a path."""
        csvs = {f"{name}.csv": partial(_write_table, getattr(self, name)) for name in _TABLES}
        return {**csvs, PAGE: self._write_page}

    def write(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write each table as CSV, and one page that needs no other file. Returns its path."""
        paths = {name: checks.new_path(Path(folder, name), overwrite) for name in FILES}
        for path in paths.values():  # if this is cut short, no earlier file is left among the new
            path.unlink(missing_ok=True)
        for name, write in self.writers.items():
            write(paths[name])
        return paths[PAGE]

    def _write_page(self, path: Path) -> None:
        from tissue.inference.page import html_of

        with replacing(path) as draft:
            draft.write_text(html_of(self), "utf-8")


def _write_table(table: pd.DataFrame, path: Path) -> None:
    tables.write_table(path, [table], index=table.index.name is not None)


def report(
    network: Bursting,
    counts: Any,
    *,
    time: Any = None,
    labels: Any = None,
    edges: Literal["stable", "strong"] = "stable",
    knock_outs: Sequence[str] | None = None,
    embedding: Literal["pca", "umap"] = "pca",
    n_cells: int = 200,
    n_clusters: int = 4,
    title: str | None = None,
    seed: int | None = None,
) -> Report:
    """Analyse a network, simulate it, and compare it with counts: those of its fit, or others.

    Parameters
    ----------
    counts, time
        As for `infer`.
    labels
        The column that has the cells' types, or one for each cell; by default ``cell_type``.
        Without any, fates are `n_clusters` clusters of the data.
    edges
        Those that the diagram, hubs and motifs rest on. ``"strong"`` takes every weight of 1 or
        more, reliable or not. Simulations always use the whole network.
    knock_outs
        Genes to knock out, one at a time; by default the six with the most targets.
    n_cells
        In each of the ten runs. A knock-out has three such runs.
    seed
        By default that of the fit.
    """
    if not isinstance(network, Bursting):
        raise TypeError(
            f"report needs the network that infer gives, not a {type(network).__name__}"
        )
    genes, evidence = pd.Index(network.genes, name="gene"), motifs.evidence_of(network)
    shown, influence = motifs.chosen(evidence, edges), knocking.influence(evidence, genes)
    if knock_outs is None:
        knock_outs = list(influence.index[influence["weight"] > 0][: knocking.DEFAULT_GENES])
    knock_outs = list(dict.fromkeys(checks.name_list(knock_outs)))
    checks.require_known("gene", knock_outs, genes)
    embedder.require(embedding)
    n_cells = checks.whole_number("n_cells", n_cells, least=10)
    n_clusters = checks.whole_number("n_clusters", n_clusters, least=2)
    seed = checks.seed_or_drawn(network.notes.get("seed") if seed is None else seed)
    random = np.random.default_rng(seed)

    counts = read_counts(counts, known_genes=genes)
    course, given = course_of(counts, time, list(genes)), labelling.labels_of(counts, labels)
    ages = _ages(network, course)
    real, hours = np.concatenate(course.samples), np.repeat(course.times, course.sizes)
    if given is None:
        names = labelling.clusters(real, hours, list(genes), n_clusters, random)
    else:
        names = given.to_numpy()[np.argsort(hours_of(counts, time).to_numpy(), kind="stable")]
    types = pd.Series(hours).groupby(names).mean().sort_values(kind="stable").index.rename("fate")
    codes = types.get_indexer(names)
    classify = labelling.Classifier.fitted(real, codes, len(types))

    # Cells are independent, so a run is a block of them.
    control = comparison.simulate(network, ages, RUNS * n_cells, seed)
    rows = [random.permutation(np.flatnonzero(hours == x))[: RUNS * n_cells] for x in course.times]
    theirs = replace(course, samples=tuple(real[x] for x in rows))
    ours = replace(course, samples=tuple(x[: len(k)] for x, k in zip(control, rows, strict=True)))
    distances = comparison.distances(theirs, ours, ages > 0, random)
    fate_counts = _fate_counts(classify(control), course.times, types)

    changes, fate_changes = [], []
    for gene in knock_outs:
        mutant = comparison.simulate(
            network.knock_out(gene), ages, knocking.RUNS * n_cells, seed + 1
        )
        changes.append(knocking.effects(gene, control, mutant, course.times, genes, evidence))
        # Blind to the gene, or losing a marker would look like losing the type.
        blind = labelling.Classifier.fitted(real * (genes != gene), codes, len(types))
        shares = blind.shares(control[-1]), blind.shares(mutant[-1])
        fate_changes += [(gene, *x) for x in zip(types, *shares, strict=True)]
    knocked = influence.loc[knock_outs, ["stable_targets", "stable_share"]]

    kept, simulated = np.concatenate(rows), np.concatenate(ours.samples)
    points = pd.DataFrame(
        embedder.embedded(real[kept], simulated, embedding, seed), columns=["x", "y"]
    )
    summary = {
        "title": title or Path(counts.source).name,
        "n_genes": len(genes),
        "n_cells": len(real),
        "times": course.times.tolist(),
        "start": float(course.times[0] - ages[0]),
        "pace": network.notes.get("pace"),
        "resamples": network.notes.get("resamples", 0),
        "edges": edges,
        "n_edges": len(evidence),
        "n_strong": len(motifs.chosen(evidence, "strong")),
        "n_stable": int(evidence["stable"].sum()),
        "stable_weight": _stable_weight(evidence),
        **distances[distances["color"] != ""][comparison.RAW].mean().to_dict(),
        "labels": "clusters" if given is None else "given",
        "accuracy": labelling.accuracy(real, codes, len(types)),
        "cells_per_run": n_cells,
        "embedding": embedding,
        "seed": seed,
    }
    return Report(
        summary,
        classify.tests(list(genes), list(types)),
        shown_edges=shown,
        degrees=motifs.degrees(shown, genes),
        motifs=motifs.pairs(shown, genes),
        distances=distances,
        marginals=comparison.marginals(theirs, ours),
        embedding=points.assign(
            origin=np.repeat(["data", "simulation"], len(kept)),
            time=np.tile(hours[kept], 2),
            fate=pd.Categorical.from_codes(np.append(codes[kept], classify(simulated)), types),
        ),
        fate_counts=fate_counts,
        fate_shares=_fate_shares(fate_counts, n_cells, course, classify, types, codes),
        knock_outs=knocked.assign(n_changed=[len(x) for x in changes]),
        knock_out_fates=pd.DataFrame(
            fate_changes, columns=["knock_out", "fate", "control", "mutant"]
        ),
        knock_out_effects=pd.concat(
            changes or [pd.DataFrame(columns=knocking.EFFECTS)], ignore_index=True
        ),
    )


def _ages(network: Bursting, course: Course) -> np.ndarray:
    start = network.notes.get("times", course.times)[0]
    if course.times[0] < start:
        raise ValueError(
            f"the counts have cells at {course.times[0]:g} h, but the network starts at {start:g} "
            "h; leave those out, or give times on the clock of the fit"
        )
    return course.times - start


def _stable_weight(edges: pd.DataFrame) -> float:
    weights = edges["weight"].abs()
    return float(weights[edges["stable"]].sum() / (weights.sum() or 1))


def _fate_counts(codes: np.ndarray, times: np.ndarray, types: pd.Index) -> pd.DataFrame:
    runs = codes.reshape(len(times), RUNS, -1, 1) == np.arange(len(types))
    index = pd.MultiIndex.from_product(
        [times, range(1, RUNS + 1), types], names=["time", "run", "fate"]
    )
    return pd.DataFrame({"n_cells": runs.sum(axis=2).ravel()}, index).reset_index()


def _fate_shares(
    counts: pd.DataFrame,
    n_cells: int,
    course: Course,
    classify: labelling.Classifier,
    types: pd.Index,
    codes: np.ndarray,
) -> pd.DataFrame:
    runs = (counts["n_cells"] / n_cells).groupby([counts["time"], counts["fate"]], sort=False)
    labelled = [
        np.bincount(x[x >= 0], minlength=len(types)) / (np.sum(x >= 0) or np.nan)
        for x in np.split(codes, np.cumsum(course.sizes)[:-1])
    ]
    table = runs.agg(simulation="mean", sd="std", lowest="min", highest="max")
    table.insert(0, "data", np.ravel(labelled))
    table.insert(1, "data_classified", np.ravel([classify.shares(x) for x in course.samples]))
    return table.reset_index()
