"""Ctrl-C stops a run promptly, keeps its frames, and leaves a tissue that can carry on."""

import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from models import METHODS, after, collier, collier_tissue, listener, listening
from numpy.testing import assert_array_equal

import tissue as ts
from tissue.engine import scheduler
from tissue.lattice import chain, hexagonal


@pytest.fixture(autouse=True)
def usual_handler():
    """A process started in the background inherits an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@contextmanager
def ctrl_c_once_moving(tissue):
    start, finished = tissue.time, threading.Event()

    def press():
        while not finished.wait(0.02):
            if tissue.time > start + 1:
                return signal.raise_signal(signal.SIGINT)
        return None

    thread = threading.Thread(target=press)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt, match="stopped at t = "):
            yield
    finally:
        finished.set()
        thread.join()


def noisy(method, ligand=0):
    signals = {"ligand": ts.NeighborMean("delta") + ligand}
    return collier_tissue(hexagonal(45, 47), collier(noise=0.01), signals=signals, method=method)


@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_keeps_the_frames_and_the_run_carries_on_to_the_same_result(method):
    tissue = noisy(method)
    with ctrl_c_once_moving(tissue):
        tissue.run(3000, every=0.77, progress=False)
    kept, end = tissue.recording, tissue.time + 1
    assert 1 < tissue.time < 3000 and tissue.time - 0.8 < kept.times[-1] <= tissue.time
    whole = noisy(method)
    assert_array_equal(whole.run(end, every=0.77).values[: len(kept)], kept.values)
    assert_array_equal(after(tissue, 1), whole.state)


@pytest.mark.parametrize("method", ["euler", "adaptive"])
def test_ctrl_c_does_not_wait_for_the_next_frame(method):
    tissue = noisy(method)
    with ctrl_c_once_moving(tissue):
        tissue.run(5000, progress=False)
    assert tissue.time < 5000 and tissue.recording.times.tolist() == [0]
    assert_array_equal(after(tissue, 0.5), after(noisy(method), tissue.time))


@pytest.mark.parametrize("dt", [0.01, 1000])
def test_ctrl_c_is_prompt_in_a_tiny_tissue_and_within_one_long_step(dt):
    calls = []

    def dose(t):
        calls.append(t)
        if len(calls) == 50:
            signal.raise_signal(signal.SIGINT)
        return 1.0

    tissue = listening(chain(1), dose, listener(decay=1), dt=dt)
    with pytest.raises(KeyboardInterrupt):
        tissue.run(1000, progress=False)
    assert len(calls) < 5000
    assert after(tissue, 1)[0, 0] == pytest.approx(1 - np.exp(-tissue.time))


@pytest.mark.parametrize("method", METHODS)
def test_an_error_in_a_function_of_time_comes_through_and_the_run_can_carry_on(method):
    broken = True

    def dose(t):
        if broken and t > 1.05:
            raise LookupError("no dose")
        return 0.01 * t

    tissue = noisy(method, dose)
    with pytest.raises(LookupError, match="no dose"):
        tissue.run(2, every=0.33)
    assert tissue.recording.times.tolist() == [0, 0.33, 0.66, 0.99]
    broken = False
    assert_array_equal(after(tissue, 2 - tissue.time), after(noisy(method, dose), 2))


@pytest.mark.parametrize("kind", [KeyboardInterrupt, LookupError])
def test_a_stop_just_after_a_time_between_steps_does_not_turn_the_clock_back(kind):
    pending = []

    def dose(t):
        if pending and pending.pop():
            if kind is LookupError:
                raise LookupError
            signal.raise_signal(signal.SIGINT)
        return 1.0

    shared = ts.NeighborSum(dose)  # so it is called as soon as the side step is taken back
    tissue, whole = (listening(chain(2), shared, listener(noise=1), dt=1) for _ in range(2))
    stood = after(tissue, 0.5)
    pending.append(True)
    with pytest.raises(kind):
        tissue.run(1)
    assert tissue.time == 0.5
    assert_array_equal(tissue.state, stood)
    assert_array_equal(after(tissue, 1), after(whole, 1.5))


def test_a_tissue_torn_from_its_clock_by_a_second_ctrl_c_refuses_to_go_on(monkeypatch):
    def impatient(*arguments, run=scheduler.run_fixed):
        result = run(*arguments)
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        return result

    tissue = listening(chain(1), 1, method="euler")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scheduler, "run_fixed", impatient)
        tissue.run(1)
    with pytest.raises(RuntimeError, match="cannot go on, since it was interrupted"):
        tissue.run(1)


def test_a_run_works_outside_the_main_thread():
    tissue = listening(chain(1), 1)
    thread = threading.Thread(target=tissue.run, args=(1,))
    thread.start()
    thread.join(60)
    assert tissue.time == 1


def test_progress_shows_when_asked_for_and_not_when_declined(capsys):
    tissue = listening(chain(1), 1)
    tissue.run(1, progress=False)
    assert not capsys.readouterr().err
    tissue.run(1, progress=True)
    assert "100%" in capsys.readouterr().err
