"""The steps before a network's fit, and the report after it."""

import sys
import tracemalloc
from html.parser import HTMLParser

import anndata
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse, stats

import tissue as ts
from tissue.cli import main
from tissue.counts import matrix
from tissue.inference import labelling, motifs, reports, select_genes, stemness, windows
from tissue.inference.course import course_of
from tissue.inference.histograms import Histograms

ODD = "<i>$d^{$&"
TIMES = [12, 24, 60]
EDGES = pd.DataFrame(
    [
        ("stimulus", "a", 10, 24, 1.0),
        ("stimulus", "b", 10, 24, 1.0),
        ("a", "b", -16, 60, 1.0),
        ("b", "a", -16, 60, 0.95),
        ("a", "c", 10, 60, 1.0),
        ("c", "a", 1.5, 60, 0.3),
        ("b", ODD, 10, 60, 0.9),
        ("c", "lone", 0.01, 24, 0.0),
    ],
    columns=["source", "target", "weight", "time", "stability"],
).assign(stable=lambda x: x["stability"] >= 0.9)
NOTES = {"times": TIMES, "pace": {"mrna": 2.5, "protein": 0.75}, "resamples": 20, "seed": 1}


def toggle(**options):
    basal = {"a": -5, "b": -5, "c": -5, ODD: -5}
    options = {"evidence": EDGES, "notes": NOTES, "burst_size": 10} | options
    return ts.Bursting.from_edges(
        EDGES[["source", "target", "weight"]],
        basal=basal,
        mrna_half_life=1,
        protein_half_life=5,
        **options,
    )


@pytest.fixture(scope="module")
def cells():
    """Shuffled, and on a clock that starts at 12 h."""
    data = ts.bursting.snapshots(toggle(), np.subtract(TIMES, 12), n_cells=150, seed=5)
    table, protein = data.to_df(), data.to_df("protein")
    types = np.where(protein["a"] > protein["b"], "A", "<u>B")
    table = table.assign(
        time=data.obs["time"] + 12, cell_type=np.where(data.obs["time"], types, "naive")
    )
    return table.sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def report(cells):
    return ts.inference.report(toggle(), cells, title="<script>")


def quick(network, counts, **options):
    return ts.inference.report(network, counts, **{"n_cells": 20, "knock_outs": []} | options)


def test_distances_and_entropies_are_scipys():
    random = np.random.default_rng(0)
    a = random.negative_binomial(0.5, [1, 0.9, 0.5, 1, 0.01, 1], (70, 6))
    b = random.negative_binomial(2, [1, 0.5, 1, 0.2, 0.1, 1], (31, 6)) + np.arange(6) // 4
    ours = Histograms.of(a[:20]) + Histograms.of(sparse.csr_array(a[20:]))
    expected = [stats.wasserstein_distance(x, y) for x, y in zip(a.T, b.T, strict=True)]
    assert ours.distances(Histograms.of(b)) == pytest.approx(expected)
    tallies = [np.unique(x, return_counts=True)[1] for x in a.T]
    assert ours.entropies() == pytest.approx(
        [stats.entropy(x) + (len(x) - 1) / 140 for x in tallies]
    )


def test_stemness_warns_of_absent_genes_and_refuses_useless_signatures():
    table = pd.DataFrame({"S1": [1, 0, 0], "S2": [2, 0, 0], "M": [1, 4, 0], "X": [9, 9, 9]})
    with pytest.warns(UserWarning, match="lacks 1 of the 3 stem genes.*S3"):
        score = stemness(table, stem=["S1", "S2", "S3", "S1"], mature="M")
    np.testing.assert_array_equal(score, [0.75, 0, np.nan])
    with pytest.raises(ValueError, match="none of the 1 mature genes"):
        stemness(table, stem="S1", mature="Q")
    with pytest.raises(ValueError, match="'M' is among both"):
        stemness(table, stem=["S1", "M"], mature="M")


def test_windows_are_the_papers():
    rank = np.random.default_rng(0).permutation(1500)
    table = pd.DataFrame(
        {"rank": rank, "Time": "E9", "stemness": np.where(rank < 1490, -rank, np.nan)}
    )
    with pytest.warns(UserWarning, match="10 cell.* no score"):
        cut = windows(table, [0, 8, 32, 48, 64, 80], falling="stemness", size=300)
    course = course_of(cut)
    assert course.times.tolist() == [0, 8, 32, 48, 64, 80]
    assert [x[:, 0].tolist() for x in course.samples] == [
        list(range(k, k + 300)) for k in range(0, 1200, 200)
    ]
    assert cut.cells.index.is_unique and set(cut.cells["original_Time"]) == {"E9"}
    assert rank[cut.cells["cell"].astype(int)].tolist() == cut.table()["rank"].tolist()
    covering = course_of(windows(table, [0, 1, 2], rising=rank)).samples
    assert (covering[0].min(), covering[-1].max()) == (0, 1499)
    assert len(np.intersect1d(*covering[:2])) / len(covering[0]) == pytest.approx(1 / 3, abs=0.01)


