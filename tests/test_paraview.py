"""The export for ParaView is read back by meshio and, where it is installed, by VTK itself."""

import json
import sys
from xml.etree import ElementTree

import kinds
import numpy as np
import pytest
from click.testing import CliRunner
from kinds import HOSTILE, recorded
from matplotlib.path import Path as Outline

from tissue.cli import main
from tissue.render import palettes

meshio = pytest.importorskip("meshio")


def by_meshio(path):
    """Each shape's corners, and the arrays over shapes."""
    mesh = meshio.read(path)
    shapes = [mesh.points[corners] for block in mesh.cells for corners in block.data]
    return shapes, {name: np.concatenate(blocks) for name, blocks in mesh.cell_data.items()}


def by_vtk(path):
    reader = pytest.importorskip("vtkmodules.vtkIOXML").vtkXMLUnstructuredGridReader()
    from vtkmodules.util.numpy_support import vtk_to_numpy

    reader.SetFileName(str(path))
    assert reader.GetExecutive().Update()
    grid = reader.GetOutput()
    cells = (grid.GetCell(k) for k in range(grid.GetNumberOfCells()))
    shapes = [vtk_to_numpy(cell.GetPoints().GetData()).copy() for cell in cells]
    arrays = map(grid.GetCellData().GetArray, range(grid.GetCellData().GetNumberOfArrays()))
    return shapes, {array.GetName(): vtk_to_numpy(array).copy() for array in arrays}


@pytest.fixture(params=[by_meshio, by_vtk])
def read(request):
    return request.param


def listed(series):
    entries = ElementTree.parse(series).iter("DataSet")
    return {float(each.get("timestep")): series.parent / each.get("file") for each in entries}


@pytest.mark.parametrize("kind", kinds.MAKERS)
def test_each_frame_has_the_living_cells_with_exact_levels(kind, read, tmp_path):
    recording = recorded(kind)
    files = listed(recording.to_paraview(tmp_path / "out"))
    assert list(files) == recording.times.tolist()
    for time, file in files.items():
        now, (shapes, arrays) = recording.at(time), read(file)
        assert set(arrays["id"]) == set(now.ids)
        places = [now.ids.tolist().index(each) for each in arrays["id"]]
        np.testing.assert_array_equal(arrays["fate"], now.fate_codes[0, places])
        colors = palettes.fate_colors(now.fate_names, None)
        np.testing.assert_array_equal(arrays["fate_color"], colors[arrays["fate"]])
        for name in now.variables:
            np.testing.assert_array_equal(arrays[name], now.levels(name, 0)[places])
        if kind == "solid":
            np.testing.assert_array_equal(np.vstack(shapes), now.lattice.positions[places])
        elif kind not in ("labels", "directed"):
            for shape, center in zip(shapes, now.lattice.positions[places], strict=True):
                assert Outline(shape[:, :2]).contains_point(center)


def test_cells_of_an_image_keep_their_holes_and_pieces(read, tmp_path):
    recording = recorded("labels")
    shapes, arrays = read(listed(recording.to_paraview(tmp_path / "out"))[0])
    areas = [
        abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y, _ in map(np.transpose, shapes)
    ]
    pixels = np.bincount(recording.lattice.image.ravel())[1:]
    assert np.count_nonzero(arrays["id"] == 100) == 2
    assert np.bincount(arrays["id"] - 100, areas) == pytest.approx(pixels, abs=8)


def test_a_frame_may_have_no_cells(tmp_path):
    files = listed(kinds.extinct().to_paraview(tmp_path / "out"))
    assert ElementTree.parse(files[1]).find(".//Piece").get("NumberOfCells") == "0"
    assert [len(by_vtk(file)[0]) for file in files.values()] == [3, 3, 0]


def test_names_come_back_as_they_were(read, tmp_path):
    series = kinds.hostile().to_paraview(tmp_path / "out", palette={"uncommitted": "red"})
    assert set(read(listed(series)[0])[1]) == {*HOSTILE, "id (level)", "id", "fate", "fate_color"}
    [preset] = json.loads((series.parent / "fates.json").read_text())
    assert preset["Annotations"][:4] == ["0", "uncommitted", "1", HOSTILE[0]]
    assert preset["IndexedColors"][:3] == [1, 0, 0]


def test_overwriting_replaces_the_frames_and_nothing_else(tmp_path):
    recording, folder = recorded("mixed"), tmp_path / "out"
    recording.to_paraview(folder)
    (folder / "view.pvsm").write_text("mine")
    with pytest.raises(FileExistsError):
        recording.to_paraview(folder)
    files = listed(recording.to_paraview(folder, names="Foxj1", stride=2, overwrite=True))
    assert list(files) == [0, 2, 3]
    assert set(folder.glob("*.vtu")) == set(files.values())
    np.testing.assert_array_equal(by_meshio(files[2])[1]["Foxj1"], recording.levels("Foxj1", 2))
    assert (folder / "view.pvsm").read_text() == "mine"


def test_the_command_numbers_its_folder_and_names_a_missing_extra(tmp_path, monkeypatch):
    stored = recorded("mixed").save(tmp_path / "run.zarr")
    command = ["render", str(stored), "--paraview", "--color", "Krt5"]
    for name in "paraview", "paraview-2":
        series = tmp_path / name / "tissue.pvd"
        assert CliRunner().invoke(main, command).output == f"Wrote {series}\n"
    assert {"Krt5", "delta"} <= set(by_meshio(listed(series)[0])[1])
    monkeypatch.setitem(sys.modules, "meshio", None)
    assert 'pip install ".[paraview]"' in CliRunner().invoke(main, command).output
