"""The web page: its size, the time to write and open it, and the time of a frame in Chromium.

    python benchmarks/page.py [--side 100] [--frames 200] [--case NAME]...

A frame's time runs from one screen refresh to the next, while the slider jumps to a random frame
or the picture pans at each, with a cell chosen. 16.7 ms is the screen's own rate. The window is
1400 × 900, and Chromium uses no graphics card.
"""

import argparse
import dataclasses
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright

import tissue as ts
from tissue.scenario import load

FRAME_TIMES = """async (action) => {
  const slider = document.getElementById("time"), times = [];
  for (let k = 0; k < 100; k++) {
    if (action === "scrub") {
      slider.value = Math.round(Math.random() * slider.max);
      slider.dispatchEvent(new Event("input"));
    } else {
      const key = k % 2 ? "ArrowLeft" : "ArrowRight";
      document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    }
    await new Promise(requestAnimationFrame);
    times.push(performance.now());
  }
  return times;
}"""


def airway(side: int, n_frames: int) -> ts.Recording:
    return load("airway")(size=side).tissue.run(30, every=30 / (n_frames - 1))


def noise(side: int, n_frames: int, n_variables: int = 3) -> ts.Recording:
    """Every level and fate is drawn anew in every frame, so nothing compresses."""
    random, lattice = np.random.default_rng(0), ts.lattice.hexagonal(side, side)
    values = random.random((n_frames, len(lattice), n_variables))
    fates = random.integers(0, 4, values.shape[:2], dtype=np.int16)
    times, ids = np.arange(n_frames, dtype=float), np.arange(len(lattice))
    names = tuple(f"x{k}" for k in range(n_variables))
    return ts.Recording(times, names, values, ("uncommitted", *"abc"), fates, lattice, ids, (), {})


def solid(side: int, n_frames: int) -> ts.Recording:
    lattice = ts.lattice.cubic(side // 5, side // 5, side // 4)
    return dataclasses.replace(noise(side, n_frames), lattice=lattice)


def free_sheet(side: int, n_frames: int) -> ts.Recording:
    rule = ts.library.collier
    sheet = ts.Tissue(
        ts.lattice.free_sheet(side**2), rule, signals=ts.library.signals(rule), seed=1
    )
    sheet.events.divide(0.002, every=0.5)
    sheet.events.die(0.002, every=0.5)
    return sheet.run((n_frames - 1) / 2, every=0.5)


CASES = {
    "airway": (airway, "Foxj1"),
    "noise": (noise, "x0"),
    "noise, 12 variables": (lambda side, n_frames: noise(side, n_frames, 12), "x0"),
    "noise, 3D": (solid, "x0"),
    "free sheet": (free_sheet, "delta"),
}


def in_browser(browser: Browser, path: Path) -> str:
    tab = browser.new_page(viewport={"width": 1400, "height": 900})
    start = time.perf_counter()
    tab.goto(path.as_uri())
    tab.locator("#clock", has_text="t =").wait_for()
    cells = [f"{time.perf_counter() - start:.1f}"]
    cells.insert(0, str(int(tab.get_attribute("#time", "max") or 0) + 1))
    tab.keyboard.press("Enter")
    tools = tab.context.new_cdp_session(tab)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(1000 * each["value"] for each in metrics if each["name"] == "TaskDuration")

    for action in "scrub", "pan":
        before = busy()
        times = tab.evaluate(FRAME_TIMES, action)
        cells.append(f"{np.median(np.diff(times)):.0f} ({(busy() - before) / len(times):.0f})")
    tab.close()
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=100, help="a multiple of 20")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--case", action="append", choices=CASES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        print(f"{options.side**2:,} cells, {options.frames} frames; Chromium {browser.version}")
        print("Frame times: the median (and the mean processor time of the page's own thread).\n")
        print("| Recording | MB | Writing, s | Frames kept | Opening, s | Scrub, ms | Pan, ms |")
        print("|---|---|---|---|---|---|---|")
        for name in options.case or CASES:
            make, color = CASES[name]
            recording = make(options.side, options.frames)
            start = time.perf_counter()
            path = recording.page(Path(folder, "page.html"), color=color, overwrite=True)
            written = f"{path.stat().st_size / 1e6:.1f} | {time.perf_counter() - start:.1f}"
            print(f"| {name} | {written} | {in_browser(browser, path)} |", flush=True)


if __name__ == "__main__":
    main()
