"""A bounded queue, with a thread of its own that takes decisions to one place."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import count, islice

from evalfw.core.errors import describe
from evalfw.core.masking import redact

MOST_WAITING = 10_000
_MOST_CHARACTERS = 50_000_000
_BATCH = 1000
_IDLE_S = 60
_LONGEST_PAUSE_S = 8
_STUCK_S = 15
_QUIET_S = 60

type Deliver = Callable[[list[str], bool], None]
"""Takes a batch, and whether it has been tried before. Now and then the batch is empty, for housekeeping."""


class Alarm:
    """Logs a lasting fault once a minute, and not at every check."""

    def __init__(self) -> None:
        self._quiet_until = 0.0

    def ring(self, message: str) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_S
            logging.getLogger("evalfw").warning(message)


class Outbox:
    def __init__(self, place: str, deliver: Deliver, gather_s: float, most_tries: float = math.inf) -> None:
        """A write costs more than several checks, so a decision waits `gather_s` for others to share one."""
        self.dropped = 0
        self._place = place
        self._deliver = deliver
        self._most_tries = most_tries
        self._waiting: deque[str] = deque()
        self._characters = 0
        self._gather_s = gather_s
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._closing = threading.Event()
        self._failing, self._overflowing = Alarm(), Alarm()
        self._thread = threading.Thread(target=self._serve, name="evalfw-outbox", daemon=True)
        self._thread.start()  # Now, since a process that is ending may start no more threads.

    def put(self, decision: str) -> None:
        with self._lock:
            if has_room := len(self._waiting) < MOST_WAITING and self._characters < _MOST_CHARACTERS:
                self._waiting.append(decision)
                self._characters += len(decision)
                if len(self._waiting) == 1 or self._is_due():
                    self._changed.notify()
            else:
                self.dropped += 1
        if not has_room:
            self._overflowing.ring(f"The queue for {self._place} is full, so new decisions are not kept there.")

    def close(self) -> None:
        """Waits for as long as decisions are getting through."""
        with self._lock:
            self._closing.set()
            self._changed.notify()
        left = math.inf
        while self._thread.is_alive() and len(self._waiting) < left:
            left = len(self._waiting)
            self._thread.join(_STUCK_S)
        with self._lock:
            self.dropped += len(self._waiting)
        if self.dropped:
            Alarm().ring(f"{self.dropped:,} of the guard's decisions did not reach {self._place}.")

    def _serve(self) -> None:
        while self._send_batch():
            with self._lock:
                self._changed.wait_for(lambda: self._waiting or self._closing.is_set(), _IDLE_S)
                self._changed.wait_for(self._is_due, self._gather_s)
                if self._closing.is_set() and not self._waiting:
                    return

    def _is_due(self) -> bool:
        has_plenty = len(self._waiting) >= _BATCH or self._characters >= _MOST_CHARACTERS / 10
        return has_plenty or self._closing.is_set()

    def _send_batch(self) -> bool:
        """False once the guard is closing and nothing gets through."""
        with self._lock:
            batch = list(islice(self._waiting, _BATCH))
        for tries in count(1):
            try:
                self._deliver(batch, tries > 1)
                break
            except Exception as error:
                cause = redact(describe(error))
                self._failing.ring(f"Decisions are not reaching {self._place}, but the guard goes on. {cause:.400}")
                if self._closing.is_set() and tries > 1:
                    return False
                if tries >= self._most_tries or not batch:
                    with self._lock:
                        self.dropped += len(batch)
                    break
                self._closing.wait(min(2 ** min(tries, 10) / 4, _LONGEST_PAUSE_S))
        with self._lock:
            self._characters -= sum(len(self._waiting.popleft()) for _ in batch)
        return True
