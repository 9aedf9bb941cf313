"""Makes the files in this folder again, each from a shipped scenario with its default seed."""

from pathlib import Path

from tissue.scenario import load

FOLDER = Path(__file__).parent

airway = load("airway")(size=20, duration=20)
movie = {"color": airway.color, "title": airway.title, "size": 720, "fps": 12, "overwrite": True}
airway.run(every=0.25).movie(FOLDER / "airway.gif", **movie)

for name in ("airway_chain", "decision_classes"):
    experiment = load(name)()
    experiment.figures["classes.png"](experiment.run()).savefig(FOLDER / f"{name}.png", dpi=80)

vulva = load("vulva")()
movie = {"color": vulva.color, "title": vulva.title, "size": 600, "overwrite": True}
vulva.run(every=0.5).movie(FOLDER / "vulva.gif", **movie)

notch = load("bursty_notch")(size=20)
sheet = notch.run().snapshot(time=[5, 20, 40, 60, 150], color=["fate", "Delta"], title=notch.title)
sheet.savefig(FOLDER / "bursty_notch.png", dpi=80, bbox_inches="tight")

repair = load("airway_repair")()
repair.figures["repair.png"](repair.run()).savefig(FOLDER / "airway_repair.png", dpi=80)
