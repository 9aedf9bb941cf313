"""The AGRN's analyses, against figures measured apart from this package and plain recalculations."""

import subprocess
import sys
from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from dense_agrn import dense_run
from reference import reference

import tissue as ts
from tissue.agrn import (
    Lineage,
    alternative_trajectories,
    attractor_pools,
    fit_decay,
    linear,
    misexpression,
    motif_census,
    phase_lengths,
    random_lineage,
    robustness,
)
from tissue.scenario import load

PHASES = ["G1", "S", "G2", "M"]
LEVELS = {"sigma": [0.5, 1, 2, 5], "zeroed": [0.01, 0.02, 0.05]}


def published(name):
    return ts.AGRN.from_file(reference(f"agrn/inputs/{name}.txt"))


def shipped(name):
    return ts.AGRN(load(name)().tissue.cells[0].regulator.lineage)


def dense_states(agrn, start, n_frames, n_steps, matrices=None):
    """Frames × cells × entries, without the package's kernels."""
    matrices = agrn.matrix().to_numpy()[None] if matrices is None else matrices
    states = [np.broadcast_to(start, (len(matrices), len(agrn.variables)))]
    for _ in range(n_frames):
        states.append(dense_run(matrices, states[-1], n_steps, agrn.decay.to_numpy()))
    return np.array(states)


def vectors(lineage):
    return np.hstack([np.eye(len(lineage.stages)), lineage.expression.T])


def at_rest(agrn, stage):
    own = 5 * vectors(agrn.lineage)[agrn.lineage.places[stage]]
    return np.pad(own, (0, len(agrn.variables) - len(own)))


def visits(lineage, states):
    """(stage, frame) for each change of the best-correlated stage with r ≥ 0.95."""
    stages, found = vectors(lineage), [(None, 0)]
    for frame, state in enumerate(states):
        r = np.corrcoef(state[: stages.shape[1]], stages)[0, 1:]
        if r.max() >= 0.95 and lineage.stages[r.argmax()] != found[-1][0]:
            found.append((lineage.stages[r.argmax()], frame))
    return found[1:]


def assert_same_rates(ours, n_ours, theirs, n_theirs):
    """Within three standard errors of the difference, and the rounding of the reference."""
    pooled = (n_ours * ours + n_theirs * np.array(theirs)) / (n_ours + n_theirs)
    error = np.sqrt(pooled * (1 - pooled) * (1 / n_ours + 1 / n_theirs))
    np.testing.assert_array_less(abs(ours - theirs), 3 * error + 0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "repeats", "rates"),
    [
        ("Fig1.b2", {}, 1000, [0.87, 0.80, 0.75, 0.70, 0.57, 0.33, 0.05]),
        ("FigS4.b", {"duration": 200}, 400, [1.00, 0.89, 0.82, 0.75, 0.55, 0.26, 0.03]),
        ("Fig2.a", {"rounds": 3}, 400, [0.99, 0.94, 0.86, 0.82, 0.63, 0.36, 0.07]),
        ("Fig1.b2", {"nonzero_only": True}, 400, [0.75, 0.60, 0.45, 0.37, 0.20, 0.04, 0.00]),
    ],
)
def test_robustness_is_that_of_an_independent_implementation(name, options, repeats, rates):
    agrn = published(name) if name == "Fig1.b2" else published(name).replace(script=None)
    result = robustness(agrn, **LEVELS, **options, repeats=1000, seed=1)
    assert_same_rates(result.table["success"].to_numpy(), 1000, rates, repeats)


def test_folded_factors_do_less_harm_than_clipped_ones():
    result = robustness(published("Fig1.b2"), sigma=5, fold=True, repeats=2000, seed=1)
    assert_same_rates(result.table["success"].to_numpy(), 2000, [0.81], 500)


def test_robustness_is_that_of_dense_matrices():
    agrn, random = shipped("toy_lineage"), np.random.default_rng(0)
    matrices = agrn.matrix().to_numpy() * (random.random((400, 8, 8)) > 0.05)
    states = dense_states(agrn, at_rest(agrn, "A"), 100, 10, matrices)
    paths = ["".join(x for x, _ in visits(agrn.lineage, own)) for own in states.swapaxes(0, 1)]
    result = robustness(agrn, zeroed=0.05, duration=100, repeats=2000, seed=1)
    assert result.stages == tuple("ABCD")
    ours = result.table["success"].to_numpy()
    assert_same_rates(ours, 2000, [paths.count("ABCD") / 400], 400)


def test_an_undamaged_matrix_always_works_and_an_empty_one_never():
    table = robustness(shipped("cell_cycle"), sigma=0, zeroed=[0, 1], repeats=20).table
    assert table["success"].tolist() == [1, 1, 0]


