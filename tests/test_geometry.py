"""Lattices from points, label images and AnnData, and their pictures."""

import subprocess
import sys
import tracemalloc

import anndata
import imageio.v2 as imageio
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from scipy import ndimage, sparse
from scipy.spatial import ConvexHull, KDTree, Voronoi
from test_render import COLORS, decode, make

import tissue as ts
from tissue.lattice import cubic, from_anndata, from_labels, from_points
from tissue.render import geometry, kymographs, raster


def scattered(side, dimensions=2):
    """A shaken grid in the unit square or cube."""
    grid = np.indices((side,) * dimensions).reshape(dimensions, -1).T
    return (grid + np.random.default_rng(0).uniform(0.15, 0.85, grid.shape)) / side


def voronoi_borders(points, margin):
    """SciPy's borders between the cells that are not near the outside."""
    diagram, borders = Voronoi(points), {}
    inner = (np.abs(points - 0.5) < 0.5 - margin).all(axis=1)
    for pair, ridge in zip(diagram.ridge_points, diagram.ridge_vertices, strict=True):
        if inner[pair].all():
            corners = diagram.vertices[ridge] - diagram.vertices[ridge[0]]
            flat = corners @ np.linalg.svd(corners)[2][:2].T
            borders[tuple(pair)] = np.ptp(flat) if len(ridge) == 2 else ConvexHull(flat).volume
    return tuple(np.array(list(borders)).T), np.array(list(borders.values()))


def mosaic(points, shape):
    pixels = (np.indices(shape).reshape(len(shape), -1).T + 0.5) / shape
    return KDTree(points).query(pixels)[1].reshape(shape) + 1


def weights(lattice):
    return lattice.adjacency().toarray()


def assert_alike(one, other):
    assert list(one.nodes) == list(other.nodes)
    np.testing.assert_allclose(one.positions, other.positions)
    np.testing.assert_allclose(weights(one), weights(other), atol=1e-9)


