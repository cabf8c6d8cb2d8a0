"""Shows progress: a bar on a terminal, and otherwise a plain line now and then."""

import sys
import time
from typing import Any

from evalfw.cli.terminal import show
from evalfw.engine.progress import Progress
from evalfw.results.blocks import dollars

_PLAIN_LINE_EVERY_S = 10


class ShownProgress(Progress):
    _bar: Any = None

    def say(self, text: str) -> None:
        show([text], sys.stderr)

    def start(self, total: int) -> None:
        super().start(total)
        self._started = self._last_line = time.monotonic()
        if sys.stderr.isatty():
            from rich import console, progress

            columns = progress.BarColumn(bar_width=24), "{task.description}", progress.TimeRemainingColumn()
            self._bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            self._task = self._bar.add_task("", total=total)
            self._bar.start()

    def tick(self) -> None:
        now = time.monotonic()
        rate = self.done / max(now - self._started, 1e-3)
        counts = f"{self.done:,}/{self.total:,}  {self.failed:,} failed  {self.errors:,} errors"
        text = f"{counts}  {rate:,.1f}/s  {dollars(self.cost_usd)}"
        if self._bar:
            self._bar.update(self._task, completed=self.done, total=self.total, description=text)
        elif now - self._last_line >= _PLAIN_LINE_EVERY_S:
            self._last_line = now
            self.say(text)

    def stop(self) -> None:
        if self._bar:
            self._bar.stop()
