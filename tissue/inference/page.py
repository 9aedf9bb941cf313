"""A report as one HTML file, with no scripts and no requests. `page.html` has its words."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator
from importlib import resources
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from tissue.inference import knock_outs, pictures, wording

if TYPE_CHECKING:
    from tissue.inference.reports import Report

_DPI, _MAX_TIMES = 150, 12


def html_of(report: Report) -> str:
    def picture(name: str) -> dict[str, Any]:
        figure, file = pictures.PICTURES[name](report), io.BytesIO()
        figure.savefig(file, format="png", dpi=_DPI)
        data = base64.b64encode(file.getvalue()).decode()
        return {"src": f"data:image/png;base64,{data}", "width": round(100 * figure.get_figwidth())}

    times = np.array(report.summary["times"])
    times = times[np.unique(np.linspace(0, len(times) - 1, _MAX_TIMES).round().astype(int))]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["percent"] = wording.percent
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        report=report,
        s=report.summary,
        headlines=wording.headlines(report),
        about_edges=wording.about_edges(report),
        hubs=wording.hubs(report),
        picture=picture,
        max_transitions=pictures.MAX_TRANSITIONS,
        times=times,
        genes=list(_genes(report, times)),
        mutants=list(_mutants(report)),
        knocking=knock_outs,
    )


def _genes(report: Report, times: np.ndarray) -> Iterator[dict[str, Any]]:
    """The rows of the gene × time tables, the worst fit first."""
    table = report.distances
    means = table[table["color"] != ""].groupby("gene").mean(numeric_only=True)
    rows = table[table["time"].isin(times)].groupby("gene")
    marginals = report.marginals[report.marginals["time"].isin(times)].groupby("gene")
    for gene, mean in means.sort_values("scaled", ascending=False).iterrows():
        own = marginals.get_group(gene)
        shares = own[["data", "simulation"]].to_numpy().reshape(len(times), -1, 2)
        heights = shares / shares.max(axis=(1, 2), keepdims=True)
        yield {
            "name": gene,
            "mean": mean.to_dict(),
            "cells": rows.get_group(gene).to_dict("records"),
            "top": own["lowest"].max(),
            "outlines": [[_outline(x) for x in each.T] for each in heights],
        }


def _outline(heights: np.ndarray) -> str:
    """An SVG path of bars, in a box of 72 × 30."""
    step = 72 / len(heights)
    return "M0 30" + "".join(f"V{30 - 28 * x:.1f}h{step:.1f}" for x in heights.tolist()) + "V30"


def _mutants(report: Report) -> Iterator[dict[str, Any]]:
    fates, effects = report.knock_out_fates, report.knock_out_effects
    n_cells, n_runs = report.summary["cells_per_run"], report.fate_counts["run"].max()
    middle = (fates["control"] + fates["mutant"]) / 2
    error = (middle * (1 - middle) * (1 / knock_outs.RUNS + 1 / n_runs) / n_cells) ** 0.5
    moved = fates[(fates["mutant"] - fates["control"]).abs() > 3 * error]
    for gene, row in report.knock_outs.iterrows():
        yield {
            "name": gene,
            **row,
            "fates": moved[moved["knock_out"] == gene].to_dict("records"),
            "effects": effects[effects["knock_out"] == gene][:6].to_dict("records"),
        }