class TestPoints:
    @pytest.mark.parametrize(("side", "dimensions"), [(14, 2), (7, 3)])
    def test_weights_are_the_voronoi_borders(self, side, dimensions):
        points = scattered(side, dimensions)
        pairs, borders = voronoi_borders(points, 2 / side)
        lattice = from_points(points)
        found = weights(lattice)[pairs]
        np.testing.assert_allclose(found, borders * found.sum() / borders.sum(), atol=3e-3)
        assert np.median(lattice.weights) == pytest.approx(1)
        assert (weights(from_points(points, weighted=False)) == (weights(lattice) > 0)).all()

    @pytest.mark.parametrize("scale", [1e-6, 1e4])
    @pytest.mark.parametrize("grid", [ts.lattice.hexagonal(7, 8), ts.lattice.square(6, 5)])
    def test_a_grid_at_any_scale_gives_its_own_contacts(self, grid, scale):
        found = from_points((grid.positions + 1000) * scale)
        assert found.sources.tolist() == grid.sources.tolist()
        np.testing.assert_allclose(found.weights, 1, atol=1e-3)

    def test_a_cubic_grid_gives_its_own_contacts(self):
        assert (
            from_points(cubic(4, 5, 3).positions).sources.tolist()
            == cubic(4, 5, 3).sources.tolist()
        )

    def test_a_missing_spot_joins_no_others(self):
        grid = ts.lattice.hexagonal(9, 9)
        kept = np.delete(np.arange(81), [20, 56, 57])
        found = from_points(grid.positions[kept], weighted=False)
        assert (weights(found) == weights(grid)[np.ix_(kept, kept)]).all()

    def test_nothing_crosses_a_hole_or_reaches_a_stray_cell(self):
        points = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
        points = np.vstack([points[np.hypot(*points.T) > 0.3], [3, 3]])
        lattice = from_points(points)
        u, v = lattice.adjacency().nonzero()
        assert np.hypot(*(points[u] + points[v]).T).min() / 2 > 0.28
        assert len(lattice.heard_by(len(points) - 1)) == 0
        assert len(u) / len(points) > 5.5

    def test_sparse_cells_beside_dense_ones_keep_their_contacts(self):
        points = np.vstack([scattered(30), scattered(10) * 2 + [1, 0]])
        degrees = np.diff(from_points(points).starts)[900:]
        assert degrees.min() >= 2 and degrees.mean() > 4.8

    def test_a_hollow_ball_is_a_monolayer(self):
        z, angles = np.linspace(-1, 1, 402)[1:-1], 2.39996 * np.arange(400)
        points = np.column_stack([*np.sqrt(1 - z**2) * [np.cos(angles), np.sin(angles)], z])
        hull = {
            frozenset(x)
            for face in ConvexHull(points).simplices
            for x in (face[:2], face[1:], face[::2])
        }
        found = set(map(frozenset, from_points(points).graph.edges))
        assert found <= hull and len(found) > 0.98 * len(hull)

    @pytest.mark.parametrize(
        ("header", "row"),
        [
            ("id,x,y", "{n},{x},{y}"),
            ("Nuclei\n\nY (µm);X (µm);ID", "{y};{x};{n}"),
            (" \tLabel\tArea\tXM\tYM", "{n}\tslide.tif\t5\t{x}\t{y}"),
            ("ObjectNumber,Location_Center_X,Location_Center_Y,Location_Center_Z", "{n},{x},{y},0"),
            ("label,centroid-0,centroid-1", "{n},{y},{x}"),
            ('"cell_id","x_centroid","y_centroid","note"', "{n},{x},{y},"),
            ("barcode,in_tissue,pxl_row_in_fullres,pxl_col_in_fullres\n99,0,1,1", "{n},1,{y},{x}"),
            ('"x" "y"', '"{n}" {x} {y}'),
        ],
    )
    def test_tables_of_imaging_programs(self, header, row, tmp_path):
        points = scattered(3)
        rows = [row.format(n=n, x=x, y=y) for n, (x, y) in enumerate(points, 5)]
        (tmp_path / "cells.csv").write_text("\n".join([header, *rows]), "utf-8")
        table = pd.DataFrame(points, range(5, 14), ["x", "y"])
        assert_alike(from_points(tmp_path / "cells.csv"), from_points(table))

    @pytest.mark.parametrize(
        ("text", "cause"),
        [
            ("id,area\n1,5\n2,6", "no coordinates.*'area'"),
            ("1,2\n3,4\n5,1", "no coordinates"),
            ("id,x,y\na,0,0\nb,1,0\nc,0,1\nd,1,0", "duplicate points: cells 'b' and 'd'"),
            ("x,y\n0,0\n1,2\n2,4\n4,8", "collinear"),
            ("x,y\n0,0\n1,2", "needs 3"),
            ("x,y\n0,0\n1,0\n0,1\n-999999,-999999", "cell 3 at .* from the middle"),
            ("id,x,y\n1,0,0\n2,1,0\n3,0,1\nTotal,1,1", "line 5.*summary"),
            ("x,y\n0,0\n1,NA\n2,1", "line 3, column 2"),
            ("id,x,y\n1,0,0\n2,1,0\n1,0,1", "id 1 more than once"),
            ("id,x,y\n1,0,0\n,1,0\n3,0,1", "no id"),
        ],
    )
    def test_a_bad_table_names_the_cause(self, text, cause, tmp_path):
        (tmp_path / "cells.csv").write_text(text)
        with pytest.raises(ValueError, match=cause):
            from_points(tmp_path / "cells.csv")


