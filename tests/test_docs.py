"""The manual works: its Python runs, its commands parse and run, and its links lead somewhere."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import anndata
import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import tissue as ts
from tissue import results
from tissue.cli import main
from tissue.cli.parameters import parse
from tissue.cli.sweeping import values
from tissue.scenario import load, shipped

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# Later options win, so these make a command small whatever the page says.
SMALL = {
    "infer": ["--resamples", "0"],
    "render": ["--overwrite"],
    "sweep": ["--replicates", "1", "--workers", "0", "--draw", "none"],
}
BASIS = ts.synthetic_basis(["basal", "club", "ciliated"], n_genes=200)
COLONY = """
import tissue as ts

def build(rate=0.1):
    colony = ts.Tissue(ts.lattice.free_sheet(3), ts.Bursting({("stimulus", "a"): 1}))
    colony.events.divide(rate)
    return ts.scenario.Experiment(colony, 1, every=1)
"""


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def shell_commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    parts = (shlex.split(part, comments=True) for line in lines for part in line.split("&&"))
    return [words for words in parts if words]


def commands(page):
    """The arguments of each ``tissue`` command on a page."""
    return [rest for first, *rest in shell_commands(page) if Path(first).name == "tissue"]


def each_page(having=bool):
    return pytest.mark.parametrize("page", list(filter(having, PAGES)), ids=lambda page: page.name)


@pytest.mark.slow
@each_page(lambda page: blocks(page, "python"))
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    runpy.run_path("page.py")


def labelled_cells(path):
    labels = np.repeat(BASIS.columns, 30)
    counts = np.random.default_rng(0).poisson(np.exp(1.5 * BASIS[labels].T))
    cells = anndata.AnnData(counts, var=pd.DataFrame(index=BASIS.index))
    cells.obs["cell_type"] = labels
    cells.obs["day"] = cells.obs["time"] = np.repeat([0, 1, 2], 30)
    cells.write_h5ad(path)


def time_course(path):
    cells = ts.bursting.snapshots(ts.Bursting({("stimulus", "a"): 9}), [0, 24], n_cells=20, seed=1)
    if path.suffix == ".h5ad":
        cells.write_h5ad(path)
    else:
        cells.to_df().assign(time=cells.obs["time"]).rename_axis("cell").to_csv(path)


def model_file(path):
    (example,) = blocks(ROOT / "docs/agrn-files.md", "python")
    path.write_text(example.split('"""')[1])


STAND_INS = {
    "atlas.h5ad": labelled_cells,
    "basis.csv": BASIS.to_csv,
    "cells.h5ad": labelled_cells,
    "colony.py": lambda path: path.write_text(COLONY),
    "counts.csv": time_course,
    "counts.h5ad": time_course,
    "half_lives.csv": lambda path: path.write_text("gene,mrna_half_life\na,9\n"),
    "model.txt": model_file,
}


def provide(page, words):
    """Make the user's files that a command names, and give the names of those still missing.

    A Python block whose first line is ``# name.py`` is that script.
    """
    scripts = {x.partition("\n")[0].removeprefix("# "): x for x in blocks(page, "python")}
    names = [word.rpartition("=")[2] for word in words]
    for name in names:
        if name in scripts:
            Path(name).write_text(scripts[name], "utf-8")
        elif name in STAND_INS and not Path(name).exists():
            STAND_INS[name](Path(name))
    return [x for x in names if re.search(r"\w\.[a-z]\w+$", x) and not Path(x).exists()]


@each_page(commands)
def test_commands_fit_the_options_and_the_scenarios(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: Path(value))
    for name, *arguments in commands(page):
        given = main.commands[name].make_context(name, arguments).params
        if "settings" in given and not provide(page, [given["name"]]):
            scenario = load(given["name"])
            if name == "sweep":
                parse(scenario, given["settings"], values)
            else:
                scenario.settings(parse(scenario, given["settings"]))


def small(words):
    if words[0] in ("run", "sweep") and words[1] in shipped():
        words = [re.sub(r"^size=.*", "size=6", word) for word in words]
        if "size" in load(words[1]).parameters and "size=6" not in words:
            words += ["--set", "size=6"]
    return words + ["--select", "2"] * ("--select" in words) + SMALL.get(words[0], [])


@pytest.mark.slow
@each_page(commands)
def test_commands_run_on_small_stand_ins(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words in commands(page):
        if words[0] == "run" and (len(words) == 2 or "counts=Kameneva" in words):
            continue  # test_scenarios.py runs the first as it stands, and the second is not ours
        if missing := provide(page, words):
            pytest.skip(f"there is no stand-in for {missing[0]}")
        if words[0] == "render":  # of two frames, which are quick to draw
            folder = Path(words[1], results.RECORDING)
            load("airway")(size=6).run(every=30, to=folder, overwrite=True)
        with monkeypatch.context() as patch:
            if words[0] == "run":  # test_scenarios.py has the pictures, which take the most time
                patch.setattr(results, "draw", lambda *_, **__: ())
                patch.setattr(Figure, "savefig", lambda _, path, **__: Path(path).touch())
            result = CliRunner().invoke(main, small(words), catch_exceptions=False)
        assert result.exit_code == 0, (words, result.output)


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}


@each_page()
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme]


def test_the_gallery_shows_every_scenario():
    gallery = (ROOT / "docs/gallery.md").read_text("utf-8")
    assert sorted(re.findall(r"media/gallery/(\w+)\.png", gallery)) == list(shipped())


def test_every_extra_is_listed_and_none_is_made_up():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = set(project["optional-dependencies"])
    listed = re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs/installing.md").read_text("utf-8"))
    assert set(listed) == extras
    for page in PAGES:
        for names in re.findall(r"\.\[([\w,]+)\]", page.read_text("utf-8")):
            assert set(names.split(",")) <= extras, page.name


def test_the_validation_table_names_tests_that_exist():
    page = (ROOT / "docs/validation.md").read_text("utf-8")
    links = re.findall(r"\]\(\.\./(tests/\w+\.py) \"(\w+)\"\)", page)
    assert links
    for file, name in links:
        assert f"def {name}(" in (ROOT / file).read_text("utf-8"), (file, name)
