"""The web page shows what was recorded: Chromium opens it, and its pixels and text are read."""

import dataclasses
import shutil
import tracemalloc

import kinds
import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from kinds import HOSTILE, noise, recorded

import tissue as ts
from tissue.cli import main
from tissue.render import palettes, thinning
from tissue.render.scene import Scene

# After the next redraw: the panel on the chosen cell, and the box around what is painted.
STATE = """async ([x, y]) => {
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const texts = (query) => [...document.querySelectorAll(query)].map((each) => each.textContent);
  const canvas = document.getElementById("cells"), { left, top } = canvas.getBoundingClientRect();
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const box = [1e9, 1e9, 0, 0];
  new Int32Array(data.buffer).forEach((color, k) => {
    if (color === -1) return;
    const u = left + (k % width), v = top + Math.floor(k / width);
    box[0] = Math.min(box[0], u), box[1] = Math.min(box[1], v);
    box[2] = Math.max(box[2], u + 1), box[3] = Math.max(box[3], v + 1);
  });
  const pixel = 4 * (Math.floor(y - top) * width + Math.floor(x - left));
  return {
    box, color: [...data.subarray(pixel, pixel + 3)], name: texts("#cell:not([hidden]) #name")[0],
    fate: texts("#fate")[0], about: texts("#about")[0], clock: texts("#clock")[0],
    traced: texts("#traces span"), values: texts("#traces b"), key: texts("#key > *"),
    neighbors: texts("#neighbors span:first-of-type"), notes: texts("#notes:not([hidden])")[0],
  };
}"""


@pytest.fixture(scope="module")
def tab():
    driver = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with driver.sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser.new_page(viewport={"width": 780, "height": 440}, offline=True)
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a recording's page. Any error, dialog or request for another file fails the test."""
    path, trouble = tmp_path / "run.html", []

    def note(event):
        is_hint = getattr(event, "type", None) == "warning"  # on how these tests read pixels
        if not is_hint and getattr(event, "url", None) != path.as_uri():
            trouble.append(event)

    def opened(recording, **options):
        tab.goto(recording.page(path, overwrite=True, **options).as_uri())
        tab.locator("#clock", has_text="t =").wait_for()

    events = "pageerror", "console", "dialog", "request"
    for event in events:
        tab.on(event, note)
    yield opened
    for event in events:
        tab.remove_listener(event, note)
    assert not trouble


def state(tab, spot=(0, 0)):
    return tab.evaluate(STATE, list(spot))


def clicked(tab, spot):
    tab.mouse.click(*spot)
    return state(tab, spot)


def pressed(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)
    return state(tab)


def spots(tab, recording, frame, view=None):
    """By id: where the movies' geometry puts cells that are in sight, in the painted box."""
    shapes = Scene(recording, view, [frame]).shapes_at(frame)
    now = recording.at(recording.times[frame])
    centers = shapes.centers
    if len(centers) > len(now.ids):
        centers = centers[recording.fate_codes[frame] >= 0]
    corners = np.vstack(
        shapes.polygons
        if shapes.depths is None
        else [centers - shapes.reach, centers + shapes.reach]
    )
    low, high = np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)
    left, top, right, bottom = state(tab)["box"]
    assert (right - left) / (high - low)[0] == pytest.approx((bottom - top) / (high - low)[1], 0.1)
    pixels = [left, bottom] + (centers - low) / (high - low) * [right - left, top - bottom]
    seen = slice(None) if shapes.depths is None else np.argsort(shapes.depths)[-2:]
    return dict(zip(now.ids[seen].tolist(), pixels[seen].tolist(), strict=True))


def assert_true_to(shown, recording, frame, closeness=1e-3):
    """The panel has the cell's fate and neighbours, and levels within the bounds that it gives."""
    now = recording.at(recording.times[frame])
    place = now.ids.tolist().index(int(shown["name"].split()[1]))
    assert shown["fate"] == now.fate_names[now.fate_codes[0, place]]
    assert set(shown["neighbors"]) == {f"Cell {x}" for x in now.ids[now.lattice.heard_by(place)]}
    assert shown["traced"]
    for name, text in zip(shown["traced"], shown["values"], strict=True):
        true = now.levels(name, 0)[place]
        if np.isnan(true):
            assert text == "none"
            continue
        value, _, bound = text.partition(" ± ")
        assert abs(float(value) - true) <= float(bound or 0) <= closeness


