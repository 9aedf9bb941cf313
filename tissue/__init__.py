"""Agent-based tissue simulation: cells with gene regulators that signal on a lattice."""

from typing import TYPE_CHECKING

from tissue.lazy import exports
from tissue.version import __version__ as __version__

# Names load on first use, so that the command line answers without importing numba.
_MODULES = (
    "agrn",
    "bursting",
    "inference",
    "landscape",
    "lattice",
    "library",
    "patterns",
    "render",
    "scenario",
    "stability",
    "studies",
)
_HOMES = {
    "AGRN": "agrn",
    "Bursting": "bursting",
    "Cell": "cell",
    "Constant": "signals",
    "Diffusion": "fields",
    "Gradient": "fields",
    "Landscape": "landscape",
    "LateralInhibition": "contact_signals",
    "Lattice": "lattice",
    "Level": "contact_signals",
    "NeighborMean": "contact_signals",
    "NeighborSum": "contact_signals",
    "PerCell": "signals",
    "Pulse": "schedules",
    "Ramp": "schedules",
    "Recording": "recording",
    "Regulator": "regulator",
    "Schedule": "schedules",
    "Selection": "selection",
    "Signal": "signals",
    "Tissue": "simulation",
    "infer": "inference",
    "fit": "studies",
    "make_basis": "landscape",
    "read_counts": "counts",
    "score": "landscape",
    "potential": "landscape",
    "read_basis": "landscape",
    "rule": "rules",
    "sweep": "studies",
    "synthetic_basis": "landscape",
    "to_newick": "pedigree",
}
__getattr__, __dir__, __all__ = exports(__name__, _HOMES, _MODULES)

if TYPE_CHECKING:
    from tissue import agrn as agrn
    from tissue import bursting as bursting
    from tissue import inference as inference
    from tissue import landscape as landscape
    from tissue import lattice as lattice
    from tissue import library as library
    from tissue import patterns as patterns
    from tissue import render as render
    from tissue import scenario as scenario
    from tissue import stability as stability
    from tissue import studies as studies
    from tissue.agrn.regulator import AGRN as AGRN
    from tissue.bursting.regulator import Bursting as Bursting
    from tissue.cell import Cell as Cell
    from tissue.contact_signals import LateralInhibition as LateralInhibition
    from tissue.contact_signals import Level as Level
    from tissue.contact_signals import NeighborMean as NeighborMean
    from tissue.contact_signals import NeighborSum as NeighborSum
    from tissue.counts import read_counts as read_counts
    from tissue.fields import Diffusion as Diffusion
    from tissue.fields import Gradient as Gradient
    from tissue.inference.networks import infer as infer
    from tissue.landscape.basis import read_basis as read_basis
    from tissue.landscape.basis import synthetic_basis as synthetic_basis
    from tissue.landscape.labelled import make_basis as make_basis
    from tissue.landscape.potentials import potential as potential
    from tissue.landscape.regulator import Landscape as Landscape
    from tissue.landscape.scoring import score as score
    from tissue.lattice import Lattice as Lattice
    from tissue.pedigree import to_newick as to_newick
    from tissue.recording import Recording as Recording
    from tissue.regulator import Regulator as Regulator
    from tissue.rules import rule as rule
    from tissue.schedules import Pulse as Pulse
    from tissue.schedules import Ramp as Ramp
    from tissue.schedules import Schedule as Schedule
    from tissue.selection import Selection as Selection
    from tissue.signals import Constant as Constant
    from tissue.signals import PerCell as PerCell
    from tissue.signals import Signal as Signal
    from tissue.simulation import Tissue as Tissue
    from tissue.studies import fit as fit
    from tissue.studies import sweep as sweep
