"""The AGRN's pictures show the numbers that they should, with names that can be read."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import tissue as ts
from tissue import agrn as analyses
from tissue.scenario import load


@pytest.fixture(scope="module")
def blood():
    return load("hematopoiesis")().tissue.cells[0].regulator


@pytest.fixture(scope="module")
def run(blood):
    return ts.Tissue.single(blood).run(175, every=1)


def stage_vectors(lineage):
    return np.hstack([np.eye(len(lineage.stages)), lineage.expression.T])


def legible_words(figure):
    """The words within the first axes, none of which may cover another."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw(renderer)
    labels = [x for x in figure.axes[0].texts if x.get_text()]
    for pair in combinations(labels, 2):
        one, other = (Text.get_window_extent(x, renderer) for x in pair)  # without leader lines
        assert not one.overlaps(other), pair
    return [x.get_text() for x in labels]


def test_pearson_traces_are_numpys_correlations(blood, run):
    figure, vectors = analyses.pearson_traces(run), stage_vectors(blood.lineage)
    path = ["Mesoderm", *(step.target for step in blood.lineage.path("CFU-E"))]
    assert legible_words(figure) == path
    curves = {line.get_label(): line.get_ydata() for line in figure.axes[0].lines}
    for stage in path:
        r = np.corrcoef(vectors[blood.lineage.places[stage]], run.values[:, 0, : vectors.shape[1]])
        np.testing.assert_allclose(curves[stage], r[0, 1:], atol=1e-6)


def test_the_trajectory_is_the_projection_by_an_svd(blood, run):
    vectors = stage_vectors(blood.lineage)
    _, singular, axes = np.linalg.svd(vectors - vectors.mean(axis=0))
    expected = (run.values[:, 0, : vectors.shape[1]] / 5 - vectors.mean(axis=0)) @ axes[:2].T
    figure = analyses.pca_trajectories(run)
    drawn = np.array(figure.axes[0].collections[0].get_segments())[:, 0]
    np.testing.assert_allclose(drawn, expected[:-1] * np.sign(drawn[0] / expected[0]), atol=1e-6)
    assert figure.axes[0].get_xlabel() == f"PC 1 ({singular[0] ** 2 / (singular**2).sum():.0%})"
    assert sorted(legible_words(figure)) == sorted(blood.lineage.stages)


def test_the_matrix_is_drawn_without_its_empty_columns(blood):
    matrix = blood.matrix()
    matrix.loc["KIT", "GATA1"] = -3
    axes = analyses.matrix_picture(blood.replace(matrix=matrix)).axes[0]
    shown = matrix.loc[:, matrix.any()]
    np.testing.assert_array_equal(axes.images[0].get_array(), shown)
    assert [x.get_text() for x in axes.get_xticklabels()] == list(shown.columns)


@pytest.mark.parametrize("name", ["hematopoiesis", "cell_cycle", "vulva"])
def test_the_diagram_names_every_stage_and_trigger(name):
    lineage = next(iter(load(name)().tissue.cells.values())).regulator.lineage
    words = legible_words(analyses.lineage_diagram(lineage))
    assert set(words) == {*lineage.stages, *lineage.triggers}


def test_pictures_of_a_large_lineage_name_what_matters():
    lineage = analyses.random_lineage(100, 30, 200)
    ends = lineage.leaves[::20]
    cells = [ts.AGRN(lineage).toward(end) for end in ends]
    run = ts.Tissue(ts.lattice.chain(len(ends)), cells).run(400, every=4)
    assert set(legible_words(analyses.pca_trajectories(run))) == {"P", *ends}
    path = [ends[0][: k + 1] for k in range(len(ends[0]))]
    assert legible_words(analyses.lineage_diagram(lineage, highlight=ends[0])) == path
    legend = [x.get_text() for x in run.kymograph().axes[-1].get_legend().get_texts()]
    assert legend[-1].endswith("more")
    assert set(ends) <= set(legend)


@pytest.mark.parametrize(
    ("analysis", "column", "size"),
    [
        (analyses.phase_lengths, "length", "width"),
        (lambda x: analyses.fit_decay(x, {"BFU-E": 40}), "achieved", "width"),
        (lambda x: analyses.attractor_pools(x, repeats=100, seed=1), "share", "width"),
        (analyses.motif_census, "count", "height"),
    ],
)
def test_bars_are_as_long_as_the_table_says(blood, analysis, column, size, tmp_path):
    result = analysis(blood)
    bars = result.plot(tmp_path / "bars.png").axes[0].patches
    assert [getattr(x, f"get_{size}")() for x in bars] == list(result.table[column].iloc[:12])
    with pytest.raises(FileExistsError):
        result.plot(tmp_path / "bars.png")


def test_robustness_has_a_panel_for_each_kind_of_damage(blood):
    result = analyses.robustness(blood, sigma=[1, 5], zeroed=0.02, repeats=50, seed=1)
    points = np.vstack([axes.lines[0].get_xydata() for axes in result.plot().axes])
    np.testing.assert_array_equal(points.T, [[1, 5, 0.02], result.table["success"]])


def test_maps_mark_the_cells_that_their_tables_do(blood):
    result = analyses.alternative_trajectories(blood)
    words = {x.get_position()[::-1]: x.get_text() for x in result.plot().axes[0].texts}
    table = result.leads_to
    assert words == {(i, j): table.iloc[i, j] for i, j in np.argwhere(table.notna())}

    result = analyses.misexpression(blood, [22, 55], amount=0.5)
    crosses = result.plot().axes[0].lines[0].get_xydata()[:, ::-1]
    assert len(crosses)
    np.testing.assert_array_equal(crosses, np.argwhere(~result.intact))


def test_pictures_say_what_they_lack(blood):
    markers_only = ts.Tissue.single(blood).run(5, record=blood.lineage.stages)
    with pytest.raises(ValueError, match="'TBXT', which the run did not record"):
        analyses.pca_trajectories(markers_only)
    with pytest.raises(ValueError, match="has no AGRN"):
        analyses.pearson_traces(load("collier")().tissue.run(0))
    with pytest.raises(ValueError, match="leaves no stage"):
        analyses.phase_lengths(blood.replace(start="CLP")).plot()
    with pytest.raises(TypeError, match="Lineage or an AGRN"):
        analyses.lineage_diagram(markers_only)