@pytest.mark.parametrize("kind", kinds.MAKERS)
def test_a_click_finds_the_cell_with_its_fate_levels_and_neighbors(kind, tab, show):
    recording, view = recorded(kind), "tube" if kind == "tube" else None
    show(recording, view=view)
    colors = palettes.fate_colors(recording.fate_names, None)
    for frame, end in (len(recording) - 1, -1), (1, 1):
        tab.fill("#time", str(frame))
        cells = list(spots(tab, recording, frame, view).items())
        cell, spot = cells[end % len(cells)]
        shown = clicked(tab, spot)
        assert shown["name"] == f"Cell {cell}"
        assert_true_to(shown, recording, frame)
        assert shown["notes"] is None
        color = colors[recording.fate_names.index(shown["fate"])]
        shading = 30 if kind in ("solid", "tube") else 0
        assert shown["color"] == pytest.approx(color.tolist(), abs=shading)


@pytest.mark.parametrize("vacancies", [False, True])
def test_any_gene_of_a_landscape_can_be_found_and_has_the_movies_colors(vacancies, tab, show):
    recording = (
        kinds.mixed(lambda x: x.events.at(1, lambda x: x.select(nodes=[2]).ablate()))
        if vacancies
        else recorded("mixed")
    )
    show(recording, colormap="magma")
    tab.fill("#search", "krt")
    tab.press("#search", "Enter")
    levels, places = recording.levels("Krt5"), spots(tab, recording, 3)
    shown = clicked(tab, places[5])
    assert shown["traced"][0] == "Krt5"
    assert_true_to(shown, recording, 3)
    share = (levels[3, 5] - np.nanmin(levels)) / (np.nanmax(levels) - np.nanmin(levels))
    assert shown["color"] == pytest.approx(
        255 * np.array(matplotlib.colormaps["magma"](share)[:3]), abs=4
    )
    lacking = clicked(tab, places[11])
    assert (lacking["values"][0], lacking["color"]) == ("none", [158] * 3)


def test_genes_that_were_written_to_are_stored_and_not_worked_out(tab, show):
    def write(tissue):
        tissue.cells[5].expression["Foxj1"] = 9.0

    recording = kinds.mixed(write)
    show(recording, color="Foxj1", limits={"Foxj1": (-1, 20)})
    tab.fill("#time", "0")
    shown = clicked(tab, spots(tab, recording, 0)[5])
    assert float(shown["values"][0].split()[0]) == pytest.approx(9, abs=1e-3)
    assert shown["key"][:2] == ["Foxj1", "-120"]
    assert f"It has 6 of {len(recording.names)} variables and genes" in shown["notes"]


def test_a_cell_is_followed_through_its_ancestors_until_it_is_gone(tab, show):
    recording = recorded("growing")
    show(recording)
    cell, spot = list(spots(tab, recording, 5).items())[-1]
    mothers = recording.census.lineage["mother"]
    assert clicked(tab, spot)["about"] == f"Daughter of cell {mothers[cell]}"
    while mothers[cell] >= 0:
        cell = mothers[cell]
    tab.fill("#time", "0")
    assert state(tab)["about"].endswith(f"its ancestor, cell {cell}.")

    show(kinds.extinct())
    pressed(tab, ",")
    pressed(tab, "Enter")
    shown = pressed(tab, ".")
    assert (shown["about"], shown["clock"]) == ("It has divided or died.", "t = 1.0 · 0 cells")


def test_it_plays_pans_and_zooms_by_pointer_and_by_keys(tab, show):
    show(recorded("square"))
    box = np.array(state(tab)["box"])
    assert pressed(tab, ",", ",", ".")["clock"] == "t = 1.0 · 15 cells"
    pressed(tab, " ")
    tab.locator("#clock", has_text="t = 1.5").wait_for()
    assert pressed(tab, "Enter")["name"] == "Cell 107"
    tab.press("#neighbors button", "Enter")
    assert state(tab)["name"] == "Cell 102"
    assert pressed(tab, "Escape")["name"] is None

    small = np.array(pressed(tab, "-")["box"])
    assert small[2] - small[0] == pytest.approx((box[2] - box[0]) / 1.5, abs=3)
    tab.mouse.move(200, 200)
    tab.mouse.down()
    tab.mouse.move(230, 190)
    tab.mouse.up()
    moved = pressed(tab, "ArrowRight")
    assert moved["box"] == pytest.approx(small - 10, abs=1)
    assert moved["name"] is None
    # The wheel zooms around the pointer.
    tab.mouse.move(*moved["box"][:2])
    tab.mouse.wheel(0, 200)
    state(tab)
    zoomed = state(tab)["box"]
    assert zoomed[:2] == pytest.approx(moved["box"][:2], abs=2)
    assert zoomed[2] < moved["box"][2] - 50
    assert pressed(tab, "0")["box"] == box.tolist()


def test_a_solid_can_be_turned_and_peeled(tab, show):
    show(noise(ts.lattice.cubic(4, 4, 4)))
    names = {pressed(tab, "Enter")["name"]}
    for slider, value in ("#peel", "50"), ("#turn", "90"):
        tab.fill(slider, value)
        state(tab)
        names.add(pressed(tab, "Enter")["name"])
    assert len(names) == 3


