"""The progress display: a status line in a terminal, and periodic log lines when stderr is redirected."""

import sys
from contextlib import ExitStack, suppress
from time import monotonic
from typing import Any

# Runs that finish within this time print no progress.
_INITIAL_DELAY_SECONDS = 1.5
_LOG_INTERVAL_SECONDS = 5.0


class ProgressDisplay(ExitStack):
    """A context manager and `progress` callback that writes its messages to stderr."""

    _next_output_time: float | None = None
    _status_line: Any = None

    def __call__(self, text: str) -> None:
        now = monotonic()
        if self._next_output_time is None:
            self._next_output_time = now + _INITIAL_DELAY_SECONDS
        if now < self._next_output_time:
            return
        if sys.stderr.isatty():
            self._update_status_line(text)
            return
        self._next_output_time = now + _LOG_INTERVAL_SECONDS
        with suppress(OSError):  # a failure to write the log, as on a full disk, must not abort a long run
            print(text, file=sys.stderr, flush=True)

    def _update_status_line(self, text: str) -> None:
        from rich.console import Console
        from rich.text import Text

        literal_text = Text(text)  # prevents a model's name from being parsed as markup
        if self._status_line is None:
            self._status_line = self.enter_context(Console(stderr=True).status(literal_text))
        else:
            self._status_line.update(literal_text)