def test_ties_do_not_follow_the_order_of_the_file():
    table = pd.DataFrame({"row": np.arange(400)})
    with pytest.warns(UserWarning, match="order means nothing"):
        means = course_of(windows(table, [0, 1], falling=np.zeros(400))).means
    assert means.ravel() == pytest.approx([200, 200], abs=25)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hours": [5, 1]}, "rising times"),
        ({"rising": None}, "give one score"),
        ({"size": 40}, "need 67 cells, but 50"),
        ({"stride": 5}, "needs a size"),
        ({"rising": ["early"] * 50}, "a number for each cell"),
    ],
)
def test_bad_windows_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        windows(pd.DataFrame({"g": range(50)}), **{"hours": [0, 1], "rising": range(50)} | options)


def test_selection_needs_both_a_distance_and_a_change_of_entropy():
    random, time = np.random.default_rng(0), np.repeat([0, 1, 2], 300)
    table = pd.DataFrame(random.poisson(2, (900, 20))).add_prefix("flat")
    table["shifted"] = np.tile(table["flat0"][:300], 3) + 50 * time
    table["early"] = random.poisson(np.where(time < 1, 0.1, 9))
    table["late"] = random.poisson(np.where(time < 2, 9, 0.1))
    table["silent"] = 0
    assert set(select_genes(table, 2, time=time)) == {"early", "late"}
    with pytest.warns(UserWarning, match="only 23 gene"):
        assert "silent" not in select_genes(table, 30, time=time)
    with pytest.raises(ValueError, match="raw counts"):
        select_genes(table / 2, 2, time=time)
    with pytest.raises(ValueError, match="one time"):
        select_genes(table, 2, time=0 * time)


def test_a_transcriptome_stays_sparse_from_score_to_genes(monkeypatch):
    monkeypatch.setattr(matrix, "BLOCK", 20_000)
    random, age = np.random.default_rng(0), np.linspace(0, 1, 3000)
    noise = sparse.random_array((3000, 19_997), density=0.001, rng=random).ceil()
    own = random.poisson(10 * np.column_stack([1.1 - age, age, age**2]))
    data = anndata.AnnData(sparse.hstack([own, noise], format="csr"))
    data.var_names = [f"g{k}" for k in range(20_000)]
    tracemalloc.start()
    cut = windows(data, [0, 1, 2], falling=stemness(data, stem="g0", mature="g1").fillna(1))
    genes, peak = select_genes(cut, 3), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(genes) == {"g0", "g1", "g2"}
    assert peak < 30e6  # dense, one window would take 200 MB


def test_degrees_and_motifs_are_networkxs():
    random, genes = np.random.default_rng(1), pd.Index(list("abcdefghijkl"))
    weights = pd.DataFrame(random.normal(0, 2, (13, 12)), ["stimulus", *genes], genes)
    edges = motifs.chosen(motifs.evidence_of(ts.Bursting(weights)), "strong")
    strong = weights.loc[genes].where(lambda x: x.abs() >= 1, 0) * (1 - np.eye(12))
    graph, degrees = nx.from_pandas_adjacency(strong, nx.DiGraph), motifs.degrees(edges, genes)
    assert degrees["out_degree"].to_dict() == dict(graph.out_degree)
    assert degrees["in_degree"].to_dict() == dict(graph.in_degree)
    assert degrees["represses"].to_dict() == (strong < 0).sum(axis=1).to_dict()
    found = motifs.pairs(edges, genes)
    for name, kept in [("toggle switch", strong < 0), ("reinforcing loop", strong > 0)]:
        cycles = nx.simple_cycles(nx.from_pandas_adjacency(kept, nx.DiGraph), 2)
        ours = found[found["motif"] == name][["first", "second"]].to_numpy().tolist()
        assert ours and sorted(ours) == sorted(map(sorted, cycles))


