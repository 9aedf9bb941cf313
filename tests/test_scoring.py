"""Fate coordinates and bases, against sctop 2.0.3 and a dense calculation with SciPy."""

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from reference import reference
from scipy import sparse, stats

import tissue as ts
from tissue.cli import main

BASIS = ts.synthetic_basis(["basal", "club", "ciliated"], n_genes=600)


def cells_of(basis, n_each=40, depth=0.3, seed=0):
    random, labels = np.random.default_rng(seed), np.repeat(basis.columns, n_each)
    means = depth * np.exp(1.5 * basis[labels].T) * random.lognormal(0, 0.3, (len(labels), 1))
    names = [f"cell_{k}" for k in range(len(labels))]
    return pd.DataFrame(random.poisson(means), names, basis.index), pd.Series(labels, names)


COUNTS, LABELS = cells_of(BASIS)


def dense(counts, basis):
    z = stats.norm.ppf(stats.rankdata(counts, axis=1) / (counts.shape[1] + 1))
    shared = basis.index.intersection(counts.columns)
    z = pd.DataFrame(z, columns=counts.columns)[shared]
    return np.linalg.lstsq(basis.loc[shared], z.T, rcond=None)[0].T


def lengths_of(counts):
    z = stats.norm.ppf(stats.rankdata(counts, axis=1) / (counts.shape[1] + 1))
    return np.linalg.norm(z, axis=1, keepdims=True)


@given(st.integers(0, 999), st.sampled_from([0.01, 1, 1e3, 1e6]), st.integers(2, 40), st.booleans())
def test_scores_are_the_projected_z_scores_of_ranks(seed, depth, n_types, normalised):
    basis = ts.synthetic_basis([f"type {k}" for k in range(n_types)], n_genes=3001, seed=seed)
    counts = cells_of(basis, 1, depth, seed)[0].sample(frac=0.9, axis=1, random_state=seed)
    basis = basis.sample(frac=0.9, random_state=seed + 1)
    given = np.log1p(counts.div(counts.sum(axis=1), axis=0)) if normalised else counts
    assert ts.score(given, basis).to_numpy() == pytest.approx(dense(counts, basis), abs=1e-5)


def test_a_cells_scores_do_not_depend_on_blocks_or_on_how_it_is_stored(monkeypatch):
    counts = cells_of(BASIS, 200)[0]
    expected = ts.score(counts, BASIS)
    stored = sparse.csr_matrix(counts.to_numpy()[:, ::-1] + 1.0)
    stored.data -= 1  # zeros that are stored, in genes that are not sorted
    stored.indices = counts.shape[1] - 1 - stored.indices
    stored.has_sorted_indices = False
    before = stored.indices.copy()
    monkeypatch.setattr("tissue.counts.matrix.BLOCK", 50_000)
    assert ts.score(counts, BASIS).equals(expected)
    data = anndata.AnnData(stored, counts[[]], counts.T[[]])
    assert ts.score(data, BASIS).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)
    assert np.array_equal(stored.indices, before)


def test_bases_and_scores_agree_with_sctop():
    import sctop

    profiles = {x: sctop.process(COUNTS[x == LABELS].T, average=True)["avg"] for x in BASIS}
    theirs, ours = pd.DataFrame(profiles), ts.make_basis(COUNTS, LABELS, types=list(BASIS))
    lengths = np.linalg.norm(ours, axis=0)
    # Its single precision ties some means that differ.
    assert np.abs(ours - theirs * lengths).to_numpy().max() < 0.02
    assert np.abs(ours - theirs * lengths).to_numpy().mean() < 1e-3

    expected = sctop.score(theirs, sctop.process(COUNTS.T)).T * lengths_of(COUNTS) / lengths
    assert ts.score(COUNTS, theirs).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)


def test_a_basis_of_unit_length_is_brought_back_to_z_scores(tmp_path):
    basis = ts.make_basis(COUNTS, LABELS)
    unit = basis / np.linalg.norm(basis, axis=0)
    kept = anndata.AnnData(unit.T.to_numpy(), {"cell_type": list(unit)}, unit[[]])
    kept.write_h5ad(tmp_path / "basis.h5ad")
    expected = ts.score(COUNTS, basis).to_numpy()
    for other in unit, unit.T, unit.assign(club=basis["club"]), tmp_path / "basis.h5ad":
        assert ts.score(COUNTS, other).to_numpy() == pytest.approx(expected, abs=1e-5)
    landscape = ts.Landscape(unit, "double_cusp", progenitor="basal", fates=("club", "ciliated"))
    cell = ts.Tissue.single(landscape, signals={"f": 0, "k": 0})
    assert cell.expression.to_numpy()[0] == pytest.approx(basis["basal"])


def test_the_real_atlas_scores_its_own_types():
    atlas = ts.read_basis(reference("landscape/lung_atlas.csv.gz"))
    counts, labels = cells_of(atlas, 3, depth=0.1)
    scores = ts.score(counts, atlas)
    assert scores.to_numpy() == pytest.approx(dense(counts, atlas), abs=1e-5)
    assert scores.idxmax(axis=1).tolist() == labels.tolist()


