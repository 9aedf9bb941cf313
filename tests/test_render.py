"""Pictures show what was recorded: files are decoded again, and their pixels read."""

import base64
import dataclasses
import os
import subprocess
import sys

import imageio.v2 as imageio
import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline
from matplotlib.text import Text
from PIL import Image, ImageSequence
from scipy.spatial import Delaunay, KDTree

import tissue as ts
from tissue import frames
from tissue.render import encoders, geometry, inline, palettes, raster, text
from tissue.transcriptome import Basis, Transcriptomes

FATES = ("uncommitted", "basal", "club", "ciliated")
COLORS = np.array([[196, 196, 196], [0, 114, 178], [230, 159, 0], [0, 158, 115]])
VIRIDIS = matplotlib.colormaps["viridis"]
SMALL = 320


def make(lattice=None, times=(0, 1, 2, 3), fates=FATES, variables=("a", "b")):
    """Random fates, and levels whose range grows from frame to frame."""
    lattice = ts.lattice.hexagonal(4, 5) if lattice is None else lattice
    random = np.random.default_rng(0)
    shape = len(times), len(lattice)
    values = random.random((*shape, len(variables))) * np.arange(1, shape[0] + 1)[:, None, None]
    codes = random.integers(0, len(fates), shape, dtype=np.int16)
    times, ids = np.array(times, dtype=float), np.arange(len(lattice))
    return ts.Recording(times, variables, values, fates, codes, lattice, ids, (), {"seed": 0})


def placed(graph, positions):
    nx.set_node_attributes(graph, dict(zip(graph, map(tuple, positions), strict=True)), "pos")
    return ts.lattice.from_graph(graph)


def delaunay(count):
    points = np.random.default_rng(1).random((count, 2))
    graph = nx.empty_graph(count)
    for triangle in Delaunay(points).simplices:
        nx.add_cycle(graph, triangle)
    return placed(graph, points)


def decode(path):
    if os.fspath(path).endswith(".gif"):
        with Image.open(path) as gif:
            return np.array([np.array(each.convert("RGB")) for each in ImageSequence.Iterator(gif)])
    with imageio.get_reader(os.fspath(path)) as reader:
        return np.array(list(reader.iter_data()))


def longest_run(mask):
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return changes[np.diff(changes).argmax()]


def at_centers(movie, lattice):
    """Frames × cells × RGB, finding the tissue as the largest inked block of the first frame."""
    ink = movie[0].min(axis=-1) < 225
    top, bottom = longest_run(ink.any(axis=1))
    left, right = longest_run(ink[top:bottom].any(axis=0))
    low = lattice.positions.min(axis=0) + lattice.outline.min(axis=0)
    high = lattice.positions.max(axis=0) + lattice.outline.max(axis=0)
    x, y = ((lattice.positions - low) / (high - low)).T
    rows, columns = bottom - y * (bottom - top), left + x * (right - left)
    return movie[:, rows.astype(int), columns.astype(int)].astype(int)


def at_points(figure, axes, points):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    x, y = axes.transData.transform(points).astype(int).T
    return np.asarray(canvas.buffer_rgba())[::-1][y, x, :3].astype(int)


def viridis(values, low, high):
    return 255 * VIRIDIS((values - low) / (high - low))[..., :3]


def texts(figure):
    return [each.get_text() for each in figure.findobj(Text)]


class Watched:
    """Frames that, like a stored array, can only be indexed, and note the largest read."""

    def __init__(self, array):
        self.array, self.largest = array, 0

    def __getitem__(self, key):
        self.largest = max(self.largest, self.array[key].size)
        return self.array[key]


