"""The run that checkpoint-1.tar.xz is of, in values that are exact on any processor.

That file must resume in every later release. Running this script writes the file of a new format.
"""

import random
import shutil
import tempfile
from pathlib import Path

import numpy as np

import tissue as ts
from tissue.checkpoints.files import FORMAT_VERSION
from tissue.checkpoints.keeper import Keeper


@ts.rule(genes=["a"], inputs=["around"], parameters={"rate": 1.0})
def grow(x, s, p):
    return p.rate + s.around


def build():
    signals = {"around": ts.NeighborSum("a") * 0.0}
    tissue = ts.Tissue(ts.lattice.chain(2), grow, signals=signals, seed=1, dt=0.25, method="euler")
    tissue.select(nodes=[1]).ablate()
    rate = 1.0

    def double(tissue):
        nonlocal rate
        rate *= 2
        tissue.parameters["rate"] = rate
        tissue.memory.setdefault("rates", []).append(rate)

    tissue.events.every(1, double)
    tissue.events.divide(where=lambda x: x.a > 0.5, every=0.5, split={"a": 0.75})
    return tissue


def run(tissue, folder, keeper=Keeper):
    """With `about`, no digest of Python's bytecode is asked for."""
    checkpoint = keeper(folder / "run.zip", 0, about="stored")
    return tissue.run(3, every=1, to=folder / "run.zarr", checkpoint=checkpoint)


class Halfway(Keeper):
    def is_due(self):
        return self._tissue.time == 1.5

    def save(self, *arguments):
        super().save(*arguments)
        raise InterruptedError


def run_halfway(folder):
    try:
        run(build(), folder, Halfway)
    except InterruptedError:
        return


if __name__ == "__main__":
    np.random.set_state(("MT19937", np.ones(624, np.uint32), 0))  # these compress
    random.setstate((3, (1,) * 625, None))
    with tempfile.TemporaryDirectory() as scratch:
        run_halfway(Path(scratch))
        shutil.make_archive(
            Path(__file__).with_name(f"checkpoint-{FORMAT_VERSION}"), "xztar", scratch
        )