def test_a_drawn_seed_replays_a_level_whatever_others_are_asked_for():
    agrn = shipped("toy_lineage")
    first = robustness(agrn, sigma=2, zeroed=[0.02, 0.05], repeats=500)
    again = robustness(agrn, zeroed=[0.02, 0.05], repeats=500, seed=first.seed)
    pd.testing.assert_frame_equal(again.table, first.table.loc[["zeroed"]])
    one, other = (robustness(agrn, zeroed=0.05, repeats=500, seed=x).table for x in (1, 2))
    assert not one.equals(other)


def test_misexpression_leaves_hematopoiesis_intact_as_often_as_measured():
    result = misexpression(published("Fig1.b2"), [22, 55, 108])
    assert result.intact.sum(axis=1).tolist() == [13, 11, 13]
    assert ((result.ends_in == "CFU-E") >= result.intact).all(axis=None)


def test_misexpression_is_that_of_a_dense_run():
    agrn = shipped("toy_lineage")
    result = misexpression(agrn, 18, amount=2, duration=120)
    early = dense_states(agrn, at_rest(agrn, "A"), 36, 5)[:, 0]

    def course(dose):
        late = dense_states(agrn, early[-1] + dose, 204, 5)[1:, 0]
        stages, frames = zip(*visits(agrn.lineage, [*early, *late]), strict=True)
        return frames[-1] / 2 if stages == tuple("ABCD") else np.nan

    delays = [course(2 * at_rest(agrn, x)) - course(0) for x in agrn.lineage.stages]
    assert 0 < np.isnan(delays).sum() < len(delays)
    np.testing.assert_allclose(result.delay.loc[18], delays)


def test_phase_lengths_under_the_papers_rates():
    agrn = published("Fig2.a").replace(script=None)
    lengths = phase_lengths(agrn).table["length"]
    assert list(lengths.index) == PHASES
    np.testing.assert_allclose(lengths, [35.1, 25.4, 12.5, 9.8], atol=0.11)  # one step
    uniform = phase_lengths(agrn.replace(decay=0.2)).table["length"]
    assert uniform.sum() == pytest.approx(95.3, abs=0.11)


@pytest.mark.parametrize(
    ("source", "lengths"),
    [
        ("shipped", [44, 32, 16, 8]),
        ("shipped", [15, 46, 35, 24]),
        ("published", [35.1, 25.4, 12.5, 9.8]),
        ("published", [44, 32, 16, 4]),
    ],
)
def test_fitted_lengths_hold_in_a_dense_run(source, lengths):
    agrn = shipped("cell_cycle") if source == "shipped" else published("Fig2.a")
    fit = fit_decay(agrn.replace(script=None, decay=0.2), pd.Series(lengths, PHASES))
    states = dense_states(fit.agrn, at_rest(agrn, "G1"), int(24 * sum(lengths)), 1)
    stages, frames = zip(*visits(agrn.lineage, states[:, 0])[:9], strict=True)
    assert list(stages) == [*PHASES, *PHASES, "G1"]
    np.testing.assert_allclose(np.diff(frames)[4:] / 10, lengths, rtol=0.02)
    np.testing.assert_allclose(np.diff(frames)[4:] / 10, fit.table["achieved"], atol=0.11)


def test_a_fit_at_another_speed_is_in_the_tissues_time():
    fit = fit_decay(shipped("toy_lineage").replace(speed=2), {"B": 20})
    run = ts.Tissue.single(fit.agrn).run(60, every=0.05)
    entries = dict(ts.agrn.stage_times(ts.agrn.pearson(run))["visits"])
    assert entries["C"] - entries["B"] == pytest.approx(20, rel=0.02)


def test_late_triggers_move_cells_to_the_other_branch():
    result = alternative_trajectories(published("Fig1.b2"), strength=5)
    assert result.leads_to.loc["CLP", "trigger_4"] == "CMP"
    assert result.leads_to.loc["GMP", "trigger_5"] == "MEP"
    assert result.leads_to.loc["LTR-HSC", "trigger_6"] == "BFU-E"
    assert result.ends_in.loc["CLP", "trigger_6"] == "CFU-E"
    assert pd.isna(result.leads_to.loc["CMP", "trigger_4"])


def test_split_matrices_open_only_their_own_alternatives():
    ways = [("A", "B", "s", 0), ("B", "C", "t", 1)]
    ends = alternative_trajectories(ts.AGRN(Lineage(list("ABC"), ways))).ends_in
    assert ends.loc[["A", "B"]].to_numpy().tolist() == [["B", "A"], ["B", "C"]]


def test_alternative_trajectories_end_where_dense_runs_do():
    agrn = shipped("hematopoiesis")
    ends = alternative_trajectories(agrn, strength=7).ends_in.stack()
    pulses = 7 * pd.DataFrame(np.eye(len(agrn.variables)), agrn.variables)
    starts = [at_rest(agrn, stage) + pulses.loc[trigger] for stage, trigger in ends.index]
    markers = dense_run(agrn.matrix().to_numpy()[None], starts, 1200)[:, :13]
    assert ends.tolist() == [agrn.lineage.stages[k] for k in markers.argmax(axis=1)]


