"""A progress bar that appears only when the work looks long."""

import sys
import time
from typing import Any, Self

_SECONDS_TO_JUDGE = 0.25
_LONG_SECONDS = 3.0
_SECONDS_BETWEEN_LOG_LINES = 30.0


class Progress:
    """Counts finished work, and shows the count and the time left on standard error."""

    def __init__(self, total: int, unit: str, *, show: bool = True, done: int = 0) -> None:
        self._total, self._unit, self._show = total, unit, show
        self._done = self._done_before = done
        self._start = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, amount: int) -> None:
        self._done += amount
        if self._bar is not None:
            if self._bar.update(amount) and not self._is_watched():  # it has printed a line
                self._bar.mininterval = _SECONDS_BETWEEN_LOG_LINES
        elif self._show and sys.stderr is not None and self._looks_long():
            self._open()

    def _looks_long(self) -> bool:
        elapsed = time.monotonic() - self._start
        done, left = self._done - self._done_before, self._total - self._done
        return elapsed > _SECONDS_TO_JUDGE and elapsed * left > _LONG_SECONDS * done

    def _is_watched(self) -> bool:
        return sys.stderr.isatty() or "ipykernel" in sys.modules

    def _open(self) -> None:
        from tqdm import tqdm  # slow to import, so short work does without

        self._bar = tqdm(
            total=self._total,
            initial=self._done,
            unit=f" {self._unit}",
            unit_scale=True,
            mininterval=0.2,
            maxinterval=_SECONDS_BETWEEN_LOG_LINES,
            miniters=0,
            smoothing=0,
            leave=not self._is_watched(),
            delay=_SECONDS_TO_JUDGE,  # so that its first line has a rate and the time left
        )