class TestLabels:
    @pytest.mark.parametrize(("side", "shape"), [(10, (600, 300)), (6, (48, 96, 96))])
    def test_weights_are_the_true_borders_whatever_their_slant(self, side, shape):
        points = scattered(side, len(shape))
        pairs, borders = voronoi_borders(points, 1 / side)
        lattice = from_labels(mosaic(points, shape), spacing=1 / np.array(shape))
        found = weights(lattice)[pairs]
        errors = found - borders * found.sum() / borders.sum()
        assert errors.std() < 0.07
        assert np.median(lattice.weights) == pytest.approx(1)
        expected = points[:, ::-1].copy()
        expected[:, 1] = 1 - expected[:, 1]
        assert np.abs(lattice.positions - expected).max() < 0.4 / side

    def test_lines_resolution_and_numbering_change_no_statistic(self):
        image = mosaic(scattered(12), (240, 240))
        lined = np.where(
            ndimage.maximum_filter(image, 2) == ndimage.minimum_filter(image, 2), image, 0
        )
        expected = weights(from_labels(image))
        for other in lined, lined.repeat(2, 0).repeat(2, 1), mosaic(scattered(12), (480, 480)):
            lattice = from_labels(other * 10**9)
            assert lattice.nodes == tuple(10**9 * k for k in range(1, 145))
            assert (weights(lattice) > 0).sum() == pytest.approx((expected > 0).sum(), rel=0.04)
            assert np.abs(weights(lattice) - expected)[expected > 0].mean() < 0.06
        assert len(from_labels(lined, gap=0).sources) == 0

    def test_cells_touch_across_a_gap_only_as_wide_as_is_allowed(self):
        image = np.tile(np.repeat([1, 0, 2, 0, 3], [10, 1, 10, 5, 10]), (10, 1))
        assert list(from_labels(image).graph.edges) == [(1, 2)]
        assert list(from_labels(image, spacing=0.1, gap=0.5).graph.edges) == [(1, 2), (2, 3)]

    def test_a_volume_of_boxes_with_walls_is_a_cubic_lattice(self):
        image = np.kron(np.arange(1, 25).reshape(2, 3, 4), np.pad(np.ones((3, 5, 5), int), (0, 1)))
        assert (weights(from_labels(image, weighted=False)) == weights(cubic(2, 3, 4))).all()

    def test_files_hold_the_same_lattice(self, tmp_path):
        image, volume = mosaic(scattered(4), (40, 50)), mosaic(scattered(2, 3), (3, 12, 14))
        palette = Image.fromarray(image.astype(np.uint8))
        palette.putpalette(np.random.default_rng(0).bytes(768))
        palette.save(tmp_path / "palette.png")
        palette.save(tmp_path / "palette.tif")
        Image.fromarray(image.astype(np.uint16)).save(tmp_path / "deep.png")
        Image.fromarray(image.astype(np.uint8)).convert("RGBA").save(tmp_path / "grey.PNG")
        tifffile.imwrite(tmp_path / "packed.tif", image, compression="lzw")
        tifffile.imwrite(tmp_path / "fiji.tiff", image.astype(np.float32), imagej=True)
        for path in tmp_path.iterdir():
            assert_alike(from_labels(path), from_labels(image))
        for name, axes in ("stack.tif", "ZYX"), ("film.tif", "TYX"):
            tifffile.imwrite(
                tmp_path / name, np.uint16(volume), imagej=True, metadata={"axes": axes}
            )
        with pytest.raises(ValueError, match="several times"):
            from_labels(tmp_path / "film.tif")
        for plane in volume:
            tifffile.imwrite(tmp_path / "planes.tif", plane, append=True)
        for name in "stack.tif", "planes.tif":
            assert_alike(from_labels(tmp_path / name), from_labels(volume))

    def test_without_its_codecs_a_tiff_names_the_extra(self, tmp_path):
        for compression in "zlib", "lzw":
            image = np.uint16([[1, 1, 2, 2, 2]] * 2)
            tifffile.imwrite(tmp_path / f"{compression}.tif", image, compression=compression)
        script = (
            "import sys; sys.modules['imagecodecs'] = None; from tissue.images import read; "
            "print(read('zlib.tif')[1].max()); read('lzw.tif')"
        )
        ended = subprocess.run(
            [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
        )
        assert ended.stdout == "2\n" and 'pip install ".[tiff]"' in ended.stderr

    @pytest.mark.parametrize("name", ["photo.png", "photo.tif", "photo.jpg"])
    def test_a_photograph_is_refused(self, name, tmp_path):
        noise = np.random.default_rng(0).uniform(0, 255, (60, 80, 3))
        photo = ndimage.gaussian_filter(noise, (2, 2, 0)).astype(np.uint8)
        imageio.imwrite(tmp_path / name, photo)
        with pytest.raises(ValueError, match="RGB"):
            from_labels(tmp_path / name)
        with pytest.raises(ValueError, match="looks like a photograph"):
            from_labels(photo[..., 0])

    @pytest.mark.parametrize(
        ("image", "options", "cause"),
        [
            (np.zeros((5, 5)), {}, "no cells"),
            (np.full((5, 5), 0.5), {}, "not whole numbers"),
            (np.full((5, 5), -1), {}, "negative"),
            (np.ones(5), {}, "rows × columns"),
            (np.tile([[True, False], [False, False]], (3, 3)), {}, "mask: its 9 pieces"),
            (np.ones((5, 5)), {"spacing": (1, 1, 2)}, r"spacing.*\(y, x\)"),
        ],
    )
    def test_other_mistakes_name_the_cause(self, image, options, cause):
        with pytest.raises(ValueError, match=cause):
            from_labels(image, **options)

    @pytest.mark.parametrize("name", ["cut.png", "cut.tif"])
    def test_a_file_that_was_cut_short_is_refused(self, name, tmp_path):
        imageio.imwrite(path := tmp_path / name, mosaic(scattered(9), (90, 90)).astype(np.uint8))
        path.write_bytes(path.read_bytes()[:600])
        with pytest.raises(ValueError, match=f"{name} cannot be read"):
            from_labels(path)


@ts.rule(genes=["Notch1", "Dll1", "reporter"])
def still(x, s, p):
    return 0.0, 0.0, 0.0


class TestAnnData:
    @pytest.fixture
    def data(self):
        counts = sparse.random_array((400, 20_000), density=0.002, rng=0, format="lil")
        counts[:, [7, 3]] = np.arange(800).reshape(400, 2)
        data = anndata.AnnData(counts.tocsr(), obsm={"spatial": scattered(20)})
        data.obs_names = [f"cell{k}" for k in range(400)]
        data.var_names = [{7: "Notch1", 3: "Dll1"}.get(k, f"g{k}") for k in range(20_000)]
        return data

    def test_places_and_levels_come_by_name_and_stay_sparse(self, data, tmp_path):
        lattice = from_anndata(data)
        assert lattice.nodes == tuple(data.obs_names)
        assert (weights(lattice) == weights(from_points(scattered(20)))).all()
        data[::-1].copy().write_h5ad(path := tmp_path / "slide.h5ad")
        assert from_anndata(path).nodes == lattice.nodes[::-1]
        sheet = ts.Tissue(lattice, still, initial=data)
        assert sheet.expression.to_numpy().tolist() == [[k, k + 1, 0] for k in range(0, 800, 2)]
        tracemalloc.start()
        again = ts.Tissue(lattice, still, initial=path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert again.expression.equals(sheet.expression)
        assert peak < 8 * 400 * 20_000 / 4

    def test_numbered_nodes_find_their_names(self, data):
        data.obs_names = [str(k) for k in range(400, 0, -1)]
        lattice = from_labels(np.arange(1, 401).reshape(20, 20))
        assert ts.Tissue(lattice, still, initial=data).cells[400].expression["Dll1"] == 1

    def test_mistakes_name_the_cause(self, data):
        with pytest.raises(ValueError, match=r"no coordinates.*'spatial'"):
            from_anndata(data, key="X_spatial")
        with pytest.raises(ValueError, match="no value for node 'cell0'"):
            ts.Tissue(from_anndata(data), still, initial=data[1:])
        data.var_names = data.var_names.str.upper()
        with pytest.raises(ValueError, match=r"shares no gene.*'Notch1'.*'DLL1'"):
            ts.Tissue(from_anndata(data), still, initial=data)


@pytest.mark.parametrize("periodic", [False, True, (True, False, True)])
@pytest.mark.parametrize("shape", [(3, 4, 5), (1, 2, 3)])
def test_a_cubic_lattice_is_networkx_s_grid(shape, periodic):
    grid = nx.grid_graph(shape[::-1], periodic=np.broadcast_to(periodic, 3)[::-1].tolist())
    expected = nx.to_numpy_array(grid, sorted(grid))
    np.fill_diagonal(expected, 0)
    lattice = cubic(*shape, periodic=periodic)
    assert (weights(lattice) == expected).all()
    assert lattice.positions.tolist() == [list(node[::-1]) for node in sorted(grid)]


def shown_cells(shapes, size):
    """Rows × columns: the cell that each pixel shows, or -1."""
    pixels = raster.rasterize(shapes, size / shapes.size.max())
    cells = np.arange(len(shapes.centers)) if pixels.visible is None else pixels.visible
    return np.append(cells, -1)[pixels.slots // pixels.shades]


class TestPictures:
    @pytest.fixture
    def image(self):
        """An L, a cell in two pieces, and one with a hole and another cell inside it."""
        image = np.zeros((12, 16), dtype=int)
        image[:2, :9], image[:7, :2] = 4, 4
        image[9:, :3], image[:3, 13:] = 6, 6
        image[4:, 5:] = 9
        image[6:9, 7:9], image[6:10, 11:14] = 0, 2
        return image.repeat(5, 0).repeat(5, 1)

    def test_outlines_are_the_image_s_the_right_way_up(self, image):
        cells = shown_cells(geometry.shapes_of(from_labels(image, spacing=(1, 2))), 320)
        assert (np.array([2, 4, 6, 9, 0])[cells[1::2, 2::4]] == image).mean() > 0.98

    def test_cells_too_small_for_outlines_are_the_right_way_up_too(self):
        image = np.arange(1, 601).reshape(20, 30)
        assert (shown_cells(geometry.shapes_of(from_labels(image)), 30) == image - 1).all()

    def test_a_stored_recording_draws_them(self, image, tmp_path):
        recording = make(from_labels(image))
        recording.fate_codes[:] = [1, 2, 3, 1]
        recording.save(tmp_path / "run.zarr")
        stored = ts.Recording.open(tmp_path / "run.zarr")
        canvas = FigureCanvasAgg(stored.snapshot())
        canvas.draw()
        for picture in np.array(canvas.buffer_rgba()), decode(stored.movie(tmp_path / "a.gif"))[0]:
            areas = [(picture[..., :3] == color).all(axis=2).sum() for color in COLORS[1:]]
            expected = [np.isin(image, labels).sum() for labels in ([2, 9], 4, 6)]
            assert np.array(areas) / sum(areas) == pytest.approx(expected / sum(expected), abs=0.02)

    def test_a_block_shows_its_three_near_faces_and_a_cut_its_inside(self):
        block = cubic(6, 6, 6)
        x, y, z = block.positions.T
        cells = shown_cells(geometry.shapes_of(block), 300)
        assert set(cells.flat) == {-1, *np.flatnonzero((x == 5) | (y == 0) | (z == 5))}
        assert z[cells[3].max()] == 5
        cut = set(shown_cells(geometry.shapes_of(block, "cut"), 300).flat)
        assert cut.isdisjoint(np.flatnonzero((x > 2) & (y < 3) & (z > 2)))
        assert np.flatnonzero((x == 3) & (y == 2) & (z == 2))[0] in cut
        from_above = shown_cells(geometry.shapes_of(block, (0, 90)), 300)
        assert block.positions[from_above[25, 25]].tolist() == [0, 5, 5]

    @pytest.mark.parametrize("periodic", ["tube", (True, False)])
    @pytest.mark.parametrize("build", [ts.lattice.hexagonal, ts.lattice.square])
    def test_a_tube_closes_its_seam(self, build, periodic):
        lattice = build(20, 24, periodic=periodic)
        shapes = geometry.shapes_of(lattice, "tube")
        points = np.column_stack([shapes.centers, shapes.depths])
        u, v = lattice.adjacency().nonzero()
        np.testing.assert_allclose(np.linalg.norm(points[u] - points[v], axis=1), 1, atol=0.01)

    def test_a_solid_is_shaded_in_its_cells_colours(self, tmp_path):
        recording = make(cubic(3, 3, 3))
        recording.fate_codes[:] = np.array([1, 2, 2, 2])[:, None]
        frames = decode(recording.movie(tmp_path / "a.gif", view="cut", size=300))
        for frame, color in zip(frames[:2, 100:200, 100:170], COLORS[1:3], strict=True):
            brightness = frame.reshape(-1, 3) @ color / (color @ color)
            assert brightness.std() > 0.05
            assert np.abs(frame.reshape(-1, 3) - brightness[:, None] * color).mean() < 5

    def test_a_kymograph_takes_one_row_through_a_block(self):
        assert kymographs._usual_row(cubic(3, 3, 4)).tolist() == [16, 17, 18, 19]

    @pytest.mark.parametrize(
        ("view", "cause"),
        [
            ("tube", "periodic='tube'"),
            ("cut", "three coordinates"),
            ("tub", "did you mean"),
            (3, "azimuth"),
        ],
    )
    def test_a_view_that_does_not_fit_is_refused(self, view, cause):
        with pytest.raises(ValueError, match=cause):
            make().snapshot(view=view)
