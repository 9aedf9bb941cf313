"""A report's findings in sentences, which the terminal and the page share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from tissue.inference.networks import NOTABLE, STABLE

if TYPE_CHECKING:
    from tissue.inference.reports import Report


def percent(share: float) -> str:
    return "unknown" if pd.isna(share) else f"{share:.0%}"


def hubs(report: Report) -> pd.DataFrame:
    return report.degrees[report.degrees["out_degree"] >= 2]


def about_edges(report: Report) -> str:
    s = report.summary
    strong = f"{s['n_strong']:,} strong edges (|weight| ≥ {NOTABLE:g})"
    if s["edges"] == "strong":
        return (
            f"All {strong} are shown, but {s['n_strong'] - s['n_stable']:,} of them are not known "
            "to be stable: do not take these edges, hubs or motifs as findings."
        )
    if not s["resamples"] and not s["n_stable"]:
        return (
            f"Stability was not measured, so none of the {strong} is shown. Fit with resamples "
            "(resamples=20, or --resamples 20) to learn which can be trusted."
        )
    rule = f"in {STABLE:.0%} of {s['resamples']} fits to resampled cells"
    if not s["n_stable"]:
        return (
            f"None of the {strong} came back {rule}, so none is shown: these data settle no edge."
        )
    return (
        f"{s['n_stable']:,} of {strong} are stable: they came back {rule}. Only those are shown; "
        f"{s['n_strong'] - s['n_stable']:,} strong and {s['n_edges'] - s['n_strong']:,} weak edges "
        "are left out."
    )


def headlines(report: Report) -> list[str]:
    s, times = report.summary, report.summary["times"]
    lines = [
        f"{s['n_genes']} genes, {s['n_cells']:,} cells, {len(times)} times from {times[0]:g} to "
        f"{times[-1]:g} h.",
        about_edges(report),
    ]
    if len(report.shown_edges):
        top = ", ".join(f"{gene} ({n})" for gene, n in hubs(report)["out_degree"][:5].items())
        toggles = report.motifs["motif"].eq("toggle switch").sum()
        lines.append(
            f"Hubs, by their targets: {top or 'none'}. Toggle switches: {toggles}. "
            f"Reinforcing loops: {len(report.motifs) - toggles}."
        )
    if s["pace"] and all(abs(x - 1) < 1e-9 for x in s["pace"].values()):
        lines.append("The network's decay rates are the given or default ones, unchanged.")
    elif s["pace"]:
        lines.append(
            f"The network's decay rates are the given or default ones × {s['pace']['mrna']:.2g} "
            f"for mRNA and × {s['pace']['protein']:.2g} for protein."
        )
    lines.append(
        f"Mean distance from the data: {s['distance']:.3g} counts; {s['half_size_distance']:.3g} "
        f"with half the cells, where the noise floor is {s['noise_floor']:.3g}."
    )
    last = report.fate_shares[report.fate_shares["time"] == times[-1]]
    last = last[last[["data", "simulation"]].max(axis=1) >= 0.005].nlargest(6, "simulation")
    shares = ", ".join(
        f"{x.fate} {x.simulation:.0%} / {percent(x.data)}" for x in last.itertuples()
    )
    kind = "Model-labelled clusters" if s["labels"] == "clusters" else "Fates"
    return [*lines, f"{kind} at {times[-1]:g} h, simulation / data: {shares}."]
