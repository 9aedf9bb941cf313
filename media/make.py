"""Makes the files in this folder again, from shipped scenarios and the tutorial, with fixed seeds.

With names, such as ``vulva`` or ``tutorial``, it makes only the pictures of those.
"""

import contextlib
import io
import re
import runpy
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tissue.cli import main
from tissue.scenario import load, shipped

FOLDER = Path(__file__).resolve().parent
THUMBNAIL = 480, 300

# What the gallery shows: one of the scenario's figures, or a function of its recording. Other
# scenarios show their last frame.
SHOWN = {
    "airway_chain": "classes.png",
    "airway_map": "ciliated.png",
    "airway_repair": lambda run: run.snapshot(time=[35, 70]),
    "alveolar": lambda run: run.snapshot(time=[0, 8, 30], color=["fate", "AT1"]),
    "branching": "counts.png",
    "counts_to_tissue": "densities.png",
    "decision_classes": "classes.png",
    "embryo": "lineage.png",
    "hematopoiesis": "pca.png",
    "jagged_blockade": "blockade.png",
    "repressilator": "limit.png",
    "toggle_switch": lambda run: run.traces(names=["protein:A", "protein:B"]),
    "toy_lineage": "pearson.png",
}


def shrink(source, name, size):
    image = Image.open(source).convert("RGB")
    image.thumbnail(size, Image.Resampling.LANCZOS)
    (FOLDER / name).parent.mkdir(exist_ok=True)
    image.quantize(128, Image.Quantize.FASTOCTREE).save(FOLDER / name, optimize=True)


def gallery(name):
    experiment = load(name)()
    shown = SHOWN.get(name, lambda run: run.snapshot())
    figure = (experiment.figures[shown] if isinstance(shown, str) else shown)(experiment.run())
    figure.savefig(drawn := io.BytesIO(), dpi=120, bbox_inches="tight")
    shrink(drawn, f"gallery/{name}.png", THUMBNAIL)


def tutorial():
    page = (FOLDER.parent / "docs/tutorial.md").read_text("utf-8")
    blocks = re.findall(r"(?s)```python\n(.*?)```", page)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("page.py").write_text("\n".join(blocks), "utf-8")
        runpy.run_path("page.py")
        shrink("pattern.png", "tutorial/pattern.png", (900, 900))
        shrink("experiment.png", "tutorial/experiment.png", (900, 900))
        Path("senders.py").write_text(next(x for x in blocks if "# senders.py" in x), "utf-8")
        main(re.findall(r"(?m)^tissue (sweep .*)", page)[0].split(), standalone_mode=False)
        shrink("results/half/diagrams/fate_shares.sender.png", "tutorial/sweep.png", (520, 520))


def movie(name, every, parameters, **options):
    experiment = load(name)(**parameters)
    looks = {"color": experiment.color, "title": experiment.title, **options}
    experiment.run(every=every).movie(FOLDER / f"{name}.gif", overwrite=True, **looks)


def figure(name, which):
    experiment = load(name)()
    experiment.figures[which](experiment.run()).savefig(FOLDER / f"{name}.png", dpi=80)


def bursty_notch():
    notch = load("bursty_notch")(size=20)
    times = [5, 20, 40, 60, 150]
    sheet = notch.run().snapshot(time=times, color=["fate", "Delta"], title=notch.title)
    sheet.savefig(FOLDER / "bursty_notch.png", dpi=80, bbox_inches="tight")


LARGE = {
    "airway": lambda: movie("airway", 0.25, {"size": 20, "duration": 20}, size=720, fps=12),
    "airway_chain": lambda: figure("airway_chain", "classes.png"),
    "airway_repair": lambda: figure("airway_repair", "repair.png"),
    "bursty_notch": bursty_notch,
    "decision_classes": lambda: figure("decision_classes", "classes.png"),
    "tutorial": tutorial,
    "vulva": lambda: movie("vulva", 0.5, {}, size=600),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or [*shipped(), "tutorial"]:
        if name in LARGE:
            LARGE[name]()
        if name != "tutorial":
            gallery(name)
