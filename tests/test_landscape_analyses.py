"""Fixed points, manifolds and bifurcations against closed forms and SciPy; and their pictures."""

import subprocess
import sys
from functools import cache

import imageio.v3 as iio
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.integrate import solve_ivp
from scipy.optimize import fsolve

import tissue as ts
from tissue import landscape as analyses
from tissue.landscape import simplex
from tissue.landscape.potentials import potential_of
from tissue.render import palettes

TIGHT = {"rtol": 1e-10, "atol": 1e-13}
RANGES = {
    "double_cusp": {"f": (-0.5, 0.5), "k": (-0.2, 0.6)},
    "triple_cusp": {"f": (-0.4, 0.5), "k": (-0.4, 0.6)},
    "heteroclinic_flip": {"f": (-4, 3), "k": (-3, 3)},
}


@cache
def diagram(name):
    return analyses.bifurcations(name, **RANGES[name])


@ts.potential(progenitor=(0.2, 1.1), fates=((-1, 0), (1.3, -0.2)))
def wells(x, y, wnt, bmp=0.0, depth=1.0):
    stem = depth * np.exp(-3 * ((x - 0.2) ** 2 + (y - 1.1) ** 2))
    left, right = np.exp(-2 * ((x + 1) ** 2 + y**2)), np.exp(-2 * ((x - 1.3) ** 2 + (y + 0.2) ** 2))
    return 0.3 * (x**2 + y**2) - 2 * (stem + left + right) + wnt * x + bmp * y


@ts.potential(progenitor=(0, 1), fates=((-1, 0), (1, 0)))
def normal_form(x, y, a, b, c=0.0):
    return x**4 / 4 + (a + c * c) * x**2 / 2 + b * x + y**2


def gradient(potential, **signals):
    slopes = potential_of(potential).compiled("x", "y")
    values = potential_of(potential).in_order(signals)
    return lambda point: np.array(slopes(*point, *values))


@pytest.mark.parametrize(
    ("name", "k", "attractors", "saddles"),
    [
        ("double_cusp", 0.15, [(0, 0.0845), (1.3336, -0.8893)], [(0.2251, -0.0253)]),
        (
            "triple_cusp",
            0,
            [(0, 0.3536), (0, -0.3536), (0.8377, -0.537)],
            [(0, 0), (0.3447, -0.4024)],
        ),
        ("triple_cusp", 0.3, [(0, -0.4128), (0.8521, -0.5647)], [(0.2704, -0.4349)]),
        ("heteroclinic_flip", 0.5, [(0, 1.101), (0.8757, -0.7668)], [(0, 0.2044), (0, -0.5554)]),
    ],
)
def test_the_classes_have_their_known_fixed_points(name, k, attractors, saddles):
    points = analyses.fixed_points(name, f=0, k=k).round(4)
    kinds = {"attractor": attractors, "saddle": saddles}
    expected = {(kind, side * x, y) for kind in kinds for x, y in kinds[kind] for side in (-1, 1)}
    assert sorted(zip(points.kind, points.x, points.y, strict=True)) == sorted(expected)


def test_kinds_and_rates_follow_the_hessian_in_any_units():
    @ts.potential(progenitor=(0, 0.01), fates=((-500, -0.01), (500, -0.01)))
    def crate(x, y):
        return 1e-6 * (((x / 500) ** 2 - 1) ** 2 + ((y / 0.01) ** 2 - 1) ** 2)

    points = analyses.fixed_points(crate)
    assert points.kind.value_counts().to_dict() == {"attractor": 4, "saddle": 4, "repeller": 1}
    assert points.loc["first fate", ["x", "y", "rate_1", "rate_2"]].tolist() == pytest.approx(
        [-500, -0.01, -8e-6 / 500**2, -8e-6 / 0.01**2], rel=1e-6, abs=0
    )
    assert analyses.decision_graph(crate).number_of_edges() == 8


def test_points_on_and_just_beside_a_bifurcation_are_told_apart():
    assert analyses.fixed_points(normal_form, a=0, b=0).kind.tolist() == ["degenerate"]
    assert analyses.fixed_points(normal_form, a=-3, b=2).kind.tolist() == [
        "attractor",
        "degenerate",
    ]
    sizes = [len(analyses.fixed_points(normal_form, a=-3, b=2 + x)) for x in (-1e-6, 1e-6)]
    assert sizes == [3, 1]