def test_only_stable_edges_are_findings(report, cells):
    assert report.motifs[["motif", "first", "second"]].to_numpy().tolist() == [
        ["toggle switch", "a", "b"]
    ]
    assert report.degrees["out_degree"].to_dict() == {"a": 2, "b": 2, "c": 0, ODD: 0, "lone": 0}
    assert "6 of 7 strong" in str(report) and "1 strong and 1 weak" in str(report)
    assert "× 2.5 for mRNA and × 0.75 for protein" in str(report)
    assert len(report.figure("network").axes[0].patches) == 6
    strong = quick(toggle(), cells, edges="strong")
    assert "reinforcing loop" in set(strong.motifs["motif"]) and "do not take" in str(strong)
    assert sum(x.get_linestyle() != "-" for x in strong.figure("network").axes[0].patches) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evidence": EDGES.assign(stable=False)}, "None of the 7 strong"),
        ({"evidence": None, "notes": None}, "Stability was not measured"),
    ],
)
def test_without_stable_edges_none_is_shown(cells, options, message, tmp_path):
    report = quick(toggle(**options), cells, knock_outs="a")
    page = report.write(tmp_path).read_text("utf-8")
    assert message in page and "Diagram" not in page and "<b>c" not in page
    assert report.shown_edges.empty and report.motifs.empty


def test_the_true_network_is_at_the_noise_floor_and_a_wrong_scale_is_not(report, cells):
    summary, table = report.summary, report.distances
    # Over seeds their ratio is 1, with a standard deviation of 0.12.
    assert summary["half_size_distance"] == pytest.approx(summary["noise_floor"], rel=0.4)
    random, last = np.random.default_rng(0), cells.query("time == 60")["lone"]
    splits = [
        stats.wasserstein_distance(*random.permutation(last).reshape(2, -1)) for _ in range(200)
    ]
    floor = table.query("time == 60 and gene == 'lone'")["noise_floor"].item()
    assert floor == pytest.approx(np.mean(splits), abs=3 * np.std(splits) / 20**0.5)
    later = table[table["time"] > 12]
    assert summary["distance"] == pytest.approx(later["distance"].mean())
    assert later["color"].value_counts().to_dict() == {"green": 4, "orange": 3, "red": 3}
    assert set(table["color"][table["time"] == 12]) == {""}
    sizes = dict.fromkeys("abc", 10) | {ODD: 10, "lone": 30}
    wrong = quick(toggle(burst_size=sizes), cells).distances.query("gene == 'lone' and time > 12")
    assert set(wrong["color"]) == {"red"} and (wrong["distance"] > 5 * wrong["noise_floor"]).all()


def test_marginals_and_embedding_are_those_of_the_data(report, cells):
    own = report.marginals.query("gene == 'a' and time == 60")
    counts = cells.query("time == 60")["a"]
    assert own["data"][::-1].cumsum()[::-1].tolist() == pytest.approx(
        [(counts >= x).mean() for x in own["lowest"]]
    )
    logs = np.log1p(cells[list(toggle().genes)].to_numpy(float))
    real = report.embedding.query("origin == 'data'")[["x", "y"]]
    assert real.mean().tolist() == pytest.approx([0, 0], abs=1e-9)
    assert np.linalg.norm(real, axis=0) == pytest.approx(
        np.linalg.svd(logs - logs.mean(axis=0))[1][:2]
    )


def test_fates_are_counted_over_ten_runs_and_serve_a_tissue(report, cells):
    assert report.fate_counts.groupby(["time", "run"])["n_cells"].sum().tolist() == [200] * 30
    last = report.fate_shares.query("time == 60").set_index("fate")
    real = cells.query("time == 60")["cell_type"].value_counts(normalize=True)
    assert last["data"].to_dict() == pytest.approx({"naive": 0, **real})
    assert last["simulation"].tolist() == pytest.approx(last["data"].tolist(), abs=0.12)
    assert last.loc["A", "sd"] == pytest.approx(0.5 / 200**0.5, rel=0.6)
    sheet = ts.Tissue(ts.lattice.chain(300), toggle(fates=report.fates), seed=1)
    assert set(sheet.fates) == {"naive"}
    sheet.run(48)
    assert np.mean((sheet.fates == "A") == (sheet.protein["a"] > sheet.protein["b"])) > 0.9


def test_accuracy_is_measured_on_unseen_cells():
    random = np.random.default_rng(0)
    counts, codes = random.poisson(5, (200, 150)), random.integers(2, size=200)
    assert np.mean(labelling.Classifier.fitted(counts, codes, 2)(counts) == codes) > 0.85
    assert labelling.accuracy(counts, codes, 2) < 0.62


