"""Which class of decision a time course of fate coordinates shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tissue.landscape import network
from tissue.landscape.course import Course, NoDecision, timed
from tissue.landscape.network import CLASSES, KINDS

CONFIDENCE = 2 / 3  # twice as likely as the other two classes together
_MISFITS = {
    "no transit": "too few cells are seen between the progenitor and the fates; sample more times "
    "while they move",
    "no fate": "the latest cells have reached neither fate; sample later times",
    "other": "the cells move, but along none of the three kinds of path; check that the earliest "
    "ones are progenitors",
}


@dataclass(frozen=True, eq=False)
class Verdict:
    """What `classify` finds.

    Attributes
    ----------
    decision
        The class, as `Landscape` takes it; or None for "cannot tell".
    probabilities
        By class. As far as the data fit none, they are drawn toward a third each.
    reason
        Why there is no decision; empty if there is one.
    """

    decision: str | None
    probabilities: pd.Series
    reason: str = ""

    def __str__(self) -> str:
        if self.decision is None:
            return f"cannot tell: {self.reason}"
        return f"{self.decision} (probability {min(self.probabilities.max(), 0.99):.2f})"


def classify(
    coordinates: Any,
    times: Any = "time",
    *,
    progenitor: str | None = None,
    fates: Sequence[str] | None = None,
) -> Verdict:
    """The probability of each class of decision, and the class if one has at least 2/3.

    A network that was trained on simulations judges the shape of the cells' path. The scale and
    the origin of the coordinates do not matter, and of the times only their order does.

    Parameters
    ----------
    coordinates
        Cells × types: a DataFrame as from `tissue.score`, an array, or an AnnData from `snapshots`.
    times
        One for each cell, or the name of a column that has them. The earliest cells must be
        progenitors, and some of the latest must have a fate.
    progenitor, fates
        By default the first of three columns, and the other two.
    """
    table, moments = timed(coordinates, times, progenitor, fates)
    try:
        course = Course.of(table.to_numpy(), moments)
    except NoDecision as finding:
        return Verdict(None, _by_class(1 / len(CLASSES)), str(finding))
    if len(course.sizes) < 3:  # a start and an end, with no path between them
        return Verdict(None, _by_class(1 / len(CLASSES)), _MISFITS["no transit"])
    outputs = network.logits(network.trained(), network.features(course)[None])
    of_class, (fit, *misfits) = (special.softmax(x[0]) for x in outputs)
    probabilities = _by_class(fit * of_class + (1 - fit) / len(CLASSES))
    if probabilities.max() >= CONFIDENCE:
        return Verdict(probabilities.idxmax(), probabilities)
    if fit < of_class.max():
        return Verdict(None, probabilities, _MISFITS[KINDS[1 + np.argmax(misfits)]])
    both = " and ".join(f"{name} ({x:.2f})" for name, x in probabilities.nlargest(2).items())
    reason = f"the data fit both {both}; more cells in transit, or less noise, may separate them"
    return Verdict(None, probabilities, reason)


def _by_class(values: Any) -> pd.Series:
    return pd.Series(values, pd.Index(CLASSES, name="class"), name="probability")