def test_names_stay_text(tab, show):
    recording, title = kinds.hostile(), "</title>" + HOSTILE[0]
    show(recording, title=title)
    shown = clicked(tab, spots(tab, recording, 3)[100])
    assert tab.title() == tab.text_content("h1") == title
    assert shown["about"] == f"Node {HOSTILE[0]}"
    assert shown["traced"][:4] == list(HOSTILE)
    assert all(any(x.startswith(name) for x in shown["key"]) for name in HOSTILE)
    for index, name in enumerate(HOSTILE, 1):
        tab.select_option("#color", index=index)
        assert state(tab)["key"][0] == name
    assert tab.locator("img").count() == 0
    policy = tab.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_a_large_recording_loses_frames_then_names_and_says_so(tab, show, tmp_path):
    recording = noise(ts.lattice.hexagonal(20, 20), 100, tuple("abcdefghijkl"))
    show(recording, megabytes=0.15, color="l")
    assert 0.12e6 < (tmp_path / "run.html").stat().st_size <= 0.15e6
    shown = pressed(tab, "Enter")
    assert "26 of 100 frames: one in 4, and the last" in shown["notes"]
    assert "of 12 variables and genes" in shown["notes"]
    assert shown["traced"][:2] == ["l", "a"]
    assert_true_to(shown, recording, 99, closeness=0.1)
    assert_true_to(pressed(tab, ",", ","), recording, 92, closeness=0.1)


@pytest.mark.parametrize("kind", ["square", "wounded", "growing", "labels"])
def test_of_too_many_cells_it_keeps_the_middle_and_says_so(kind, tab, show, monkeypatch):
    recording = recorded(kind)
    monkeypatch.setattr(thinning, "MAX_CELLS", 3)
    show(recording)
    tab.fill("#time", "0")
    state(tab)
    shown = pressed(tab, "Enter")
    assert "It has the middle 3 of" in shown["notes"]
    now = recording.at(0)
    place = now.ids.tolist().index(int(shown["name"].split()[1]))
    heard = {f"Cell {x}" for x in now.ids[now.lattice.heard_by(place)]}
    assert set(shown["neighbors"]) <= heard
    # The image's middle cell touches only the one around it, whose centre is the farthest out.
    assert bool(shown["neighbors"]) == (kind != "labels")
    assert_true_to(shown | {"neighbors": heard}, recording, 0)


def test_tiny_offset_constant_and_missing_levels_are_true(tab, show):
    recording = noise(ts.lattice.chain(3), variables=tuple("abcd"))
    values = recording.values * [1e-20, 1e-6, 0, np.nan] + [0, 1e3, 0.1, 0]
    recording = dataclasses.replace(recording, values=values)
    show(recording, color="d")
    shown = pressed(tab, "Enter")
    assert shown["traced"] == list("dabc")
    assert_true_to(shown, recording, 3, closeness=1e-9)


def test_ten_thousand_cells_of_noise_keep_200_frames_in_15_megabytes(tmp_path):
    path = noise(ts.lattice.hexagonal(100, 100), 200, tuple("abc")).page(tmp_path / "run.html")
    assert path.stat().st_size < 15e6
    assert b'"notes":[]' in path.read_bytes()


def test_a_stored_recording_is_not_read_whole(tmp_path, monkeypatch):
    recording = noise(ts.lattice.square(40, 40), 400, tuple("abcdefgh"))
    stored = ts.Recording.open(recording.save(tmp_path / "run.zarr"))
    monkeypatch.setattr(thinning, "MAX_ROWS", 40_000)
    tracemalloc.start()
    stored.page(tmp_path / "run.html")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < recording.values.nbytes / 3


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("run.htm", {}, "did you mean '.html'"),
        ("run.html", {"color": "A"}, "did you mean 'a'"),
        ("run.html", {"names": ["B"]}, "did you mean 'b'"),
        ("run.html", {"megabytes": 0.01}, "raise megabytes"),
        ("run.html", {"view": "tube"}, "periodic='tube'"),
    ],
)
def test_bad_options_leave_no_file(name, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        recorded("square").page(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_an_earlier_page_is_kept(tmp_path):
    stored = recorded("square").save(tmp_path / "run.zarr")
    (tmp_path / "page.html").write_text("earlier")
    with pytest.raises(FileExistsError):
        recorded("square").page(tmp_path / "page.html")
    command = ["render", str(stored), "--html", "--title", "Mine"]
    assert CliRunner().invoke(main, command).output == f"Wrote {tmp_path / 'page-2.html'}\n"
    assert "--gif is for movies" in CliRunner().invoke(main, [*command, "--gif"]).output
    assert (tmp_path / "page.html").read_text() == "earlier"
    CliRunner().invoke(main, [*command, "--overwrite"])
    assert "<title>Mine</title>" in (tmp_path / "page.html").read_text("utf-8")
