"""Other people's data, which lies beside the checkout and is not part of it."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "shared" / "reference"


def reference(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"the reference data ../shared/reference/{name} is absent")
    return FOLDER / name