def test_the_decision_graph_shows_the_class_in_the_landscapes_own_names():
    def choices(name, **signals):
        graph = analyses.decision_graph(landscape(name), **signals)
        return sorted(sorted(graph[x]) for x in graph if graph.nodes[x]["kind"] == "saddle")

    assert choices("double_cusp", f=0, k=0.15) == [["a", "stem"], ["b", "stem"]]
    assert choices("heteroclinic_flip", f=0.01, k=0.5) == [["a", "b"], ["a", "stem"]]
    assert choices("heteroclinic_flip", f=0, k=0.5) == [["a", "b"], ["saddle 2", "stem"]]
    assert choices("triple_cusp", f=0, k=0.3) == [["a", "intermediate"], ["b", "intermediate"]]
    edges = analyses.decision_graph(normal_form, a=-1, b=0).edges
    assert edges["saddle", "first fate"]["barrier"] == pytest.approx(0.25)


def test_manifolds_follow_a_known_curve():
    # The circle of radius 1 is invariant, and falls from its top to its bottom.
    @ts.potential(progenitor=(0, 1), fates=((-1, -1), (1, -1)))
    def ring(x, y):
        return 5 * (x**2 + y**2 - 1) ** 2 + y * (3 - x**2 - y**2) / 2

    paths = analyses.unstable_manifolds(ring)
    assert np.hypot(paths.x, paths.y).to_numpy() == pytest.approx(1, abs=1e-6)
    for _, path in paths.groupby("branch"):
        assert path.y.iloc[[0, -1]].tolist() == pytest.approx([1, -1])
    assert (paths.x.min(), paths.x.max()) == pytest.approx((-1, 1), abs=0.01)


def test_a_manifold_that_runs_away_has_no_destination():
    @ts.potential(progenitor=(0, 1), fates=((-1, 0), (1, 0)))
    def cliff(x, y):
        return x**3 / 3 - x + y**2

    assert set(analyses.unstable_manifolds(cliff).destination) == {None, "second fate"}
    assert list(analyses.decision_graph(cliff).edges) == [("saddle", "second fate")]


def test_the_triple_cusp_loses_its_progenitor_at_the_known_k():
    (fold,) = (x for x in diagram("triple_cusp").folds if x.y.min() > 0)
    fold = fold.sort_values("f")
    assert np.interp(0, fold.f, fold.k) == pytest.approx(4 / 3 / 24**0.5, abs=2e-5)  # 0.2722


def test_folds_cusp_and_regions_are_those_of_the_normal_form():
    found = analyses.bifurcations(normal_form, b=(-1, 0.5), a=(-1.5, 1), c=0.5)
    (fold,) = found.folds
    assert (4 * (fold.a + 0.25) ** 3 + 27 * fold.b**2).to_numpy() == pytest.approx(0, abs=1e-7)
    ends = fold.iloc[[0, -1]].sort_values("b")
    assert (ends.a.iloc[0], ends.b.iloc[1]) == pytest.approx((-1.5, 0.5), abs=1e-6)
    assert found.cusps.to_numpy() == pytest.approx(np.array([[0, -0.25, 0, 0]]), abs=1e-6)
    assert not found.flips
    b, a = np.meshgrid(*(np.linspace(*x, 600) for x in found.ranges.values()))
    assert np.mean(found.counts != 1 + (4 * (a + 0.25) ** 3 + 27 * b**2 < 0)) < 0.003
    assert {("first fate", "second fate"), ("first fate",), ("second fate",)} <= set(
        found.regions.attractors
    )


def test_an_attractor_that_leaves_the_window_is_no_longer_counted():
    counts = analyses.bifurcations(normal_form, b=(0, 140), a=(1, 2)).counts  # it leaves near 70
    assert counts[:, :250].min() == 1 and counts[:, 350:].max() == 0


def test_a_closed_fold_is_followed_once_round():
    @ts.potential(progenitor=(0, 1), fates=((-1, 0), (1, 0)))
    def lips(x, y, p, q):
        return x**4 / 4 + (p**2 - 1) * x**2 / 2 + q * x + y**2

    found = analyses.bifurcations(lips, p=(-2, 2), q=(-1, 1))
    (fold,) = found.folds
    assert fold.iloc[0].tolist() == fold.iloc[-1].tolist()
    assert sorted(found.cusps.p) == pytest.approx([-1, 1])


