"""The airway gives the same pattern on any basis, for any seed and at a finer step."""

import itertools

import numpy as np
import pytest
from reference import reference

import tissue as ts
from tissue import patterns
from tissue.scenario import load

airway = load("airway")
CLASSES = ["double_cusp", "triple_cusp"]
STEPS = [None, 0.005]


@pytest.fixture(scope="module", params=["synthetic", "measured"])
def basis(request):
    return None if request.param == "synthetic" else reference("landscape/airway.csv.gz")


def runs(seeds, **parameters):
    model = airway(**parameters).tissue
    for seed in range(seeds):
        options = {"signals": model.signals, "dt": model.dt, "seed": seed}
        yield ts.Tissue(model.lattice, model.cells[0].regulator, **options).run(30, every=0.2)


def assert_complete(recording):
    shares = patterns.fate_shares(recording)
    assert shares["basal"] == shares["uncommitted"] == 0
    assert patterns.touching(recording, "ciliated") == 0
    n_club = round(shares["club"] * len(recording.lattice))
    assert patterns.touching(recording, "club", "ciliated") == n_club


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize(("landscape", "unlike"), list(zip(CLASSES, [0.91, 0.93], strict=True)))
def test_chains_alternate(basis, landscape, unlike, dt):
    chains = list(runs(20, landscape=landscape, lattice="chain", size=20, basis=basis, dt=dt))
    assert np.mean([*map(patterns.unlike_neighbor_share, chains)]) == pytest.approx(
        unlike, abs=0.03
    )
    for chain in chains:
        assert_complete(chain)


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize(
    ("landscape", "share", "mixing"), [("double_cusp", 0.26, 0.02), ("triple_cusp", 0.27, 0.43)]
)
def test_sheets_have_scattered_ciliated_cells(basis, landscape, share, mixing, dt):
    sheets = list(runs(8, landscape=landscape, size=20, basis=basis, dt=dt))
    shares = [patterns.fate_shares(sheet)["ciliated"] for sheet in sheets]
    assert np.mean(shares) == pytest.approx(share, abs=0.02)
    for sheet in sheets:
        assert_complete(sheet)
        assert patterns.mixing(sheet, "club", "ciliated").median() == pytest.approx(
            mixing, abs=0.01
        )


@pytest.mark.parametrize("landscape", CLASSES)
@pytest.mark.parametrize(("notch", "fate"), [("blocked", "ciliated"), ("forced", "club")])
def test_held_notch_gives_one_fate(basis, landscape, notch, fate):
    recording = airway(landscape=landscape, notch=notch, size=10, basis=basis).run()
    assert patterns.fate_shares(recording)[fate] == 1


@pytest.mark.parametrize(
    ("landscape", "amplitude", "converts"),
    [
        ("double_cusp", 1.0, False),
        ("double_cusp", 1.5, True),
        ("triple_cusp", 0.3, False),
        ("triple_cusp", 0.6, True),
    ],
)
def test_a_late_blockade_converts_club_cells_if_strong(landscape, amplitude, converts):
    sheet = airway(landscape=landscape, amplitude=amplitude, size=20).tissue
    sheet.run(30)
    normal, sheet.signals["f"] = sheet.signals["f"], -amplitude
    sheet.run(30)
    assert (patterns.fate_shares(sheet)["ciliated"] == 1) == converts
    sheet.signals["f"] = normal
    assert_complete(sheet.run(30))


def test_the_order_of_a_basis_file_changes_nothing(basis, tmp_path):
    table = (
        ts.synthetic_basis(["basal", "club", "ciliated"]) if basis is None else ts.read_basis(basis)
    )
    paths = []
    for order in itertools.permutations(table.columns):
        table[list(order)].to_csv(tmp_path / "basis.csv")
        recording = airway(basis=tmp_path / "basis.csv", size=6).run()
        paths.append([recording["club"], recording[table.index[5]]])
    assert np.ptp(paths, axis=0).max() == 0


def test_markers_follow_fates(basis):
    sheet = airway(basis=basis, size=12).tissue
    sheet.run(30)
    means = sheet.expression_of(["Foxj1", "Scgb1a1"]).groupby(sheet.fates).mean()
    assert means.idxmax().to_dict() == {"Foxj1": "ciliated", "Scgb1a1": "club"}


def test_basal_cells_without_signals_stay_basal():
    for landscape, k in zip(CLASSES, [0.15, 0], strict=True):
        sheet = airway(landscape=landscape, size=10).tissue
        sheet.signals["f"], sheet.signals["k"] = 0, k
        sheet.run(200)
        assert set(sheet.fates) == {"basal"}