def test_a_basis_has_the_ranks_of_the_mean_of_shares():
    means = COUNTS.div(COUNTS.sum(axis=1), axis=0).groupby(LABELS).mean().T.round(12)
    expected = stats.norm.ppf(means.rank() / (len(means) + 1))
    shuffled = LABELS.sample(frac=1, random_state=0)
    assert ts.make_basis(COUNTS, shuffled).to_numpy() == pytest.approx(expected, abs=1e-9)


def test_held_out_cells_show_real_types_and_are_not_flattered_by_copies():
    assert ts.landscape.separation(COUNTS, LABELS).accuracy > 0.97
    shuffled = np.random.default_rng(1).permutation(LABELS)
    own = ts.score(COUNTS, ts.make_basis(COUNTS, shuffled)).idxmax(axis=1)
    report = ts.landscape.separation(pd.concat([COUNTS] * 3), np.tile(shuffled, 3))
    assert report.accuracy < 0.5 < 0.7 < np.mean(own == shuffled)
    assert (report.n_repeats, report.confusion.to_numpy().sum()) == (240, 120)


def test_other_ways_of_naming_genes_give_the_same_scores():
    expected = ts.score(COUNTS, BASIS)
    with pytest.warns(UserWarning, match="another letter case"):
        assert ts.score(COUNTS.rename(columns=str.upper).T, BASIS).equals(expected)
    ids = [f"ENSMUSG{k:011}" for k in range(len(BASIS))]
    versioned = COUNTS.set_axis([f"{name}.3" for name in ids], axis=1)
    assert ts.score(versioned, BASIS.set_axis(ids)).equals(expected)
    with pytest.raises(ValueError, match=r"shares only 0 of.*Ensembl ids.*names such as 'synth"):
        ts.score(versioned, BASIS)
    genes = pd.DataFrame({"symbol": BASIS.index}, ids)
    assert ts.score(anndata.AnnData(COUNTS.to_numpy(), COUNTS[[]], genes), BASIS).equals(expected)


@pytest.mark.parametrize(("name", "note"), [("synthetic_2", "several genes"), ("1-Mar", "dates")])
def test_genes_whose_names_tell_nothing_are_ranked_but_not_projected(name, note):
    with pytest.warns(UserWarning, match=note):
        scores = ts.score(COUNTS.rename(columns={"synthetic_1": name}), BASIS)
    expected = dense(COUNTS, BASIS.drop(["synthetic_1", name], errors="ignore"))
    assert scores.to_numpy() == pytest.approx(expected, abs=1e-5)


def test_empty_cells_have_no_scores():
    counts = COUNTS.assign(other=0)
    counts.iloc[[3, 5, -1]] = 0
    counts.loc["cell_5", "other"] = 7
    with pytest.warns(UserWarning, match="3 cell.*'cell_3'"):
        scores = ts.score(counts, BASIS)
    assert np.flatnonzero(scores.isna().any(axis=1)).tolist() == [3, 5, 119]


NOISE = np.random.default_rng(0).normal(0, 0.003, len(BASIS))


@pytest.mark.parametrize(
    ("counts", "basis", "message"),
    [
        (COUNTS.iloc[:, :50], BASIS, "shares only 50 of the basis's 600"),
        (COUNTS - 0.5, BASIS, "-0.5 for 'synthetic_.*in cell 'cell_0'"),
        (COUNTS.replace(3, np.nan), BASIS, "has nan for"),
        (COUNTS, np.exp(BASIS), "no negative value"),
        (COUNTS, BASIS / 100, "typical size of 0.00"),
        (COUNTS, BASIS.assign(twin=BASIS["club"] + NOISE), "club, twin are nearly dependent"),
        (COUNTS.to_numpy(), BASIS, "names of their genes"),
    ],
)
def test_what_would_give_wrong_scores_is_refused(counts, basis, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ts.score(counts, basis)


@pytest.mark.parametrize(
    ("counts", "labels", "message"),
    [
        (np.log1p(COUNTS), LABELS, "as logarithms do"),
        (COUNTS, LABELS.to_numpy()[1:], "has 120 cells, but labels"),
        (COUNTS, LABELS.add_prefix("x"), "for cells such as 'xcell_0'"),
        (COUNTS, ["a"] * 120, "two or more different types"),
        (COUNTS, ["a"] * 117 + ["b"] * 3, "'b' has 3 distinct"),
        (COUNTS.assign(kind=LABELS), "knd", "did you mean 'kind'"),
    ],
)
def test_what_would_give_a_wrong_basis_is_refused(counts, labels, message):
    with pytest.raises(ValueError, match=message):
        ts.make_basis(counts, labels)


def test_the_commands_make_a_basis_and_score_with_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = LABELS.replace("club", "=club()")
    COUNTS.T.to_csv("counts.csv")
    labels.rename("Label").to_csv("labels.csv", index_label="Barcode")
    made = CliRunner().invoke(main, "basis counts.csv --labels labels.csv --out b")
    assert "Held-out accuracy" in made.output
    assert "'=club()" in (tmp_path / "b/separation.csv").read_text()
    command = "score counts.csv --basis b/basis.csv --out s"
    assert CliRunner().invoke(main, command).exit_code == 0
    written = pd.read_csv("s/scores.csv", index_col=0)
    assert list(written) == ["'=club()", "basal", "ciliated"]
    expected = dense(COUNTS, ts.make_basis(COUNTS, labels))
    assert written.to_numpy() == pytest.approx(expected, abs=1e-5)
    assert "already holds scores.csv" in CliRunner().invoke(main, command).output