def test_signals_that_keep_a_symmetry_give_its_pitchfork():
    (fold,) = analyses.bifurcations(normal_form, c=(-1, 1), a=(-2, 1), b=0).folds
    assert fold.a.to_numpy() == pytest.approx(-(fold.c**2), abs=1e-5)
    assert (fold.c.min(), fold.c.max()) == pytest.approx((-1, 1), abs=1e-5)


def test_the_symmetric_flip_runs_from_the_cusp_to_the_fold():
    flips = diagram("heteroclinic_flip").flips
    (middle,) = (x for x in flips if x.k.max() > 1)
    y = (3 + 33**0.5) / 12  # where 4y³ - 3y² - 2y + k has a double root
    assert len(flips) == 3 and np.abs(middle.f).max() < 1e-8
    expected = (0, 2 * y + 3 * y**2 - 4 * y**3)
    assert (middle.k.min(), middle.k.max()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("potential", ["triple_cusp", "heteroclinic_flip", wells], ids=str)
def test_descents_either_side_of_a_flip_end_apart(potential):
    if potential is wells:
        found = analyses.bifurcations(wells, bmp=(-1.2, 1.2), wnt=(-1.2, 1.2), depth=0.9)
    else:
        found = diagram(potential)
    assert len(found.flips) >= 2
    for flip in found.flips:
        values = flip.to_numpy()
        row = np.hypot(*(values[:, :2] - values[[0, -1], :2].mean(axis=0)).T).argmin()
        along = values[row + 1, :2] - values[row - 1, :2]
        across, ends = 1e-5 * along[::-1] * (-1, 1) / np.hypot(*along), []
        for spot in (values[row, :2] + across, values[row, :2] - across):
            slope = gradient(
                potential, **found.terrain.signals | dict(zip(found.ranges, spot, strict=True))
            )
            saddle = fsolve(slope, values[row, 2:4], full_output=True)[0]
            start = saddle + 1e-6 * (values[row, 4:] - saddle)
            path = solve_ivp(lambda _, x, g=slope: -g(x), (0, 1e3), start, "LSODA", **TIGHT)
            ends.append(path.y[:, -1])
        assert np.hypot(*(ends[0] - ends[1])) > 0.1


def landscape(decision, **options):
    basis = ts.synthetic_basis(["stem", "a", "b"])
    return ts.Landscape(basis, decision, progenitor="stem", fates=("a", "b"), noise=0, **options)


def lines(figure, label):
    return [x.get_xydata() for x in figure.axes[0].lines if x.get_label() == label]


@cache
def pair():
    """Two cells that are pushed to opposite fates."""
    signals = {"k": 0.15, "f": ts.Ramp(0, 1, start=0, stop=1) * np.array([0.3, -0.1])}
    tissue = ts.Tissue(ts.lattice.chain(2), landscape("double_cusp"), signals=signals, seed=1)
    return tissue.run(12, every=3, record=["stem", "a", "b", "f"])


def test_the_flow_is_the_papers_equation_with_the_landscapes_parameters():
    m, potential = np.array([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]]), potential_of("triple_cusp")
    directions = potential.positions - potential.positions.mean(axis=1, keepdims=True)
    slopes = gradient(potential, f=0.1, k=0.2)(potential.positions @ m.T)
    weights = np.exp(2 * (m - 3 * slopes.T @ directions))
    expected = (weights / weights.sum(axis=1, keepdims=True) - m) / 4
    rates = simplex.flow(landscape(potential, beta=2, gain=3, tau=4), {"f": 0.1, "k": 0.2}, (2,))
    assert rates(m[:, 1], m[:, 2]) == pytest.approx(expected.T[1:])


def test_the_flow_rests_in_the_known_mixed_state():
    figure = analyses.simplex_flow(landscape("triple_cusp"), signals={"f": 0, "k": 0.3})
    (rests,) = lines(figure, "resting point")
    assert len(rests) == 3
    assert rests[rests.min(axis=1).argmax()] == pytest.approx([0.43, 0.43], abs=0.005)


@pytest.mark.parametrize(("k", "stays"), [(0.235, True), (0.239, False)])
def test_the_flow_loses_the_progenitor_where_a_run_does(k, stays):
    own, signals = landscape("triple_cusp"), {"f": 0, "k": k}
    starts = np.meshgrid(*[np.linspace(0, 0.3, 20)] * 2)
    rests = simplex.resting_points(simplex.flow(own, signals, (20, 20)), *starts)
    final = ts.Tissue.single(own, signals=signals).run(60)["stem"].iat[-1, 0]
    assert (rests.sum(axis=1).min() < 0.4) == (final > 0.6) == stays


