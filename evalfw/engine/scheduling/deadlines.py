"""Times requests, without blaming one for waiting in a server's queue."""

import asyncio
import math
import time
from collections import deque
from typing import NamedTuple, Self

_ANSWERS_KEPT = 512


class _Answer(NamedTuple):
    sent: float
    received: float


class RecentAnswers:
    """Times are on the monotonic clock."""

    def __init__(self) -> None:
        self.count = 0
        self._answers: deque[_Answer] = deque(maxlen=_ANSWERS_KEPT)

    def add(self, sent: float) -> None:
        self.count += 1
        self._answers.append(_Answer(sent, time.monotonic()))

    def any_sent_after(self, moment: float) -> bool:
        return any(answer.sent > moment for answer in self._answers)

    def received_after(self, moment: float) -> int:
        return sum(answer.received > moment for answer in self._answers)

    def last_received_of_those_sent_before(self, moment: float) -> float:
        return next((answer.received for answer in reversed(self._answers) if answer.sent < moment), -math.inf)


class Deadline:
    """Raises `TimeoutError`. Its clock starts again whenever a request that was sent before this one is answered."""

    def __init__(self, timeout_s: float, answers: RecentAnswers) -> None:
        self.sent = time.monotonic()
        self._timeout_s = timeout_s
        self._answers = answers
        self._timeout = asyncio.timeout(None)

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        self._timer = asyncio.get_running_loop().call_later(self._timeout_s, self._check)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        self._timer.cancel()
        await self._timeout.__aexit__(kind, error, None)

    def _check(self) -> None:
        queue_moved = self._answers.last_received_of_those_sent_before(self.sent)
        left_s = queue_moved + self._timeout_s - time.monotonic()
        if left_s > 0:
            self._timer = asyncio.get_running_loop().call_later(left_s, self._check)
        else:
            self._timeout.reschedule(0)