class TestMovie:
    @pytest.mark.parametrize(("suffix", "tolerance"), [(".mp4", 12), (".gif", 0)])
    def test_each_cell_has_its_fates_color_in_every_frame(self, tmp_path, suffix, tolerance):
        recording = make()
        movie = decode(recording.movie(tmp_path / f"m{suffix}", size=SMALL))
        assert len(movie) == len(recording)
        seen = at_centers(movie, recording.lattice)
        assert np.abs(seen - COLORS[recording.fate_codes]).max() <= tolerance

    @pytest.mark.parametrize("limits", [None, (1, 2), {"b": (1, 2)}])
    def test_one_color_scale_serves_all_frames_and_nan_is_grey(self, tmp_path, limits):
        recording = make()
        levels = recording.values[..., 1]
        levels[1, 7] = np.nan
        movie = decode(recording.movie(tmp_path / "m.gif", color="b", limits=limits, size=SMALL))
        expected = viridis(levels, *((1, 2) if limits else (np.nanmin(levels), np.nanmax(levels))))
        expected[1, 7] = 158
        assert np.abs(at_centers(movie, recording.lattice) - expected).max() < 10

    def test_panels_stand_side_by_side(self, tmp_path):
        recording = make()
        movie = decode(recording.movie(tmp_path / "m.gif", color=["a", "fate"]))
        right = at_centers(movie[:, :, movie.shape[2] // 2 :], recording.lattice)
        assert (right == COLORS[recording.fate_codes]).all()

    def test_only_the_clock_moves_when_cells_do_not(self, tmp_path):
        recording = make()
        recording.fate_codes[:] = 2
        movie = decode(recording.movie(tmp_path / "m.gif", size=SMALL))
        rows = np.flatnonzero((movie[0] != movie[1]).any(axis=(1, 2)))
        assert 0 < rows.min() < rows.max() < SMALL / 8

    def test_mp4_has_the_format_size_and_rate_asked_for(self, tmp_path):
        path = make().movie(tmp_path / "-odd: name %d.MP4", size=(401, 300), fps=5)
        os.replace(path, tmp_path / "m.mp4")
        with imageio.get_reader(tmp_path / "m.mp4") as reader:
            facts = reader.get_meta_data()
        assert (facts["codec"], facts["size"], facts["fps"]) == ("h264", (400, 300), 5)
        assert facts["pix_fmt"].startswith("yuv420p")

    def test_a_stored_recording_gives_the_same_movie(self, tmp_path):
        stored = ts.Recording.open(make().save(tmp_path / "r.zarr"))
        a = stored.movie(tmp_path / "a.gif", color=["fate", "a"], size=SMALL)
        b = make().movie(tmp_path / "b.gif", color=["fate", "a"], size=SMALL)
        assert a.path.read_bytes() == b.path.read_bytes()

    def test_a_users_style_does_not_reach_the_movie(self, tmp_path):
        with matplotlib.rc_context({"figure.facecolor": "black"}):
            assert decode(make().movie(tmp_path / "m.gif", size=SMALL))[0, 0, 0].min() == 255

    def test_one_frame_makes_a_movie_and_a_warning(self):
        with pytest.warns(UserWarning, match="every="):
            movie = make(ts.lattice.chain(1), times=[0]).movie(size=SMALL)
        assert len(decode(movie)) == 1

    @pytest.mark.parametrize("progress", [True, None])
    def test_a_quick_render_shows_a_bar_only_if_asked(self, capsys, progress):
        make().movie(size=SMALL, progress=progress)
        assert ("4/4" in capsys.readouterr().err) == bool(progress)

    def test_the_clock_tells_frames_apart_without_needless_digits(self):
        assert text.clock(np.arange(4) * 0.1)[-1] == "t = 0.3"
        assert text.clock(np.array([100, 100.002])) == ["t = 100.000", "t = 100.002"]
        assert text.clock(np.array([30.0])) == ["t = 30"]


class TestFiles:
    @pytest.mark.parametrize("kind", ["movie", "snapshot", "kymograph", "traces"])
    def test_a_file_is_replaced_only_on_request(self, tmp_path, kind):
        path = tmp_path / ("p.gif" if kind == "movie" else "p.png")
        path.write_text("earlier")
        with pytest.raises(FileExistsError, match="overwrite=True"):
            getattr(make(), kind)(path)
        assert path.read_text() == "earlier"
        getattr(make(), kind)(path, overwrite=True)
        with Image.open(path) as image:
            assert image.width > 300

    @pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
    def test_a_failed_render_leaves_the_earlier_file(self, tmp_path, monkeypatch, failure):
        paint, calls = raster.Raster.paint, []

        def interrupted(*arguments):
            calls.append(None)
            if len(calls) == 3:
                raise KeyboardInterrupt
            return paint(*arguments)

        if failure is OSError:
            monkeypatch.setattr(encoders.Mp4, "options", ("-c:v", "no_such_codec"))
        else:
            monkeypatch.setattr(raster.Raster, "paint", interrupted)
        path = tmp_path / "m.mp4"
        path.write_text("earlier")
        with pytest.raises(failure, match="no_such_codec" if failure is OSError else None):
            make().movie(path, overwrite=True, size=SMALL)
        assert list(tmp_path.iterdir()) == [path]
        assert path.read_text() == "earlier"

    @pytest.mark.parametrize(("suffix", "mark"), [(".pdf", b"%PDF"), (".svg", b"<svg")])
    def test_figures_save_as_vector_formats(self, tmp_path, suffix, mark):
        for kind in ("snapshot", "kymograph"):
            getattr(make(), kind)(tmp_path / f"{kind}{suffix}", color="a")
            assert mark in (tmp_path / f"{kind}{suffix}").read_bytes()[:400]

    @pytest.mark.parametrize(
        ("kind", "name", "options", "message"),
        [
            ("movie", "m.avi", {}, r"\.mp4, \.gif"),
            ("movie", "m.mp4", {"color": "Fates"}, "did you mean 'fate'"),
            ("movie", "m.mp4", {"color": []}, "color is empty"),
            ("movie", "m.mp4", {"palette": {"clubs": "red"}}, "did you mean 'club'"),
            ("movie", "m.mp4", {"palette": {"club": "redd"}}, "not a colour"),
            ("movie", "m.mp4", {"palette": "Set2"}, "must map each fate"),
            ("movie", "m.mp4", {"colormap": "virdis"}, "did you mean 'viridis'"),
            ("movie", "m.mp4", {"limits": (1, 1)}, "greater than 1"),
            ("movie", "m.mp4", {"limits": 3}, r"\(low, high\)"),
            ("movie", "m.mp4", {"fps": 0}, "fps must be at least"),
            ("movie", "m.gif", {"fps": 60}, "at most 50"),
            ("movie", "m.mp4", {"size": (6, 4)}, "size in pixels"),
            ("snapshot", "p.mp4", {}, r"\.png, \.pdf, \.svg"),
            ("snapshot", "p.png", {"time": [1, 9]}, "outside the recording"),
            ("snapshot", "p.png", {"figure": "mine"}, "Figure or SubFigure"),
            ("kymograph", "p.png", {"nodes": [99]}, "no node 99"),
            ("traces", "p.png", {"names": "A"}, "did you mean 'a'"),
            ("traces", "p.png", {"nodes": []}, "nodes is empty"),
        ],
    )
    def test_bad_options_are_refused_before_any_work(self, tmp_path, kind, name, options, message):
        unreadable = dataclasses.replace(make(), values=None, fate_codes=None)
        with pytest.raises((ValueError, TypeError, KeyError), match=message):
            getattr(unreadable, kind)(tmp_path / "new" / name, **options)
        assert not list(tmp_path.iterdir())

    @pytest.mark.parametrize("kind", ["movie", "snapshot", "kymograph", "traces"])
    def test_frames_are_read_in_bounded_batches(self, monkeypatch, kind):
        monkeypatch.setattr(frames, "BATCH_VALUES", 40)
        whole = make(times=range(7))
        values, codes = Watched(whole.values), Watched(whole.fate_codes)
        recording = dataclasses.replace(whole, values=values, fate_codes=codes)
        getattr(recording, kind)(**({} if kind == "traces" else {"color": ["fate", "a"]}))
        assert 0 < values.largest <= 40
        assert 0 < codes.largest <= 40


class TestNotebooks:
    def test_an_unnamed_movie_is_embedded_and_then_cleared_away(self):
        movie = make().movie(size=SMALL)
        path = movie.path
        assert base64.b64encode(path.read_bytes()).decode() in movie._repr_html_()
        del movie
        assert not path.parent.exists()

    def test_a_large_movie_is_linked_and_its_name_escaped(self, tmp_path, monkeypatch):
        monkeypatch.setattr(inline, "MAX_EMBEDDED_BYTES", 10)
        monkeypatch.chdir(tmp_path)
        page = make().movie("a&b.mp4", size=SMALL)._repr_html_()
        assert 'src="a%26b.mp4"' in page
        assert "a&amp;b.mp4" in page
        assert "base64" not in page

    def test_figures_show_without_pyplot_heavy_imports_or_changed_settings(self):
        script = """
import sys, matplotlib, numpy as np, tissue as ts
before = dict(dict.items(matplotlib.rcParams))
r = ts.Recording(np.arange(3.), ("a",), np.ones((3, 4, 1)), ("uncommitted", "x"),
                 np.ones((3, 4), int), ts.lattice.square(2, 2), np.arange(4), (), {})
r.movie(size=128)
assert all(f()._repr_png_()[1:4] == b"PNG" for f in (r.snapshot, r.kymograph, r.traces))
assert not {"matplotlib.pyplot", "numba", "networkx", "scipy.spatial"} & set(sys.modules)
assert before == dict(dict.items(matplotlib.rcParams))
"""
        subprocess.run([sys.executable, "-c", script], check=True)


class TestFigures:
    def test_a_snapshot_shows_the_nearest_frame_in_the_palettes_colors(self):
        recording = make()
        figure = recording.snapshot(time=1.2, palette={"club": "red"})
        colors = np.where(np.arange(4)[:, None] == 2, [255, 0, 0], COLORS)
        seen = at_points(figure, figure.axes[0], recording.lattice.positions)
        assert (seen == colors[recording.fate_codes[1]]).all()
        assert "t = 1" in texts(figure)

    def test_a_snapshot_shows_genes_that_follow_from_the_variables(self):
        basis = Basis(pd.Index(["Foxj1", "Krt5"]), ("a", "b"), np.array([[1.0, -2], [0, 1]]))
        genes = Transcriptomes(basis, np.arange(20), None, 0, np.ones(1))
        recording = dataclasses.replace(make(), transcriptomes=(genes,))
        figure = recording.snapshot(color="Foxj1")
        level = recording.values[-1] @ [1, -2]
        seen = at_points(figure, figure.axes[0], recording.lattice.positions)
        assert np.abs(seen - viridis(level, level.min(), level.max())).max() < 5

    def test_chains_stack_by_time_inside_a_subfigure(self):
        recording, figure = make(ts.lattice.chain(20)), Figure((10, 4))
        halves = figure.subfigures(1, 2)
        for half in halves:
            assert recording.snapshot(time=[0, 3], color=["fate", "a"], figure=half) is figure
        axes = halves[1].axes[0]
        heights = [label.xy[1] for label in axes.texts]
        assert heights[0] > heights[1]
        for frame, height in zip([0, 3], heights, strict=True):
            seen = at_points(figure, axes, np.column_stack([np.arange(20), np.full(20, height)]))
            assert (seen == COLORS[recording.fate_codes[frame]]).all()

    def test_a_huge_tissue_is_one_image_the_right_way_up(self):
        recording = make(ts.lattice.square(400, 500), times=[0])
        x, y = recording.lattice.positions.T
        recording.fate_codes[0] = (x > 250) + 2 * (y > 200)
        figure = recording.snapshot()
        assert not figure.axes[0].collections
        seen = at_points(figure, figure.axes[0], [(50, 50), (450, 50), (50, 350), (450, 350)])
        assert (seen == COLORS).all()

    def test_a_kymograph_follows_the_middle_row_at_uneven_times(self):
        recording = make(ts.lattice.hexagonal(5, 6), times=[0, 1, 2, 10])
        figure = recording.kymograph()
        points = [(time, row) for time in (0.2, 1, 5.5, 6.5) for row in range(6)]
        seen = at_points(figure, figure.axes[0], points).reshape(4, 6, 3)
        assert (seen == COLORS[recording.fate_codes[:, 12:18]]).all()

    @pytest.mark.parametrize(("nodes", "shown"), [(None, range(9)), ([7, 2], [7, 2])])
    def test_a_kymograph_shows_a_whole_ring_or_the_nodes_named(self, nodes, shown):
        recording = make(ts.lattice.ring(9))
        figure = recording.kymograph(nodes=nodes)
        seen = at_points(figure, figure.axes[0], [(1, row) for row in range(len(shown))])
        assert (seen == COLORS[recording.fate_codes[1, shown]]).all()

    def test_traces_are_the_levels_in_the_color_of_the_final_fate(self):
        recording = make()
        lines = recording.traces(nodes=[3, 8]).axes[1].lines
        for line, cell in zip(lines, [3, 8], strict=True):
            assert (line.get_ydata() == recording.values[:, cell, 1]).all()
            assert np.allclose(line.get_color(), COLORS[recording.fate_codes[-1, cell]] / 255)

    def test_the_sample_of_traces_is_fixed_and_has_a_rare_fate(self):
        recording = make(ts.lattice.square(50, 50))
        recording.fate_codes[-1] = 2
        recording.fate_codes[-1, 1234] = 3
        first, second = ([a.get_ydata()[0] for a in recording.traces().axes[0].lines] for _ in "12")
        assert first == second
        assert len(first) == 30
        assert recording.values[0, 1234, 0] in first

    def test_one_cell_gets_one_panel_with_a_line_per_variable(self):
        figure = make(ts.lattice.chain(1), variables=("ciliated", "x")).traces()
        (lines,) = [axes.lines for axes in figure.axes if axes.lines]
        assert len(lines) == 2
        assert np.allclose(lines[0].get_color(), COLORS[3] / 255)

    def test_many_fates_get_different_colors(self):
        colors = palettes.fate_colors([str(k) for k in range(60)], None)
        assert len(np.unique(colors, axis=0)) == 60
        assert (colors[:4] == COLORS).all()

    def test_users_text_stays_text(self):
        odd = r"$\nope{$"
        recording = make(fates=("uncommitted", "_hidden", odd), variables=(odd,))
        recording.movie(color=["fate", odd], title=odd, size=SMALL)
        for figure in (
            recording.snapshot(color=["fate", odd], title=odd),
            recording.kymograph(color=["fate", odd], title=odd),
            recording.traces(title=odd),
        ):
            figure.draw_without_rendering()
            assert "_hidden" in texts(figure)
            assert texts(figure).count(odd) == 3


LATTICES = {
    "ring": lambda: ts.lattice.ring(12),
    "ring of one": lambda: ts.lattice.ring(1),
    "scattered": lambda: delaunay(60),
    "collinear": lambda: placed(nx.path_graph(5), [(k, 2 * k) for k in range(5)]),
    "duplicates": lambda: placed(nx.path_graph(4), [(0, 0), (0, 0), (0, 0), (1, 0)]),
    "stacked in 3D": lambda: placed(nx.path_graph(3), [(1, 1, z) for z in range(3)]),
    "tiny and far": lambda: placed(nx.path_graph(4), 1 + 1e-6 * np.indices((2, 2)).reshape(2, 4).T),
    "no positions": lambda: ts.lattice.from_graph(nx.karate_club_graph()),
    "no contacts": lambda: ts.lattice.from_graph(nx.empty_graph(7)),
    "disconnected": lambda: ts.lattice.from_graph(nx.gnm_random_graph(20, 12, seed=0)),
    "directed cycle": lambda: ts.lattice.from_graph(nx.cycle_graph(8, nx.DiGraph)),
    "large star": lambda: ts.lattice.from_graph(nx.star_graph(500)),
}


class TestShapes:
    @pytest.mark.parametrize("name", LATTICES)
    def test_every_cell_can_be_seen_and_always_in_one_place(self, name):
        shapes, again = (geometry.shapes_of(LATTICES[name]()) for _ in "12")
        assert (shapes.centers == again.centers).all()
        pixels = raster.rasterize(shapes, 400 / shapes.size.max())
        cells, shades = np.divmod(pixels.slots, pixels.shades)
        areas = np.bincount(cells[shades == 0], minlength=len(shapes.centers))
        assert areas[: len(shapes.centers)].min() > 20

    def test_a_point_lies_in_the_outline_of_the_nearest_cell_within_reach(self):
        shapes = geometry.shapes_of(delaunay(60))
        points = shapes.corner + shapes.size * np.random.default_rng(2).random((500, 2))
        distances, nearest = KDTree(shapes.centers).query(points)
        inside = np.array([Outline(each).contains_points(points) for each in shapes.polygons]).T
        expected = (nearest[:, None] == np.arange(60)) & (distances < shapes.reach[0])[:, None]
        clear = np.abs(distances / shapes.reach[0] - 1) > 0.01
        assert (inside == expected)[clear].all()

    @pytest.mark.parametrize("side", [8, 30])
    def test_a_layout_keeps_neighbors_near(self, side):
        graph = nx.grid_2d_graph(side, side)
        lattice = ts.lattice.from_graph(graph)
        shapes = geometry.shapes_of(lattice)
        u, v = lattice.adjacency().nonzero()
        assert np.hypot(*(shapes.centers[u] - shapes.centers[v]).T).mean() < 2 * shapes.spacing

    def test_cells_smaller_than_a_pixel_have_no_borders_holes_or_false_bands(self):
        shapes = geometry.shapes_of(ts.lattice.square(410, 410))
        pixels = raster.rasterize(shapes, 200 / 410)
        assert pixels.shades == 1
        assert pixels.slots.max() < 410**2
        in_odd_column = (pixels.slots % 2).mean(axis=0)
        assert np.abs(in_odd_column - 0.5).max() < 0.2

    @pytest.mark.parametrize("build", [ts.lattice.chain, ts.lattice.ring])
    def test_a_long_thread_is_thick_enough_to_see(self, build):
        shapes = geometry.shapes_of(build(5000))
        slots = raster.rasterize(shapes, 600 / shapes.size.max()).slots
        assert (slots[:, 300] < 5000).sum() >= 15
