"""What a person at the terminal sees and does during a run: its progress, and Ctrl-C."""

import signal
import sys
import threading
from collections.abc import Callable
from time import perf_counter
from typing import Any, Self

_QUIET_SECONDS = 2.0


def progress_bar(task: str | None, progress: bool | None, **options: Any) -> Any:
    """tqdm's. By default it shows only once the task has turned out long."""
    from tqdm.auto import tqdm

    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        desc=task,
        delay=0 if progress else _QUIET_SECONDS,
        disable=progress is not None and not progress,
        mininterval=0.1 if watched else 30,  # a log file keeps every update
        miniters=0,
        **options,
    )


class Watch:
    """Holds back Ctrl-C until the state is whole, and shows a bar once a run turns out long."""

    def __init__(self, done: Callable[[], float], total: float, progress: bool | None) -> None:
        self.interrupted = False
        self._done, self._total = done, total
        delay = {None: _QUIET_SECONDS, True: 0.0, False: float("inf")}[progress]
        self._show_from = perf_counter() + delay
        self._bar: Any = None
        self._holding = False

    def __enter__(self) -> Self:
        main = threading.current_thread() is threading.main_thread()
        if main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._interrupt)
            self._holding = True
        return self

    def _interrupt(self, *_: Any) -> None:
        if self.interrupted:  # the second one does not wait
            raise KeyboardInterrupt
        self.interrupted = True

    def should_stop(self) -> bool:
        if perf_counter() >= self._show_from:
            if self._bar is None:
                shape = "simulating {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
                self._bar = progress_bar(
                    None, True, total=self._total, initial=self._done(), bar_format=shape
                )
            self._bar.update(max(0, min(self._done(), self._total) - self._bar.n))
        return self.interrupted

    def __exit__(self, *_: Any) -> None:
        if self._holding:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._bar is not None:
            self.should_stop()
            self._bar.close()