def test_one_strong_pulse_shares_cells_evenly_among_the_triggers_targets():
    agrn = shipped("hematopoiesis")
    table = attractor_pools(agrn, pulses=1, genes=0, repeats=1200, seed=1).table
    assert set(table.index) == {"Definitive_EC", "LTR-HSC", "CLP", "GMP", "BFU-meg", "CFU-E"}
    assert table["cells"].sum() == 1200
    np.testing.assert_array_less(abs(table["share"] - 1 / 6), 3 * table["standard_error"])


def test_cells_leave_the_default_pool_only_by_accident():
    agrn = shipped("toy_lineage").toward("F")
    assert attractor_pools(agrn, pulses=0, genes=0, repeats=9).table["cells"].to_dict() == {"D": 9}
    one, same = (attractor_pools(agrn, pulses=0, repeats=300, seed=1).table for _ in range(2))
    assert set(one.index) == {"D", "E", "F"}
    pd.testing.assert_frame_equal(one, same)


def motifs_one_by_one(matrix):
    def written(genes):
        return " ".join(
            f"{a}{'→' if matrix[target, source] > 0 else '⊣'}{b}"
            for (a, source), (b, target) in permutations(zip("abc", genes, strict=True), 2)
            if matrix[target, source]
        )

    return Counter(
        min(map(written, permutations(genes)))
        for genes in combinations(range(len(matrix)), 3)
        if sum(bool(matrix[u, v] or matrix[v, u]) for u, v in combinations(genes, 2)) >= 2
    )


def test_the_census_of_the_authors_matrix_is_that_by_brute_force():
    matrix = pd.read_csv(reference("agrn/matrices/Fig1_matrix.tsv"), sep="\t", index_col=0)
    counts = motif_census(published("Fig1.b2")).table["count"]
    assert counts.to_dict() == motifs_one_by_one(matrix.to_numpy())


@pytest.mark.parametrize("density", [0.2, 0.7])
def test_the_census_of_any_matrix_is_that_by_brute_force(density):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(24, 24)) * (random.random((24, 24)) < density)
    matrix[:, ::4] = 0
    agrn = ts.AGRN(random_lineage(3, 2, 12), matrix=matrix)
    assert motif_census(agrn).table["count"].to_dict() == motifs_one_by_one(matrix)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: robustness(x), ValueError, "say what to change"),
        (lambda x: robustness(x.lineage, sigma=1), TypeError, "not a Lineage"),
        (lambda x: robustness(x, zeroed=2), ValueError, "share from 0 to 1, not 2"),
        (lambda x: robustness(x, sigma=-1), ValueError, "sigma must be at least 0"),
        (lambda x: robustness(x, sigma=1, repeats=0), ValueError, "repeats"),
        (lambda x: robustness(x.replace(speed=[1, 2]), sigma=1), ValueError, "speed per cell"),
        (lambda x: phase_lengths(x.replace(speed=0)), ValueError, "speed of 0"),
        (lambda x: misexpression(x, [1e4]), ValueError, "needs duration="),
        (lambda x: misexpression(x, [5], stages="Z"), ValueError, "stage 'Z'"),
        (lambda x: alternative_trajectories(x, triggers="frist"), ValueError, "first"),
        (lambda x: attractor_pools(x, genes=-1), ValueError, "genes"),
        (lambda x: motif_census(x, number=1), ValueError, "matrix"),
        (lambda x: fit_decay(x, [30, 20]), TypeError, "must map stages to times"),
        (lambda x: fit_decay(x, {"B": 0.1}), ValueError, "from 0.5 to 5000"),
        (lambda x: fit_decay(x, {"D": 30}), ValueError, "stays in 'D'"),
        (lambda x: fit_decay(x, {"F": 30}), ValueError, "never comes to 'F'"),
    ],
)
def test_bad_input_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call(shipped("toy_lineage"))


def test_a_length_that_a_trigger_sets_is_refused():
    ways = [linear("A", "B"), ("B", "C", "s")]
    agrn = ts.AGRN(Lineage(list("ABC"), ways), triggers={"s": ts.agrn.At(30)})
    with pytest.raises(ValueError, match=r"'B' lasts .* not 200\. A trigger ends this stage"):
        fit_decay(agrn, {"B": 200})


def test_a_large_lineage_says_that_it_tries_only_some_stages():
    with pytest.warns(UserWarning, match="trying 30 of 41 stages"):
        result = alternative_trajectories(ts.AGRN(random_lineage(20, 0, 5)))
    assert result.ends_in.shape == (30, 20)


def test_the_analyses_import_no_plotting_and_no_optimiser():
    code = "import sys, tissue; tissue.agrn.fit_decay; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy.optimize"} & set(loaded)
