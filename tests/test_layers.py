"""Imports run one way: from scenarios and analyses, through the tissue, down to arrays."""

import ast
from pathlib import Path

import networkx as nx

import tissue

ROOT = Path(tissue.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if "scenarios" not in path.parts
}
# From the top down. A part imports only its own layer and those below; the rest is the core.
LAYERS = [
    {"cli", "__main__"},
    {"studies", "results", "origin", "inference"},
    {"agrn", "bursting", "landscape", "stability", "export", "library", "sampling", "scenario"},
    {"render", "patterns", "counts"},
]
# Conveniences such as `recording.movie`, which import what they forward to only when called.
FORWARDERS = {
    ("recording", "render"),
    ("recording", "export"),
    ("recording", "bursting"),
    ("simulation", "bursting"),
    ("scenario", "cli"),
}


def imports(node, late=False):
    """Each module of ours that is imported at run time, and whether inside a function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom) and (child.module or "").split(".")[0] == "tissue":
            home = child.module.removeprefix("tissue").lstrip(".")
            for each in child.names:
                inner = f"{home}.{each.name}".lstrip(".")
                yield inner if inner in MODULES else home, late
        elif not (isinstance(child, ast.If) and "TYPE_CHECKING" in ast.dump(child.test)):
            yield from imports(child, late or isinstance(child, ast.FunctionDef))


EDGES = [
    (name, *found)
    for name, path in MODULES.items()
    for found in imports(ast.parse(path.read_text("utf-8")))
]


def depth(module):
    part = module.partition(".")[0]
    return next((k for k, layer in enumerate(LAYERS) if part in layer), len(LAYERS))


def test_no_modules_import_each_other():
    graph = nx.DiGraph((name, other) for name, other, late in EDGES if not late)
    assert len(graph) > 100
    assert not list(nx.simple_cycles(graph))


def test_only_forwarders_import_upward():
    upward = {
        (name.partition(".")[0], other.partition(".")[0], late)
        for name, other, late in EDGES
        if depth(other) < depth(name)
    }
    assert upward == {(*pair, True) for pair in FORWARDERS}


def test_the_three_regulators_do_not_know_each_other():
    kinds = {"agrn", "bursting", "landscape"}
    pairs = {(name.partition(".")[0], other.partition(".")[0]) for name, other, _ in EDGES}
    assert not {pair for pair in pairs if pair[0] != pair[1] and set(pair) <= kinds}
