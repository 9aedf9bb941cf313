import signal
from contextlib import contextmanager

import numba
import pytest
from hypothesis import settings

# A shell makes background jobs ignore Ctrl-C, which several tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("tissue", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("tissue")


@pytest.fixture
def threads():
    """``with threads(n):`` runs its body on at most n threads."""
    if numba.config.NUMBA_NUM_THREADS < 2:
        pytest.skip("needs two threads")

    @contextmanager
    def limit(count):
        before = numba.get_num_threads()
        numba.set_num_threads(count)
        try:
            yield
        finally:
            numba.set_num_threads(before)

    return limit