def test_pictures_show_the_recorded_paths_and_signals():
    figure = analyses.contours("double_cusp", signals={"f": 0, "k": 0.15}, recording=pair())
    ends = [path[-1] for path in lines(figure, "path")]
    assert ends == pytest.approx(np.array([[-1.34, -0.9], [1.32, -0.88]]), abs=0.04)
    assert lines(figure, "a")[0] == pytest.approx(np.array([[-1.3336, -0.8893]]), abs=1e-4)
    page = Figure()
    assert diagram("double_cusp").draw(recording=pair(), figure=page.subfigures(1, 2)[1]) is page
    assert [x[-1].tolist() for x in lines(page, "signals")] == [[0.3, 0.15], [-0.1, 0.15]]


@pytest.mark.parametrize("draw", ["surface", "contours", "simplex_flow"])
def test_names_stay_plain_and_files_are_kept(draw, tmp_path):
    names = ["_stem", r"$\nonsense$", "intermediate"]
    own = ts.Landscape(
        ts.synthetic_basis(names), "double_cusp", progenitor=names[0], fates=names[1:]
    )
    figure = getattr(analyses, draw)(own, tmp_path / "a.svg", signals={"f": 0, "k": 0.15})
    assert names[1] in {x.get_text() for x in figure.findobj(Text)}
    with pytest.raises(FileExistsError, match="overwrite=True"):
        getattr(analyses, draw)(own, tmp_path / "a.svg", signals={"f": 0, "k": 0.15})


@pytest.mark.parametrize(
    ("name", "node", "sides"), [("a.mp4", None, [-1, 1]), ("a.gif", 1, [0, 1])]
)
def test_cells_roll_from_the_back_to_their_fates(name, node, sides, tmp_path):
    options = {"recording": pair(), "node": node, "stride": 4, "size": 401}
    first, last = iio.imiter(analyses.rolling_movie("double_cusp", tmp_path / name, **options).path)

    def ball(picture, color):
        same = np.abs(picture[..., :3].astype(int) - color).max(axis=-1) < 25
        return np.argwhere(same).mean(axis=0) if same.any() else None

    stem, *fates = palettes.as_bytes(palettes.distinct(3))
    start, ends = ball(first, stem), [ball(last, color) for color in fates]
    assert [0 if x is None else np.sign(x[1] - start[1]) for x in ends] == sides
    assert ends[1][0] > start[0] + 50


def test_bad_input_is_explained(tmp_path):
    @ts.potential(progenitor=(0, 1), fates=((-1, 0), (1, 0)))
    def root(x, y, p, q):
        return x**4 + y**2 + np.sqrt(p) * x + q * y

    moving = {"k": 0.15, "f": ts.Ramp(0, 1, start=0, stop=1)}
    bare = ts.Tissue.single(landscape("double_cusp"), signals=moving).run(1)
    for message, call in {
        "did you mean 'triple_cusp'": lambda: analyses.fixed_points("triple cusp", f=0, k=0),
        "needs a value for its signal 'k'": lambda: analyses.decision_graph("triple_cusp", f=0),
        "unknown signal 'Wnt'": lambda: analyses.fixed_points(wells, Wnt=0),
        "signal 'wnt' must be finite": lambda: analyses.fixed_points(wells, wnt=np.nan),
        "signal 'f' must be a number": lambda: analyses.surface("double_cusp", signals=moving),
        "two signals given as": lambda: analyses.bifurcations(wells, wnt=(0, 1)),
        "low < high": lambda: analyses.bifurcations(wells, wnt=(0, 1), bmp=(1, 1)),
        "no finite slope at p = -1": lambda: analyses.bifurcations(root, p=(-1, 2), q=(0, 1)),
        "has no potential": lambda: analyses.fixed_points(landscape(None)),
        "needs a Landscape": lambda: analyses.simplex_flow(wells, signals={"wnt": 0}),
        "no cells of this wells": lambda: analyses.rolling_movie(wells, recording=bare),
        r"lacks f; run with record=\['stem', 'a', 'b', 'f', 'k'\]": lambda: analyses.rolling_movie(
            "double_cusp", tmp_path / "a.mp4", recording=bare
        ),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert not list(tmp_path.iterdir())


def test_a_landscape_loads_without_the_analyses_libraries():
    heavy = {"matplotlib", "networkx", "scipy.integrate"}
    code = f"import sys, tissue; tissue.Landscape; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