def test_without_labels_fates_are_clusters(cells):
    report = quick(toggle(), cells.drop(columns="cell_type"), n_clusters=3)
    first, *later = report.fates
    assert first == "cluster 1 (all low)" and len(later) == 2
    assert "Model-labelled clusters" in str(report)


def test_a_knock_out_tips_the_switch(report):
    effects = report.knock_out_effects.query("knock_out == 'a'").set_index("gene")
    assert np.sign(effects["log2_change"]).to_dict() == {"b": 1, "c": -1, ODD: 1}
    assert effects["stable_edge"].to_dict() == {"b": True, "c": True, ODD: False}
    fates = report.knock_out_fates.set_index(["knock_out", "fate"])
    assert fates.loc[("a", "A"), "mutant"] < 0.05 < 0.4 < fates.loc[("a", "A"), "control"]
    assert report.knock_outs["stable_share"].to_dict() == {"a": 1, "b": 1, "c": 0}


def test_the_page_stands_alone_and_shows_names_as_text(report, tmp_path):
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = words.append
    parser.feed(report.write(tmp_path).read_text("utf-8"))
    assert not {"script", "i", "u"} & {tag for tag, _ in tags}
    assert all(name in "".join(words) for name in (ODD, "<u>B", "<script>"))
    links = [own[key] for _, own in tags for key in ("src", "href") if key in own]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert sum(tag == "img" for tag, _ in tags) == 5
    assert {path.name for path in tmp_path.iterdir()} == set(reports.FILES)
    saved = pd.read_csv(tmp_path / "degrees.csv", index_col="gene")
    pd.testing.assert_frame_equal(saved, report.degrees)
    with pytest.raises(FileExistsError, match="overwrite"):
        report.write(tmp_path)


def test_one_gene_without_edges_and_with_missing_labels_has_a_report(cells, tmp_path):
    labels = cells["cell_type"].where(cells["time"] < 60)
    report = quick(ts.Bursting({}, genes=["a"]), cells, labels=labels, knock_outs=None)
    assert "No gene was knocked out" in report.write(tmp_path).read_text("utf-8")
    assert report.fate_shares["data"].isna().tolist() == [False] * 6 + [True] * 3
    assert "nan" not in str(report)


def test_bad_reports_are_refused(cells, monkeypatch):
    for counts, options, message in [
        (cells.drop(columns="c"), {}, "unknown gene 'c'"),
        (cells, {"knock_outs": ["lome"]}, "did you mean 'lone'"),
        (cells, {"edges": "all"}, "stable, strong"),
        (cells, {"labels": ["x"] * 450}, "name 1 type"),
        (cells, {"labels": "kind"}, "unknown column"),
        (cells, {"time": cells["time"] - 12}, "starts at 12 h"),
    ]:
        with pytest.raises(ValueError, match=message):
            quick(toggle(), counts, **options)
    monkeypatch.setitem(sys.modules, "umap", None)
    with pytest.raises(ImportError, match=r"\[umap\]"):
        quick(toggle(), cells, embedding="umap")


def test_the_command_reports_and_leaves_nothing_stale(cells, tmp_path, monkeypatch):
    def infer(*options):
        command = ["infer", str(tmp_path / "cells.csv"), "--out", str(out), *options]
        return CliRunner().invoke(main, command), {path.name for path in out.glob("*")}

    def fail(*_, **__):
        raise MemoryError("no room")

    out = tmp_path / "out"
    cells.to_csv(tmp_path / "cells.csv", index_label="cell")
    result, files = infer("--labels", "kind")
    assert "unknown column 'kind'" in result.output and not files
    labels = cells["cell_type"].str.lower().sort_index()
    labels.to_csv(file := str(tmp_path / "labels.csv"), index_label="cell")
    result, files = infer("--select", "4", "--resamples", "0", "--seed", "1", "--labels", file)
    assert "Selected 4 of 5" in result.output and "<u>b" in result.output
    assert files == {"network.json", "edges.csv", *reports.FILES}
    assert "--overwrite" in infer("--quick")[0].output
    assert infer("--overwrite", "--genes", "nothing")[1] == files

    monkeypatch.setattr(ts, "infer", lambda *_, **__: toggle())
    monkeypatch.setattr(ts.inference, "report", fail)
    result, files = infer("--overwrite")
    assert "no room" in result.output and files == {"network.json", "edges.csv"}
    assert "lone" in ts.Bursting.load(out).genes
    assert infer("--overwrite", "--quick")[1] == {"edges.csv"}
